/* The commands of MIOpen's test_conv2d and test_conv3d, also without the program's name, as its test files
 * list them. */
#ifndef CONVOY_FRONTEND_LOGS_MIOPEN_TESTS_H
#define CONVOY_FRONTEND_LOGS_MIOPEN_TESTS_H

#include "frontend/logs/source.h"

/* Returns whether the line holds one. `last_line` is the number of the last that did, or 0. */
bool miopen_tests_read(int64_t *last_line, struct source *source, const char *line);

#endif

/* Numbers of bytes as people write them. */
#ifndef CONVOY_BASE_TEXT_SIZE_H
#define CONVOY_BASE_TEXT_SIZE_H

#include <convoy.h>

/* Reads a number and a unit, such as "64MiB" or "1.5G". It sticks at SIZE_MAX. `source` is what an error
 * calls the text. */
convoy_status size_parse(const char *source, const char *text, size_t *bytes);

#endif

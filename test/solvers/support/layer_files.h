/* The layers in the project's files of driver lines. */
#ifndef CONVOY_TEST_SOLVERS_SUPPORT_LAYER_FILES_H
#define CONVOY_TEST_SOLVERS_SUPPORT_LAYER_FILES_H

#include <convoy.h>

#define WORKLOAD_FILES "workloads/*.txt"
#define SLOW_FALLBACK_FILE "bench/cases/slow_fallbacks.txt"

/* Visits each line of the files that match a pattern under the source folder, in all three passes and in both
 * dense layouts. Fails the test if there is none. */
void each_layer_in(const char *pattern, void (*visit)(void *data, convoy_problem layer), void *data);

#endif

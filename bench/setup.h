/* The implementations that the options call for, on each number of threads. */
#ifndef CONVOY_BENCH_SETUP_H
#define CONVOY_BENCH_SETUP_H

#include "bench/comparison.h"

/* The comparison starts as zeros but for its options. `folder` is empty, so that Convoy starts with no
 * find-db and no compiled kernels. Close the comparison after a failure too. */
convoy_status setup_open(const char *folder, struct comparison *comparison);
void setup_close(struct comparison *comparison);

#endif

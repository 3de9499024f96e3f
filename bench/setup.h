/* The implementations that the options call for, on each number of threads. */
#ifndef CONVOY_BENCH_SETUP_H
#define CONVOY_BENCH_SETUP_H

#include "bench/comparison.h"

/* Both start as zeros but for their options. Also measures the peak, and fills in all of the results but the
 * workloads. `folder` is empty, so that Convoy starts with no find-db and no compiled kernels. Close the
 * comparison after a failure too. */
convoy_status setup_open(const char *folder, struct comparison *comparison, struct results *results);
void setup_close(struct comparison *comparison);

#endif

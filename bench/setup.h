/* The implementations that the options call for, on each number of threads. */
#ifndef CONVOY_BENCH_SETUP_H
#define CONVOY_BENCH_SETUP_H

#include "bench/comparison.h"
#include "bench/options.h"

struct setup {
    struct comparison comparison;
    char *cache_dir; /* temporary, so that Convoy starts with no find-db and no compiled kernels */
};

/* Also measures the peak, and fills in all of the results but the workloads. Start from all zeros, and close
 * the setup after a failure too. */
convoy_status setup_open(const struct options *options, struct setup *setup, struct results *results);
void setup_close(struct setup *setup);

#endif

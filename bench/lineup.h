/* The contestants that the options call for, on each number of threads. */
#ifndef CONVOY_BENCH_LINEUP_H
#define CONVOY_BENCH_LINEUP_H

#include "bench/match.h"
#include "bench/options.h"

struct lineup {
    struct match match;
    char *cache_dir; /* temporary, so that Convoy starts with no find-db and no compiled kernels */
};

/* Also measures the peak, and fills in all of the results but the workloads. Start from all zeros, and close
 * the lineup after a failure too. */
convoy_status lineup_open(const struct options *options, struct lineup *lineup, struct results *results);
void lineup_close(struct lineup *lineup);

#endif

/* Measures one layer: prepares both sides on the same tensors, checks their results, and races them. */
#ifndef CONVOY_BENCH_COMPARISON_H
#define CONVOY_BENCH_COMPARISON_H

#include "bench/report/results.h"

struct comparison {
    const struct options *options;
    struct context context; /* of the device; all zeros will do for the CPU */
    struct implementation *implementations[MAX_SERIES][SIDES]; /* a null rival has no way */
    int series_count;
};

/* Fills in the result's `flops` and `outcomes`. A wrong result on either side is a failure. If the
 * rival has no way but reference code, the subject is timed alone. */
convoy_status comparison_run(const struct comparison *comparison, const convoy_problem *layer,
                             struct layer_result *result);

#endif

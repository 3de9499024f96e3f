/* Measures one layer: prepares both sides on the same tensors, checks their results, and races them. */
#ifndef CONVOY_BENCH_COMPARISON_H
#define CONVOY_BENCH_COMPARISON_H

#include "bench/race.h"
#include "bench/report/results.h"

struct comparison {
    struct implementation *implementations[MAX_SERIES][SIDES];
    int series_count;
    struct context context; /* of the device; all zeros will do for the CPU */
    int64_t batch_factor;   /* the subject runs at this many times the layer's batch; usually 1 */
    bool time_packing;
    struct duration duration;
};

/* Fills in the result's `flops` and `outcomes`. A wrong result on either side is a failure. If the
 * rival has no way but reference code, the subject is timed alone. */
convoy_status comparison_run(const struct comparison *comparison, const convoy_problem *layer,
                             struct layer_result *result);

#endif

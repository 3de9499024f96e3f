/* Measures one layer: prepares both sides on the same tensors, checks their results, and races them. */
#ifndef CONVOY_BENCH_COMPARISON_H
#define CONVOY_BENCH_COMPARISON_H

#include "bench/options.h"

enum side { SUBJECT, RIVAL, SIDES };

/* One pass of one layer. */
struct layer_result {
    bool is_depthwise;
    double flops;                               /* of one call, as a direct convolution */
    double bytes;                               /* of x, w and y */
    struct outcome outcomes[MAX_SERIES][SIDES]; /* with times scaled to the layer's own batch */
};

struct comparison {
    const struct options *options;
    struct context context; /* of the device; all zeros will do for the CPU */
    struct implementation *implementations[MAX_SERIES][SIDES]; /* a null rival has no way */
    int threads[MAX_SERIES];
    int series_count;
};

/* A wrong result on either side is a failure. If the
 * rival has no way but reference code, the subject is timed alone. */
convoy_status comparison_run(const struct comparison *comparison, const convoy_problem *layer,
                             struct layer_result *result);

#endif

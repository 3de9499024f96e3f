/* Results with round numbers, for the tests of what is derived from them. */
#ifndef CONVOY_TEST_BENCH_EXAMPLE_H
#define CONVOY_TEST_BENCH_EXAMPLE_H

#include "bench/report/results.h"

/* A layer's times in seconds: the subject's and the rival's on one thread, then on two. */
static inline struct layer_result example_layer(enum convoy_pass pass, int64_t calls, const double times[4]) {
    return (struct layer_result){.pass = pass,
                                 .calls = calls,
                                 .flops = 100,
                                 .outcomes = {{{.seconds = times[0]}, {.seconds = times[1]}},
                                              {{.seconds = times[2]}, {.seconds = times[3]}}}};
}

static inline struct results example_results(struct workload_result *workloads, size_t count) {
    static const struct options options = {
        .dtype = CONVOY_F32, .layout = CONVOY_CHANNELS_LAST, .batch_factor = 1};
    return (struct results){.options = &options,
                            .processor = "A processor",
                            .names = {"Ours", "Theirs"},
                            .versions = {"1.2.3", "4.5.6"},
                            .series = {{1, 100, 0}, {2, 200, 0}},
                            .series_count = 2,
                            .workloads = workloads,
                            .workload_count = count};
}

#endif

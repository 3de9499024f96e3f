/* The results on standard output, as tables for people or as JSON. */
#ifndef CONVOY_BENCH_REPORT_REPORT_H
#define CONVOY_BENCH_REPORT_REPORT_H

#include "bench/report/results.h"

/* The machine, the implementations and what they run. */
void report_heading(const struct results *results);

/* Under the caller's title. With `has_sum`, a last row adds up the calls. */
convoy_status report_layer_table(const struct results *results, const struct workload_result *workload,
                                 int series, bool has_sum);
convoy_status report_layers(const struct results *results, const struct workload_result *workload);

/* There is at least one workload. */
convoy_status report_summary(const struct results *results);

/* All of the above in one document, which doc/internals/benchmarking.md describes. */
convoy_status report_json(const struct results *results);

#endif

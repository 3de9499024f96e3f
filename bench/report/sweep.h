/* The sweep for slow corners: lines are run as they are written, and each is held to a bar of its own. */
#ifndef CONVOY_BENCH_REPORT_SWEEP_H
#define CONVOY_BENCH_REPORT_SWEEP_H

#include "bench/report/results.h"

/* Lowers the batch until the layer fits in 4 GiB and runs quickly. Fails if one image does not fit. */
convoy_status sweep_fit_batch(convoy_problem *layer);

/* Prints the layers that are lowest beside their bars, and how many are under them. */
convoy_status sweep_report(const struct results *results, int series);

#endif

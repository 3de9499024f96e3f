/* A bar chart in SVG of the subject's speed over the rival's, by workload and number of threads. */
#ifndef CONVOY_BENCH_REPORT_CHART_H
#define CONVOY_BENCH_REPORT_CHART_H

#include <stdio.h>

#include "bench/report/results.h"

/* There is at least one workload. The caller checks the stream for errors. */
void chart_write(const struct results *results, FILE *out);

#endif

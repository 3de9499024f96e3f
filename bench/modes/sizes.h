/* A workload's forward pass on images of ever new sizes, in the default mode and from empty caches. */
#ifndef CONVOY_BENCH_MODES_SIZES_H
#define CONVOY_BENCH_MODES_SIZES_H

#include "frontend/workload.h"

/* Each side of each image is between half and twice the workload's own. Prints what planning added. */
convoy_status sizes_run(const struct workload *workload, const convoy_context_options *options, int images);

#endif

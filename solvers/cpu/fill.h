/* Writes the positions of x that backward data gives no sum: they get only the epilogue. */
#ifndef CONVOY_SOLVERS_CPU_FILL_H
#define CONVOY_SOLVERS_CPU_FILL_H

#include "solvers/plan.h"

/* Why the gaps of a problem cannot be filled, or null. */
const char *fill_unsuited(const struct context *context, const struct problem *problem);

/* A position is a gap unless `reaches` holds along every axis. That repeats with the axis's stride. Other
 * positions may be written too, unless there is a residual. */
void fill_gaps(const struct cpu_kernels *kernels, const struct problem *problem,
               const struct operands *operands, bool (*reaches)(const struct axis *axis, int64_t position));

/* The time of one more sweep over the tensors. */
double sweep_seconds(const struct context *context, const struct problem *problem);

#endif

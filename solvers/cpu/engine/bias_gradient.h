/* The bias gradient: the sum over all pixels of each channel of one tensor, in a fixed order. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_BIAS_GRADIENT_H
#define CONVOY_SOLVERS_CPU_ENGINE_BIAS_GRADIENT_H

#include "solvers/plan.h"

/* Both are 0 for a problem without a bias. */
size_t bias_gradient_workspace(const struct problem *problem);
double bias_gradient_seconds(const struct context *context, const struct problem *problem);

void bias_gradient_run(const struct cpu_kernels *kernels, const struct problem *problem,
                       const struct operands *operands);

#endif

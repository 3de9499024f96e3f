/* The bias gradient that goes with a filter gradient. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_BIAS_GRADIENT_H
#define CONVOY_SOLVERS_GPU_ENGINE_BIAS_GRADIENT_H

#include "solvers/gpu/engine/reduction.h"

/* All zeros for a problem that has none. */
struct gpu_bias_gradient {
    struct launch launch;
    struct bias_arguments arguments;
    struct reduction reduction; /* all zeros for a single part */
};

/* It can do without workspace. x and y must have at most MAX_COUNT pixels and channels. */
struct gpu_bias_gradient gpu_bias_gradient_plan(struct kernels *kernels, const struct gpu *gpu,
                                                const struct problem *problem, size_t workspace_limit);

void gpu_bias_gradient_run(const struct gpu_bias_gradient *gradient, const struct problem *problem,
                           const struct operands *operands);

#endif

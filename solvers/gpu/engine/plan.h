/* What every GPU solver's plan does besides its own kernels: loading, packing the filter, ending a split sum,
 * and the bias gradient. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_PLAN_H
#define CONVOY_SOLVERS_GPU_ENGINE_PLAN_H

#include "solvers/gpu/engine/bias_gradient.h"
#include "solvers/gpu/engine/copy.h"
#include "solvers/solver.h"

/* Queues a solver's own kernels. */
typedef void (*gpu_launcher)(const struct plan *plan, const struct operands *operands);

/* The first member of every GPU solver's plan. A run is `launch`, then the reduction, then the bias gradient.
 * A step that a plan lacks is all zeros. */
struct gpu_plan {
    struct plan base;
    struct plan_functions functions;
    struct kernels kernels;
    struct gpu_copy packing;
    gpu_launcher launch;
    struct reduction reduction; /* whose parts come first in the workspace */
    struct gpu_bias_gradient bias_gradient;
};

/* Null, or why only the naive solver can take a problem, if even that. */
const char *gpu_unsuited(const struct context *context, const struct problem *problem);

/* The same for a solver that walks over the problem, and multiplies x and y as they are. */
const char *gpu_unsuited_walk(const struct context *context, const struct problem *problem);

/* As plan_create. The plan's `load` loads its kernels. */
void *gpu_plan_create(const struct request *request, size_t bytes, gpu_launcher launch, struct plan **result);

/* The problem with its filter as all GPU solvers but Winograd pack it: channels-last, in the element type. */
struct problem with_packed_filter(const struct problem *problem);

/* Gives the plan a `pack` if the filter is constant, or `is_wanted`. Returns the problem as a run sees it. */
struct problem gpu_plan_packing(struct gpu_plan *plan, const struct gpu *gpu, bool is_wanted);

/* The workspace that packing leaves. */
size_t gpu_plan_room(const struct gpu_plan *plan, const struct request *request);

/* With a reason, declines. Otherwise it adds the reduction and the bias gradient to the time and the scratch
 * of `launch`. */
convoy_status gpu_plan_finish(struct gpu_plan *plan, const struct request *request, const char *reason);

/* For the kernel that sums: the problem's epilogue or, before a reduction, one that only writes the parts. */
struct gpu_epilogue gpu_plan_epilogue(const struct gpu_plan *plan, bool has_runs,
                                      const struct operands *operands);

#endif

/* What the GPU solvers' plans share. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_PLAN_H
#define CONVOY_SOLVERS_GPU_ENGINE_PLAN_H

#include "solvers/gpu/engine/bias_gradient.h"
#include "solvers/gpu/engine/copy.h"
#include "solvers/solver.h"

/* The first member of every GPU solver's plan. */
struct gpu_plan {
    struct plan base;
    struct plan_functions functions;
    struct kernels kernels;
    struct gpu_copy packing;
    struct gpu_bias_gradient bias_gradient;
};

/* Null, or why only the naive solver can take a problem, if even that. */
const char *gpu_unsuited(const struct context *context, const struct problem *problem);

/* The same for a solver that walks over the problem, and multiplies x and y as they are. */
const char *gpu_unsuited_walk(const struct context *context, const struct problem *problem);

/* As plan_create. The plan's `load` loads its kernels. */
void *gpu_plan_create(size_t bytes, const struct problem *problem,
                      void (*run)(const struct plan *plan, const struct operands *operands));

convoy_status gpu_plan_load(struct plan *plan, const struct context *context);

/* The problem with its filter as all GPU solvers but Winograd pack it: channels-last, in the element type. */
struct problem with_packed_filter(const struct problem *problem);

/* Gives the plan a `pack` if the filter is constant, or `is_wanted`. Returns the problem as `run` sees it. */
struct problem gpu_plan_packing(struct gpu_plan *plan, const struct gpu *gpu, bool is_wanted);

/* Adds the bias gradient, if there is one, to a plan whose time and scratch are set. It shares that scratch.
 */
void gpu_plan_bias_gradient(struct gpu_plan *plan, const struct request *request);

/* Hands the plan over if the status is CONVOY_OK, and otherwise destroys it. */
convoy_status gpu_plan_deliver(struct gpu_plan *plan, convoy_status status, struct plan **result);

#endif

/* Copying a tensor to other strides and another type. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_COPY_H
#define CONVOY_SOLVERS_GPU_ENGINE_COPY_H

#include "solvers/gpu/engine/kernel.h"
#include "solvers/gpu/engine/tensors.h"

struct typed_view {
    struct view view;
    enum convoy_dtype type;
};

static inline struct typed_view typed_view_of(const struct problem *problem, enum tensor tensor) {
    return (struct typed_view){view_of(problem, tensor), problem->types[tensor]};
}

struct gpu_copy {
    struct launch launch;
    struct copy_arguments arguments;
};

/* The views have the same extents, and are not empty. */
struct gpu_copy copy_plan(struct kernels *kernels, const struct gpu *gpu, struct typed_view from,
                          struct typed_view to);

/* One that is all zeros does nothing. */
void copy_run(const struct gpu_copy *copy, struct gpu_stream *stream, const void *from, void *to);

#endif

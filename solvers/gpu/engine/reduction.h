/* The end of a split sum: adding its parts in a fixed order, and applying the epilogue. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_REDUCTION_H
#define CONVOY_SOLVERS_GPU_ENGINE_REDUCTION_H

#include "solvers/gpu/engine/kernel.h"
#include "solvers/gpu/engine/tensors.h"

struct reduction {
    struct launch launch;
    struct reduce_arguments arguments;
    size_t parts_size;
};

/* The most parts with so many elements that fit a workspace, and whose runs the kernel can count. */
int64_t reduction_most_parts(int64_t elements, enum convoy_dtype sum_type, size_t workspace_limit);

/* A problem's result, with the axes in the order of channels-last. */
struct view channels_last_result(const struct problem *problem);

/* Each part is dense, with the view's extents. The view has the result's strides, and its channels last. */
struct reduction reduction_plan(struct kernels *kernels, const struct gpu *gpu, const struct view *result,
                                enum convoy_dtype sum_type, int64_t parts);

/* It decides for itself whether the result has runs. One that is all zeros does nothing. */
void reduction_run(const struct reduction *reduction, struct gpu_stream *stream, const void *parts,
                   struct gpu_epilogue epilogue);

#endif

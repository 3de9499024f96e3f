/* A problem's tensors as GPU kernels take them. A *run* is as many neighbouring channels as fill 16 bytes. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_TENSORS_H
#define CONVOY_SOLVERS_GPU_ENGINE_TENSORS_H

#include "kernels/gpu/arguments.h"
#include "problem/view.h"
#include "solvers/plan.h"

/* The axes of a view of x or y, and those that differ in a view of w. */
enum { BATCH_AXIS, GROUP_AXIS, CHANNEL_AXIS, FIRST_SPATIAL_AXIS };
enum { FILTER_GROUP_AXIS, FILTER_OUT_AXIS, FILTER_IN_AXIS };

/* The type in which a problem's two inputs are multiplied: the wider. */
enum convoy_dtype element_type(const struct problem *problem);

/* Of x and y, the one that a walk's rows lie in: see kernels/gpu/arguments.h. */
static inline enum tensor problem_target(const struct problem *problem) {
    return problem_source(problem) == TENSOR_X ? TENSOR_Y : TENSOR_X;
}

/* The input that is not the source. */
static inline enum tensor problem_other(const struct problem *problem) {
    return problem->pass == CONVOY_BACKWARD_FILTER ? TENSOR_Y : TENSOR_W;
}

/* The one whose sums are the bias gradient. */
static inline enum tensor summed_tensor(const struct problem *problem) {
    return problem->bias == BIAS_ON_X ? TENSOR_X : TENSOR_Y;
}

static inline const void *operand_of(const struct operands *operands, enum tensor tensor) {
    return tensor == TENSOR_X ? operands->x : tensor == TENSOR_W ? operands->w : operands->y;
}

static inline int run_length(enum convoy_dtype type) { return CHUNK_BYTES / (int)dtype_size(type); }

static inline bool is_aligned(const void *pointer) { return (uintptr_t)pointer % CHUNK_BYTES == 0; }

/* Whether an axis falls into contiguous runs of `length` that are aligned if the tensor is. */
bool view_has_runs(const struct view *view, int axis, int length);
bool tensor_has_runs(const struct problem *problem, enum tensor tensor, int axis);

double tensor_bytes(const struct problem *problem, enum tensor tensor);

/* Of all three, and of the residual. */
double problem_bytes(const struct problem *problem);

/* What it costs besides, as bytes, to sweep x and y along channels that are not contiguous. */
double scattered_bytes(const struct problem *problem);

/* Rounds a part of the workspace up, so that the next is aligned. */
size_t workspace_part(int64_t elements, enum convoy_dtype type);

/* `has_runs` says whether the result has them if it is aligned. */
struct gpu_epilogue epilogue_of(const struct problem *problem, bool has_runs,
                                const struct operands *operands);

/* The problem without an epilogue, whose result is channels-last and has the type of the sums. */
struct problem problem_of_sums(const struct problem *problem);

#endif

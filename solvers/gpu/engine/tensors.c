#include "solvers/gpu/engine/tensors.h"

#include <assert.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "solvers/gpu/engine/machine.h"

static_assert(TYPE_F32 == CONVOY_F32 && TYPE_F16 == CONVOY_F16 && TYPE_BF16 == CONVOY_BF16 &&
                  TYPE_F64 == CONVOY_F64,
              "the kernels number types as convoy.h does");
static_assert(PASS_FORWARD == CONVOY_FORWARD && PASS_DATA == CONVOY_BACKWARD_DATA &&
                  PASS_FILTER == CONVOY_BACKWARD_FILTER,
              "and passes");
static_assert(ACT_RELU == (int)CONVOY_RELU && ACT_RELU6 == (int)CONVOY_RELU6 &&
                  ACT_LEAKY_RELU == (int)CONVOY_LEAKY_RELU && ACT_GELU == (int)CONVOY_GELU &&
                  ACT_GELU_TANH == (int)CONVOY_GELU_TANH && ACT_SILU == (int)CONVOY_SILU &&
                  ACT_HARD_SWISH == (int)CONVOY_HARD_SWISH,
              "and activations");

enum convoy_dtype element_type(const struct problem *problem) {
    const enum convoy_dtype source = problem->types[problem_source(problem)];
    return source == problem->types[problem_other(problem)] ? source : CONVOY_F32;
}

bool view_has_runs(const struct view *view, int axis, int length) {
    for (int i = 0; i < VIEW_RANK; i++)
        if (i != axis && view->extent[i] > 1 && view->stride[i] % length != 0) return false;
    return view->stride[axis] == 1 && view->extent[axis] % length == 0;
}

bool tensor_has_runs(const struct problem *problem, enum tensor tensor, int axis) {
    const struct view view = view_of(problem, tensor);
    return view_has_runs(&view, axis, run_length(element_type(problem)));
}

double tensor_bytes(const struct problem *problem, enum tensor tensor) {
    const struct view view = view_of(problem, tensor);
    return (double)view_elements(&view) * (double)dtype_size(problem->types[tensor]);
}

double problem_bytes(const struct problem *problem) {
    double bytes = problem->has_residual ? tensor_bytes(problem, problem_result(problem)) : 0;
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) bytes += tensor_bytes(problem, tensor);
    return bytes;
}

double scattered_bytes(const struct problem *problem) {
    const double x = problem->x.channel == 1 ? 0 : tensor_bytes(problem, TENSOR_X);
    const double y = problem->y.channel == 1 ? 0 : tensor_bytes(problem, TENSOR_Y);
    return GPU_SCATTER_BYTES * (x + y);
}

size_t workspace_part(int64_t elements, enum convoy_dtype type) {
    return (size_t)round_up(elements * (int64_t)dtype_size(type), CACHE_LINE);
}

struct gpu_epilogue epilogue_of(const struct problem *problem, bool has_runs,
                                const struct operands *operands) {
    const bool adds_bias = problem->bias != BIAS_NONE && problem->pass != CONVOY_BACKWARD_FILTER;
    const void *residual = problem->has_residual ? operands->residual : NULL;
    return (struct gpu_epilogue){.out = operands->out,
                                 .scale = problem->has_scale ? operands->scale : NULL,
                                 .bias = adds_bias ? operands->bias : NULL,
                                 .residual = residual,
                                 .slope = problem->leaky_slope,
                                 .type = (int)problem->types[problem_result(problem)],
                                 .bias_type = (int)problem->bias_type,
                                 .activation = (int)problem->activation,
                                 .is_vector = has_runs && is_aligned(operands->out) && is_aligned(residual)};
}

struct problem problem_of_sums(const struct problem *problem) {
    struct problem sums = *problem;
    sums.types[problem_result(problem)] = problem_sum_type(problem);
    sums.bias = BIAS_NONE;
    sums.bias_type = CONVOY_F32;
    sums.activation = CONVOY_IDENTITY;
    sums.leaky_slope = 0;
    sums.has_scale = sums.has_residual = false;
    problem_set_layout(&sums, problem_result(problem), CONVOY_CHANNELS_LAST);
    return sums;
}

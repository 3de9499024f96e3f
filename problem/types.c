#include "problem/types.h"

#include "base/error.h"

/* The caller's tensors, then the bias. */
enum { BIAS = TENSORS, TYPED };

static bool is_half(int32_t type) { return type == CONVOY_F16 || type == CONVOY_BF16; }

/* Whether every tensor has the type `half` but `wide`, and perhaps the bias, which have f32. */
static bool is_half_but(const int32_t types[TYPED], int32_t half, int wide) {
    for (int t = 0; t < TENSORS; t++)
        if (types[t] != (t == wide ? CONVOY_F32 : half)) return false;
    return is_half(half) && (types[BIAS] == half || types[BIAS] == CONVOY_F32);
}

static bool is_supported(const int32_t types[TYPED], int32_t pass) {
    const int32_t x = types[TENSOR_X];
    const int32_t w = types[TENSOR_W];
    const int32_t y = types[TENSOR_Y];
    if (x == w && w == y && (types[BIAS] == x || is_half_but(types, x, BIAS))) return true;
    if (is_half_but(types, x, TENSOR_Y)) return true;
    if (pass == CONVOY_BACKWARD_DATA && is_half_but(types, y, TENSOR_X)) return true;
    if (pass == CONVOY_BACKWARD_FILTER && is_half_but(types, y, TENSOR_W)) return true;
    return x == CONVOY_F32 && y == CONVOY_F32 && is_half(w) &&
           (types[BIAS] == CONVOY_F32 || types[BIAS] == w);
}

convoy_status types_from_public(const convoy_problem *layer, struct problem *problem) {
    static const char *const names[TYPED] = {"x", "w", "y", "bias"};
    int32_t types[TYPED] = {layer->x_dtype, layer->w_dtype, layer->y_dtype, layer->bias_dtype};
    for (int t = 0; t < TYPED; t++) {
        if (types[t] == 0) types[t] = layer->dtype;
        if (!name_of(dtype_names, types[t]))
            return FAIL(CONVOY_INVALID, "problem.%s_dtype is %d, but must be 0 or a type such as CONVOY_F32",
                        names[t], types[t]);
    }
    const bool has_bias = problem->bias != BIAS_NONE;
    if (!has_bias) types[BIAS] = types[TENSOR_W];
    if (!is_supported(types, layer->pass))
        return FAIL(CONVOY_UNSUPPORTED,
                    "the mix of x in %s, w in %s%s%s and y in %s is not supported; use one floating type "
                    "throughout, f16 or bf16 "
                    "inputs with an f32 result or bias, or f32 with an f16 or bf16 filter",
                    name_of(dtype_names, types[TENSOR_X]), name_of(dtype_names, types[TENSOR_W]),
                    has_bias ? ", bias in " : "", has_bias ? name_of(dtype_names, types[BIAS]) : "",
                    name_of(dtype_names, types[TENSOR_Y]));
    problem->types[TENSOR_X] = (enum convoy_dtype)types[layer->transposed ? TENSOR_Y : TENSOR_X];
    problem->types[TENSOR_W] = (enum convoy_dtype)types[TENSOR_W];
    problem->types[TENSOR_Y] = (enum convoy_dtype)types[layer->transposed ? TENSOR_X : TENSOR_Y];
    problem->bias_type = has_bias ? (enum convoy_dtype)types[BIAS] : CONVOY_F32;
    return CONVOY_OK;
}

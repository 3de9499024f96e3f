#include "problem/types.h"

#include "base/error.h"

static bool is_half(int32_t type) { return type == CONVOY_F16 || type == CONVOY_BF16; }

static bool is_wide(int32_t type) { return type == CONVOY_I32 || type == CONVOY_F32; }

static bool is_supported(const int32_t types[TYPED_TENSORS], int32_t pass) {
    const int32_t x = types[TENSOR_X];
    const int32_t w = types[TENSOR_W];
    const int32_t y = types[TENSOR_Y];
    if (dtype_is_byte(x) && dtype_is_byte(w))
        return (is_wide(y) || dtype_is_byte(y)) && is_wide(types[TYPED_BIAS]);
    const int32_t half = is_half(w) ? w : x;
    if (!is_half(half)) return !dtype_is_integer(x) && w == x && y == x && types[TYPED_BIAS] == x;

    /* One half type mixes with f32. The bias and y may be f32, and so may x with y, or the result alone. */
    for (int t = 0; t < TYPED_TENSORS; t++)
        if (types[t] != half && types[t] != CONVOY_F32) return false;
    if (w == CONVOY_F32) return y == half && pass == CONVOY_BACKWARD_FILTER;
    return x == half || y == CONVOY_F32 || pass == CONVOY_BACKWARD_DATA;
}

convoy_status types_from_public(const convoy_problem *layer, struct problem *problem) {
    static const char *const names[TYPED_TENSORS] = {"x", "w", "y", "bias"};
    int32_t types[TYPED_TENSORS];
    for (int t = 0; t < TYPED_TENSORS; t++) {
        types[t] = layer_dtype(layer, t);
        if (!name_of(dtype_names, types[t]))
            return FAIL(CONVOY_INVALID, "problem.%s_dtype is %d, but must be 0 or a type such as CONVOY_F32",
                        names[t], types[t]);
    }
    const bool has_bias = problem->bias != BIAS_NONE;
    if (!has_bias) types[TYPED_BIAS] = default_dtype(types[TENSOR_W], TYPED_BIAS);
    if (!is_supported(types, layer->pass))
        return FAIL(
            CONVOY_UNSUPPORTED,
            "the mix of x in %s, w in %s%s%s and y in %s is not supported; use one floating type "
            "throughout, f16 or bf16 inputs with an f32 result or bias, f32 with an f16 or bf16 filter, "
            "or i8 or u8 inputs with an i32 or f32 bias and a result in i32, f32, i8 or u8",
            name_of(dtype_names, types[TENSOR_X]), name_of(dtype_names, types[TENSOR_W]),
            has_bias ? ", bias in " : "", has_bias ? name_of(dtype_names, types[TYPED_BIAS]) : "",
            name_of(dtype_names, types[TENSOR_Y]));
    if (layer->has_w_zero && !dtype_is_byte(types[TENSOR_W]))
        return FAIL(CONVOY_INVALID,
                    "problem.has_w_zero is set, but w is %s, and only i8 and u8 have zero points",
                    name_of(dtype_names, types[TENSOR_W]));
    problem->has_w_zero = layer->has_w_zero != 0;
    problem->types[TENSOR_X] = (enum convoy_dtype)types[layer->transposed ? TENSOR_Y : TENSOR_X];
    problem->types[TENSOR_W] = (enum convoy_dtype)types[TENSOR_W];
    problem->types[TENSOR_Y] = (enum convoy_dtype)types[layer->transposed ? TENSOR_X : TENSOR_Y];
    problem->bias_type = has_bias ? (enum convoy_dtype)types[TYPED_BIAS] : CONVOY_F32;
    return CONVOY_OK;
}

convoy_status types_check_pass(const convoy_problem *layer) {
    const int32_t type = layer_dtype(layer, TENSOR_X);
    if (layer->pass == CONVOY_FORWARD || !dtype_is_byte(type)) return CONVOY_OK;
    return FAIL(CONVOY_UNSUPPORTED,
                "problem.pass is %s, but x's dtype is %s, which has only the forward pass",
                name_of(pass_names, layer->pass), name_of(dtype_names, type));
}

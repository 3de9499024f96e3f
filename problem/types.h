/* Which mixes of types a problem may have. */
#ifndef CONVOY_PROBLEM_TYPES_H
#define CONVOY_PROBLEM_TYPES_H

#include "problem/problem.h"

/* The caller's three tensors, then the bias. */
enum { TYPED_BIAS = TENSORS, TYPED_TENSORS };

/* The type that `dtype` gives one of those. */
static inline int32_t default_dtype(int32_t dtype, int tensor) {
    return dtype_is_byte(dtype) && tensor >= TENSOR_Y ? CONVOY_I32 : dtype;
}

/* The type that a layer gives one of those, by a field of its own or else by `dtype`. */
static inline int32_t layer_dtype(const convoy_problem *layer, int tensor) {
    const int32_t own[TYPED_TENSORS] = {layer->x_dtype, layer->w_dtype, layer->y_dtype, layer->bias_dtype};
    return own[tensor] ? own[tensor] : default_dtype(layer->dtype, tensor);
}

/* Sets the types of a problem whose pass and bias are set. A mix that is not supported is refused by name. */
convoy_status types_from_public(const convoy_problem *layer, struct problem *problem);

/* The backward passes of an integer layer have a shape, but cannot be planned. */
convoy_status types_check_pass(const convoy_problem *layer);

#endif

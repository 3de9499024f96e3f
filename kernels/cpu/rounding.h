/* How exact sums become bytes under a plain `struct requantize`, for the kernels that do it in registers. */
#ifndef CONVOY_KERNELS_CPU_ROUNDING_H
#define CONVOY_KERNELS_CPU_ROUNDING_H

#include "base/element.h"
#include "kernels/cpu/vector.h"

/* Of a value before the zero point is added: the ReLUs and saturation in one. */
struct bounds {
    float low, high;
};

ALWAYS_INLINE struct bounds bounds_of(const struct requantize *given) {
    const enum convoy_activation activation = given->epilogue.activation;
    const float low = (float)(dtype_least(given->out_type) - given->zero);
    const float high = (float)(dtype_most(given->out_type) - given->zero);
    return (struct bounds){activation == CONVOY_RELU || activation == CONVOY_RELU6 ? 0 : low,
                           activation == CONVOY_RELU6 && high > 6 ? 6 : high};
}

/* The constants for one vector of columns. */
struct rounding {
    words integer_bias;
    vector scale, bias;
};

ALWAYS_INLINE struct rounding rounding_at(const struct requantize *given, int64_t column, int lanes) {
    const struct epilogue *epilogue = &given->epilogue;
    const float *integer_bias = (const float *)(const void *)given->integer_bias;
    return (struct rounding){
        (words)(integer_bias ? vector_load_some(integer_bias + column, lanes) : vector_zero()),
        epilogue->scale ? vector_load_some(epilogue->scale + column, lanes) : vector_broadcast(1),
        epilogue->bias ? vector_load_some(epilogue->bias + column, lanes) : vector_zero()};
}

/* `sum` has its integer bias. */
ALWAYS_INLINE vector scaled(const struct rounding *rounding, words sum) {
    return vector_fma(__builtin_convertvector((integers)sum, vector), rounding->scale, rounding->bias);
}

ALWAYS_INLINE vector bounded(vector value, struct bounds bounds) {
    return vector_min(vector_max(value, vector_broadcast(bounds.low)), vector_broadcast(bounds.high));
}

#endif

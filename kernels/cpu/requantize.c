/* The epilogue of an integer problem. */
#include <math.h>

#include "base/element.h"
#include "kernels/cpu/instances.h"

/* The largest float that is also an i32. */
#define MOST_I32 0x1.fffffep30F

/* One value for each column or, under a mask of 0, a constant vector for all: a load is cheaper than a test.
 */
struct column_values {
    const float *first;
    int64_t mask;
};

/* What the loops need, worked out once. */
struct state {
    struct requantize given;
    struct column_values integer_bias, scale, bias;
    vector low, high; /* of the value before the zero point is added: the ReLUs and saturation in one */
};

/* An instance, in literals. A plain one has an 8-bit result, and no windows, residual or costly activation.
 */
struct kind {
    bool is_plain, sums_are_floats;
};

ALWAYS_INLINE vector column_load(struct column_values values, int64_t column, int lanes) {
    return vector_load_some(values.first + (column & values.mask), lanes);
}

ALWAYS_INLINE words sum_of(vector stored, bool is_float) {
    return is_float ? (words) __builtin_convertvector(stored, integers) : (words)stored;
}

ALWAYS_INLINE words window_terms(const struct requantize *given, int64_t row, int64_t column, int lanes) {
    const float *windows = (const float *)given->windows + row * given->window_step;
    const vector stored =
        given->row_has_one_window ? vector_broadcast(*windows) : vector_load_some(windows + column, lanes);
    return sum_of(stored, given->sums_are_floats) *
           (words)bytes_load((const char *)given->w_zero + column, given->w_type == CONVOY_I8, lanes);
}

ALWAYS_INLINE vector residual_load(const struct requantize *given, ptrdiff_t at, int lanes) {
    const void *from = element_at(given->out_type, given->residual, at);
    if (given->out_type == CONVOY_F32) return vector_load_some(from, lanes);
    if (given->out_type == CONVOY_I32)
        return __builtin_convertvector((integers)vector_load_some(from, lanes), vector);
    return __builtin_convertvector(bytes_load(from, given->out_type == CONVOY_I8, lanes) - given->zero,
                                   vector);
}

ALWAYS_INLINE void store_exactly(const struct requantize *given, ptrdiff_t at, words sum, int lanes) {
    if (given->residual) sum += (words)vector_load_some((const float *)given->residual + at, lanes);
    integers value = (integers)sum;
    if (given->epilogue.activation != CONVOY_IDENTITY) value &= value > 0;
    if (given->epilogue.activation == CONVOY_RELU6) value -= (value - 6) & (value > 6);
    vector_store_some((float *)given->out + at, (vector)value, lanes);
}

ALWAYS_INLINE void store_rounded(const struct state *state, struct kind kind, ptrdiff_t at, vector value,
                                 int lanes) {
    const struct requantize *given = &state->given;
    if (!kind.is_plain && given->out_type == CONVOY_F32) { /* in this order, NaN stays */
        vector_store_some((float *)given->out + at, vector_min(state->high, vector_max(state->low, value)),
                          lanes);
        return;
    }
    const vector bounded = vector_min(vector_max(value, state->low), state->high);
    if (kind.is_plain || given->out_type != CONVOY_I32) {
        bytes_store((char *)given->out + at, vector_round(bounded) + given->zero, lanes);
        return;
    }
    const integers rounded = vector_round(vector_min(bounded, vector_broadcast(MOST_I32)));
    vector_store_some((float *)given->out + at, (vector)(rounded | ((bounded > MOST_I32) & INT32_MAX)),
                      lanes);
}

ALWAYS_INLINE void finish_vector(const struct state *state, struct kind kind, int64_t row, ptrdiff_t start,
                                 int64_t column, int lanes) {
    const struct requantize *given = &state->given;
    const ptrdiff_t at = start + column;
    const vector stored =
        vector_load_some((const float *)given->sums + row * given->sum_step + column, lanes);
    words sum = sum_of(stored, kind.sums_are_floats) + (words)column_load(state->integer_bias, column, lanes);
    if (!kind.is_plain && given->windows) sum -= window_terms(given, row, column, lanes);
    if (!kind.is_plain && given->stays_integer) {
        store_exactly(given, at, sum, lanes);
        return;
    }
    vector value =
        vector_fma(__builtin_convertvector((integers)sum, vector), column_load(state->scale, column, lanes),
                   column_load(state->bias, column, lanes));
    if (!kind.is_plain && given->residual) value += residual_load(given, at, lanes);
    if (!kind.is_plain && given->epilogue.activation > CONVOY_RELU6)
        value = KERNEL(activate)(value, given->epilogue.activation, given->epilogue.slope);
    store_rounded(state, kind, at, value, lanes);
}

ALWAYS_INLINE struct column_values column_values_of(const void *values, const vector *neutral) {
    return (struct column_values){values ? values : (const void *)neutral, values ? -1 : 0};
}

ALWAYS_INLINE void finish_rows(const struct requantize *given, struct kind kind) {
    const vector neutral[] = {vector_zero(), vector_broadcast(1)};
    const enum convoy_activation activation = given->epilogue.activation;
    const float low = (float)(dtype_least(given->out_type) - given->zero);
    const float high = (float)(dtype_most(given->out_type) - given->zero);
    const struct state state = {
        .given = *given,
        .integer_bias = column_values_of(given->integer_bias, &neutral[0]),
        .scale = column_values_of(given->epilogue.scale, &neutral[1]),
        .bias = column_values_of(given->epilogue.bias, &neutral[0]),
        .low = vector_broadcast(activation == CONVOY_RELU || activation == CONVOY_RELU6 ? 0 : low),
        .high = vector_broadcast(activation == CONVOY_RELU6 && high > 6 ? 6 : high)};
    const int rest = (int)((uint64_t)state.given.columns % LANES);
    for (int64_t row = 0; row < state.given.rows; row++) {
        const ptrdiff_t start = state.given.out_rows ? state.given.out_rows[row] : row * state.given.out_step;
        int64_t column = 0;
        for (; column <= state.given.columns - LANES; column += LANES)
            finish_vector(&state, kind, row, start, column, LANES);
        if (rest > 0) finish_vector(&state, kind, row, start, column, rest);
    }
}

void KERNEL(requantize)(const struct requantize *given) {
    if (!dtype_is_byte(given->out_type) || given->windows || given->residual ||
        given->epilogue.activation > CONVOY_RELU6)
        finish_rows(given, (struct kind){false, given->sums_are_floats});
    else if (given->sums_are_floats)
        finish_rows(given, (struct kind){true, true});
    else
        finish_rows(given, (struct kind){true, false});
}

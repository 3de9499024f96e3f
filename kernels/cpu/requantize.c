/* The epilogue of an integer problem. */
#include "kernels/cpu/instances.h"
#include "kernels/cpu/rounding.h"

/* The largest float that is also an i32. */
#define MOST_I32 0x1.fffffep30F

/* So many rows share each load of a column's constants. */
enum { ROWS_TOGETHER = 8 };

/* What the loops need, worked out once. */
struct state {
    struct requantize given;
    struct bounds bounds;
};

/* An instance, in literals. */
struct kind {
    bool is_plain, sums_are_floats;
};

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
        const vector floored = vector_max(vector_broadcast(state->bounds.low), value);
        vector_store_some((float *)given->out + at, vector_min(vector_broadcast(state->bounds.high), floored),
                          lanes);
        return;
    }
    value = bounded(value, state->bounds);
    if (kind.is_plain || given->out_type != CONVOY_I32) {
        bytes_store((char *)given->out + at, vector_round(value) + given->zero, lanes);
        return;
    }
    const integers rounded = vector_round(vector_min(value, vector_broadcast(MOST_I32)));
    vector_store_some((float *)given->out + at, (vector)(rounded | ((value > MOST_I32) & INT32_MAX)), lanes);
}

/* `starts` tells where the results of each row begin. */
ALWAYS_INLINE void finish_column(const struct state *state, struct kind kind, int64_t first, int rows,
                                 const ptrdiff_t *starts, int64_t column, int lanes) {
    const struct requantize *given = &state->given;
    const struct rounding rounding = rounding_at(given, column, lanes);
    const float *sums = (const float *)given->sums + first * given->sum_step + column;
    for (int r = 0; r < rows; r++) {
        const ptrdiff_t at = starts[r] + column;
        const vector stored = vector_load_some(sums + r * given->sum_step, lanes);
        words sum = sum_of(stored, kind.sums_are_floats) + rounding.integer_bias;
        if (!kind.is_plain && given->windows) sum -= window_terms(given, first + r, column, lanes);
        if (!kind.is_plain && given->stays_integer) {
            store_exactly(given, at, sum, lanes);
            continue;
        }
        vector value = scaled(&rounding, sum);
        if (!kind.is_plain && given->residual) value += residual_load(given, at, lanes);
        if (!kind.is_plain && given->epilogue.activation > CONVOY_RELU6)
            value = KERNEL(activate)(value, given->epilogue.activation, given->epilogue.slope);
        store_rounded(state, kind, at, value, lanes);
    }
}

ALWAYS_INLINE void finish_rows(const struct requantize *given, struct kind kind) {
    const struct state state = {*given, bounds_of(given)};
    const int rest = (int)((uint64_t)state.given.columns % LANES);
    for (int64_t first = 0; first < state.given.rows; first += ROWS_TOGETHER) {
        const int rows =
            state.given.rows - first < ROWS_TOGETHER ? (int)(state.given.rows - first) : ROWS_TOGETHER;
        ptrdiff_t starts[ROWS_TOGETHER];
        for (int r = 0; r < rows; r++)
            starts[r] =
                state.given.out_rows ? state.given.out_rows[first + r] : (first + r) * state.given.out_step;
        int64_t column = 0;
        for (; column <= state.given.columns - LANES; column += LANES)
            finish_column(&state, kind, first, rows, starts, column, LANES);
        if (rest > 0) finish_column(&state, kind, first, rows, starts, column, rest);
    }
}

void KERNEL(requantize)(const struct requantize *given) {
    if (!requantize_is_plain(given))
        finish_rows(given, (struct kind){false, given->sums_are_floats});
    else if (given->sums_are_floats)
        finish_rows(given, (struct kind){true, true});
    else
        finish_rows(given, (struct kind){true, false});
}

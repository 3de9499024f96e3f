/* The whole epilogue on values that are in memory. The other kernels apply the ReLUs to their tiles, and call
 * this for the activations whose code is too long to repeat in each of them. */
#include "kernels/cpu/activations.h"
#include "kernels/cpu/epilogue.h"
#include "kernels/cpu/instances.h"

enum { TOGETHER = MOST_ACTIVATED };

vector KERNEL(activate)(vector x, enum convoy_activation activation, float slope) {
    activate(&x, 1, activation, slope);
    return x;
}

ALWAYS_INLINE ptrdiff_t row_at(const struct finish *finish, int64_t r) {
    return finish->offsets ? finish->offsets[r] : r * finish->step;
}

ALWAYS_INLINE void add_terms(const struct finish *finish, ptrdiff_t row, int64_t column, int lanes) {
    const struct epilogue *epilogue = &finish->epilogue;
    vector sum =
        finish->starts_from_zero ? vector_zero() : vector_load_some(finish->values + row + column, lanes);
    epilogue_begin(epilogue, column, lanes, &sum, 1);
    if (epilogue->addend) sum += vector_load_some(epilogue->addend + row + column, lanes);
    vector_store_some(finish->values + row + column, sum, lanes);
}

/* All are loaded before any is stored, so a place may occur twice. */
ALWAYS_INLINE void activate_places(float *const places[TOGETHER], ptrdiff_t at, int lanes,
                                   enum convoy_activation activation, float slope) {
    vector values[TOGETHER];
    UNROLL for (int i = 0; i < TOGETHER; i++) values[i] = vector_load_some(places[i] + at, lanes);
    activate(values, TOGETHER, activation, slope);
    UNROLL for (int i = 0; i < TOGETHER; i++) vector_store_some(places[i] + at, values[i], lanes);
}

static __attribute__((noinline)) void activate_ends(float *const places[TOGETHER], ptrdiff_t at, int lanes,
                                                    const struct epilogue *epilogue) {
    activate_places(places, at, lanes, epilogue->activation, epilogue->slope);
}

/* Rows go side by side, however narrow they are. Those that are left over are each cut in as many pieces. */
ALWAYS_INLINE void activate_rows(const struct finish *finish, enum convoy_activation activation) {
    const float slope = finish->epilogue.slope;
    const bool is_wide = finish->columns >= 2 * TOGETHER * LANES;
    for (int64_t r = 0; r < finish->rows;) {
        const bool is_cut = is_wide && finish->rows - r < TOGETHER;
        const int64_t columns = is_cut ? finish->columns / (TOGETHER * LANES) * LANES : finish->columns;
        float *places[TOGETHER];
        UNROLL for (int i = 0; i < TOGETHER; i++) places[i] =
            finish->values +
            (is_cut ? row_at(finish, r) + i * columns : row_at(finish, min64(r + i, finish->rows - 1)));
        int64_t column = 0;
        for (; column <= columns - LANES; column += LANES)
            activate_places(places, column, LANES, activation, slope);
        if (is_cut) {
            column *= TOGETHER;
            UNROLL for (int i = 1; i < TOGETHER; i++) places[i] = places[0];
        }
        for (; column < finish->columns; column += LANES)
            activate_ends(places, column, lanes_of(finish->columns - column), &finish->epilogue);
        r += is_cut ? 1 : TOGETHER;
    }
}

void KERNEL(finish)(const struct finish *given) {
    const struct finish finish = *given; /* a copy, which the compiler knows that no store changes */
    const struct epilogue *epilogue = &finish.epilogue;
    const bool has_terms = finish.starts_from_zero || epilogue->scale || epilogue->bias || epilogue->addend;
    for (int64_t r = 0; has_terms && r < finish.rows; r++) {
        const ptrdiff_t row = row_at(&finish, r);
        int64_t column = 0;
        for (; column <= finish.columns - LANES; column += LANES) add_terms(&finish, row, column, LANES);
        if (column < finish.columns) add_terms(&finish, row, column, (int)(finish.columns - column));
    }
    switch (epilogue->activation) {
    case CONVOY_IDENTITY: break;
    case CONVOY_RELU: activate_rows(&finish, CONVOY_RELU); break;
    case CONVOY_RELU6: activate_rows(&finish, CONVOY_RELU6); break;
    case CONVOY_LEAKY_RELU: activate_rows(&finish, CONVOY_LEAKY_RELU); break;
    case CONVOY_GELU: activate_rows(&finish, CONVOY_GELU); break;
    case CONVOY_GELU_TANH: activate_rows(&finish, CONVOY_GELU_TANH); break;
    case CONVOY_SILU: activate_rows(&finish, CONVOY_SILU); break;
    case CONVOY_HARD_SWISH: activate_rows(&finish, CONVOY_HARD_SWISH); break;
    }
}

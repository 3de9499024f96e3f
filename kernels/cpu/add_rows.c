/* Adds up the rows of a matrix, in order. */
#include "kernels/cpu/instances.h"

enum { MAX_VECTORS = 8 };

ALWAYS_INLINE void add_columns(const struct row_sum *sum, int64_t column, int vectors, int lanes) {
    vector totals[MAX_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) totals[v] = vector_zero();
    for (int64_t row = 0; row < sum->rows; row++) {
        const float *from = sum->from + row * sum->step + column;
        UNROLL for (int v = 0; v < vectors; v++) totals[v] += vector_load_some(from + v * LANES, lanes);
    }
    float *to = sum->to + column;
    UNROLL for (int v = 0; v < vectors; v++) {
        if (sum->accumulate) totals[v] += vector_load_some(to + v * LANES, lanes);
        vector_store_some(to + v * LANES, totals[v], lanes);
    }
}

void KERNEL(add_rows)(const struct row_sum *given) {
    const struct row_sum sum = *given;
    int64_t column = 0;
    for (; column <= sum.columns - MAX_VECTORS * LANES; column += MAX_VECTORS * LANES)
        add_columns(&sum, column, MAX_VECTORS, LANES);
    for (; column < sum.columns; column += LANES)
        add_columns(&sum, column, 1, lanes_of(sum.columns - column));
}

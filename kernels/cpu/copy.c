/* Copies a matrix between any two layouts. */
#include <string.h>

#include "kernels/cpu/instances.h"

ALWAYS_INLINE void copy_short_rows(struct copy copy, int columns) {
    for (int64_t r = 0; r < copy.rows; r++)
        memcpy(copy.to + r * copy.to_steps[0], copy.from + r * copy.from_steps[0], columns * sizeof(float));
}

static void copy_rows(struct copy copy) {
    switch (copy.columns) {
    case 1: copy_short_rows(copy, 1); return;
    case 2: copy_short_rows(copy, 2); return;
    case 3: copy_short_rows(copy, 3); return;
    case 4: copy_short_rows(copy, 4); return;
    default: break;
    }
    for (int64_t r = 0; r < copy.rows; r++) {
        const float *from = copy.from + r * copy.from_steps[0];
        float *to = copy.to + r * copy.to_steps[0];
        int64_t c = 0;
        for (; c <= copy.columns - LANES; c = opaque(c + LANES)) vector_store(to + c, vector_load(from + c));
        const int rest = (int)(copy.columns - c);
        if (rest > 0) vector_store_part(to + c, vector_load_part(from + c, rest), rest);
    }
}

ALWAYS_INLINE void transpose_square(struct copy copy, int64_t row, int64_t column, int rows, int columns) {
    vector square[LANES];
    ptrdiff_t at = row + column * copy.from_steps[1];
    UNROLL for (int c = 0; c < LANES; c++, at = opaque(at + copy.from_steps[1])) square[c] =
        c < columns ? vector_load_some(copy.from + at, rows) : vector_zero();
    vector_transpose(square);
    at = row * copy.to_steps[0] + column;
    UNROLL for (int r = 0; r < LANES; r++, at = opaque(at + copy.to_steps[0])) if (r < rows)
        vector_store_some(copy.to + at, square[r], columns);
}

/* Rows are contiguous in `from`, and columns in `to`. */
static void transpose(struct copy copy) {
    for (int64_t row = 0; row < copy.rows; row += LANES)
        for (int64_t column = 0; column < copy.columns; column += LANES) {
            if (row + LANES <= copy.rows && column + LANES <= copy.columns)
                transpose_square(copy, row, column, LANES, LANES);
            else
                transpose_square(copy, row, column, lanes_of(copy.rows - row),
                                 lanes_of(copy.columns - column));
        }
}

static void copy_elements(struct copy copy) {
    for (int64_t r = 0; r < copy.rows; r++)
        for (int64_t c = 0; c < copy.columns; c++)
            copy.to[r * copy.to_steps[0] + c * copy.to_steps[1]] =
                copy.from[r * copy.from_steps[0] + c * copy.from_steps[1]];
}

void KERNEL(copy)(const struct copy *copy) {
    struct copy turned = *copy; /* so that, if `to` has a step of 1, it is between columns */
    if (copy->to_steps[1] != 1 && copy->to_steps[0] == 1)
        turned = (struct copy){copy->from,
                               copy->to,
                               copy->columns,
                               copy->rows,
                               {copy->from_steps[1], copy->from_steps[0]},
                               {copy->to_steps[1], copy->to_steps[0]}};
    if (turned.columns == 1 || (turned.to_steps[1] == 1 && turned.from_steps[1] == 1))
        copy_rows(turned);
    else if (turned.to_steps[1] == 1 && turned.from_steps[0] == 1 && turned.rows > 1)
        transpose(turned);
    else
        copy_elements(turned);
}

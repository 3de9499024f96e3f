/* The family for fewer columns than would fill a vector. Its panels, and so its granule, are one column wide.
 * Vectors run along the sum, so each lane takes only its share of the steps, and the lanes are added up at
 * the end. */
#include "kernels/cpu/gemm/results.h"

enum { MAX_ROWS = 4, MAX_COLUMNS = 3 };

ALWAYS_INLINE void multiply_step(vector sums[MAX_ROWS][MAX_COLUMNS], const float *const *x, ptrdiff_t at,
                                 const float *w, ptrdiff_t panel_stride, int lanes, int columns) {
    vector weights[MAX_COLUMNS];
    UNROLL for (int c = 0; c < MAX_COLUMNS; c++) if (c < columns) weights[c] =
        vector_load_some(w + c * panel_stride, lanes);
    UNROLL for (int r = 0; r < MAX_ROWS; r++) {
        const vector input = vector_load_some(x[r] + at, lanes);
        UNROLL for (int c = 0; c < columns; c++) sums[r][c] =
            vector_accumulate(sums[r][c], input, weights[c]);
    }
}

/* A tile that is short of rows repeats its last, and stores it once. */
ALWAYS_INLINE void multiply_tile(const struct product *product, int64_t row, int64_t column, int columns) {
    const int64_t rows_left = product->rows - row;
    const float *x[MAX_ROWS];
    vector sums[MAX_ROWS][MAX_COLUMNS];
    UNROLL for (int r = 0; r < MAX_ROWS; r++) {
        x[r] = (const float *)product->x + product->x_rows[row + (r < rows_left ? r : rows_left - 1)];
        UNROLL for (int c = 0; c < columns; c++) sums[r][c] = vector_zero();
    }

    for (const struct tap *tap = product->taps; tap < product->taps + product->tap_count; tap++) {
        const float *w = product->w + column * product->panel_stride + tap->w;
        ptrdiff_t at = tap->x;
        const ptrdiff_t end = at + product->depth;
        for (; at <= end - LANES; at = opaque(at + LANES), w += LANES)
            multiply_step(sums, x, at, w, product->panel_stride, LANES, columns);
        if (at < end) multiply_step(sums, x, at, w, product->panel_stride, (int)(end - at), columns);
    }

    UNROLL for (int r = 0; r < MAX_ROWS; r++) {
        if (r >= rows_left) continue;
        vector totals = vector_zero();
        UNROLL for (int c = 0; c < columns; c++) totals[c] = vector_sum(sums[r][c]);
        product_store(product, row + r, column, columns, &totals, 1);
    }
}

#define COLUMN_COUNTS(X) X(1) X(2) X(3)

#define DEFINE(columns) \
    static void tile_##columns(const struct product *product, int64_t row, int64_t column) { \
        multiply_tile(product, row, column, columns); \
    }
COLUMN_COUNTS(DEFINE)

#define ENTRY(columns) tile_##columns,
static void (*const tiles[MAX_COLUMNS])(const struct product *, int64_t, int64_t) = {COLUMN_COUNTS(ENTRY)};

static void multiply(const struct product *product) {
    for (int64_t row = 0; row < product->rows; row += MAX_ROWS)
        for (int64_t column = 0; column < product->columns;) {
            const int64_t left = product->columns - column;
            const int columns = left == 4 ? 2 : left < MAX_COLUMNS ? (int)left : MAX_COLUMNS;
            tiles[columns - 1](product, row, column);
            column += columns;
        }
}

const struct gemm_family KERNEL(family_dot) = {.product = multiply,
                                               .x_type = CONVOY_F32,
                                               .w_type = CONVOY_F32,
                                               .sum_type = CONVOY_F32,
                                               .tile_rows = MAX_ROWS,
                                               .tile_columns = 1,
                                               .granule = 1,
                                               .group = 1,
                                               .cycles = 0.6 / LANES,
                                               .roundings = 1,
                                               .sums_across_lanes = true};

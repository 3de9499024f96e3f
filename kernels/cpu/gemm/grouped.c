/* The family for groups so small that several share a vector. One product spans them all: column k takes only
 * the `depth` channels of its own group, a power of two that divides the lanes and the columns.
 *
 *     y[y_rows[r] + k] = sum over t and i < depth of x[x_rows[r] + t.x + (k ^ i)] * W(t.w + i, k ^ i)
 *
 * Sum i gathers, in each lane, what that lane's input gives to the output i lanes across. So the loop over
 * taps moves nothing between lanes, and each sum is exchanged into place once, at the end. */
#include "kernels/cpu/gemm/tile.h"

enum { MAX_SUMS = 4 };

/* Adds sums `first` to `first + count - 1` into the totals. */
ALWAYS_INLINE void add_sums(const struct product *product, const float *const *x, const float *panel,
                            int first, vector *totals, int lanes, int rows, int count) {
    vector sums[TILE_ROWS][MAX_SUMS];
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int i = 0; i < count; i++) sums[r][i] = vector_zero();
    }
    for (const struct tap *tap = product->taps; tap < product->taps + product->tap_count; tap++) {
        vector weights[MAX_SUMS];
        UNROLL for (int i = 0; i < count; i++) weights[i] = vector_load(panel + (tap->w + first + i) * LANES);
        UNROLL for (int r = 0; r < rows; r++) {
            const vector input = vector_load_some(x[r] + tap->x, lanes);
            UNROLL for (int i = 0; i < count; i++) sums[r][i] =
                vector_accumulate(sums[r][i], input, weights[i]);
        }
    }
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int i = 1; i < count; i++) sums[r][0] += vector_exchange(sums[r][i], i);
        if (first > 0) sums[r][0] = totals[r] + vector_exchange(sums[r][0], first);
        totals[r] = sums[r][0];
    }
}

ALWAYS_INLINE void multiply_tile(const struct product *product, int64_t row, int64_t column, int lanes,
                                 int rows) {
    const float *x[TILE_ROWS];
    vector totals[TILE_ROWS];
    UNROLL for (int r = 0; r < rows; r++) {
        x[r] = (const float *)product->x + product->x_rows[row + r] + column;
        totals[r] = vector_zero();
    }
    const float *panel = product->w + column / LANES * product->panel_stride;
    if (product->depth == 1)
        add_sums(product, x, panel, 0, totals, lanes, rows, 1);
    else if (product->depth == 2)
        add_sums(product, x, panel, 0, totals, lanes, rows, 2);
    else
        for (int first = 0; first < product->depth; first += TILE_VECTORS)
            add_sums(product, x, panel, first, totals, lanes, rows, TILE_VECTORS);
    product_store(product, row, column, lanes, totals, rows);
}

ALWAYS_INLINE void multiply_rows(const struct product *product, int64_t row, int rows) {
    int64_t column = 0;
    for (; column <= product->columns - LANES; column += LANES)
        multiply_tile(product, row, column, LANES, rows);
    if (column < product->columns)
        multiply_tile(product, row, column, (int)(product->columns - column), rows);
}

#define DEFINE(rows, unused) \
    static void rows_##rows(const struct product *product, int64_t row) { multiply_rows(product, row, rows); }
ROW_COUNTS(DEFINE, )

#define ENTRY(rows, unused) rows_##rows,
static void (*const by_rows[TILE_ROWS])(const struct product *, int64_t) = {ROW_COUNTS(ENTRY, )};

static void multiply(const struct product *product) {
    const struct row_tiles tiles = row_tiles_of(product->rows, TILE_ROWS);
    for (int64_t tile = 0, row = 0; tile < tiles.count; tile++) {
        const int rows = tiles.rows - (tile >= tiles.large);
        by_rows[rows - 1](product, row);
        row += rows;
    }
}

const struct gemm_family KERNEL(family_grouped) = {.product = multiply,
                                                   .x_type = CONVOY_F32,
                                                   .w_type = CONVOY_F32,
                                                   .sum_type = CONVOY_F32,
                                                   .tile_rows = TILE_ROWS,
                                                   .tile_columns = LANES,
                                                   .granule = LANES,
                                                   .group = 1,
                                                   .cycles = 0.6,
                                                   .roundings = 1,
                                                   .spans_groups = true};

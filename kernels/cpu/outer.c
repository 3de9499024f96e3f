/* The product behind a filter gradient, whose sum runs over pixels: both operands have their channels
 * contiguous, so a tile is a sum of outer products. */
#include "kernels/cpu/instances.h"

enum { MAX_VECTORS = 4 };

/* Only a tile of one vector may be short of lanes. */
ALWAYS_INLINE void multiply_tile(const struct outer_product *product, int64_t row, int64_t column, int rows,
                                 int vectors, int lanes) {
    if (vectors > TILE_VECTORS) return;
    float *c = product->c + row * product->c_step + column;
    const ptrdiff_t c_step = product->c_step;
    vector sums[TILE_ROWS][MAX_VECTORS];
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int i = 0; i < vectors * LANES; i += LINE_FLOATS)
            __builtin_prefetch(c + r * c_step + i, 1);
        UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = vector_zero();
    }

    const float *a = product->a + row;
    const float *b = product->b + column;
    const ptrdiff_t a_step = product->a_step;
    const ptrdiff_t b_step = product->b_step;
    UNROLL_TWICE for (int64_t left = product->steps, a_at = 0, b_at = 0; left > 0; left--) {
        vector factors[MAX_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++) factors[v] = vector_load_some(b + b_at + v * LANES, lanes);
        UNROLL for (int r = 0; r < rows; r++) {
            const vector factor = vector_broadcast(a[a_at + r]);
            UNROLL for (int v = 0; v < vectors; v++) sums[r][v] =
                vector_accumulate(sums[r][v], factor, factors[v]);
        }
        a_at += a_step;
        b_at += b_step;
    }

    const bool accumulate = product->accumulate;
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int v = 0; v < vectors; v++) {
            float *to = c + r * c_step + v * LANES;
            vector_store_some(to, accumulate ? sums[r][v] + vector_load_some(to, lanes) : sums[r][v], lanes);
        }
    }
}

/* No vectors stands for the columns that are left after the last whole one. */
#define ROW_COUNTS(X, vectors) \
    X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#define TILES(X) ROW_COUNTS(X, 0) ROW_COUNTS(X, 1) ROW_COUNTS(X, 2) ROW_COUNTS(X, 3) ROW_COUNTS(X, 4)

ALWAYS_INLINE void multiply(const struct outer_product *product, int64_t row, int64_t column, int rows,
                            int vectors) {
    if (vectors > 0)
        multiply_tile(product, row, column, rows, vectors, LANES);
    else
        multiply_tile(product, row, column, rows, 1, (int)((uint64_t)product->columns % LANES));
}

#define DEFINE(rows, vectors) \
    static void tile_##rows##x##vectors(const struct outer_product *product, int64_t row, int64_t column) { \
        multiply(product, row, column, rows, vectors); \
    }
TILES(DEFINE)

#define ENTRY(rows, vectors) [vectors][(rows)-1] = tile_##rows##x##vectors,
static void (*const tiles[MAX_VECTORS + 1][TILE_ROWS])(const struct outer_product *, int64_t,
                                                       int64_t) = {TILES(ENTRY)};

void KERNEL(outer)(const struct outer_product *product) {
    const struct row_tiles split = row_tiles_of(product->rows, TILE_ROWS);
    for (int64_t column = 0; column < product->columns;) {
        const int64_t whole = (product->columns - column) / LANES;
        /* Five vectors go better as three and two than as four and one. */
        const int vectors = whole == 5 && TILE_VECTORS == 4 ? 3
                            : whole < TILE_VECTORS          ? (int)whole
                                                            : TILE_VECTORS;
        for (int64_t tile = 0, row = 0; tile < split.count; tile++) {
            const int rows = split.rows - (tile >= split.large);
            tiles[vectors][rows - 1](product, row, column);
            row += rows;
        }
        column += (vectors > 0 ? vectors : 1) * LANES;
    }
}

/* A whole GEMM family, as a pattern for others: f32 in tiles of 5 rows by 2 vectors, summed in groups of 48.
 * It is plain and not fast. */
#include "base/arithmetic.h"
#include "kernels/cpu/gemm/results.h"

enum { ROWS = 5, COLUMNS = 2 * LANES, GROUP = 48 };

/* One vector of columns of a tile. `w` is at its first column, in a panel that is `width` wide. */
static void multiply_vector(const struct product *product, int64_t row, int64_t column, const float *w,
                            int64_t width) {
    const int rows = (int)min64(product->rows - row, ROWS);
    vector sums[ROWS] = {0};
    for (const struct tap *tap = product->taps; tap < product->taps + product->tap_count; tap++)
        for (int64_t first = 0; first < product->depth; first += GROUP)
            for (int r = 0; r < rows; r++) {
                const float *x = (const float *)product->x + product->x_rows[row + r] + tap->x;
                for (int64_t i = first; i < first + GROUP; i++)
                    sums[r] =
                        vector_fma(vector_broadcast(x[i]), vector_load(w + (tap->w + i) * width), sums[r]);
            }
    for (int r = 0; r < rows; r++)
        product_store(product, row + r, column, lanes_of(product->columns - column), &sums[r], 1);
}

static void multiply(const struct product *product) {
    for (int64_t first = 0; first < product->columns; first += COLUMNS) {
        const float *panel = product->w + first / COLUMNS * product->panel_stride;
        const int64_t width = min64(round_up(product->columns - first, LANES), COLUMNS);
        for (int64_t row = 0; row < product->rows; row += ROWS)
            for (int64_t k = 0; k < width; k += LANES)
                multiply_vector(product, row, first + k, panel + k, width);
    }
}

static void multiply_outer(const struct outer_product *product) {
    for (int64_t r = 0; r < product->rows; r++)
        for (int64_t k = 0; k < product->columns; k += LANES) {
            const int lanes = lanes_of(product->columns - k);
            vector sum = vector_zero();
            for (int64_t first = 0; first < product->steps; first += GROUP)
                for (int64_t s = first; s < first + GROUP; s++)
                    sum = vector_fma(vector_broadcast(product->a[s * product->a_step + r]),
                                     vector_load_some(product->b + s * product->b_step + k, lanes), sum);
            float *c = product->c + r * product->c_step + k;
            vector_store_some(c, product->accumulate ? sum + vector_load_some(c, lanes) : sum, lanes);
        }
}

const struct gemm_family KERNEL(family_example) = {
    .product = multiply,
    .outer = multiply_outer,
    .x_type = CONVOY_F32,
    .w_type = CONVOY_F32,
    .sum_type = CONVOY_F32,
    .tile_rows = ROWS,
    .tile_columns = COLUMNS,
    .group = GROUP,
    .granule = LANES,
    .cycles = 4,
    .roundings = GROUP,
};

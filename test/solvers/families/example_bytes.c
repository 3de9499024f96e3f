/* A family with the shape of AMX's: bytes in tiles of 32 by 32, summed in groups of 64 and not narrowed. */
#include "base/arithmetic.h"
#include "kernels/cpu/gemm/results.h"

enum { SIDE = 32, GRANULE = 16, GROUP = 64, TERMS = 4 };

static uint32_t word_or_zero(const float *values, int64_t at) {
    return values ? bits_of_float(values[at]) : 0;
}

static uint32_t sum_of(const struct product *product, int64_t row, int64_t column) {
    const int64_t first = column - column % SIDE;
    const int64_t width = min64(round_up(product->columns - first, GRANULE), SIDE);
    const int8_t *w = (const int8_t *)(product->w + first / SIDE * product->panel_stride + column % SIDE);
    uint32_t sum = 0;
    for (const struct tap *tap = product->taps; tap < product->taps + product->tap_count; tap++) {
        const uint8_t *x = (const uint8_t *)product->x + product->x_rows[row] + tap->x;
        for (int64_t i = 0; i < round_up(product->depth * TERMS, GROUP); i++)
            sum += (uint32_t)(x[i] * w[(tap->w + i / TERMS) * width * TERMS + i % TERMS]);
    }
    return sum;
}

static void multiply(const struct product *product) {
    for (int64_t row = 0; row < product->rows; row++)
        for (int64_t column = 0; column < product->columns; column++) {
            const int64_t at = product->y_rows[row] + column;
            product->y[at] =
                float_of_bits(sum_of(product, row, column) + word_or_zero(product->epilogue.bias, column) +
                              word_or_zero(product->epilogue.addend, at));
        }
}

const struct gemm_family KERNEL(family_example_bytes) = {
    .product = multiply,
    .x_type = CONVOY_U8,
    .w_type = CONVOY_I8,
    .sum_type = CONVOY_I32,
    .tile_rows = SIDE,
    .tile_columns = SIDE,
    .group = GROUP,
    .granule = GRANULE,
    .fold = KERNEL(fold_bytes),
    .cycles = 64,
};

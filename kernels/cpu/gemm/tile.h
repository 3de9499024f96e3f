/* The register tile of the standard families, and the kinds of word that they multiply. */
#ifndef CONVOY_KERNELS_CPU_GEMM_TILE_H
#define CONVOY_KERNELS_CPU_GEMM_TILE_H

#include "kernels/cpu/gemm/results.h"

/* TILE_ROWS by TILE_VECTORS registers are sums, and the rest hold operands. On AVX2 that is 15 of the 16, so
 * after a change look for vector loads and stores on the stack in the inner loops: one spill costs a tenth of
 * the speed. */
enum { TILE_ROWS = 6, TILE_VECTORS = REGISTERS / 8, MAX_VECTORS = 4 };

/* Expands X once for each height of a tile, followed by the other arguments. */
#define ROW_COUNTS(X, ...) \
    X(1, __VA_ARGS__) \
    X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__)

/* Rows split evenly into tiles, since a last tile of one or two rows would be slow: `large` of the `count`
 * tiles have `rows` rows, and the others one fewer. */
struct row_tiles {
    int64_t count, large;
    int rows;
};

ALWAYS_INLINE struct row_tiles row_tiles_of(int64_t total, int most_rows) {
    const int64_t count = (total + most_rows - 1) / most_rows;
    int rows = most_rows;
    while ((rows - 1) * count >= total) rows--;
    return (struct row_tiles){count, total - (rows - 1) * count, rows};
}

ALWAYS_INLINE int word_terms(enum word word) { return word == WORD_F32 ? 1 : word == WORD_BYTES ? 4 : 2; }

/* Whether the instruction set has a kind of word. A tile of another kind is left empty. */
ALWAYS_INLINE bool has_word(enum word word) {
    return word == WORD_BF16 ? HAS_BF16 : word != WORD_BYTES || HAS_BYTE_DOTS;
}

void KERNEL(f32_outer)(const struct outer_product *product);
void KERNEL(bf16_outer)(const struct outer_product *product);

#endif

/* A product of 16 rows and 16 columns, by a *team* of threads: a warp on its matrix unit or, without the
 * option USES_MATRIX, 256 threads with one sum each.
 *
 * Each lane has a *fragment* of either operand, which is a chunk, and TILE_SUMS of the sums. The fragments of
 * a team make up a *slice*, SLICE_BYTES of terms for each of 16 lines. */
#ifndef CONVOY_KERNELS_GPU_MATRIX_H
#define CONVOY_KERNELS_GPU_MATRIX_H

#include "kernels/gpu/elements.h"

enum { SIDE = 16 };

#if !USES_MATRIX
enum { TEAM = 256, TILE_SUMS = 1, SLICE_BYTES = 16 };
#elif defined(HAS_MFMA)
enum { TEAM = 64, TILE_SUMS = 4, SLICE_BYTES = 64 };
#else
enum { TEAM = 32, TILE_SUMS = 8, SLICE_BYTES = 32 };
#endif

enum { SLICE_TERMS = SLICE_BYTES / ELEMENT_BYTES };

#if USES_MATRIX && defined(HAS_MMA)
#define USES_MMA 1
#else
#define USES_MMA 0
#endif

/* gfx90a's instruction for f16 takes all below 6.1e-5 for zero, so there the elements are multiplied as f32.
 */
#if USES_MATRIX && ELEMENT == TYPE_F16 && defined(__gfx90a__)
#define WIDENS 1
#else
#define WIDENS 0
#endif

#if ELEMENT == TYPE_F16
#define multiply_matrices multiply_f16
#elif ELEMENT == TYPE_BF16
#define multiply_matrices multiply_bf16
#else
#define multiply_matrices multiply_tf32
#endif

DEVICE int lane_index(void) { return thread_index() % TEAM; }

/* The line, and the chunk of its slice, whose address a lane gives to `load_fragment`. */
DEVICE int fragment_line(bool is_columns) {
    if (USES_MMA && is_columns) return lane_index() % 8 + lane_index() / 16 * 8;
    return !USES_MATRIX && !is_columns ? lane_index() / SIDE : lane_index() % SIDE;
}

DEVICE int fragment_chunk(bool is_columns) {
    if (USES_MMA && is_columns) return lane_index() / 8 % 2;
    return USES_MATRIX ? lane_index() / SIDE : 0;
}

/* The same for a 16-bit operand that mma.sync loads transposed: the first line of a run, and its term. */
DEVICE int transposed_fragment_line(bool is_columns) { return fragment_line(is_columns) & 8; }
DEVICE int transposed_fragment_term(bool is_columns) {
    return fragment_chunk(is_columns) * 8 + lane_index() % 8;
}

DEVICE struct chunk load_fragment(int address) {
#if USES_MMA
    return load_matrices(address, false);
#else
    return load_shared(address, CHUNK_BYTES);
#endif
}

/* A fragment as the instruction takes it. */
struct factor {
#if WIDENS || (USES_MATRIX && HAS_WMMA == 11)
    unsigned words[8];
#else
    unsigned words[4];
#endif
};

DEVICE struct factor factor_of(struct chunk fragment) {
    struct factor factor;
    UNROLL for (int i = 0; i < 4; i++) {
        const unsigned word = fragment.words[i];
#if USES_MATRIX && HAS_WMMA == 11
        /* Both halves of the warp need the whole slice, and each has loaded a half of it. */
        const unsigned other = swap_half_warps(word);
        factor.words[i] = lane_index() < SIDE ? word : other;
        factor.words[4 + i] = lane_index() < SIDE ? other : word;
#elif WIDENS
        factor.words[2 * i] = word_from_float(f16_to_float((unsigned short)word));
        factor.words[2 * i + 1] = word_from_float(f16_to_float((unsigned short)(word >> 16)));
#elif USES_MMA && ELEMENT == TYPE_F32
        factor.words[i] = tf32_from_float(word_to_float(word));
#elif USES_MATRIX && ELEMENT == TYPE_F32
        /* The instruction cuts off 13 bits, so this makes it round. */
        factor.words[i] = word_to_float(word) * 0 == 0 ? word + 0x1000 : word | (word & 0x1FFF ? 0x2000 : 0);
#else
        factor.words[i] = word;
#endif
    }
    return factor;
}

DEVICE void multiply_tile(real sums[TILE_SUMS], const struct factor *rows, const struct factor *columns) {
#if !USES_MATRIX
    struct chunk a;
    struct chunk b;
    memcpy(&a, rows, sizeof a);
    memcpy(&b, columns, sizeof b);
    UNROLL for (int i = 0; i < RUN; i++) sums[0] += chunk_get(&a, ELEMENT, i) * chunk_get(&b, ELEMENT, i);
#elif USES_MMA
    multiply_matrices(sums, rows->words, columns->words);
    multiply_matrices(sums + 4, rows->words, columns->words + 2);
#elif WIDENS
    UNROLL for (int i = 0; i < RUN; i++) multiply_f32(sums, rows->words + i, columns->words + i);
#elif defined(HAS_MFMA) && !defined(__gfx950__)
    /* Each takes half of every chunk: the order of the terms is the same in both operands. */
    multiply_matrices(sums, rows->words, columns->words);
    multiply_matrices(sums, rows->words + 2, columns->words + 2);
#else
    multiply_matrices(sums, rows->words, columns->words);
#endif
}

DEVICE void fold_tile(real totals[TILE_SUMS], real sums[TILE_SUMS]) {
    UNROLL for (int i = 0; i < TILE_SUMS; i++) fold(&totals[i], &sums[i]);
}

/* Where a lane's sum lies among the 16 x 16. */
DEVICE int sum_row(int sum) {
    if (!USES_MATRIX) return lane_index() / SIDE;
    if (USES_MMA) return lane_index() / 4 + sum / 2 % 2 * 8;
#if HAS_WMMA == 11
    return lane_index() / SIDE + 2 * sum;
#else
    return lane_index() / SIDE * TILE_SUMS + sum;
#endif
}

DEVICE int sum_column(int sum) {
    return USES_MMA ? sum / 4 * 8 + lane_index() % 4 * 2 + sum % 2 : lane_index() % SIDE;
}

#endif

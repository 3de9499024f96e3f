/* Which element of a matrix instruction's operands each lane holds, after the vendors' manuals. */
#ifndef CONVOY_TEST_STAND_IN_EMULATOR_FRAGMENTS_H
#define CONVOY_TEST_STAND_IN_EMULATOR_FRAGMENTS_H

#include "test/stand-in/emulator/machine.h"

/* A has 16 rows. The counts are of the elements in one lane. */
struct instruction_shape {
    int lanes, columns, depth, a_count, b_count, sum_count;
};

struct cell {
    int row, column;
};

static inline struct instruction_shape instruction_shape(enum family family, enum operand_type type) {
    if (type == OPERAND_F32) return (struct instruction_shape){64, 16, 4, 1, 1, 4};
    const int in_word = type == OPERAND_TF32 ? 1 : 2;
    if (family == FAMILY_MMA)
        return (struct instruction_shape){32, 8, 8 * in_word, 4 * in_word, 2 * in_word, 4};
    if (family == FAMILY_MFMA)
        return (struct instruction_shape){64, 16, 8 * in_word, 2 * in_word, 2 * in_word, 4};
    if (family == FAMILY_LONG_MFMA) return (struct instruction_shape){64, 16, 32, 8, 8, 4};
    const int count = family == FAMILY_WMMA ? 16 : 8;
    return (struct instruction_shape){32, 16, 16, count, count, 8};
}

static inline struct cell cell_of_a(enum family family, enum operand_type type, int lane, int e) {
    if (family == FAMILY_WMMA) return (struct cell){lane % 16, e};
    if (family == FAMILY_WMMA_12) return (struct cell){lane % 16, e / 4 * 8 + lane / 16 * 4 + e % 4};
    if (family != FAMILY_MMA)
        return (struct cell){lane % 16, lane / 16 * instruction_shape(family, type).a_count + e};
    if (type == OPERAND_TF32) return (struct cell){lane / 4 + e % 2 * 8, lane % 4 + e / 2 * 4};
    return (struct cell){lane / 4 + e / 2 % 2 * 8, lane % 4 * 2 + e % 2 + e / 4 * 8};
}

static inline struct cell cell_of_b(enum family family, enum operand_type type, int lane, int e) {
    if (family != FAMILY_MMA) return (struct cell){cell_of_a(family, type, lane, e).column, lane % 16};
    if (type == OPERAND_TF32) return (struct cell){lane % 4 + e * 4, lane / 4};
    return (struct cell){lane % 4 * 2 + e % 2 + e / 2 * 8, lane / 4};
}

static inline struct cell cell_of_sum(enum family family, int lane, int e) {
    if (family == FAMILY_WMMA) return (struct cell){2 * e + lane / 16, lane % 16};
    if (family != FAMILY_MMA)
        return (struct cell){lane / 16 * (family == FAMILY_WMMA_12 ? 8 : 4) + e, lane % 16};
    return (struct cell){lane / 4 + e / 2 * 8, lane % 4 * 2 + e % 2};
}

/* ---- wgmma ---- */

/* Within the 16 rows of a warp. */
static inline struct cell cell_of_group_sum(int lane, int e) {
    return (struct cell){lane / 4 + e / 2 % 2 * 8, e / 4 * 8 + lane % 4 * 2 + e % 2};
}

/* As TMA and wgmma swizzle an address in shared memory, for lines of 32, 64 or 128 bytes. */
static inline unsigned swizzled_address(unsigned address, unsigned line_bytes) {
    return address ^ (address >> 3 & (line_bytes - 16));
}

/* Of the element that a descriptor has for a row or a column, and a term. It must ask for a swizzle. */
static inline unsigned described_address(uint64_t descriptor, bool is_transposed, unsigned element_bytes,
                                         unsigned line, unsigned term) {
    const unsigned start = (unsigned)(descriptor & 0x3FFF) * 16,
                   leading = (unsigned)(descriptor >> 16 & 0x3FFF) * 16,
                   stride = (unsigned)(descriptor >> 32 & 0x3FFF) * 16, width = 256U >> (descriptor >> 62);
    const unsigned along = (is_transposed ? line : term) * element_bytes, down = is_transposed ? term : line;
    return swizzled_address(
        start + down / 8 * stride + down % 8 * width + along / width * leading + along % width, width);
}

#endif

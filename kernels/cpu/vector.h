/* The vectors that the microkernels are written in. The build compiles each kernel file once for each
 * instruction set, with ISA set to its name and VECTOR_HEADER to its header, which defines:
 *
 *   vector, LANES, REGISTERS   the type, which takes + - and *; the floats in one; the registers there are
 *   vector_broadcast(value)    the value in every lane
 *   vector_load, vector_store  at any alignment
 *   vector_load_part, vector_store_part
 *                              the first 1 to LANES - 1 floats, touching no others; the other lanes load as 0
 *   vector_fma(a, b, c)        a * b + c
 *   vector_accumulate(s, a, b) s + a * b, for the sums of a register tile: in place, and in the order written
 *   doubles, doubles_accumulate
 *                              a register of f64, and the same for it
 *   vector_accumulate_words(word, s, a, b)
 *                              likewise for a narrow kind of word; the arguments are bits
 *   HAS_BYTE_DOTS, HAS_BF16    macros: whether that takes WORD_BYTES and WORD_BF16, besides WORD_I16
 *   processor_has_byte_dots, processor_has_bf16
 *                              with those macros only: whether this processor runs them
 *   BYTE_DOTS                  likewise: the name of that extension
 *   BYTE_OFFSET                128 if it takes the bytes of x as signed, and otherwise 0
 *   MAY_HAVE_SPARE_ADDERS      a macro: whether some processors have adders beside their multiply-add units
 *   vector_spread(from)        with that macro only: a broadcast from memory that takes neither kind of unit
 *   integers                   a vector of as many i32
 *   vector_round(v)            to the nearest integers, for floats that fit
 *   vector_load_bytes          a whole vector of integers from u8
 *   vector_load_byte_pairs     likewise for twice as many, in 16 bits each
 *   vector_store_bytes         the lowest byte of each of a whole vector of integers
 *   halves                     a vector of as many u16
 *   halves_load_part, halves_store_part
 *                              as for floats
 *   halves_widen, halves_narrow
 *                              to integers, and back to their lower 16 bits
 *   vector_from_f16, vector_to_f16
 *                              from halves, and back to the nearest
 *   vector_to_normal_bf16      with HAS_BF16 only: to the nearest, but 0 for subnormals
 *   vector_max(a, b), vector_min(a, b)
 *                              b if either is NaN
 *   vector_relu(v)             0 for what is below 0; NaN stays
 *   vector_sqrt(v)             of each lane
 *   lanes_above(a, b)          bit i is whether lane i of a is greater; not if either is NaN
 *   vector_sum(v)              of the lanes
 *   vector_exchange(v, d)      lane i takes lane i ^ d
 *   vector_evens(a, b)         the even lanes of a, and then those of b
 *   vector_odds(a, b)          likewise the odd lanes
 *   vector_transpose(rows)     of a square of LANES vectors, in place */
#ifndef CONVOY_KERNELS_CPU_VECTOR_H
#define CONVOY_KERNELS_CPU_VECTOR_H

#include <string.h>

#include "kernels/cpu/kernels.h"

/* A register tile is a function of this kind, called with literals, whose loops are all unrolled. */
#ifndef ALWAYS_INLINE
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#endif
#if !defined(UNROLL) && defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#elif !defined(UNROLL)
#define UNROLL _Pragma("GCC unroll 64")
#endif

/* What one step of a sum multiplies. A narrow type has several terms in a word, whose products all go to one
 * sum. */
enum word {
    WORD_F32,
    WORD_BF16,  /* two terms, summed in f32; subnormal numbers count as 0 */
    WORD_I16,   /* two terms, summed in i32 */
    WORD_BYTES, /* four terms, u8 of x by i8 of the filter, summed in i32 */
    WORD_KINDS
};

#include VECTOR_HEADER

/* For arithmetic that wraps round. */
typedef uint32_t words __attribute__((vector_size(sizeof(vector))));

ALWAYS_INLINE vector vector_zero(void) { return vector_broadcast(0); }

ALWAYS_INLINE vector vector_abs(vector v) { return (vector)((integers)v & INT32_MAX); }

/* `condition` is the result of a comparison. */
ALWAYS_INLINE vector vector_choose(integers condition, vector yes, vector no) {
    return (vector)((condition & (integers)yes) | (~condition & (integers)no));
}

/* One step of a register tile's sum. */
ALWAYS_INLINE vector vector_step(enum word word, vector sum, vector x, vector w) {
    return word == WORD_F32 ? vector_accumulate(sum, x, w) : vector_accumulate_words(word, sum, x, w);
}

/* For 1 to LANES floats. With a literal count the test costs nothing. */
ALWAYS_INLINE vector vector_load_some(const float *from, int count) {
    return count == LANES ? vector_load(from) : vector_load_part(from, count);
}

ALWAYS_INLINE void vector_store_some(float *to, vector v, int count) {
    if (count == LANES)
        vector_store(to, v);
    else
        vector_store_part(to, v, count);
}

ALWAYS_INLINE halves halves_load_some(const uint16_t *from, int count) {
    halves whole;
    if (count < LANES) return halves_load_part(from, count);
    memcpy(&whole, from, sizeof whole);
    return whole;
}

ALWAYS_INLINE void halves_store_some(uint16_t *to, halves h, int count) {
    typedef halves unaligned_halves __attribute__((aligned(sizeof(uint16_t))));
    if (count == LANES)
        *(unaligned_halves *)to = h;
    else
        halves_store_part(to, h, count);
}

/* Copies fewer than LANES bytes, in pieces whose sizes are literals: a call would cost more than the copy. */
ALWAYS_INLINE void *copy_few_bytes(void *to, const void *from, int count) {
    int done = 0;
    UNROLL for (int piece = LANES / 2; piece > 0; piece /= 2) {
        if (count & piece) memcpy((char *)to + done, (const char *)from + done, (size_t)piece);
        done += count & piece;
    }
    return to;
}

/* 1 to LANES bytes of either sign, as integers. */
ALWAYS_INLINE integers bytes_load(const void *from, bool is_signed, int count) {
    uint8_t part[LANES] = {0};
    const integers bytes = vector_load_bytes(count < LANES ? copy_few_bytes(part, from, count) : from);
    const int32_t sign = is_signed ? 0x80 : 0;
    return (bytes ^ sign) - sign;
}

ALWAYS_INLINE void bytes_store(void *to, integers v, int count) {
    uint8_t part[LANES];
    vector_store_bytes(count < LANES ? part : to, v);
    if (count < LANES) copy_few_bytes(to, part, count);
}

/* How many of `count` floats the first vector takes. */
ALWAYS_INLINE int lanes_of(int64_t count) { return count < LANES ? (int)count : LANES; }

enum { ALL_LANES = (1 << LANES) - 1 };

/* A bit for each lane that is no whole number. From 2^23 on, floats have no fraction. */
ALWAYS_INLINE unsigned lanes_with_fraction(vector v) {
    const vector size = vector_min(vector_abs(v), vector_broadcast(0x1p23F));
    return lanes_above(vector_abs(size - ((size + 0x1p23F) - 0x1p23F)), vector_zero());
}

/* A bit for each of up to 64 floats that is neither zero nor NaN. */
ALWAYS_INLINE uint64_t nonzero_bits(const float *values, int64_t count) {
    uint64_t bits = 0;
    UNROLL for (int i = 0; i < 64; i += LANES) {
        if (i >= count) break;
        bits |= (uint64_t)lanes_above(vector_abs(vector_load_some(values + i, lanes_of(count - i))),
                                      vector_zero())
                << i;
    }
    return bits;
}

/* Takes an integer, since the address may lie outside any object. */
ALWAYS_INLINE void prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

/* Hides from the compiler where an offset came from. It would otherwise keep every multiple of a stride that
 * an unrolled loop passes, and spill them, where one running sum does. */
ALWAYS_INLINE ptrdiff_t opaque(ptrdiff_t offset) {
    __asm__ volatile("" : "+r"(offset));
    return offset;
}

#endif

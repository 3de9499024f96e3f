/* How a matrix unit adds products to a sum. */
#ifndef CONVOY_TEST_STAND_IN_EMULATOR_ADDER_H
#define CONVOY_TEST_STAND_IN_EMULATOR_ADDER_H

#include "test/stand-in/emulator/machine.h"

enum { SIDE = 16 }; /* also the floats in a row of B */

typedef float four __attribute__((vector_size(16), aligned(4)));
typedef int32_t four_integers __attribute__((vector_size(16)));

/* Four neighbouring sums, and what they are to get: a row of A times their columns of B. */
struct dots {
    four sums;
    const float *a, *b;
    int depth;
};

static inline four terms_at(const struct dots *dots, int k) {
    return dots->a[k] * *(const four *)(dots->b + k * SIDE);
}

/* The products are summed in f32, to the nearest, and then added to the sum so far. */
static inline four add_rounded(const struct dots *dots) {
    four products = {0};
    for (int k = 0; k < dots->depth; k++) products += terms_at(dots, k);
    return dots->sums + products;
}

static inline four_integers exponents_of(four values) { return (four_integers)values & 0x7F800000; }

/* Each term is cut off to a multiple of `unit` times the largest one's power of two, and their
 * sum is cut off to f32. Where a term is near an end of f32's range, or is NaN, the sum is rounded. */
static inline four add_truncated(const struct dots *dots, float unit) {
    four_integers largest = exponents_of(dots->sums);
    for (int k = 0; k < dots->depth; k++) {
        const four_integers exponents = exponents_of(terms_at(dots, k));
        largest ^= (largest ^ exponents) & (exponents > largest);
    }
    const four_integers is_usual = ((four)largest > 0x1p-100F) & ((four)largest < 0x1p100F);
    const four units = (four)largest * unit;
    const four scales = 1 / units;
    four_integers totals = __builtin_convertvector(dots->sums * scales, four_integers) & is_usual;
    for (int k = 0; k < dots->depth; k++)
        totals += __builtin_convertvector(terms_at(dots, k) * scales, four_integers) & is_usual;

    const four nearest = __builtin_convertvector(totals, four);
    const four_integers excess = __builtin_convertvector(nearest, four_integers) - totals;
    const four_integers is_beyond = (excess != 0) & ((excess ^ totals) >= 0); /* which is -1 if true */
    const four_integers cut = (four_integers)((four)((four_integers)nearest + is_beyond) * units);
    return (four)((cut & is_usual) | ((four_integers)add_rounded(dots) & ~is_usual));
}

/* An H100 is reported to keep two bits below f32's last place. An A100 keeps one, and takes an instruction's
 * terms in two halves. */
static inline four add(enum adder adder, struct dots dots) {
    if (adder == ADDER_ROUNDING) return add_rounded(&dots);
    if (adder == ADDER_HOPPER) return add_truncated(&dots, 0x1p-25F);
    dots.depth /= 2;
    dots.sums = add_truncated(&dots, 0x1p-24F);
    dots.a += dots.depth;
    dots.b += dots.depth * SIDE;
    return add_truncated(&dots, 0x1p-24F);
}

#endif

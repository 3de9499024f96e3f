/* The maps of toom_cook.h for integers, on the points 0, 1, -1, 2, -2 and infinity.
 *
 * x and the filter are transformed in lanes of 16 bits, where they grow at most 10 and 2^taps - 1 times along
 * an axis. Nothing is divided until the end: the points' weights are applied to the sums, 24 times too large,
 * and the sums may wrap round on the way. So a result is exact if it fits in 32 bits less 3 for each axis. */
#ifndef CONVOY_KERNELS_CPU_WINOGRAD_TOOM_COOK_EXACT_H
#define CONVOY_KERNELS_CPU_WINOGRAD_TOOM_COOK_EXACT_H

#include "kernels/cpu/vector.h"

enum { EXACT_POINTS = 6 };

typedef uint16_t shorts __attribute__((vector_size(sizeof(vector))));

/* Each pair of points from the part that is even in p and the part that is odd. */
ALWAYS_INLINE void exact_pairs(const shorts even[2], const shorts odd[2], vector *values) {
    UNROLL for (int pair = 0; pair < 2; pair++) {
        values[2 * pair + 1] = (vector)(even[pair] + odd[pair]);
        values[2 * pair + 2] = (vector)(even[pair] - odd[pair]);
    }
}

ALWAYS_INLINE void exact_input(const vector *samples, vector *values, int points) {
    values[0] = samples[0];
    if (points == 1) return;
    shorts x[EXACT_POINTS];
    UNROLL for (int i = 0; i < EXACT_POINTS; i++) x[i] = (shorts)samples[i];
    exact_pairs((shorts[]){x[4] - 4 * x[2], x[4] - x[2]}, (shorts[]){x[3] - 4 * x[1], 2 * (x[3] - x[1])},
                values);
    values[0] = (vector)(4 * (x[0] - x[2]) + (x[4] - x[2]));
    values[EXACT_POINTS - 1] = (vector)((x[5] - x[3]) - 4 * (x[3] - x[1]));
}

ALWAYS_INLINE void exact_evaluate(const vector *coefficients, int count, vector *values, int points) {
    values[0] = coefficients[0];
    if (points == 1) return;
    shorts parts[2][2] = {{{0}}}; /* even and odd, at 1 and at 2 */
    UNROLL for (int i = 0; i < EXACT_POINTS - 1; i++) {
        if (i >= 2 && i >= count) break;
        parts[i % 2][0] += (shorts)coefficients[i];
        parts[i % 2][1] += (shorts)coefficients[i] << i;
        values[EXACT_POINTS - 1] = coefficients[i];
    }
    exact_pairs(parts[0], parts[1], values);
}

ALWAYS_INLINE vector exact_gather(const vector *values, int index, int count, int points) {
    if (points == 1) return values[0];
    words both[2];
    UNROLL for (int pair = 0; pair < 2; pair++) {
        const words plus = (words)values[2 * pair + 1];
        const words minus = (words)values[2 * pair + 2];
        both[pair] = index % 2 ? plus - minus : plus + minus;
    }
    words sum = (both[1] << index) - 4 * both[0];
    if (index == 0) sum += 6 * (words)values[0];
    if (index > 0 && index == count - 1) sum += 24 * (words)values[EXACT_POINTS - 1];
    return (vector)sum;
}

/* Divides by 24 for each axis. A third is a multiplication, as numbers wrap round. */
ALWAYS_INLINE words exact_result(vector gathered, int axes) {
    const uint32_t third = 0xAAAAAAAB;
    return (words)((integers)((words)gathered * (axes == 2 ? third * third : third)) >> 3 * axes);
}

#endif

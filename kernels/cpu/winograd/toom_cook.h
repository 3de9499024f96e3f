/* The three linear maps of a fast correlation along one axis, on an even number of points: zero, then pairs
 * +p and -p, then infinity. One point means that the axis is left as it is.
 *
 * With M(z) the product of z - q over the finite points q, the correlation of samples x with taps w is
 *
 *     y[i] = sum over q of q^i * (w(q) / M'(q)) * (x . coefficients of M(z) / (z - q))
 *
 * where infinity takes the last tap, the coefficients of M itself, and the last output. */
#ifndef CONVOY_KERNELS_CPU_WINOGRAD_TOOM_COOK_H
#define CONVOY_KERNELS_CPU_WINOGRAD_TOOM_COOK_H

#include "kernels/cpu/vector.h"

enum { MAX_POINTS = 8, MAX_PAIRS = MAX_POINTS / 2 - 1 };

ALWAYS_INLINE int pairs_of(int points) { return points / 2 - 1; }

/* Each has few bits, so its powers are exact. For six points, 5/8 and 3/2 halve the error of 1 and 2. */
ALWAYS_INLINE float pair_value(int points, int pair) {
    if (points == 4) return 1.0F;
    if (points == 6) return pair == 0 ? 0.625F : 1.5F;
    return pair == 0 ? 0.5F : (float)pair;
}

ALWAYS_INLINE float pair_power(int points, int pair, int exponent) {
    float power = 1;
    UNROLL for (int i = 0; i < exponent; i++) power *= pair_value(points, pair);
    return power;
}

ALWAYS_INLINE vector scale_add(float factor, vector a, vector b) {
    if (factor == 1 || factor == -1) return factor == 1 ? b + a : b - a;
    return vector_fma(vector_broadcast(factor), a, b);
}

/* 1 / M'(q) at a point. */
ALWAYS_INLINE float point_weight(int points, int point) {
    if (point == points - 1) return 1;
    const int own = point == 0 ? -1 : (point - 1) / 2;
    const double square = point == 0 ? 0 : pair_power(points, own, 2);
    double slope = point == 0 ? 1 : 2 * square;
    UNROLL for (int pair = 0; pair < pairs_of(points); pair++) if (pair != own) slope *=
        square - pair_power(points, pair, 2);
    return (float)(1 / slope);
}

/* Whether a point is one of the pair beyond 1, whose values the powers of toom_gather magnify. */
ALWAYS_INLINE bool point_is_outer(int points, int point) {
    return points > 4 && point >= points - 3 && point < points - 1;
}

/* The most that toom_gather multiplies an outer point by, in any of `count` results. */
ALWAYS_INLINE float outer_power(int points, int count) {
    float power = 1;
    for (int i = 1; points > 4 && i < count; i++) power *= pair_value(points, pairs_of(points) - 1);
    return power;
}

/* The norm of what one sample adds to the terms of an outermost result, at its largest over the samples and
 * for taps of size 1; and the part of that which any other result gets. */
#define TOOM_GAIN(points) ((points) == 1 ? 1.0F : (points) == 4 ? 1.6F : (points) == 6 ? 4.1F : 8.5F)
#define TOOM_INNER(points) ((points) == 6 ? 0.5F : (points) == 8 ? 0.6F : 0.75F)

/* Every second sample from `samples` on, against the product of z^2 - p^2 over all pairs but `skipped`. */
ALWAYS_INLINE vector apply_factors(const vector *samples, int points, int skipped) {
    int degree = pairs_of(points) - (skipped >= 0);
    vector terms[MAX_PAIRS + 1];
    UNROLL for (int i = 0; i <= MAX_PAIRS; i++) if (i <= degree) terms[i] = samples[2 * i];
    UNROLL for (int pair = 0; pair < pairs_of(points); pair++) {
        if (pair == skipped) continue;
        UNROLL for (int i = 0; i < MAX_PAIRS; i++) if (i < degree) terms[i] =
            scale_add(-pair_power(points, pair, 2), terms[i], terms[i + 1]);
        degree--;
    }
    return terms[0];
}

/* Samples of x to points. */
ALWAYS_INLINE void toom_input(const vector *samples, vector *values, int points) {
    values[0] = points == 1 ? samples[0] : apply_factors(samples, points, -1);
    UNROLL for (int pair = 0; pair < pairs_of(points); pair++) {
        const vector even = apply_factors(samples + 2, points, pair);
        const vector odd = apply_factors(samples + 1, points, pair);
        values[2 * pair + 1] = scale_add(pair_value(points, pair), odd, even);
        values[2 * pair + 2] = scale_add(-pair_value(points, pair), odd, even);
    }
    if (points > 1) values[points - 1] = apply_factors(samples + 1, points, -1);
}

/* The values at the points of a polynomial with `count` coefficients, 2 to points - 1 of them. */
ALWAYS_INLINE void toom_evaluate(const vector *coefficients, int count, vector *values, int points) {
    values[0] = coefficients[0];
    if (points == 1) return;
    vector parities[2][MAX_PAIRS]; /* the even terms, and the odd ones over p */
    UNROLL for (int i = 0; i < points - 1; i++) {
        if (i >= 2 && i >= count) break;
        UNROLL for (int pair = 0; pair < pairs_of(points); pair++) parities[i % 2][pair] =
            i < 2 ? coefficients[i]
                  : scale_add(pair_power(points, pair, i - i % 2), coefficients[i], parities[i % 2][pair]);
        values[points - 1] = coefficients[i];
    }
    UNROLL for (int pair = 0; pair < pairs_of(points); pair++) {
        values[2 * pair + 1] = scale_add(pair_value(points, pair), parities[1][pair], parities[0][pair]);
        values[2 * pair + 2] = scale_add(-pair_value(points, pair), parities[1][pair], parities[0][pair]);
    }
}

/* Result `index` of the `count` that the transpose of toom_evaluate gives. */
ALWAYS_INLINE vector toom_gather(const vector *values, int index, int count, int points) {
    if (points == 1) return values[0];
    vector sum = values[0];
    UNROLL for (int pair = 0; pair < pairs_of(points); pair++) {
        const vector plus = values[2 * pair + 1];
        const vector minus = values[2 * pair + 2];
        const vector both = index % 2 ? plus - minus : plus + minus;
        const float power = pair_power(points, pair, index);
        sum = pair == 0 && index > 0 ? vector_broadcast(power) * both : scale_add(power, both, sum);
    }
    return index > 0 && index == count - 1 ? sum + values[points - 1] : sum;
}

#endif

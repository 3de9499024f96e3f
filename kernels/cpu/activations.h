/* The activations. All keep NaN.
 *
 * The smooth ones are long chains of dependent steps, more than a core can look past. So they take `count`
 * vectors, a literal of up to MOST_ACTIVATED, and go through the steps side by side. */
#ifndef CONVOY_KERNELS_CPU_ACTIVATIONS_H
#define CONVOY_KERNELS_CPU_ACTIVATIONS_H

#include <math.h>

#include "base/arithmetic.h"
#include "kernels/cpu/vector.h"

#define ROOT_8_OVER_PI ((float)(M_2_SQRTPI * M_SQRT2))
#define GELU_CUBIC 0.044715F

enum { MOST_ACTIVATED = 4 };

ALWAYS_INLINE vector clipped(vector x, float least, float most) {
    return vector_min(vector_broadcast(most), vector_max(vector_broadcast(least), x));
}

/* The highest power first. */
ALWAYS_INLINE void polynomials(const vector *x, vector *sums, int count, const float *coefficients,
                               int terms) {
    UNROLL for (int v = 0; v < count; v++) sums[v] = vector_broadcast(coefficients[0]);
    UNROLL for (int i = 1; i < terms; i++) {
        UNROLL for (int v = 0; v < count; v++) sums[v] =
            vector_fma(sums[v], x[v], vector_broadcast(coefficients[i]));
    }
}

/* 2^x as 2^n 2^r, with r within a half, where the fit is within 1e-7. It is 0 or infinity a little before f32
 * has to be. */
ALWAYS_INLINE void powers_of_two(vector *x, int count) {
    static const float fit[] = {1.32647273e-3F, 9.67151279e-3F, 5.55073374e-2F,
                                0.240222421F,   0.693146978F,   1};
    const float rounder = 0x1.8p23F + 127; /* leaves n and the exponent's bias in the low bits */
    vector rests[MOST_ACTIVATED], powers[MOST_ACTIVATED];
    UNROLL for (int v = 0; v < count; v++) {
        const vector bounded = clipped(x[v], -127, 128), shifted = bounded + rounder;
        rests[v] = bounded - (shifted - rounder);
        x[v] = (vector)((words)shifted << 23);
    }
    polynomials(rests, powers, count, fit, COUNT_OF(fit));
    UNROLL for (int v = 0; v < count; v++) x[v] *= powers[v];
}

/* The normal distribution function, within 1e-7. The fit is to the logarithm of its tail, and falls for ever.
 */
ALWAYS_INLINE void normal_distributions(const vector *x, vector *shares, int count) {
    static const float fit[] = {-1.23945482e-6F, 2.13715393e-5F, -1.07370786e-4F,
                                -3.07965853e-4F, 7.2582859e-3F,  -5.26093814e-2F,
                                -0.459178552F,   -1.15110769F,   -1};
    vector distances[MOST_ACTIVATED];
    UNROLL for (int v = 0; v < count; v++) distances[v] = vector_abs(x[v]);
    polynomials(distances, shares, count, fit, COUNT_OF(fit));
    powers_of_two(shares, count);
    UNROLL for (int v = 0; v < count; v++) shares[v] =
        vector_choose(x[v] < 0.0F, shares[v], 1.0F - shares[v]);
}

/* Turns each gate into x times its logistic function. */
ALWAYS_INLINE void gate(const vector *x, vector *gates, int count) {
    UNROLL for (int v = 0; v < count; v++) gates[v] *= (float)-M_LOG2E;
    powers_of_two(gates, count);
    UNROLL for (int v = 0; v < count; v++) gates[v] = x[v] / (1.0F + gates[v]);
}

ALWAYS_INLINE vector gelu_gate(vector x) { return ROOT_8_OVER_PI * x * (1.0F + GELU_CUBIC * x * x); }

ALWAYS_INLINE vector activate_simply(vector x, enum convoy_activation activation, float slope) {
    switch (activation) {
    case CONVOY_RELU: return vector_relu(x);
    case CONVOY_RELU6: return clipped(x, 0, 6);
    case CONVOY_LEAKY_RELU: return vector_choose(x < 0.0F, slope * x, x);
    case CONVOY_HARD_SWISH: return x * (clipped(x + 3.0F, 0, 6) * (1.0F / 6));
    default: return x;
    }
}

ALWAYS_INLINE void activate(vector *x, int count, enum convoy_activation activation, float slope) {
    vector others[MOST_ACTIVATED];
    if (activation == CONVOY_GELU) {
        normal_distributions(x, others, count);
        UNROLL for (int v = 0; v < count; v++) x[v] *= others[v];
    } else if (activation == CONVOY_SILU || activation == CONVOY_GELU_TANH) {
        UNROLL for (int v = 0; v < count; v++) others[v] = activation == CONVOY_SILU ? x[v] : gelu_gate(x[v]);
        gate(x, others, count);
        UNROLL for (int v = 0; v < count; v++) x[v] = others[v];
    } else {
        UNROLL for (int v = 0; v < count; v++) x[v] = activate_simply(x[v], activation, slope);
    }
}

#endif

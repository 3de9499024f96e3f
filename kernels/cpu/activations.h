/* The activations, on vectors. All keep NaN. */
#ifndef CONVOY_KERNELS_CPU_ACTIVATIONS_H
#define CONVOY_KERNELS_CPU_ACTIVATIONS_H

#include <math.h>

#include "kernels/cpu/vector.h"

#define ROOT_8_OVER_PI ((float)(M_2_SQRTPI * M_SQRT2))
#define GELU_CUBIC 0.044715F

/* The highest power first. */
ALWAYS_INLINE vector polynomial(vector x, const float *coefficients, int count) {
    vector sum = vector_broadcast(coefficients[0]);
    UNROLL for (int i = 1; i < count; i++) sum = vector_fma(sum, x, vector_broadcast(coefficients[i]));
    return sum;
}

/* e^x as 2^n e^r, with r within half of ln 2. It is 0 or infinity a little before f32 has to be. */
ALWAYS_INLINE vector exponential(vector x) {
    static const float taylor[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
    const vector rounder =
        vector_broadcast(0x1.8p23F + 127); /* leaves n and the exponent's bias in the low bits */
    const vector shifted = vector_fma(x, vector_broadcast((float)M_LOG2E), rounder);
    const vector n = shifted - rounder;
    vector r =
        vector_fma(n, vector_broadcast(-0x1.62e4p-1F), x); /* ln 2 in two parts, the first exact times n */
    r = vector_fma(n, vector_broadcast(-0x1.7f7d1cp-20F), r);
    const vector power =
        polynomial(r, taylor, sizeof taylor / sizeof *taylor) * (vector)(((integers)shifted & 0xFF) << 23);
    return vector_choose(x < -87.0F, vector_zero(),
                         vector_choose(x > 88.0F, vector_broadcast(INFINITY), power));
}

/* The normal distribution function. Its tail is erfc(z) / 2 = t e^(-z^2) p(t - 1/2) with t = 2 / (2 + z),
 * where p interpolates at Chebyshev's nodes on t in [0.16, 1]. So the error is small relative to the tail
 * itself. */
ALWAYS_INLINE vector normal_distribution(vector x) {
    static const float fit[] = {1.67425196e-02F, -5.36561056e-03F, -3.76156538e-02F, 2.64184651e-02F,
                                4.89701596e-02F, -5.17846591e-02F, -8.60214667e-02F, 7.28826731e-02F,
                                2.79471742e-01F, 3.43580358e-01F,  2.55395677e-01F};
    const vector z = vector_abs(x) * (float)M_SQRT1_2;
    const vector t = 2.0F / (2.0F + z);
    const vector tail = t * exponential(-0.5F * x * x) * polynomial(t - 0.5F, fit, sizeof fit / sizeof *fit);
    return vector_choose(x < 0.0F, tail, 1.0F - tail);
}

ALWAYS_INLINE vector clipped(vector x, float least, float most) {
    return vector_min(vector_broadcast(most), vector_max(vector_broadcast(least), x));
}

ALWAYS_INLINE vector relu6(vector x) { return clipped(x, 0, 6); }

/* x times the logistic function of `gate`. */
ALWAYS_INLINE vector gated(vector x, vector gate) { return x / (1.0F + exponential(-gate)); }

ALWAYS_INLINE vector activate(vector x, enum convoy_activation activation, float slope) {
    switch (activation) {
    case CONVOY_RELU: return vector_relu(x);
    case CONVOY_RELU6: return relu6(x);
    case CONVOY_LEAKY_RELU: return vector_choose(x < 0.0F, slope * x, x);
    case CONVOY_GELU: return x * normal_distribution(x);
    case CONVOY_GELU_TANH: return gated(x, ROOT_8_OVER_PI * x * (1.0F + GELU_CUBIC * x * x));
    case CONVOY_SILU: return gated(x, x);
    case CONVOY_HARD_SWISH: return x * (relu6(x + 3.0F) * (1.0F / 6));
    default: return x;
    }
}

#endif

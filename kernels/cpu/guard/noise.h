/* The guard's arithmetic on a vector of results, for the kernels of a fast algorithm to apply in registers.
 * solvers/cpu/guard/guard.h has the method and its terms. */
#ifndef CONVOY_KERNELS_CPU_GUARD_NOISE_H
#define CONVOY_KERNELS_CPU_GUARD_NOISE_H

#include <float.h>

#include "kernels/cpu/vector.h"

/* What falls below FLT_MIN in a transform may be flushed, so an operand that is not zero rounds as if it were
 * this large. */
ALWAYS_INLINE vector noise_of_subnormals(vector size) {
    return (vector)((size > 0.0F) & (integers)vector_broadcast(4 * FLT_MIN / FLT_EPSILON));
}

/* What to divide the mixed sums by before they are squared, so that the squares stay in range. */
ALWAYS_INLINE vector noise_unit(vector expected) {
    return vector_max(vector_broadcast(8 * FLT_MIN), expected);
}

/* Sums that come out r times as large as expected have terms that agree, and so may their roundings. The
 * noise is then taken as 1 + r^2 times the expected. Roundings that are independent would make it only r
 * times, but n equal terms make r the root of n, and their errors add up in step. The excess is zero only if
 * the energy is. */
ALWAYS_INLINE vector noise_excess(vector expected, vector energy) {
    return vector_fma(noise_unit(expected), energy, vector_min(energy, vector_broadcast(FLT_MIN)));
}

/* It is infinite well before a result can overflow, and is below zero if there is no noise. Otherwise it
 * is more than underflow can leave where zero is due. */
ALWAYS_INLINE vector noise_need(vector noise, float tolerance) {
    const float headroom = 4096;
    return vector_fma(noise * headroom, vector_broadcast(tolerance / headroom),
                      vector_choose(noise == 0.0F, vector_broadcast(-FLT_MIN), vector_broadcast(FLT_MIN)));
}

/* The factor on a result's need that allows for HIDDEN_GROWTH. Unless its own window is far fainter than the
 * others that were mixed in, its magnitudes exceed the need by much more than that. */
ALWAYS_INLINE float need_for_contrast(float largest_norm, float own_norm) {
    const float harmless = 3 * own_norm;
    if (largest_norm <= harmless) return 1;
    const float excess = largest_norm / harmless;
    return excess * excess < HIDDEN_GROWTH ? excess * excess : HIDDEN_GROWTH;
}

/* A lower bound on the sum of |x| * |w| over a window. Were every weight at least `level`, the first term
 * would be one; by Cauchy and Schwarz, the weights that are less take at most the second from it. */
ALWAYS_INLINE vector least_magnitudes(vector level, vector shortfall, float window_sum, float window_norm) {
    return vector_fma(-shortfall, vector_broadcast(window_norm), level * window_sum);
}

/* A bit for each of the first `lanes` lanes whose need is not met, as it never is by NaN or if it is NaN. */
ALWAYS_INLINE unsigned lanes_in_doubt(vector evidence, vector need, int lanes) {
    return ~lanes_above(evidence, need) & ((1U << lanes) - 1);
}

#endif

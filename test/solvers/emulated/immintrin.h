/* Stands in for the compiler's header, so that the AVX-512 kernels can be tested on a processor without it.
 * SIMDe emulates the intrinsics, but for a few that its older releases lack. */
#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include "base/element.h"

typedef simde__mmask16 __mmask16;

static __attribute__((noinline, unused)) void copy_lanes(float *to, const float *from, __mmask16 mask) {
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1) to[i] = from[i];
}

#ifndef _mm512_maskz_loadu_ps
static inline __m512 _mm512_maskz_loadu_ps(__mmask16 mask, const float *from) {
    float lanes[16] = {0};
    copy_lanes(lanes, from, mask);
    return _mm512_loadu_ps(lanes);
}
#endif

#ifndef _mm512_mask_storeu_ps
static inline void _mm512_mask_storeu_ps(float *to, __mmask16 mask, __m512 v) {
    float lanes[16];
    _mm512_storeu_ps(lanes, v);
    copy_lanes(to, lanes, mask);
}
#endif

#ifndef _mm512_reduce_add_ps
static inline float _mm512_reduce_add_ps(__m512 v) {
    float sum = 0;
    for (int i = 0; i < 16; i++) sum += v[i];
    return sum;
}
#endif

#undef _mm512_cvtph_ps
static __attribute__((noinline, unused)) __m512 _mm512_cvtph_ps(__m256i halves) {
    uint16_t narrow[16];
    float lanes[16];
    memcpy(narrow, &halves, sizeof narrow);
    for (int i = 0; i < 16; i++) lanes[i] = f16_widen(narrow[i]);
    return _mm512_loadu_ps(lanes);
}

#undef _mm512_cvtps_ph
static __attribute__((noinline, unused)) __m256i _mm512_cvtps_ph(__m512 v, int rounding) {
    (void)rounding;
    uint16_t narrow[16];
    for (int i = 0; i < 16; i++) narrow[i] = f16_narrow(v[i]);
    return _mm256_loadu_si256((const __m256i *)narrow);
}

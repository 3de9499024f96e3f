/* Stands in for the compiler's header, so that the AVX-512 kernels can be tested on a processor without it.
 * SIMDe emulates the intrinsics, but for a few that its older releases lack, and the masked loads and
 * stores, which in its newer ones touch the lanes that are masked out. */
#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include "base/element.h"

typedef simde__mmask16 __mmask16;

static __attribute__((noinline, unused)) void copy_lanes(void *to, const void *from, size_t size,
                                                         __mmask16 mask) {
    for (size_t i = 0; i < 16; i++)
        if (mask >> i & 1) memcpy((char *)to + i * size, (const char *)from + i * size, size);
}

#undef _mm512_maskz_loadu_ps
static inline __m512 _mm512_maskz_loadu_ps(__mmask16 mask, const float *from) {
    __m512 v = {0};
    copy_lanes(&v, from, sizeof *from, mask);
    return v;
}

#undef _mm512_mask_storeu_ps
static inline void _mm512_mask_storeu_ps(float *to, __mmask16 mask, __m512 v) {
    copy_lanes(to, &v, sizeof *to, mask);
}

#undef _mm256_maskz_loadu_epi16
static inline __m256i _mm256_maskz_loadu_epi16(__mmask16 mask, const uint16_t *from) {
    __m256i v = {0};
    copy_lanes(&v, from, sizeof *from, mask);
    return v;
}

#undef _mm256_mask_storeu_epi16
static inline void _mm256_mask_storeu_epi16(uint16_t *to, __mmask16 mask, __m256i v) {
    copy_lanes(to, &v, sizeof *to, mask);
}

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

typedef int32_t emulated_integers __attribute__((vector_size(64)));
typedef uint16_t emulated_halves __attribute__((vector_size(32)));
typedef uint8_t emulated_bytes __attribute__((vector_size(16)));

#undef _mm512_cvtps_epi32
static __attribute__((noinline, unused)) __m512i _mm512_cvtps_epi32(__m512 v) {
    emulated_integers rounded;
    for (int i = 0; i < 16; i++) rounded[i] = fabsf(v[i]) < 0x1p31F ? (int32_t)rintf(v[i]) : INT32_MIN;
    return (__m512i)rounded;
}

#undef _mm512_cvtepu8_epi32
static __attribute__((noinline, unused)) __m512i _mm512_cvtepu8_epi32(__m128i bytes) {
    return (__m512i) __builtin_convertvector((emulated_bytes)bytes, emulated_integers);
}

#undef _mm512_cvtepu8_epi16
static __attribute__((noinline, unused)) __m512i _mm512_cvtepu8_epi16(__m256i bytes) {
    typedef uint8_t narrow __attribute__((vector_size(32)));
    typedef uint16_t wide __attribute__((vector_size(64)));
    return (__m512i) __builtin_convertvector((narrow)bytes, wide);
}

#undef _mm512_cvtepi32_epi8
static __attribute__((noinline, unused)) __m128i _mm512_cvtepi32_epi8(__m512i v) {
    return (__m128i) __builtin_convertvector((emulated_integers)v, emulated_bytes);
}

#undef _mm512_cvtepu16_epi32
static __attribute__((noinline, unused)) __m512i _mm512_cvtepu16_epi32(__m256i halves) {
    return (__m512i) __builtin_convertvector((emulated_halves)halves, emulated_integers);
}

#undef _mm512_cvtepi32_epi16
static __attribute__((noinline, unused)) __m256i _mm512_cvtepi32_epi16(__m512i v) {
    return (__m256i) __builtin_convertvector((emulated_integers)v, emulated_halves);
}

static inline float flushed(float value) {
    return fpclassify(value) == FP_SUBNORMAL ? copysignf(0, value) : value;
}

/* vcvtneps2bf16 */
static __attribute__((noinline, unused)) __m256i emulated_to_bf16(__m512 v) {
    emulated_halves narrow;
    for (int i = 0; i < 16; i++) narrow[i] = bf16_narrow(flushed(v[i]));
    return (__m256i)narrow;
}

/* vdpbf16ps, vpmaddwd with vpaddd, and vpdpbusd, as Intel's manual defines them. */
static __attribute__((noinline, unused)) __m512 emulated_dot_product(enum word word, __m512 sum, __m512 a,
                                                                     __m512 b) {
    union lanes {
        __m512 all;
        float f32[16];
        uint32_t u32[16];
        uint16_t bf16[32];
        int16_t i16[32];
        uint8_t u8[64];
        int8_t i8[64];
    } s = {sum}, x = {a}, w = {b};
    for (int i = 31; i >= 0 && word == WORD_BF16; i--)
        s.f32[i / 2] =
            flushed(fmaf(flushed(bf16_widen(x.bf16[i])), flushed(bf16_widen(w.bf16[i])), s.f32[i / 2]));
    for (int i = 0; i < 32 && word == WORD_I16; i++) s.u32[i / 2] += (uint32_t)(x.i16[i] * w.i16[i]);
    for (int i = 0; i < 64 && word == WORD_BYTES; i++) s.u32[i / 4] += (uint32_t)(x.u8[i] * w.i8[i]);
    return s.all;
}

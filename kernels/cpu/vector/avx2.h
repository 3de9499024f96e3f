/* AVX2 with FMA and F16C: 16 registers of 8 floats. kernels/cpu/vector.h has the contracts. */
#include <cpuid.h>
#include <immintrin.h>

typedef float vector __attribute__((vector_size(32)));
/* Unlike the intrinsics' own type, a store through this one is known to change only floats. */
typedef float unaligned_vector __attribute__((vector_size(32), aligned(4)));
typedef double doubles __attribute__((vector_size(32)));
typedef int32_t integers __attribute__((vector_size(32)));
typedef uint16_t halves __attribute__((vector_size(16)));
enum { LANES = 8, REGISTERS = 16, BYTE_OFFSET = 0 };
#define HAS_BYTE_DOTS 1
#define BYTE_DOTS "vnni"
#define HAS_BF16 0
#define MAY_HAVE_SPARE_ADDERS 1

static inline bool processor_has_byte_dots(void) {
    unsigned words[4] = {0};
    return __get_cpuid_count(7, 1, words, words + 1, words + 2, words + 3) && (words[0] & bit_AVXVNNI);
}

ALWAYS_INLINE __m256i lane_numbers(void) { return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7); }

ALWAYS_INLINE vector vector_broadcast(float value) { return _mm256_set1_ps(value); }
ALWAYS_INLINE vector vector_spread(const float *from) { return vector_broadcast(*from); }
ALWAYS_INLINE vector vector_load(const float *from) { return *(const unaligned_vector *)from; }
ALWAYS_INLINE void vector_store(float *to, vector v) { *(unaligned_vector *)to = v; }
ALWAYS_INLINE vector vector_fma(vector a, vector b, vector c) { return _mm256_fmadd_ps(a, b, c); }
ALWAYS_INLINE vector vector_relu(vector v) { return _mm256_max_ps(_mm256_setzero_ps(), v); }

/* With the intrinsic, GCC moves sums from register to register until a full tile no longer fits. */
ALWAYS_INLINE vector vector_accumulate(vector sum, vector a, vector b) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

ALWAYS_INLINE doubles doubles_accumulate(doubles sum, doubles a, doubles b) {
    __asm__ volatile("vfmadd231pd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

ALWAYS_INLINE vector vector_accumulate_words(enum word word, vector sum, vector a, vector b) {
    if (word == WORD_BYTES) { /* the prefix asks for AVX-VNNI's encoding, not AVX-512's */
        __asm__ volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
        return sum;
    }
    vector products;
    __asm__ volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sum), "=&x"(products) : "x"(a), "x"(b));
    return sum;
}

ALWAYS_INLINE vector vector_max(vector a, vector b) { return _mm256_max_ps(a, b); }
ALWAYS_INLINE vector vector_min(vector a, vector b) { return _mm256_min_ps(a, b); }
ALWAYS_INLINE vector vector_sqrt(vector v) { return _mm256_sqrt_ps(v); }
ALWAYS_INLINE unsigned lanes_above(vector a, vector b) {
    return (unsigned)_mm256_movemask_ps((vector)(a > b));
}
ALWAYS_INLINE integers vector_round(vector v) { return (integers)_mm256_cvtps_epi32(v); }

ALWAYS_INLINE integers vector_load_bytes(const void *from) {
    return (integers)_mm256_cvtepu8_epi32(_mm_loadu_si64(from));
}

ALWAYS_INLINE integers vector_load_byte_pairs(const void *from) {
    return (integers)_mm256_cvtepu8_epi16(_mm_loadu_si128(from));
}

ALWAYS_INLINE void vector_store_bytes(void *to, integers v) {
    const __m256i lowest = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0C080400));
    _mm_storeu_si64(to,
                    _mm_unpacklo_epi32(_mm256_castsi256_si128(lowest), _mm256_extracti128_si256(lowest, 1)));
}

ALWAYS_INLINE float vector_sum(vector v) {
    const __m128 four = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    const __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}

ALWAYS_INLINE vector vector_from_f16(halves h) { return _mm256_cvtph_ps((__m128i)h); }
ALWAYS_INLINE halves vector_to_f16(vector v) { return (halves)_mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT); }
ALWAYS_INLINE integers halves_widen(halves h) { return (integers)_mm256_cvtepu16_epi32((__m128i)h); }
ALWAYS_INLINE halves halves_narrow(integers v) { return __builtin_convertvector(v, halves); }

#include "kernels/cpu/vector/unmasked.h"

ALWAYS_INLINE vector vector_load_part(const float *from, int count) {
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lane_numbers()));
}

/* In pieces, because AMD's cores take many cycles over a masked store. */
ALWAYS_INLINE void vector_store_part(float *to, vector v, int count) {
    __m128 rest = _mm256_castps256_ps128(v);
    if (count & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(v, 1);
        to += 4;
    }
    if (count & 2) {
        _mm_storeu_si64(to, _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
        to += 2;
    }
    if (count & 1) _mm_store_ss(to, rest);
}

ALWAYS_INLINE vector vector_evens(vector a, vector b) {
    return (vector)_mm256_permute4x64_pd((doubles)_mm256_shuffle_ps(a, b, 0x88), 0xD8);
}

ALWAYS_INLINE vector vector_odds(vector a, vector b) {
    return (vector)_mm256_permute4x64_pd((doubles)_mm256_shuffle_ps(a, b, 0xDD), 0xD8);
}

ALWAYS_INLINE vector vector_exchange(vector v, int distance) {
    return _mm256_permutevar8x32_ps(v, _mm256_xor_si256(lane_numbers(), _mm256_set1_epi32(distance)));
}

ALWAYS_INLINE void vector_transpose(vector rows[LANES]) {
    vector quads[LANES]; /* each half holds four elements of one column */
    UNROLL for (int i = 0; i < LANES; i += 4) {
        const vector low_a = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        const vector low_b = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
        const vector high_a = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
        const vector high_b = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
        quads[i] = _mm256_shuffle_ps(low_a, low_b, 0x44);
        quads[i + 1] = _mm256_shuffle_ps(low_a, low_b, 0xEE);
        quads[i + 2] = _mm256_shuffle_ps(high_a, high_b, 0x44);
        quads[i + 3] = _mm256_shuffle_ps(high_a, high_b, 0xEE);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

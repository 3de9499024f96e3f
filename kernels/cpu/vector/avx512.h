/* AVX-512 F, BW and VL: 32 registers of 16 floats. kernels/cpu/vector.h has the contracts. */
#include <immintrin.h>

typedef float vector __attribute__((vector_size(64)));
/* Unlike the intrinsics' own type, a store through this one is known to change only floats. */
typedef float unaligned_vector __attribute__((vector_size(64), aligned(4)));
typedef double doubles __attribute__((vector_size(64)));
typedef int32_t integers __attribute__((vector_size(64)));
typedef uint16_t halves __attribute__((vector_size(32)));
enum { LANES = 16, REGISTERS = 32, BYTE_OFFSET = 0 };
#define HAS_BYTE_DOTS 1
#define BYTE_DOTS "vnni"
#define HAS_BF16 1
#define MAY_HAVE_SPARE_ADDERS 1

#ifdef __AVX512F__
static inline bool processor_has_byte_dots(void) { return __builtin_cpu_supports("avx512vnni"); }
static inline bool processor_has_bf16(void) { return __builtin_cpu_supports("avx512bf16"); }
#else /* emulated, in the tests */
static inline bool processor_has_byte_dots(void) { return true; }
static inline bool processor_has_bf16(void) { return true; }
#endif

ALWAYS_INLINE __mmask16 first_lanes(int count) { return (__mmask16)((1U << count) - 1); }

ALWAYS_INLINE vector vector_broadcast(float value) { return _mm512_set1_ps(value); }
ALWAYS_INLINE vector vector_load(const float *from) { return *(const unaligned_vector *)from; }
ALWAYS_INLINE void vector_store(float *to, vector v) { *(unaligned_vector *)to = v; }
ALWAYS_INLINE vector vector_fma(vector a, vector b, vector c) { return _mm512_fmadd_ps(a, b, c); }
ALWAYS_INLINE vector vector_relu(vector v) { return _mm512_max_ps(_mm512_setzero_ps(), v); }
ALWAYS_INLINE float vector_sum(vector v) { return _mm512_reduce_add_ps(v); }

/* On Zen 4 the float form, which compilers choose, takes a slot from the arithmetic. */
ALWAYS_INLINE vector vector_spread(const float *from) {
#ifdef __AVX512F__
    vector lanes;
    __asm__("vpbroadcastd %1, %0" : "=v"(lanes) : "m"(*from));
    return lanes;
#else
    return vector_broadcast(*from);
#endif
}

/* With the intrinsic, GCC moves sums from register to register until a full tile no longer fits. */
ALWAYS_INLINE vector vector_accumulate(vector sum, vector a, vector b) {
#ifdef __AVX512F__
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return vector_fma(a, b, sum);
#endif
}

ALWAYS_INLINE doubles doubles_accumulate(doubles sum, doubles a, doubles b) {
#ifdef __AVX512F__
    __asm__ volatile("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return sum + a * b;
#endif
}

ALWAYS_INLINE vector vector_accumulate_words(enum word word, vector sum, vector a, vector b) {
#ifdef __AVX512F__
    vector products;
    if (word == WORD_BF16)
        __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    else if (word == WORD_BYTES)
        __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    else
        __asm__ volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                         : "+v"(sum), "=&v"(products)
                         : "v"(a), "v"(b));
    return sum;
#else
    return emulated_dot_product(word, sum, a, b);
#endif
}

ALWAYS_INLINE halves vector_to_normal_bf16(vector v) {
#ifdef __AVX512F__
    halves narrow;
    __asm__("vcvtneps2bf16 %1, %0" : "=v"(narrow) : "v"(v));
    return narrow;
#else
    return (halves)emulated_to_bf16(v);
#endif
}

ALWAYS_INLINE vector vector_max(vector a, vector b) { return _mm512_max_ps(a, b); }
ALWAYS_INLINE vector vector_min(vector a, vector b) { return _mm512_min_ps(a, b); }
ALWAYS_INLINE vector vector_sqrt(vector v) { return _mm512_sqrt_ps(v); }
ALWAYS_INLINE unsigned lanes_above(vector a, vector b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
ALWAYS_INLINE integers vector_round(vector v) { return (integers)_mm512_cvtps_epi32(v); }

ALWAYS_INLINE integers vector_load_bytes(const void *from) {
    return (integers)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

ALWAYS_INLINE integers vector_load_byte_pairs(const void *from) {
    return (integers)_mm512_cvtepu8_epi16(_mm256_loadu_si256(from));
}

ALWAYS_INLINE void vector_store_bytes(void *to, integers v) {
    _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)v));
}

ALWAYS_INLINE vector vector_from_f16(halves h) { return _mm512_cvtph_ps((__m256i)h); }
ALWAYS_INLINE halves vector_to_f16(vector v) { return (halves)_mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT); }
ALWAYS_INLINE integers halves_widen(halves h) { return (integers)_mm512_cvtepu16_epi32((__m256i)h); }
ALWAYS_INLINE halves halves_narrow(integers v) { return (halves)_mm512_cvtepi32_epi16((__m512i)v); }

ALWAYS_INLINE halves halves_load_part(const uint16_t *from, int count) {
    return (halves)_mm256_maskz_loadu_epi16(first_lanes(count), from);
}

ALWAYS_INLINE void halves_store_part(uint16_t *to, halves part, int count) {
    _mm256_mask_storeu_epi16(to, first_lanes(count), (__m256i)part);
}

ALWAYS_INLINE vector vector_load_part(const float *from, int count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

ALWAYS_INLINE void vector_store_part(float *to, vector v, int count) {
    _mm512_mask_storeu_ps(to, first_lanes(count), v);
}

ALWAYS_INLINE vector vector_evens(vector a, vector b) {
    const __m512i evens = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    return _mm512_permutex2var_ps(a, evens, b);
}

ALWAYS_INLINE vector vector_odds(vector a, vector b) {
    const __m512i odds = _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
    return _mm512_permutex2var_ps(a, odds, b);
}

ALWAYS_INLINE vector vector_exchange(vector v, int distance) {
    const __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    return _mm512_permutexvar_ps(_mm512_xor_si512(lanes, _mm512_set1_epi32(distance)), v);
}

/* Interleaving the first half of the rows with the second rotates the bits of an element's index by one. */
ALWAYS_INLINE void vector_transpose(vector rows[LANES]) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    UNROLL for (int round = 0; round < 4; round++) {
        vector next[LANES];
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            next[2 * i] = _mm512_permutex2var_ps(rows[i], low, rows[i + LANES / 2]);
            next[2 * i + 1] = _mm512_permutex2var_ps(rows[i], high, rows[i + LANES / 2]);
        }
        UNROLL for (int i = 0; i < LANES; i++) rows[i] = next[i];
    }
}

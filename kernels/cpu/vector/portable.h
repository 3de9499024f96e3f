/* Any processor: the compiler's own vectors of 4 floats. kernels/cpu/vector.h has the contracts. */
#include "base/element.h"

typedef float vector __attribute__((vector_size(16)));
typedef double doubles __attribute__((vector_size(16)));
typedef int32_t integers __attribute__((vector_size(16)));
typedef uint16_t halves __attribute__((vector_size(8)));
enum { LANES = 4, REGISTERS = 16, BYTE_OFFSET = 0 };
#define HAS_BYTE_DOTS 0
#define HAS_BF16 0
#define MAY_HAVE_SPARE_ADDERS 0

ALWAYS_INLINE vector vector_broadcast(float value) { return (vector){value, value, value, value}; }
ALWAYS_INLINE void vector_store(float *to, vector v) { memcpy(to, &v, sizeof v); }
ALWAYS_INLINE vector vector_fma(vector a, vector b, vector c) { return a * b + c; }
ALWAYS_INLINE vector vector_accumulate(vector sum, vector a, vector b) { return sum + a * b; }
ALWAYS_INLINE doubles doubles_accumulate(doubles sum, doubles a, doubles b) { return sum + a * b; }
ALWAYS_INLINE vector vector_evens(vector a, vector b) { return (vector){a[0], a[2], b[0], b[2]}; }
ALWAYS_INLINE vector vector_odds(vector a, vector b) { return (vector){a[1], a[3], b[1], b[3]}; }
ALWAYS_INLINE float vector_sum(vector v) { return (v[0] + v[2]) + (v[1] + v[3]); }

ALWAYS_INLINE vector vector_load(const float *from) {
    vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

ALWAYS_INLINE vector vector_relu(vector v) { return (vector)((integers)v & ~(v < vector_broadcast(0))); }
ALWAYS_INLINE vector vector_max(vector a, vector b) {
    return (vector)(((a > b) & (integers)a) | (~(a > b) & (integers)b));
}
ALWAYS_INLINE vector vector_min(vector a, vector b) {
    return (vector)(((a < b) & (integers)a) | (~(a < b) & (integers)b));
}

ALWAYS_INLINE vector vector_sqrt(vector v) {
    return (vector){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
}

ALWAYS_INLINE unsigned lanes_above(vector a, vector b) {
    const integers bits = (a > b) & (integers){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
}

ALWAYS_INLINE integers vector_round(vector v) {
    return __builtin_convertvector((vector){rintf(v[0]), rintf(v[1]), rintf(v[2]), rintf(v[3])}, integers);
}

ALWAYS_INLINE vector vector_accumulate_words(enum word word, vector sum, vector a, vector b) {
    typedef uint32_t bits __attribute__((vector_size(16)));
    (void)word;
    const integers low = ((integers)((bits)a << 16) >> 16) * ((integers)((bits)b << 16) >> 16);
    return (vector)((bits)sum + (bits)low + (bits)(((integers)a >> 16) * ((integers)b >> 16)));
}

ALWAYS_INLINE integers vector_load_bytes(const void *from) {
    const uint8_t *bytes = from;
    return (integers){bytes[0], bytes[1], bytes[2], bytes[3]};
}

ALWAYS_INLINE integers vector_load_byte_pairs(const void *from) {
    typedef uint16_t pairs __attribute__((vector_size(16)));
    const uint8_t *bytes = from;
    return (integers)(pairs){bytes[0], bytes[1], bytes[2], bytes[3], bytes[4], bytes[5], bytes[6], bytes[7]};
}

ALWAYS_INLINE void vector_store_bytes(void *to, integers v) {
    UNROLL for (int i = 0; i < LANES; i++)((uint8_t *)to)[i] = (uint8_t)v[i];
}

ALWAYS_INLINE vector vector_from_f16(halves h) {
    return (vector){f16_widen(h[0]), f16_widen(h[1]), f16_widen(h[2]), f16_widen(h[3])};
}

ALWAYS_INLINE halves vector_to_f16(vector v) {
    return (halves){f16_narrow(v[0]), f16_narrow(v[1]), f16_narrow(v[2]), f16_narrow(v[3])};
}

ALWAYS_INLINE integers halves_widen(halves h) { return __builtin_convertvector(h, integers); }
ALWAYS_INLINE halves halves_narrow(integers v) { return __builtin_convertvector(v, halves); }

#include "kernels/cpu/vector/unmasked.h"

ALWAYS_INLINE vector vector_load_part(const float *from, int count) {
    return (vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

ALWAYS_INLINE void vector_store_part(float *to, vector v, int count) {
    to[0] = v[0];
    if (count > 1) to[1] = v[1];
    if (count > 2) to[2] = v[2];
}

ALWAYS_INLINE vector vector_exchange(vector v, int distance) {
    if (distance & 1) v = (vector){v[1], v[0], v[3], v[2]};
    return distance & 2 ? (vector){v[2], v[3], v[0], v[1]} : v;
}

ALWAYS_INLINE void vector_transpose(vector rows[LANES]) {
    const vector old[LANES] = {rows[0], rows[1], rows[2], rows[3]};
    UNROLL for (int i = 0; i < LANES; i++) rows[i] = (vector){old[0][i], old[1][i], old[2][i], old[3][i]};
}

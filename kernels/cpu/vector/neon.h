/* NEON on AArch64: 32 registers of 4 floats. kernels/cpu/vector.h has the contracts. */
#include <arm_neon.h>
#include <sys/auxv.h>

typedef float32x4_t vector;
typedef float64x2_t doubles;
typedef int32x4_t integers;
typedef uint16x4_t halves;
enum { LANES = 4, REGISTERS = 32, BYTE_OFFSET = 128 };
#define HAS_BYTE_DOTS 1
#define BYTE_DOTS "dotprod"
#define HAS_BF16 0
#define MAY_HAVE_SPARE_ADDERS 0

static inline bool processor_has_byte_dots(void) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }

ALWAYS_INLINE vector vector_broadcast(float value) { return vdupq_n_f32(value); }
ALWAYS_INLINE vector vector_load(const float *from) { return vld1q_f32(from); }
ALWAYS_INLINE void vector_store(float *to, vector v) { vst1q_f32(to, v); }
ALWAYS_INLINE vector vector_fma(vector a, vector b, vector c) { return vfmaq_f32(c, a, b); }
ALWAYS_INLINE vector vector_accumulate(vector sum, vector a, vector b) { return vfmaq_f32(sum, a, b); }
ALWAYS_INLINE doubles doubles_accumulate(doubles sum, doubles a, doubles b) { return vfmaq_f64(sum, a, b); }
ALWAYS_INLINE vector vector_evens(vector a, vector b) { return vuzp1q_f32(a, b); }
ALWAYS_INLINE vector vector_odds(vector a, vector b) { return vuzp2q_f32(a, b); }
ALWAYS_INLINE vector vector_sqrt(vector v) { return vsqrtq_f32(v); }
ALWAYS_INLINE unsigned lanes_above(vector a, vector b) {
    return vaddvq_u32(vandq_u32(vcgtq_f32(a, b), (uint32x4_t){1, 2, 4, 8}));
}
ALWAYS_INLINE vector vector_relu(vector v) { return vmaxq_f32(v, vdupq_n_f32(0)); }
ALWAYS_INLINE float vector_sum(vector v) { return vaddvq_f32(v); }
ALWAYS_INLINE vector vector_max(vector a, vector b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }
ALWAYS_INLINE vector vector_min(vector a, vector b) { return vbslq_f32(vcltq_f32(a, b), a, b); }
ALWAYS_INLINE integers vector_round(vector v) { return vcvtnq_s32_f32(v); }

ALWAYS_INLINE vector vector_accumulate_words(enum word word, vector sum, vector a, vector b) {
    if (word == WORD_BYTES) { /* the form for bytes of mixed signs is in far fewer processors */
        __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
        return sum;
    }
    const int16x8_t x = vreinterpretq_s16_f32(a);
    const int16x8_t w = vreinterpretq_s16_f32(b);
    const int32x4_t products = vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(w)), vmull_high_s16(x, w));
    return vreinterpretq_f32_u32(vaddq_u32(vreinterpretq_u32_f32(sum), vreinterpretq_u32_s32(products)));
}

ALWAYS_INLINE integers vector_load_bytes(const void *from) {
    uint32_t four = 0;
    memcpy(&four, from, sizeof four);
    return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four)))));
}

ALWAYS_INLINE integers vector_load_byte_pairs(const void *from) {
    return vreinterpretq_s32_u16(vmovl_u8(vld1_u8(from)));
}

ALWAYS_INLINE void vector_store_bytes(void *to, integers v) {
    const int16x4_t shorts = vmovn_s32(v);
    const int32_t four = vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(shorts, shorts))), 0);
    memcpy(to, &four, sizeof four);
}

ALWAYS_INLINE vector vector_from_f16(halves h) { return vcvt_f32_f16(vreinterpret_f16_u16(h)); }
ALWAYS_INLINE halves vector_to_f16(vector v) { return vreinterpret_u16_f16(vcvt_f16_f32(v)); }
ALWAYS_INLINE integers halves_widen(halves h) { return vreinterpretq_s32_u32(vmovl_u16(h)); }
ALWAYS_INLINE halves halves_narrow(integers v) { return vmovn_u32(vreinterpretq_u32_s32(v)); }

#include "kernels/cpu/vector/unmasked.h"

ALWAYS_INLINE vector vector_load_part(const float *from, int count) {
    vector v = vld1q_lane_f32(from, vdupq_n_f32(0), 0);
    if (count > 1) v = vld1q_lane_f32(from + 1, v, 1);
    return count > 2 ? vld1q_lane_f32(from + 2, v, 2) : v;
}

ALWAYS_INLINE void vector_store_part(float *to, vector v, int count) {
    vst1q_lane_f32(to, v, 0);
    if (count > 1) vst1q_lane_f32(to + 1, v, 1);
    if (count > 2) vst1q_lane_f32(to + 2, v, 2);
}

ALWAYS_INLINE vector vector_exchange(vector v, int distance) {
    if (distance & 1) v = vrev64q_f32(v);
    return distance & 2 ? vextq_f32(v, v, 2) : v;
}

ALWAYS_INLINE void vector_transpose(vector rows[LANES]) {
    const float32x4x2_t even = vzipq_f32(rows[0], rows[2]);
    const float32x4x2_t odd = vzipq_f32(rows[1], rows[3]);
    UNROLL for (int half = 0; half < 2; half++) {
        rows[2 * half] = vzip1q_f32(even.val[half], odd.val[half]);
        rows[2 * half + 1] = vzip2q_f32(even.val[half], odd.val[half]);
    }
}

/* Vectors of floats that lie in memory as f32, f16 or bf16. The type is a literal, and `at` counts elements.
 */
#ifndef CONVOY_KERNELS_CPU_STORAGE_H
#define CONVOY_KERNELS_CPU_STORAGE_H

#include "kernels/cpu/vector.h"

/* As bf16_narrow does. */
ALWAYS_INLINE halves vector_to_bf16(vector v) {
    const words bits = (words)v;
    const words is_nan = (words)((integers)(bits & INT32_MAX) > 0x7F800000);
    const words rounded = (is_nan & (bits | 0x400000)) | (~is_nan & (bits + 0x7FFF + (bits >> 16 & 1)));
    return halves_narrow((integers)(rounded >> 16));
}

#if !HAS_BF16
ALWAYS_INLINE halves vector_to_normal_bf16(vector v) { return vector_to_bf16(v); }
ALWAYS_INLINE bool processor_has_bf16(void) { return false; }
#endif

ALWAYS_INLINE vector stored_load(enum convoy_dtype type, const void *from, ptrdiff_t at, int lanes) {
    if (type == CONVOY_F32) return vector_load_some((const float *)from + at, lanes);
    const halves narrow = halves_load_some((const uint16_t *)from + at, lanes);
    return type == CONVOY_F16 ? vector_from_f16(narrow) : (vector)((words)halves_widen(narrow) << 16);
}

ALWAYS_INLINE void stored_store(enum convoy_dtype type, void *to, ptrdiff_t at, vector v, int lanes) {
    if (type == CONVOY_F32)
        vector_store_some((float *)to + at, v, lanes);
    else
        halves_store_some((uint16_t *)to + at, type == CONVOY_F16 ? vector_to_f16(v) : vector_to_bf16(v),
                          lanes);
}

#endif

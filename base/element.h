/* Single elements of every type. Narrowing rounds to the nearest, ties to even. A floating type overflows to
 * infinity and keeps NaN; an integer saturates, and takes NaN as its least value. */
#ifndef CONVOY_BASE_ELEMENT_H
#define CONVOY_BASE_ELEMENT_H

#include <convoy.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

/* Only child problems have these types, in copies that have room for a whole word after their end. The first
 * holds an 8-bit value less its zero point. Their numbers leave room for more public types. */
#define DTYPE_I16 ((enum convoy_dtype)64)
#define DTYPE_COPIED_U8 ((enum convoy_dtype)65)

static inline bool dtype_is_byte(int32_t dtype) { return dtype == CONVOY_I8 || dtype == CONVOY_U8; }

static inline bool dtype_is_integer(int32_t dtype) {
    return dtype_is_byte(dtype) || dtype == CONVOY_I32 || dtype == DTYPE_I16 || dtype == DTYPE_COPIED_U8;
}

/* The ends of the range of a public type. */
static inline double dtype_least(enum convoy_dtype dtype) {
    if (!dtype_is_integer(dtype)) return -INFINITY;
    return dtype == CONVOY_U8 ? 0 : dtype == CONVOY_I8 ? INT8_MIN : INT32_MIN;
}

static inline double dtype_most(enum convoy_dtype dtype) {
    if (!dtype_is_integer(dtype)) return INFINITY;
    return dtype == CONVOY_U8 ? UINT8_MAX : dtype == CONVOY_I8 ? INT8_MAX : INT32_MAX;
}

static inline double integer_narrow(enum convoy_dtype dtype, double value) {
    return rint(fmin(fmax(value, dtype_least(dtype)), dtype_most(dtype)));
}

/* What is left of a whole number in a sum of 32 bits. */
static inline double wrapped_to_i32(double whole) { return (int32_t)(uint32_t)(int64_t)whole; }

static inline uint32_t bits_of_float(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float bf16_widen(uint16_t half) { return float_of_bits((uint32_t)half << 16); }

static inline uint16_t bf16_narrow(float value) {
    const uint32_t bits = bits_of_float(value);
    return (uint16_t)(isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static inline float f16_widen(uint16_t half) {
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    const uint32_t rest = half & 0x7FFFU;
    if (rest < 0x400) return float_of_bits(sign | bits_of_float((float)rest * 0x1p-24F));
    return float_of_bits(sign | ((rest << 13) + (rest >= 0x7C00 ? 224U << 23 : 112U << 23)));
}

static inline uint16_t f16_narrow(float value) {
    const uint32_t sign = bits_of_float(value) >> 16 & 0x8000;
    const float size = fabsf(value);
    if (!(size < 65520.0F)) return (uint16_t)(sign | (isnan(value) ? 0x7E00 : 0x7C00));
    /* Floats from 0.5 up are spaced as f16's subnormals are, so the addition does the rounding. */
    if (size < 0x1p-14F) return (uint16_t)(sign | (bits_of_float(size + 0.5F) - bits_of_float(0.5F)));
    const uint32_t bits = bits_of_float(size) - (112U << 23);
    return (uint16_t)(sign | (bits + 0xFFF + (bits >> 13 & 1)) >> 13);
}

/* An inexact result gets an odd last bit, so that narrowing it further is the same as rounding once. */
static inline float float_rounded_to_odd(double value) {
    const float near = (float)value;
    if (near == value || !isfinite(near) || (bits_of_float(near) & 1)) return near;
    return float_of_bits(fabs(value) > fabsf(near) ? bits_of_float(near) + 1 : bits_of_float(near) - 1);
}

static inline double element_load(enum convoy_dtype dtype, const void *tensor, int64_t offset) {
    switch (dtype) {
    case CONVOY_F16: return f16_widen(((const uint16_t *)tensor)[offset]);
    case CONVOY_BF16: return bf16_widen(((const uint16_t *)tensor)[offset]);
    case CONVOY_F64: return ((const double *)tensor)[offset];
    case CONVOY_I8: return ((const int8_t *)tensor)[offset];
    case CONVOY_U8: return ((const uint8_t *)tensor)[offset];
    case CONVOY_I32: return ((const int32_t *)tensor)[offset];
    default: return ((const float *)tensor)[offset];
    }
}

static inline void element_store(enum convoy_dtype dtype, void *tensor, int64_t offset, double value) {
    switch (dtype) {
    case CONVOY_F16: ((uint16_t *)tensor)[offset] = f16_narrow(float_rounded_to_odd(value)); break;
    case CONVOY_BF16: ((uint16_t *)tensor)[offset] = bf16_narrow(float_rounded_to_odd(value)); break;
    case CONVOY_F64: ((double *)tensor)[offset] = value; break;
    case CONVOY_I8: ((int8_t *)tensor)[offset] = (int8_t)integer_narrow(dtype, value); break;
    case CONVOY_U8: ((uint8_t *)tensor)[offset] = (uint8_t)integer_narrow(dtype, value); break;
    case CONVOY_I32: ((int32_t *)tensor)[offset] = (int32_t)integer_narrow(dtype, value); break;
    default: ((float *)tensor)[offset] = (float)value; break;
    }
}

static inline size_t dtype_size(enum convoy_dtype dtype) {
    if (dtype == DTYPE_COPIED_U8) return sizeof(uint8_t);
    if (dtype == CONVOY_F16 || dtype == CONVOY_BF16 || dtype == DTYPE_I16) return sizeof(uint16_t);
    return dtype == CONVOY_F64 ? sizeof(double) : dtype_is_byte(dtype) ? 1 : sizeof(float);
}

static inline const void *element_at(enum convoy_dtype dtype, const void *tensor, int64_t offset) {
    return (const char *)tensor + offset * (int64_t)dtype_size(dtype);
}

static inline void *writable_element_at(enum convoy_dtype dtype, void *tensor, int64_t offset) {
    return (char *)tensor + offset * (int64_t)dtype_size(dtype);
}

#endif

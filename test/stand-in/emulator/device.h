/* Takes the place of kernels/gpu/device.h, ahead of a kernel's source. It gets the macros that the real
 * compiler would define for the architecture, and offers only what that architecture has. */
#ifndef CONVOY_KERNELS_GPU_DEVICE_H
#define CONVOY_KERNELS_GPU_DEVICE_H

#include "test/stand-in/emulator/machine.h"

#define UNROLL
#define UNROLL_SOME
#define NO_UNROLL
#define DEVICE static inline __attribute__((unused))

#if defined(__CUDA_ARCH__) || defined(__GFX11__) || defined(__gfx1200__)
#define EMULATED_WARP_SIZE 32
#else
#define EMULATED_WARP_SIZE 64
#endif

#define KERNEL(name, type, threads, blocks) \
    static void name(const type arguments); \
    static void enter_##name(const void *argument) { name(*(const type *)argument); } \
    const struct emulator_kernel kernel_##name = {sizeof(type), threads, EMULATED_WARP_SIZE, enter_##name}; \
    static void name(const type arguments)

/* Set when the module is loaded. */
__attribute__((visibility("protected"))) const struct machine *emulated;

#define barrier() emulated->barrier(__LINE__)
#define keep_word(word) ((void)(word))
#define keep_order() ((void)0)
#define keep_in_memory(variable) ((void)(variable))
#define thread_index() (emulated->thread - emulated->first_thread)
#define block_x() (emulated->block[0] + (unsigned)emulated->rank)
#define word_of_thread emulated->word_of_thread
#define load_global emulated->load_global
#define store_global emulated->store_global
#define load_shared emulated->load_shared
#define store_shared emulated->store_shared
#define f16_to_float emulated->f16_to_float
#define f16_from_float emulated->f16_from_float
#define real_exp(x) _Generic(x, float : emulated->expf, double : emulated->exp)(x)
#define real_erfc(x) _Generic(x, float : emulated->erfcf, double : emulated->erfc)(x)
#define memcpy __builtin_memcpy

DEVICE unsigned high_product(unsigned a, unsigned b) { return (unsigned)((uint64_t)a * b >> 32); }

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define HAS_MMA 1
#define EMULATED_FAMILY FAMILY_MMA
#define EMULATED_ADDER (__CUDA_ARCH__ < 900 ? ADDER_AMPERE : ADDER_HOPPER)
#define copy_start(to, from, is_wanted, is_read_again) \
    ((void)(is_read_again), emulated->copy_start(to, from, is_wanted))
#define copies_commit emulated->copies_commit
#define copies_wait emulated->copies_wait
#define load_matrices emulated->load_matrices
#define bf16_from_float emulated->bf16_from_float

DEVICE unsigned halves_from_floats(bool are_bf16, float low, float high) {
    return are_bf16 ? bf16_from_float(low) | (unsigned)bf16_from_float(high) << 16
                    : f16_from_float(low) | (unsigned)f16_from_float(high) << 16;
}

/* To the nearest, with ties away from zero. */
DEVICE unsigned tf32_from_float(float value) {
    unsigned word = 0;
    memcpy(&word, &value, sizeof word);
    return __builtin_isnan(value) ? 0x7FFFE000 : (word + 0x1000) & ~0x1FFFU;
}
#elif defined(__gfx90a__) || defined(__gfx942__)
#define HAS_MFMA 1
#define EMULATED_FAMILY FAMILY_MFMA
#elif defined(__gfx950__)
#define HAS_MFMA 1
#define EMULATED_FAMILY FAMILY_LONG_MFMA
#elif defined(__gfx1200__)
#define HAS_WMMA 12
#define EMULATED_FAMILY FAMILY_WMMA_12
#elif defined(__GFX11__)
#define HAS_WMMA 11
#define EMULATED_FAMILY FAMILY_WMMA
#define swap_half_warps emulated->swap_half_warps
#endif

#ifndef __CUDA_ARCH__
#define EMULATED_ADDER ADDER_ROUNDING
DEVICE unsigned zip_halves(unsigned first, unsigned second, int half) {
    return (first >> 16 * half & 0xFFFF) | second >> 16 * half << 16;
}
#endif

#define multiply_as(type, sums, a, b) emulated->multiply(EMULATED_FAMILY, type, EMULATED_ADDER, sums, a, b)

#ifdef __gfx90a__
/* Its MFMA for the half types takes subnormal inputs for zero. `exponent` has the bits of an element's. */
DEVICE void multiply_normal(enum operand_type type, unsigned exponent, float *sums, const unsigned *a,
                            const unsigned *b) {
    unsigned words[] = {a[0], a[1], b[0], b[1]};
    for (int i = 0; i < 4; i++)
        words[i] &= (words[i] & exponent ? 0xFFFF : 0) | (words[i] >> 16 & exponent ? 0xFFFF0000 : 0);
    multiply_as(type, sums, words, words + 2);
}
#define multiply_f16(sums, a, b) multiply_normal(OPERAND_F16, 0x7C00, sums, a, b)
#define multiply_bf16(sums, a, b) multiply_normal(OPERAND_BF16, 0x7F80, sums, a, b)
#define multiply_f32(sums, a, b) multiply_as(OPERAND_F32, sums, a, b)
#elif defined(EMULATED_FAMILY)
#define multiply_f16(sums, a, b) multiply_as(OPERAND_F16, sums, a, b)
#define multiply_bf16(sums, a, b) multiply_as(OPERAND_BF16, sums, a, b)
#endif
#if defined(HAS_MMA) || defined(__gfx942__)
#define multiply_tf32(sums, a, b) multiply_as(OPERAND_TF32, sums, a, b)
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define CONVOY_KERNELS_GPU_DEVICE_HOPPER_H
#define shared_address(offset) ((unsigned)(SHARED_START + (offset)))
#define warp_barrier emulated->warp_barrier
#define is_elected() (emulated->thread % 32 == 0)
#define cluster_rank() (emulated->rank)
#define cluster_barrier() (emulated->barrier)(AT_CLUSTER_BARRIER)
#define registers_release emulated->set_registers
#define registers_claim emulated->set_registers
#define proxy_fence emulated->proxy_fence
#define tf32_to_even emulated->tf32_to_even
#define mbarrier_init emulated->mbarrier_init
#define mbarriers_fence() ((void)0)
#define mbarrier_arrive(mbarrier) emulated->mbarrier_arrive(mbarrier, emulated->rank, 0)
#define mbarrier_arrive_at(mbarrier, rank) (emulated->mbarrier_arrive)(mbarrier, rank, 0)
#define mbarrier_arrive_expecting(mbarrier, bytes) \
    (emulated->mbarrier_arrive)(mbarrier, emulated->rank, bytes)
#define mbarrier_wait emulated->mbarrier_wait
#define map_prefetch(map) ((void)(map))
#define box_start(to, map, mbarrier, ranks, at) emulated->box_start(to, map, mbarrier, ranks, 4, at, NULL)
#define pixels_start(to, map, mbarrier, ranks, axes, at, offsets) \
    (emulated->box_start)(to, map, mbarrier, ranks, (axes) + 2, at, offsets)
#define products_fence emulated->products_fence
#define products_commit emulated->products_commit
#define products_wait emulated->products_wait
#define keep_sum(sum) ((void)(sum))
#define product_start_as(...) (emulated->product_start)((struct group_product){__VA_ARGS__})
#define product_start_f16(...) product_start_as(OPERAND_F16, __VA_ARGS__)
#define product_start_bf16(...) product_start_as(OPERAND_BF16, __VA_ARGS__)
#define product_start_tf32(columns, ...) product_start_as(OPERAND_TF32, columns, false, false, __VA_ARGS__)
#endif

/* For the kernels of tests. */
DEVICE float load_float(const float *from) {
    const struct chunk chunk = load_global(from, sizeof *from, true);
    float value = 0;
    memcpy(&value, &chunk, sizeof value);
    return value;
}

DEVICE void store_float(float *to, float value) {
    struct chunk chunk = {{0}};
    memcpy(&chunk, &value, sizeof value);
    store_global(to, sizeof value, chunk);
}

#endif

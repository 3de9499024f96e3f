/* All that the kernels need of a GPU, and with device_hopper.h the only place with assembly or builtins.
 *
 * Kernels are written in the common subset of C11 and C++17, and touch memory only through these functions.
 * The tests put an emulator in this header's place, so it holds no logic: a mistake here is one that they
 * cannot run. */
#ifndef CONVOY_KERNELS_GPU_DEVICE_H
#define CONVOY_KERNELS_GPU_DEVICE_H

#define UNROLL _Pragma("unroll")
#define UNROLL_SOME _Pragma("unroll 4")
#define NO_UNROLL _Pragma("unroll 1")

#ifdef __CUDA_ARCH__
#define DEVICE __device__ __forceinline__
#define KERNEL(name, type, threads, blocks) \
    extern "C" __global__ void __launch_bounds__(threads, blocks) name(const IN_PLACE type arguments)
#define GLOBAL
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define IN_PLACE __grid_constant__ /* TMA reads its maps there */
extern __shared__ __align__(1024) char shared_memory[];
#else
#define IN_PLACE
extern __shared__ __align__(128) char shared_memory[];
#endif
#else
/* Two waves leave each 256 registers. With more, the compiler keeps MFMA's sums in a second file of them, and
 * moves them to and fro at every step. */
#if USES_MATRIX && (defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__))
#define LEAST_WAVES __attribute__((amdgpu_waves_per_eu(2)))
#else
#define LEAST_WAVES
#endif
#define DEVICE static inline __attribute__((device, always_inline))
#define KERNEL(name, type, threads, blocks) \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads))) LEAST_WAVES void name( \
        const type arguments)
#define GLOBAL __attribute__((address_space(1)))
#define memcpy __builtin_memcpy
extern __attribute__((shared, aligned(128))) char shared_memory[];
#endif

/* The most that one access moves. Of a narrower one, the bytes come first and the rest is 0. */
struct chunk {
    unsigned words[4];
};

#ifdef __CUDA_ARCH__
typedef uint2 two_words;
typedef uint4 four_words;

DEVICE int thread_index(void) { return (int)threadIdx.x; }
DEVICE unsigned block_x(void) { return blockIdx.x; }
DEVICE void barrier(void) { __syncthreads(); }

/* Ask the compiler to have a word by now, to move no instruction across, and to keep a variable out of the
 * registers. Only AMD's needs the first two. */
DEVICE void keep_word(unsigned) {}
DEVICE void keep_order(void) {}
DEVICE void keep_in_memory(void *variable) { asm volatile("" ::"l"(variable) : "memory"); }

DEVICE unsigned high_product(unsigned a, unsigned b) { return __umulhi(a, b); }

/* The word of a thread of the same warp, all of which takes part. */
DEVICE unsigned word_of_thread(unsigned word, int thread) { return __shfl_sync(~0U, word, thread); }

/* In the type of the argument. */
DEVICE float real_exp(float x) { return expf(x); }
DEVICE double real_exp(double x) { return exp(x); }
DEVICE float real_erfc(float x) { return erfcf(x); }
DEVICE double real_erfc(double x) { return erfc(x); }

DEVICE float f16_to_float(unsigned short half) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

DEVICE unsigned short f16_from_float(float value) {
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}
#else
typedef unsigned two_words __attribute__((ext_vector_type(2)));
typedef unsigned four_words __attribute__((ext_vector_type(4)));

DEVICE int thread_index(void) { return (int)__builtin_amdgcn_workitem_id_x(); }
DEVICE unsigned block_x(void) { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE unsigned high_product(unsigned a, unsigned b) { return (unsigned)((unsigned long long)a * b >> 32); }

DEVICE unsigned word_of_thread(unsigned word, int thread) {
    return (unsigned)__builtin_amdgcn_ds_bpermute(thread % __builtin_amdgcn_wavefrontsize() * 4, (int)word);
}

DEVICE void barrier(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

DEVICE void keep_word(unsigned word) { asm volatile("" ::"v"(word)); }
DEVICE void keep_order(void) { __builtin_amdgcn_sched_barrier(0); }
DEVICE void keep_in_memory(void *variable) { asm volatile("" ::"v"(variable) : "memory"); }

extern "C" __attribute__((device)) float __ocml_exp_f32(float), __ocml_erfc_f32(float);
extern "C" __attribute__((device)) double __ocml_exp_f64(double), __ocml_erfc_f64(double);
DEVICE float real_exp(float x) { return __ocml_exp_f32(x); }
DEVICE double real_exp(double x) { return __ocml_exp_f64(x); }
DEVICE float real_erfc(float x) { return __ocml_erfc_f32(x); }
DEVICE double real_erfc(double x) { return __ocml_erfc_f64(x); }

DEVICE float f16_to_float(unsigned short half) { return (float)__builtin_bit_cast(_Float16, half); }
DEVICE unsigned short f16_from_float(float value) {
    return __builtin_bit_cast(unsigned short, (_Float16)value);
}
#endif

/* ---- Memory. `bytes` is a literal 2, 4, 8 or 16, to which the address is aligned. ---- */

/* Zeros unless it is wanted, and the address may then be any. */
DEVICE struct chunk load_global(const void *from, int bytes, bool is_wanted) {
    four_words all = {0, 0, 0, 0};
    two_words two = {0, 0};
    if (is_wanted && bytes == 16) all = *(const GLOBAL four_words *)from;
    if (is_wanted && bytes == 8) two = *(const GLOBAL two_words *)from;
    if (is_wanted && bytes == 4) two.x = *(const GLOBAL unsigned *)from;
    if (is_wanted && bytes == 2) two.x = *(const GLOBAL unsigned short *)from;
    return {{all.x | two.x, all.y | two.y, all.z, all.w}};
}

DEVICE void store_global(void *to, int bytes, struct chunk chunk) {
    const unsigned *words = chunk.words;
    if (bytes == 16) *(GLOBAL four_words *)to = four_words{words[0], words[1], words[2], words[3]};
    if (bytes == 8) *(GLOBAL two_words *)to = two_words{words[0], words[1]};
    if (bytes == 4) *(GLOBAL unsigned *)to = words[0];
    if (bytes == 2) *(GLOBAL unsigned short *)to = (unsigned short)words[0];
}

/* An address in shared memory counts bytes from its start, and a store moves at least 4. */
DEVICE struct chunk load_shared(int from, int bytes) {
    four_words all = {0, 0, 0, 0};
    two_words two = {0, 0};
    if (bytes == 16) all = *(const four_words *)(shared_memory + from);
    if (bytes == 8) two = *(const two_words *)(shared_memory + from);
    if (bytes == 4) two.x = *(const unsigned *)(shared_memory + from);
    if (bytes == 2) two.x = *(const unsigned short *)(shared_memory + from);
    return {{all.x | two.x, all.y | two.y, all.z, all.w}};
}

DEVICE void store_shared(int to, int bytes, struct chunk chunk) {
    const unsigned *words = chunk.words;
    if (bytes == 16) *(four_words *)(shared_memory + to) = four_words{words[0], words[1], words[2], words[3]};
    if (bytes == 8) *(two_words *)(shared_memory + to) = two_words{words[0], words[1]};
    if (bytes == 4) *(unsigned *)(shared_memory + to) = words[0];
}

/* ---- Matrix units. An instruction adds a times b to `sums`, for a whole warp. matrix.h has the layouts.
 * ---- */

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define HAS_MMA 1

DEVICE unsigned shared_address(int offset) {
    return (unsigned)__cvta_generic_to_shared(shared_memory) + offset;
}

/* Starts to copy 16 bytes, or zeros unless they are wanted. The first cache keeps them if they will be read
 * again. */
DEVICE void copy_start(int to, const void *from, bool is_wanted, bool is_read_again) {
    const unsigned address = shared_address(to);
    const int bytes = is_wanted ? 16 : 0;
    if (is_read_again)
        asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                     "r"(bytes)
                     : "memory");
    else
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                     "r"(bytes)
                     : "memory");
}

/* Closes a group of this thread's copies, and waits until at most a literal number of groups are left. */
DEVICE void copies_commit(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }
#define copies_wait(left) asm volatile("cp.async.wait_group %0;" ::"n"(left) : "memory")

/* Four 8x8 matrices of 16-bit elements. Lane l gives the address of row l % 8 of matrix l / 8. */
DEVICE struct chunk load_matrices(int row, bool transposes) {
    struct chunk chunk;
    unsigned *words = chunk.words;
    if (transposes)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(shared_address(row))
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(shared_address(row))
                     : "memory");
    return chunk;
}

#define MMA(name, shape, type) \
    DEVICE void name(float sums[4], const unsigned a[4], const unsigned b[2]) { \
        asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 " \
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1])); \
    }
MMA(multiply_f16, "m16n8k16", "f16")
MMA(multiply_bf16, "m16n8k16", "bf16")
MMA(multiply_tf32, "m16n8k8", "tf32")

DEVICE unsigned short bf16_from_float(float value) {
    unsigned short half;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}

/* Two in one instruction. */
DEVICE unsigned halves_from_floats(bool are_bf16, float low, float high) {
    unsigned word;
    if (are_bf16)
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    else
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}

DEVICE unsigned tf32_from_float(float value) {
    unsigned word;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(value));
    return word;
}
#elif defined(__AMDGCN__)

/* The lower or the upper halves of two words. Unlike shifts, this becomes one instruction. */
DEVICE unsigned zip_halves(unsigned first, unsigned second, int half) {
    typedef unsigned short halves __attribute__((ext_vector_type(2)));
    const halves zipped = {__builtin_bit_cast(halves, first)[half], __builtin_bit_cast(halves, second)[half]};
    return __builtin_bit_cast(unsigned, zipped);
}

/* The builtins take vectors, which hold the same bytes as the arrays. */
#define VECTOR(element, count) element __attribute__((vector_size((count) * sizeof(element))))
#define MATRIX(name, builtin, factor, results, ...) \
    DEVICE void name(float sums[results], const unsigned *a, const unsigned *b) { \
        factor left, right; \
        VECTOR(float, results) total; \
        memcpy(&left, a, sizeof left); \
        memcpy(&right, b, sizeof right); \
        memcpy(&total, sums, sizeof total); \
        total = builtin(left, right, total, ##__VA_ARGS__); \
        memcpy(sums, &total, sizeof total); \
    }

#if defined(__gfx90a__) || defined(__gfx942__)
#define HAS_MFMA 1
MATRIX(multiply_bf16, __builtin_amdgcn_mfma_f32_16x16x16bf16_1k, VECTOR(short, 4), 4, 0, 0, 0)
#ifdef __gfx942__
MATRIX(multiply_f16, __builtin_amdgcn_mfma_f32_16x16x16f16, VECTOR(_Float16, 4), 4, 0, 0, 0)
MATRIX(multiply_tf32, __builtin_amdgcn_mfma_f32_16x16x8_xf32, VECTOR(float, 2), 4, 0, 0, 0)
#else
MATRIX(multiply_f32, __builtin_amdgcn_mfma_f32_16x16x4f32, float, 4, 0, 0, 0)
#endif
#elif defined(__gfx950__)
#define HAS_MFMA 1
MATRIX(multiply_f16, __builtin_amdgcn_mfma_f32_16x16x32_f16, VECTOR(_Float16, 8), 4, 0, 0, 0)
MATRIX(multiply_bf16, __builtin_amdgcn_mfma_f32_16x16x32_bf16, VECTOR(__bf16, 8), 4, 0, 0, 0)
#elif defined(__gfx1200__) || defined(__gfx1201__)
#define HAS_WMMA 12
MATRIX(multiply_f16, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12, VECTOR(_Float16, 8), 8)
MATRIX(multiply_bf16, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12, VECTOR(short, 8), 8)
#elif defined(__GFX11__)
#define HAS_WMMA 11
MATRIX(multiply_f16, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32, VECTOR(_Float16, 16), 8)
MATRIX(multiply_bf16, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32, VECTOR(short, 16), 8)

/* The word of the lane that is 16 away. Fetching from inactive lanes, of which there are none, saves a move.
 */
DEVICE unsigned swap_half_warps(unsigned word) {
    return __builtin_amdgcn_permlanex16(0, word, 0x76543210, 0xFEDCBA98, true, false);
}
#endif
#endif

#endif

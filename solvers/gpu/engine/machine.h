/* The GPU's machine model: every constant of its estimates. The vendors' peaks are a table in machine.c.
 *
 * Estimates only rank candidates, and each group says where it comes from. An *instruction* is the time that
 * one thread takes for a multiply-add in f32, and a *trip* is one to memory that nothing else overlaps. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_MACHINE_H
#define CONVOY_SOLVERS_GPU_ENGINE_MACHINE_H

#include "context/gpu.h"

/* clang-format off */

/* ---- Fitted to times on an H100, as doc/internals/gpu-kernels.md tells ---- */

#define GPU_LAUNCH_SECONDS     2.3e-6
#define GPU_TRIP_SECONDS       9e-7
#define GPU_ARITHMETIC_SHARE   0.55  /* of the peak, that a kernel reaches */
#define GPU_MEMORY_SHARE       0.9
#define GPU_GRADIENT_SLOWDOWN  1.45  /* of the GEMM's matrix products in a filter gradient */
#define GPU_CUBLAS_SPEEDUP     1.85  /* of its matrix products, over ours */

/* ---- The device: guesses, meant to be typical of published figures ---- */

#define GPU_CACHE_SPEEDUP      2.5   /* the bytes that the caches bring in the time of one from memory */
#define GPU_SCATTER_BYTES      4.0   /* moved besides, for each byte of channels that are not contiguous */
#define GPU_CORE_HERTZ         1.5e9 /* if the driver reports no clock */
#define GPU_BYTES_PER_SECOND   250e9 /* of the integrated GPUs, which report no memory clock */

/* ---- The device: from the vendors' data sheets and manuals ---- */

#define GPU_SECTOR_BYTES       32 /* the least that memory moves */
#define GPU_TF32_SLOWDOWN      2  /* of the matrix units, as a multiple of their time in f16 */
#define GPU_WIDENED_SLOWDOWN   4  /* likewise in full f32, as which gfx90a takes f16 */

/* ---- The kernels: guesses from reading kernels/gpu/. Residents are the blocks on one compute unit ---- */

#define RESULT_INSTRUCTIONS           12.0   /* for each result that leaves through shared memory */

#define GEMM_STEP_INSTRUCTIONS        60.0   /* for a thread's addresses in each step */
#define GEMM_GATHER_INSTRUCTIONS      24.0   /* for each element that is fetched by itself */
#define GEMM_EXPOSED_SHARE            0.5    /* of those two, that the products do not hide */
#define GEMM_MATRIX_HALF_RATE_REUSE   6.0    /* products for each loaded element, that give half the peak */
#define GEMM_PLAIN_HALF_RATE_REUSE    16.0   /* likewise without matrix units */
#define GEMM_BLOCK_TRIPS              3.0    /* besides one for each turn through all the stages */

#define WGMMA_SPEEDUP                 2.4    /* of its products over mma.sync's, to about cuDNN's best rate */
#define WGMMA_NARROW_SLOWDOWN         1.4    /* with 64 columns, for which shared memory is too slow */
#define WGMMA_TRANSPOSING_SLOWDOWN    1.5    /* for each operand in TF32 that is transposed by hand */
#define WGMMA_CACHE_SPEEDUP           4.0    /* as GPU_CACHE_SPEEDUP, with the depth of TMA's ring */
#define WGMMA_BLOCK_TRIPS             3.0

#define HALO_CHUNK_INSTRUCTIONS       35.0   /* for each 16 bytes of a box */
#define HALO_FRAGMENT_INSTRUCTIONS    512.0  /* for a warp's load from shared memory */
#define HALO_FILTER_BOXES             1.0    /* that take as long as a block's filter, or its gradient */
#define HALO_BLOCK_TRIPS              6.0
#define HALO_BOX_TRIPS                2.0
#define HALO_CROWDED_SLOWDOWN         2.0    /* of boxes so large that they cost a resident block */

#define DEPTHWISE_PIECE_INSTRUCTIONS  120    /* besides its loads and products */
#define DEPTHWISE_LOAD_INSTRUCTIONS   5
#define DEPTHWISE_BLOCK_TRIPS         2.0
#define DEPTHWISE_PIECE_TRIPS         0.5

#define WINOGRAD_THREAD_INSTRUCTIONS  1400.0 /* for the transform of one run of channels */
#define WINOGRAD_SAMPLE_BYTES         1.5    /* moved for each byte of the samples */
#define WINOGRAD_BLOCK_TRIPS          2.0
#define WINOGRAD_RESIDENTS            2

#define COPY_ELEMENT_INSTRUCTIONS     20     /* for each place in a tile, filled or not */
#define PATCH_THREAD_INSTRUCTIONS     120.0
#define PATCH_LOAD_INSTRUCTIONS       25.0
#define BIAS_RUN_INSTRUCTIONS         50.0
#define BIAS_RESIDENTS                4
#define REDUCTION_RUN_INSTRUCTIONS    150.0
#define REDUCTION_BLOCK_TRIPS         1.0
#define REDUCTION_PART_TRIPS          0.25   /* for each part that one thread adds */
#define REDUCTION_RESIDENTS           4

#define NAIVE_RESULT_INSTRUCTIONS     1500.0
#define NAIVE_PRODUCT_INSTRUCTIONS    60.0
#define NAIVE_PRODUCT_F64_OPERATIONS  4.0    /* of its compensated sum */

/* ---- cuBLAS: guesses, with no source to read ---- */

#define CUBLAS_CALL_SECONDS           2e-6   /* on the host, besides the launch */
#define CUBLAS_TILE_SIDE              128    /* in results; an edge is padded to half of that */
#define CUBLAS_UNALIGNED_SLOWDOWN     3.0    /* if rows are not aligned to 16 bytes */
#define CUBLAS_BLOCK_TRIPS            4.0
#define CUBLAS_RESIDENTS              2

/* clang-format on */

/* The whole device's, in one second. */
struct gpu_peaks {
    double bytes;
    double f32, f64, matrix; /* multiply-adds; the last are in f16, and 0 without matrix units */
};

struct gpu_peaks gpu_peaks_of(const struct gpu *gpu);

/* What bounds a launch. Each overlaps with the others. */
struct launch_cost {
    double instructions;
    double unit_seconds; /* for which the busiest compute unit works besides */
    double bytes;        /* to and from the device's memory */
    double trips;
};

double launch_seconds(const struct gpu *gpu, struct launch_cost cost);

/* How many times the device fills up with blocks, if a compute unit holds `resident`. */
double launch_waves(const struct gpu *gpu, int64_t blocks, int resident);

#endif

// Each wrapper of device_hopper.h beside CUTLASS's for the same instruction. cutlass_code.py has NVRTC build
// the pairs of kernels, and compares their machine code.
#include <cute/arch/cluster_sm90.hpp>
#include <cute/arch/copy_sm90_tma.hpp>
#include <cute/arch/mma_sm90.hpp>
#include <cutlass/arch/barrier.h>

#include "kernels/gpu/device_hopper.h"

using Mbarrier = cutlass::arch::ClusterTransactionBarrier;
using cute::SM90::GMMA::Major;

struct probe {
    tensor_map map;
    int at[5], offsets[3], number, to, mbarrier;
    unsigned long long a, b;
    float *sums;
};

#define PAIR(name, ours, theirs) \
    KERNEL(ours_##name, probe, 128, 1) { ours; } \
    KERNEL(theirs_##name, probe, 128, 1) { theirs; }
#define OF(...) __VA_ARGS__
#define MBARRIER ((uint64_t *)(shared_memory + arguments.mbarrier))
#define BOX (shared_memory + arguments.to)
#define AT(i) arguments.at[i]
#define OFFSET(i) (uint16_t) arguments.offsets[i]

PAIR(init, mbarrier_init(arguments.mbarrier, arguments.number), Mbarrier::init(MBARRIER, arguments.number))
PAIR(arrive, mbarrier_arrive(arguments.mbarrier), Mbarrier::arrive(MBARRIER))
PAIR(arrive_at, mbarrier_arrive_at(arguments.mbarrier, arguments.number),
     Mbarrier::arrive(MBARRIER, arguments.number, true))
PAIR(expect, mbarrier_arrive_expecting(arguments.mbarrier, arguments.number),
     Mbarrier::arrive_and_expect_tx(MBARRIER, arguments.number))
PAIR(fences, mbarriers_fence(),
     OF(cutlass::arch::fence_barrier_init(), cutlass::arch::fence_view_async_shared()))
PAIR(rank, *(int *)arguments.sums = cluster_rank(), *(int *)arguments.sums = cute::block_rank_in_cluster())
PAIR(pixels_1,
     pixels_start(arguments.to, &arguments.map, arguments.mbarrier, 0, 1, arguments.at, arguments.offsets),
     cute::SM90_TMA_LOAD_IM2COL_3D::copy(&arguments.map, MBARRIER, BOX, AT(0), AT(1), AT(4), OFFSET(0)))
PAIR(pixels_2,
     pixels_start(arguments.to, &arguments.map, arguments.mbarrier, 0, 2, arguments.at, arguments.offsets),
     cute::SM90_TMA_LOAD_IM2COL_4D::copy(&arguments.map, MBARRIER, BOX, AT(0), AT(1), AT(2), AT(4), OFFSET(0),
                                         OFFSET(1)))
PAIR(pixels_3,
     pixels_start(arguments.to, &arguments.map, arguments.mbarrier, 0, 3, arguments.at, arguments.offsets),
     cute::SM90_TMA_LOAD_IM2COL_5D::copy(&arguments.map, MBARRIER, BOX, AT(0), AT(1), AT(2), AT(3), AT(4),
                                         OFFSET(0), OFFSET(1), OFFSET(2)))
PAIR(shared_pixels,
     pixels_start(arguments.to, &arguments.map, arguments.mbarrier, 3, 2, arguments.at, arguments.offsets),
     cute::SM90_TMA_LOAD_IM2COL_MULTICAST_4D::copy(&arguments.map, MBARRIER, 3, BOX, AT(0), AT(1), AT(2),
                                                   AT(4), OFFSET(0), OFFSET(1)))

#define USUAL (uint64_t) cute::TMA::CacheHintSm90::EVICT_NORMAL
PAIR(box, box_start(arguments.to, &arguments.map, arguments.mbarrier, 0, arguments.at),
     cute::SM90_TMA_LOAD_4D::copy(&arguments.map, MBARRIER, USUAL, BOX, AT(0), AT(1), AT(2), AT(3)))
PAIR(shared_box, box_start(arguments.to, &arguments.map, arguments.mbarrier, 3, arguments.at),
     cute::SM90_TMA_LOAD_MULTICAST_4D::copy(&arguments.map, MBARRIER, 3, USUAL, BOX, AT(0), AT(1), AT(2),
                                            AT(3)))

template <class Operation, int... Each>
DEVICE void multiply(const probe &given, float *sums, cute::int_sequence<Each...>) {
    cute::warpgroup_arrive();
    Operation::fma(given.a, given.b, sums[Each]...);
    cute::warpgroup_commit_batch();
    cute::warpgroup_wait<0>();
}

#define WITH_SUMS(columns, ...) \
    float sums[columns / 2]; \
    UNROLL for (int i = 0; i < columns / 2; i++) sums[i] = arguments.sums[i], keep_sum(&sums[i]); \
    __VA_ARGS__; \
    UNROLL for (int i = 0; i < columns / 2; i++) keep_sum(&sums[i]), arguments.sums[i] = sums[i]
#define PRODUCT(name, columns, ours, ...) \
    PAIR(name, OF(WITH_SUMS(columns, products_fence(); ours; products_commit(); products_wait(0))), \
         OF(WITH_SUMS(columns, multiply<cute::SM90::GMMA::__VA_ARGS__>( \
                                   arguments, sums, cute::make_int_sequence<columns / 2>{}))))
#define OPERANDS sums, arguments.a, arguments.b

PRODUCT(forward, 256, product_start_f16(256, 0, 0, OPERANDS), MMA_64x256x16_F32F16F16_SS<Major::K, Major::K>)
PRODUCT(data, 128, product_start_bf16(128, 0, 1, OPERANDS), MMA_64x128x16_F32BF16BF16_SS<Major::K, Major::MN>)
PRODUCT(filter, 64, product_start_f16(64, 1, 1, OPERANDS), MMA_64x64x16_F32F16F16_SS<Major::MN, Major::MN>)
PRODUCT(tf32, 128, product_start_tf32(128, OPERANDS), MMA_64x128x8_F32TF32TF32_SS_TN<>)

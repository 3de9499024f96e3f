/* What sm_90a adds to device.h, under the same rules: mbarriers, clusters, the tensor memory accelerator
 * (TMA) and wgmma. An mbarrier goes by its address in shared memory. */
#ifndef CONVOY_KERNELS_GPU_DEVICE_HOPPER_H
#define CONVOY_KERNELS_GPU_DEVICE_HOPPER_H

#include "kernels/gpu/arguments.h"
#include "kernels/gpu/device.h"

/* ---- Warps and clusters ---- */

/* Orders the lanes' accesses to memory. */
DEVICE void warp_barrier(void) { __syncwarp(); }

/* True in one lane of the warp, all of which takes part. */
DEVICE bool is_elected(void) {
    unsigned elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

DEVICE int cluster_rank(void) {
    int rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

DEVICE void cluster_barrier(void) {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/* A whole warpgroup sets the registers of its threads to a literal count. */
#define registers_release(count) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"((int)(count)))
#define registers_claim(count) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"((int)(count)))

/* Lets TMA and wgmma see what this thread has stored in shared memory. */
DEVICE void proxy_fence(void) { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

DEVICE unsigned tf32_to_even(float value) {
    unsigned word;
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(word) : "f"(value));
    return word;
}

/* ---- mbarriers. A phase ends with its last arrival, once all the bytes that it expects have come. ---- */

DEVICE void mbarrier_init(int mbarrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(mbarrier)), "r"(arrivals)
                 : "memory");
}

/* After the last of those, and before the barrier that makes them known. */
DEVICE void mbarriers_fence(void) {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    proxy_fence();
}

DEVICE void mbarrier_arrive(int mbarrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(mbarrier)) : "memory");
}

DEVICE void mbarrier_arrive_at(int mbarrier, int rank) {
    asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
                 "mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(shared_address(mbarrier)),
                 "r"(rank)
                 : "memory");
}

DEVICE void mbarrier_arrive_expecting(int mbarrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(mbarrier)),
                 "r"(bytes)
                 : "memory");
}

/* A whole warp waits until the phase of this parity has ended. The phase before the first counts as odd.
 * After 8 to 13 seconds the launch fails, where a mistake would otherwise hang the device. */
DEVICE void mbarrier_wait(int mbarrier, int parity) {
    asm volatile("{ .reg .pred p; .reg .u32 start, now;\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
                 "@p bra done;\n"
                 "mov.u32 start, %%globaltimer_hi;\n"
                 "again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
                 "@p bra done;\n"
                 "mov.u32 now, %%globaltimer_hi;\n"
                 "sub.u32 now, now, start;\n"
                 "setp.lt.u32 p, now, 3;\n"
                 "@p bra again;\n"
                 "trap;\n"
                 "done: }" ::"r"(shared_address(mbarrier)),
                 "r"(parity)
                 : "memory");
}

/* ---- TMA. One thread starts to copy a box, with zeros for what is outside the tensor, and its bytes count
 * on an mbarrier. With a mask of `ranks`, that happens at the same addresses in each of those blocks. ---- */

#define TMA(shape, mode, coordinates, offsets, ...) \
    if (ranks) \
        asm volatile("cp.async.bulk.tensor." shape ".shared::cluster.global" mode \
                     ".mbarrier::complete_tx::bytes" \
                     ".multicast::cluster [%0], [%1, {" coordinates "}], [%2]" offsets ", %3;" ::__VA_ARGS__ \
                     : "memory"); \
    else \
        asm volatile("cp.async.bulk.tensor." shape ".shared::cluster.global" mode \
                     ".mbarrier::complete_tx::bytes" \
                     " [%0], [%1, {" coordinates "}], [%2]" offsets ";" ::__VA_ARGS__ \
                     : "memory")
#define TMA_PLACES \
    "r"(shared_address(to)), "l"(map), "r"(shared_address(mbarrier)), "h"((unsigned short)ranks)
#define TMA_PIXELS \
    TMA_PLACES, "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]), "h"((unsigned short)offsets[0]), \
        "h"((unsigned short)offsets[1]), "h"((unsigned short)offsets[2])

DEVICE void map_prefetch(const struct tensor_map *map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

/* Of a map with four axes. */
DEVICE void box_start(int to, const struct tensor_map *map, int mbarrier, int ranks, const int at[4]) {
    TMA("4d", "", "%4, %5, %6, %7", "", TMA_PLACES, "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]));
}

/* Of an im2col map with a literal number of spatial axes. `at` has a channel, the first pixel's place from
 * the width outwards, and last of five its image. Each pixel is read so much further on as the offsets say.
 */
DEVICE void pixels_start(int to, const struct tensor_map *map, int mbarrier, int ranks, int axes,
                         const int at[5], const int offsets[3]) {
    if (axes == 1) {
        TMA("3d", ".im2col", "%4, %5, %8", ", {%9}", TMA_PIXELS);
    } else if (axes == 2) {
        TMA("4d", ".im2col", "%4, %5, %6, %8", ", {%9, %10}", TMA_PIXELS);
    } else {
        TMA("5d", ".im2col", "%4, %5, %6, %7, %8", ", {%9, %10, %11}", TMA_PIXELS);
    }
}

/* ---- wgmma. A warpgroup adds a product of 64 rows to its sums, in the background. ---- */

/* Before the first product, and after anything else has touched the sums. */
DEVICE void products_fence(void) { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

/* Closes a group of products, and waits until at most a literal number of groups are left. */
DEVICE void products_commit(void) { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
#define products_wait(left) asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(left) : "memory")

/* Keeps the compiler from moving a use of the sum across those. */
DEVICE void keep_sum(float *sum) { asm volatile("" : "+f"(*sum)::"memory"); }

/* clang-format off */
#define NAMES_64 "%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25," \
    "%26,%27,%28,%29,%30,%31,%32,%33"
#define NAMES_128 NAMES_64 ",%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52," \
    "%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65"
#define NAMES_256 NAMES_128 ",%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82,%83,%84," \
    "%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107," \
    "%108,%109,%110,%111,%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127," \
    "%128,%129"
#define SUMS_16(s)  "+f"((s)[0]), "+f"((s)[1]), "+f"((s)[2]), "+f"((s)[3]), \
                    "+f"((s)[4]), "+f"((s)[5]), "+f"((s)[6]), "+f"((s)[7])
#define SUMS_64(s)  SUMS_16(s), SUMS_16((s) + 8), SUMS_16((s) + 16), SUMS_16((s) + 24)
#define SUMS_128(s) SUMS_64(s), SUMS_64((s) + 32)
#define SUMS_256(s) SUMS_128(s), SUMS_128((s) + 64)

/* The descriptors count as results only so that they are numbered first. */
#define WGMMA(columns, type, transposes, sums, a, b) \
    do { \
        unsigned long long left = (a), right = (b); \
        asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns type " {" NAMES_##columns "}, %0, %1, 1, 1, 1" \
                     transposes ";" : "+l"(left), "+l"(right), SUMS_##columns(sums)); \
    } while (0)
#define WGMMA_TRANSPOSING(columns, type, a_is, b_is, ...) WGMMA(columns, type, ", " #a_is ", " #b_is, __VA_ARGS__)

/* `columns` is 64, 128 or 256, the next two are 0 or 1, and the rest are the sums and two descriptors. */
#define product_start_f16(columns, a_is_transposed, b_is_transposed, ...) \
    WGMMA_TRANSPOSING(columns, "k16.f32.f16.f16", a_is_transposed, b_is_transposed, __VA_ARGS__)
#define product_start_bf16(columns, a_is_transposed, b_is_transposed, ...) \
    WGMMA_TRANSPOSING(columns, "k16.f32.bf16.bf16", a_is_transposed, b_is_transposed, __VA_ARGS__)
#define product_start_tf32(columns, ...) WGMMA(columns, "k8.f32.tf32.tf32", "", __VA_ARGS__)
/* clang-format on */

#endif

#include "kernels/cpu/instances.h"

const struct cpu_kernels KERNEL(cpu_kernels) = {
    .name = ISA_NAME,
    .lanes = LANES,
    .gemm_columns = TILE_VECTORS * LANES,
    .gemm = KERNEL(gemm),
    .dot = KERNEL(dot),
    .grouped = KERNEL(grouped),
    .depthwise = KERNEL(depthwise),
    .depthwise_gradient = KERNEL(depthwise_gradient),
    .outer = KERNEL(outer),
    .add_rows = KERNEL(add_rows),
    .winograd = KERNEL(winograd),
    .planar_f32 = &KERNEL(planar_f32),
    .planar_f64 = &KERNEL(planar_f64),
    .finish = KERNEL(finish),
    .copy = KERNEL(copy),
    .peak = KERNEL(peak),
};

/* The kernels of the instruction set that is being built. */
#include "kernels/cpu/gemm/families.h"
#include "kernels/cpu/graph/instances.h"

#define DECLARE(name, ...) extern const struct gemm_family KERNEL(family_##name);
FAMILIES(DECLARE)

#define ENTRY(name, ...) [FAMILY_##name] = &KERNEL(family_##name),
const struct cpu_kernels KERNEL(cpu_kernels) = {
    .name = ISA_NAME,
    .lanes = LANES,
    .families = {FAMILIES(ENTRY)},
    .depthwise = KERNEL(depthwise),
    .depthwise_gradient = KERNEL(depthwise_gradient),
    .add_rows = KERNEL(add_rows),
    .add_runs = KERNEL(add_runs),
    .winograd = KERNEL(winograd),
    .exact_winograd = KERNEL(exact_winograd),
    .planar_f32 = &KERNEL(planar_f32),
    .planar_f64 = &KERNEL(planar_f64),
    .fft = &KERNEL(fft),
    .guard = &KERNEL(guard),
    .sparse = &KERNEL(sparse),
    .graph = {KERNEL(map), KERNEL(pool), KERNEL(sum_columns), KERNEL(normalize_rows)},
    .finish = KERNEL(finish),
    .requantize = KERNEL(requantize),
    .copy = KERNEL(copy),
    .peak = KERNEL(peak),
};

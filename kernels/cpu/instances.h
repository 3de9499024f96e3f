/* The kernels of the instruction set that is being built, under names that end with its own. */
#ifndef CONVOY_KERNELS_CPU_INSTANCES_H
#define CONVOY_KERNELS_CPU_INSTANCES_H

#include "kernels/cpu/vector.h"

#define JOIN_TOKENS(name, isa) name##_##isa
#define JOIN(name, isa) JOIN_TOKENS(name, isa)
#define KERNEL(name) JOIN(name, ISA)

void KERNEL(depthwise)(const struct depthwise_row *row);
void KERNEL(depthwise_gradient)(const struct depthwise_row *row);
void KERNEL(add_rows)(const struct row_sum *given);
void KERNEL(add_runs)(const struct run_sum *given);
void KERNEL(finish)(const struct finish *given);
vector KERNEL(activate)(vector x, enum convoy_activation activation, float slope);
void KERNEL(requantize)(const struct requantize *given);
void KERNEL(copy)(const struct copy *copy);
double KERNEL(peak)(int64_t rounds);
extern const struct winograd_kernels KERNEL(winograd)[], KERNEL(exact_winograd)[];
extern const struct fft_kernels KERNEL(fft);
extern const struct guard_kernels KERNEL(guard);
extern const struct sparse_kernels KERNEL(sparse);
extern const struct planar_kernels KERNEL(planar_f32), KERNEL(planar_f64);

#endif

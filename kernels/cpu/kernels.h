/* The CPU microkernels of one instruction set. */
#ifndef CONVOY_KERNELS_CPU_KERNELS_H
#define CONVOY_KERNELS_CPU_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cpu_kernels {
    const char *name;
    int lanes; /* floats in a vector */

    /* Runs `rounds` rounds of independent multiply-adds on registers, and returns how many floating-point
     * operations that was. For measuring the peak. */
    double (*peak)(int64_t rounds);
};

extern const struct cpu_kernels cpu_kernels_portable, cpu_kernels_avx2, cpu_kernels_avx512;

#endif

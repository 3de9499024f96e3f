/* What solvers and the find-db need to know about the processor. */
#ifndef CONVOY_CONTEXT_CPU_H
#define CONVOY_CONTEXT_CPU_H

#include <convoy.h>

#include "kernels/cpu/kernels.h"

struct cpu {
    char model[96];
    const struct cpu_kernels *kernels; /* of the widest instruction set that is present and allowed */
    const char *instructions;          /* that set and its dot products, such as "avx512+vnni" */
    int64_t l1_bytes, l2_bytes;        /* the data caches of one core */
    int64_t l3_bytes;
};

/* `max_isa` caps the instruction set; CONVOY_MAX_ISA does if it is null. */
convoy_status cpu_detect(const char *max_isa, struct cpu *cpu);

#endif

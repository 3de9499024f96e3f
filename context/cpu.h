/* What solvers and the find-db need to know about the processor. */
#ifndef CONVOY_CONTEXT_CPU_H
#define CONVOY_CONTEXT_CPU_H

#include <convoy.h>

#include "kernels/cpu/gemm/family.h"

struct cpu {
    char model[96];
    const struct cpu_kernels *kernels; /* of the widest instruction set that is present and allowed */
    uint32_t families;                 /* a bit for each of their GEMM families that the processor runs */
    char instructions[64];      /* that set and the features of those families, such as "avx512+vnni" */
    int64_t l1_bytes, l2_bytes; /* the data caches of one core */
    int64_t l3_bytes;
    bool has_spare_adders; /* beside its multiply-add units, and as many */
};

/* `max_isa` caps the instruction set; CONVOY_MAX_ISA does if it is null. */
convoy_status cpu_detect(const char *max_isa, struct cpu *cpu);

/* Sets `kernels`, `families` and `instructions`. The processor must have the instruction set. */
void cpu_use_kernels(struct cpu *cpu, const struct cpu_kernels *kernels);

/* Null unless the processor runs it. */
static inline const struct gemm_family *cpu_family(const struct cpu *cpu, int family) {
    return cpu->families >> family & 1 ? cpu->kernels->families[family] : NULL;
}

#endif

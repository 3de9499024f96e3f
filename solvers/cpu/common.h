/* What the CPU solvers share: the first questions of applicability, and the terms of their estimates. */
#ifndef CONVOY_SOLVERS_CPU_COMMON_H
#define CONVOY_SOLVERS_CPU_COMMON_H

#include "solvers/solver.h"

/* Why a fast solver of one pass in f32 cannot take a problem, or null. */
const char *cpu_unsuited(const struct context *context, const struct problem *problem, enum convoy_pass pass);

/* Likewise, and the channels of x and y must be contiguous. */
const char *cpu_unsuited_channels_last(const struct context *context, const struct problem *problem,
                                       enum convoy_pass pass);

/* The work of a run, as if on one core. */
struct cost {
    double cycles; /* of arithmetic, and of traffic that stays in the core's caches */
    double bytes;  /* of the memory that it reads or writes, each byte counted once */
    int64_t items; /* that threads can share out */
};

double cpu_seconds(const struct context *context, struct cost cost);

/* The bytes of x, w and y together. */
double cpu_tensor_bytes(const struct problem *problem);

/* The number of workers that a job of so many items needs scratch for. */
int64_t cpu_workers(const struct context *context, int64_t items);

#endif

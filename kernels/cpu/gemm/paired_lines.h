/* Which terms of a line are paired, and the kernels that prepare it. */
#ifndef CONVOY_KERNELS_CPU_GEMM_PAIRED_LINES_H
#define CONVOY_KERNELS_CPU_GEMM_PAIRED_LINES_H

#include "kernels/cpu/gemm/paired.h"
#include "kernels/cpu/gemm/results.h"

/* Terms go in groups of a few runs of LANES, so that a row's correction is a sum of whole vectors. The first
 * run pairs with the second, and what follows the last whole group is plain. With 16 registers the tile is so
 * small that its loads are the limit, and two plain runs are as fast as one. */
enum { RUNS = REGISTERS > 16 ? 3 : 4, GROUP = RUNS * LANES };

/* In columns the runs are interleaved, so that a kernel reads one stream: with three, a panel comes from the
 * second cache a seventh more slowly. This is the term of a row that meets a step of a panel. */
ALWAYS_INLINE int64_t term_of_step(int64_t step) {
    return step / GROUP * GROUP + step % RUNS * LANES + step % GROUP / RUNS;
}

void KERNEL(paired_prepare_rows)(const struct row_preparation *given);
void KERNEL(paired_prepare_columns)(const struct column_preparation *given);

#endif

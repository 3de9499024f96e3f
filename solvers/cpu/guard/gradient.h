/* The guard of a filter gradient; guard.h has the method.
 *
 * Where x or dy is sparse, a sum that skips its zeros is quicker than the algorithm, and takes its place.
 * Where both are even, a sample of the pixels is evidence enough. Otherwise the algorithm takes each sum in a
 * few *segments*, and the evidence is the sum of their sizes. An inquiry takes the doubts that are left.
 * Where that is too much, the guard gives up, and the whole run goes to cpu.gemm_gradient. */
#ifndef CONVOY_SOLVERS_CPU_GUARD_GRADIENT_H
#define CONVOY_SOLVERS_CPU_GUARD_GRADIENT_H

#include "solvers/cpu/engine/gemm.h"
#include "solvers/cpu/guard/guard.h"
#include "solvers/cpu/guard/inquiry.h"
#include "solvers/cpu/guard/sparse_gradient.h"

struct gradient_guard {
    struct sparse_gradient sparse[2]; /* for x and for dy */
    bool pays_if_uneven;
    double uneven_cycles; /* of the algorithm if it does, or else of the direct way */
};

/* For a plan that has the algorithm's scratch and its estimate, of so many cycles on even data. All ways
 * share the scratch, and the direct one becomes the plan's child. */
convoy_status gradient_guard_plan(struct gradient_guard *guard, struct gemm_plan *gemm,
                                  const struct request *request, double cycles);

/* The algorithm's tasks get an atomic_bool as their `data`, which they set to give up. */
void gradient_guard_run(const struct gradient_guard *guard, const struct gemm_plan *gemm,
                        const struct operands *operands);

/* Where the data is even, a sample of a block's pixels proves that the magnitudes of each result add up to
 * the level of its input times that of its output. Finds those levels, and returns whether they are likely to
 * meet all needs. */
bool gradient_guard_find_levels(const struct gradient_block *block, float *input_levels,
                                float *output_levels);

/* The segments that are otherwise worth taking for a sum over so many pixels. */
int64_t gradient_guard_segments(int64_t pixels);

/* Whether the doubts are no more than chance leaves after a segment. */
bool gradient_guard_has_hope(const struct gradient_block *block);

/* Makes the sums right, with the scratch of an inquiry. Returns false to give up. */
bool gradient_guard_settle(const struct gradient_block *block, void *scratch);

#endif

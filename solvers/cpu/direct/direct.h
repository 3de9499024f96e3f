/* Direct convolution as a product whose rows are output pixels. They are read where they lie in x, or from a
 * copy if they lie badly. The solvers that share this differ in their family and in how they pack the filter.
 */
#ifndef CONVOY_SOLVERS_CPU_DIRECT_DIRECT_H
#define CONVOY_SOLVERS_CPU_DIRECT_DIRECT_H

#include "solvers/cpu/direct/regions.h"

struct direct_design {
    const struct gemm_family *family;
    int64_t chunk_steps, slab_width, block_rows; /* the most of each */
    double cycles_per_step, cycles_per_sum;      /* for one row and all channels */
    bool packs_late;
    bool takes_patches; /* as panels.h has them, of one group and in one chunk */
};

/* The taps along the width that follow one another in x as one, if each has so many terms. */
int64_t direct_joined_taps(const struct problem *problem, int64_t terms);

/* The design of a family whose vectors run along one group's output channels. */
struct direct_design direct_design_of(const struct request *request, const struct gemm_family *family,
                                      int64_t chunk_steps, int64_t block_rows);

/* The packed filter is the family's panels. */
convoy_status direct_plan(const struct request *request, const struct direct_design *design,
                          struct plan **result);

/* Computes some slabs of at most MAX_BLOCK_ROWS pixels, on this thread. For a plan in f32 with a packed
 * filter and several taps. */
void direct_run_lines(const struct gemm_plan *plan, const struct operands *operands, struct out_lines lines,
                      struct range slabs);

#endif

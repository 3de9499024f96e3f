/* A filter gradient that skips the zeros of x or of dy.
 *
 * After a ReLU most values are zero, so many results have few terms or none. Those are the results that a
 * fast algorithm cannot vouch for, and on such data this direct sum takes fewer multiplications than it does.
 */
#ifndef CONVOY_SOLVERS_CPU_GUARD_SPARSE_GRADIENT_H
#define CONVOY_SOLVERS_CPU_GUARD_SPARSE_GRADIENT_H

#include "solvers/cpu/engine/partial_sums.h"

/* Each channel of the sparse tensor is a row, and each of the other a column. A box of the former's pixels is
 * listed once, and then meets one panel of columns after another in the stage. */
struct sparse_gradient {
    const struct partial_sums *sums;
    /* As if dy were the sparse one. If x is, they have changed places and the taps are reversed. */
    bool is_mirrored;
    struct problem problem;
    struct filter_strides order; /* of the partial sums, from `origin` on */
    ptrdiff_t origin;

    int64_t box[AXES], staged[AXES]; /* their first axis counts planes, of any image and depth */
    int64_t panel_columns, block_columns;
    int64_t items;
    ptrdiff_t terms_step, sums_step;
    size_t terms_offset, sums_offset, totals_offset, worker_size; /* the stage comes first */

    double cycles, cycles_if_dense; /* of a run with no terms, and what the terms add at most */
};

/* Its cycles are infinite if it cannot take the problem. The sums must outlive it. */
struct sparse_gradient sparse_gradient_of(const struct context *context, const struct problem *problem,
                                          const struct partial_sums *sums, enum tensor sparse);

/* Fills the partial sums, with `worker_size` bytes for each worker after them. Returns false, and leaves them
 * unfinished, if x or dy has a value that is not finite. */
bool sparse_gradient_run(const struct sparse_gradient *plan, const struct operands *operands);

#endif

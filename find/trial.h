/* Random tensors for a problem, so that plans can be timed and checked without a caller's data. */
#ifndef CONVOY_FIND_TRIAL_H
#define CONVOY_FIND_TRIAL_H

#include "solvers/plan.h"

struct trial {
    /* x, w, y, bias, out and bias_gradient, as far as the problem has them, at the problem's own strides.
     * The inputs hold the same values in every trial of one problem. */
    struct operands operands;
    void *allocations[TENSORS + 1];
};

/* Gives CONVOY_OUT_OF_MEMORY unless the machine's memory has room for the tensors and `other_bytes` more,
 * such as a workspace and packed filters. */
convoy_status trial_check_room(const struct problem *problem, double other_bytes);

/* Fails cleanly, with CONVOY_OUT_OF_MEMORY, if the tensors would not fit in the machine's memory. */
convoy_status trial_create(const struct problem *problem, struct trial *trial);
void trial_destroy(struct trial *trial);

/* The same tensors under the names that the caller's layer gives them. There is no workspace in it. */
convoy_args trial_args(const struct trial *trial, const convoy_problem *layer);

#endif

/* Random tensors for a problem, so that plans can be timed and checked without a caller's data. */
#ifndef CONVOY_FIND_TRIAL_H
#define CONVOY_FIND_TRIAL_H

#include "solvers/plan.h"

enum { TRIAL_BUFFERS = TENSORS + 4 }; /* and the bias, the scale, the residual and w's zero points */

struct trial {
    /* The inputs and results that the problem has, at its own types and strides. The inputs hold the same
     * values in every trial of one problem, and the results start as NaN. The residual is not `out`, so every
     * run gives the same result. */
    struct operands operands;
    void *allocations[TRIAL_BUFFERS]; /* the first are by enum tensor */
    size_t sizes[TRIAL_BUFFERS];
};

/* Gives CONVOY_OUT_OF_MEMORY unless the machine's memory has room for the tensors and `other_bytes` more,
 * such as a workspace and packed filters. */
convoy_status trial_check_room(const struct problem *problem, double other_bytes);

/* Fails cleanly, with CONVOY_OUT_OF_MEMORY, if the tensors would not fit in the machine's memory. */
convoy_status trial_create(const struct problem *problem, struct trial *trial);
void trial_destroy(struct trial *trial);

/* For a copy in other memory: the first gives an empty trial its sizes, and the second sets the operands once
 * it has allocations. */
void trial_measure(const struct problem *problem, struct trial *trial);
void trial_point(const struct problem *problem, struct trial *trial);

/* Whether plans write the buffer of this index. */
bool trial_is_result(const struct problem *problem, int index);

/* The same tensors under the names that the caller's layer gives them. There is no workspace in it. */
convoy_args trial_args(const struct trial *trial, const convoy_problem *layer);

#endif

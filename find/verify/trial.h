/* Random tensors for a problem, so that plans can be timed and checked without a caller's data. */
#ifndef CONVOY_FIND_VERIFY_TRIAL_H
#define CONVOY_FIND_VERIFY_TRIAL_H

#include "solvers/plan.h"

enum { TRIAL_BUFFERS = TENSORS + 4 }; /* and the bias, the scale, the residual and w's zero points */

/* Inputs repeat after this many elements, since copying is faster than drawing. It is prime, so that no
 * stride lines up with it. */
enum { TRIAL_PERIOD = 8191 };

struct trial {
    /* The inputs and results that the problem has, at its own types and strides. The inputs hold the same
     * values in every trial of one problem, and the results start as NaN. The residual is not `out`, so every
     * run gives the same result. */
    struct operands operands;
    void *allocations[TRIAL_BUFFERS]; /* the first are by enum tensor */
    size_t sizes[TRIAL_BUFFERS];
};

double trial_bytes(const struct problem *problem);

/* Fails cleanly, with CONVOY_OUT_OF_MEMORY, if the tensors would not fit in the machine's memory. */
convoy_status trial_create(const struct problem *problem, struct trial *trial);
void trial_destroy(struct trial *trial);

/* The same tensors under the names that the caller's layer gives them. There is no workspace in it. */
convoy_args trial_args(const struct trial *trial, const convoy_problem *layer);

/* ---- A trial in a GPU's memory ---- */

/* The first gives an empty trial its sizes, and the second sets the operands once it has allocations. */
void trial_measure(const struct problem *problem, struct trial *trial);
void trial_point(const struct problem *problem, struct trial *trial);

/* Whether plans write the buffer of this index. */
bool trial_is_result(const struct problem *problem, int index);

/* All that the host needs of it: no results, and of each input just the pattern. The element at an offset is
 * the one at that offset modulo the period. */
convoy_status trial_create_patterns(const struct problem *problem, struct trial *patterns);

/* One period, as it stands at the start of an input's whole allocation. */
const void *trial_first_period(const struct problem *problem, const struct trial *patterns, int index,
                               size_t *bytes);

#endif

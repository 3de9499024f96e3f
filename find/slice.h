/* A smaller problem that stands in for a large one in a race: fewer images, and then fewer planes or lines.
 */
#ifndef CONVOY_FIND_SLICE_H
#define CONVOY_FIND_SLICE_H

#include "find/candidates.h"

struct slice_rules {
    double share;          /* of the whole, that is enough if the estimates call it like the whole */
    double budget_seconds; /* for setting up and a few rounds, which outranks that likeness */
};

struct slice {
    struct plan **plans; /* loaded, by the index of the candidate; null if the whole problem is to run */
    size_t count;
    double least_seconds; /* an estimate for setting up, and running the fastest candidate once */
};

/* Cuts the problem for the candidates that race. slice_close frees the slice even if this fails. */
convoy_status slice_open(struct slice *slice, const struct candidates *candidates, struct slice_rules rules);
void slice_close(struct slice *slice);

#endif

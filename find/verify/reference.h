/* What a result should be at sampled positions, summed in float64. The samples cover corners, borders and the
 * interior, and the bias gradient if there is one. */
#ifndef CONVOY_FIND_VERIFY_REFERENCE_H
#define CONVOY_FIND_VERIFY_REFERENCE_H

#include "solvers/plan.h"

enum { MAX_SAMPLES = 256 };

struct samples {
    enum convoy_dtype dtype;
    int count;
    struct sample {
        int64_t offset;
        double value;
        double magnitude; /* the sum of the terms' absolute values */
        double scale; /* their L2 norm or the sum, whichever is larger: rounding errors on noise follow it */
    } items[MAX_SAMPLES];
};

struct reference {
    struct samples out, bias_gradient;
};

/* A rough estimate of what computing a reference costs. */
double reference_seconds(const struct problem *problem);

/* `operands` holds host memory and the filter as the caller has it, not packed. Reads only the inputs, on the
 * threads of their team if they have one. */
void reference_compute(const struct problem *problem, const struct operands *operands,
                       struct reference *reference);

/* For a GPU, from the patterns of a trial (find/verify/trial.h). Long sums are shared among the team.
 */
void reference_compute_from_patterns(const struct problem *problem, const struct operands *patterns,
                                     struct team team, struct reference *reference);

#endif

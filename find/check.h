/* Checks a result against sums in float64 at sampled positions. Find checks what it times before it stores
 * anything, and the command line and the benchmark check what they run. */
#ifndef CONVOY_FIND_CHECK_H
#define CONVOY_FIND_CHECK_H

#include "solvers/plan.h"

struct check {
    bool passed;
    double error; /* over the samples, in relative L2 norm */
};

/* `operands` holds host memory and the filter as the caller has it, not packed. The samples cover corners,
 * borders and the interior, and the bias gradient if there is one. A result is not blamed for the error of
 * rounding the exact one to its type. */
struct check check_result(const struct problem *problem, const struct operands *operands);

/* The same in steps, so that one set of sums serves several plans that run on the same inputs. */

enum { MAX_SAMPLES = 256 };

struct samples {
    enum convoy_dtype dtype;
    int count;
    double drift; /* an error that is allowed besides the usual, as a share of the scale */
    struct sample {
        int64_t offset;
        double value;
        double scale; /* of the terms: rounding errors follow it, even where the terms cancel */
    } items[MAX_SAMPLES];
};

struct reference {
    struct samples out, bias_gradient;
};

/* A rough estimate of what computing a reference costs. */
double reference_seconds(const struct problem *problem);

/* Reads only the inputs, on the threads of their team if they have one. */
void reference_compute(const struct problem *problem, const struct operands *operands,
                       struct reference *reference);

/* Writes NaN at the sampled positions, so that a plan cannot pass on what an earlier one wrote. */
void reference_spoil(const struct reference *reference, const struct operands *operands);

struct check reference_compare(const struct reference *reference, const struct operands *operands);

/* ---- For results in a GPU's memory ---- */

/* From the operands of a brief trial (find/trial.h). Long sums are shared among the team. */
void reference_compute_from_brief(const struct problem *problem, const struct operands *brief,
                                  struct team team, struct reference *reference);

/* For sums made in matrix units, which cut each step short rather than round it. */
void reference_allow_truncation(const struct problem *problem, struct reference *reference);

/* Each array holds just the sampled elements, in the order of the samples. */
struct check reference_compare_gathered(const struct reference *reference, const void *out,
                                        const void *bias_gradient);

#endif

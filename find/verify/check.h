/* Holds a result to its reference. Find checks what it times before it stores anything, and the command line
 * and the benchmark check what they run. A result is not blamed for the error of rounding the exact one to
 * its type. */
#ifndef CONVOY_FIND_VERIFY_CHECK_H
#define CONVOY_FIND_VERIFY_CHECK_H

#include "find/verify/reference.h"
#include "solvers/solver.h"

struct check {
    bool passed;
    double error; /* over the samples, in relative L2 norm */
};

/* Writes NaN at the sampled positions, so that a plan cannot pass on what an earlier one wrote. */
void check_spoil(const struct reference *reference, const struct operands *operands);

/* Holds each sample to `error_bound`, which is a plan's, and their norm to PROMISED_NORM. Under an infinite
 * bound, only what is far from right on noise fails. If the operands' team has a stream, the results are in
 * its GPU's memory, and this waits for them. */
struct check check_compare(const struct reference *reference, const struct operands *operands,
                           double error_bound);

#endif

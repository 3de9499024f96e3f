/* Checks a result against sums in float64 at sampled positions. Find checks a winner before it stores it, and
 * the command line and the benchmark check what they run. */
#ifndef CONVOY_FIND_CHECK_H
#define CONVOY_FIND_CHECK_H

#include "solvers/plan.h"

struct check {
    bool passed;
    double error; /* over the samples, in relative L2 norm */
};

/* `operands` holds host memory and the filter as the caller has it, not packed. The samples cover corners,
 * borders and the interior, and the bias gradient if there is one. */
struct check check_result(const struct problem *problem, const struct operands *operands);

#endif

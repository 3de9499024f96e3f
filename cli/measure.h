/* Runs a plan through the public API on random tensors, checks the result and times it. */
#ifndef CONVOY_CLI_MEASURE_H
#define CONVOY_CLI_MEASURE_H

#include "find/verify/check.h"

struct measurement {
    double seconds; /* the median of a few runs, or of just one if that is long */
    struct check check;
};

/* `layer` is what the plan was made for. A wrong result is no failure: it shows in the check. */
convoy_status measure_plan(const convoy_plan *plan, const convoy_problem *layer,
                           struct measurement *measurement);

#endif

/* Tells people why solvers offered no candidate. */
#ifndef CONVOY_FIND_CANDIDATES_REFUSAL_H
#define CONVOY_FIND_CANDIDATES_REFUSAL_H

#include "find/candidates/times.h"

/* Why a solver is part of no candidate that could serve. */
const char *refusal_reason(const struct candidates *candidates, const struct solver *solver);

/* Explains an empty list in the error text, and gives CONVOY_UNSUPPORTED. */
convoy_status refusal_fail(const struct candidates *candidates);

/* Warns, once for each context, if only the workspace limit makes the winner a slow last resort. */
void refusal_warn_of_workspace(const struct candidates *candidates, const struct times *times);

#endif

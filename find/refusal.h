/* Tells people why solvers offered no candidate. */
#ifndef CONVOY_FIND_REFUSAL_H
#define CONVOY_FIND_REFUSAL_H

#include "find/candidates.h"

/* Why a solver is part of no candidate, or null if it is part of one. */
const char *refusal_reason(const struct candidates *candidates, const struct solver *solver);

/* Explains an empty list in the error text, and gives CONVOY_UNSUPPORTED. */
convoy_status refusal_fail(const struct candidates *candidates);

/* Warns, once for each context, if the first candidate is a slow last resort only because of the workspace
 * limit. */
void refusal_warn_of_workspace(const struct candidates *candidates);

#endif

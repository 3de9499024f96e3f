/* A search: which candidates are worth timing, and in which heats. */
#ifndef CONVOY_FIND_SEARCH_H
#define CONVOY_FIND_SEARCH_H

#include "find/candidates.h"
#include "find/policy.h"

/* Times those of the candidates that the policy's effort calls for and that are not measured already. They
 * must be in order of estimate, and stay so. One that fails to load, to launch or to pass the check is
 * dropped, and the next takes its place. The search is not complete if there was no memory or time for a
 * trial, or if there is only a last resort, whose time would decide nothing and take long to get. It fails
 * only if the GPU cannot be used. */
convoy_status search_run(struct candidates *candidates, const struct policy *policy, bool *complete);

enum verdict { VERDICT_UNKNOWN, VERDICT_HOLDS, VERDICT_SLOW, VERDICT_WRONG };

/* Whether the first candidate, which is loaded, is right and about as fast as its record says. That is
 * unknown if there is no memory for a trial. A wrong one is dropped. */
convoy_status search_verify(struct candidates *candidates, enum verdict *verdict);

#endif

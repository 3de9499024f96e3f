/* The steps from a query to a ranking: a record, a neighbour's record, a search, or else the estimates. */
#ifndef CONVOY_FIND_DECIDE_H
#define CONVOY_FIND_DECIDE_H

#include "find/candidates.h"
#include "find/policy.h"

/* Fills an empty list. Leaves the candidates ranked, and the first of them loaded. */
convoy_status decide(struct candidates *candidates, const struct policy *policy);

/* Whether a record of the very problem would answer it, verified or not. Times nothing. */
bool decide_would_hit(const struct finder *finder, const struct query *query, const struct policy *policy);

#endif

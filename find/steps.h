/* The steps from a query to a choice: list the candidates, look the problem up, time and check the candidates
 * if that gave no answer, and store their times. Each step has a folder. */
#ifndef CONVOY_FIND_STEPS_H
#define CONVOY_FIND_STEPS_H

#include "find/finder.h"
#include "find/policy.h"

/* These know nothing of the plan cache. The caller gets the one reference to the choice. */
convoy_status steps_choose(const struct finder *finder, const struct query *query,
                           const struct policy *policy, struct choice **choice);

/* Only the first step: the choice is `winner`. */
convoy_status steps_adopt(const struct finder *finder, const struct query *query,
                          const struct ranked_candidate *winner, struct choice **choice);

/* Only the first two: whether a record of the very problem would answer it, verified or not. */
bool steps_would_hit(const struct finder *finder, const struct query *query, const struct policy *policy);

#endif

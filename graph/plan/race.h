/* Whether a chain pays is found as a solver is: from a record, a neighbour, a race or an estimate, as the
 * find mode says. It is raced only in a plan that has searched one of its convolutions, or when tuning, so a
 * find-db that has all the layers still means no timing. */
#ifndef CONVOY_GRAPH_PLAN_RACE_H
#define CONVOY_GRAPH_PLAN_RACE_H

#include "graph/plan/plan.h"

/* For steps that strips_create takes. Gives null strips if they are best run apart. */
convoy_status race_chain(const struct finder *finder, const struct query *rules,
                         const struct graph_plan *plan, int first, int count, unsigned kept,
                         struct strips **winner);

#endif

/* A search: which candidates are worth timing, and in which races. */
#ifndef CONVOY_FIND_TIMING_SEARCH_H
#define CONVOY_FIND_TIMING_SEARCH_H

#include "db/record.h"
#include "find/candidates/times.h"
#include "find/timing/race.h"

struct search_rules {
    enum effort effort;
    double budget_seconds;
    const char *incumbent_solver, *incumbent_configuration; /* optional: what tuning has to beat */
    struct timing_conditions
        *conditions;   /* optional; tuning without them assumes a large model, and little patience */
    struct gain *gain; /* optional: is set if tuning replaces the incumbent */
};

/* Adds times for the listed candidates that the effort calls for and that have none. One that fails to load,
 * to launch or to pass the check is rejected, and the next takes its place. The search is not complete if
 * there was no memory, time or quiet for a trial, or if there is only a last resort, whose time would decide
 * nothing and take long to get. It fails only if the GPU cannot be used. */
convoy_status search_run(struct candidates *candidates, const struct search_rules *rules, struct times *times,
                         bool *is_complete);

enum verdict { VERDICT_UNKNOWN, VERDICT_HOLDS, VERDICT_FAILS };

/* Whether a candidate, which is loaded, is right and about as fast as its record says. That is unknown if
 * there is no memory for a trial. A wrong one is rejected. */
convoy_status search_verify(struct candidates *candidates, const struct candidate_time *stored,
                            enum verdict *verdict);

#endif

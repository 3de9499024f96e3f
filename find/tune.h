/* Tuning one problem, for `convoy tune`. Plans that the finder's cache holds already are not replaced. */
#ifndef CONVOY_FIND_TUNE_H
#define CONVOY_FIND_TUNE_H

#include "find/finder.h"

struct tuning {
    /* `before` is what the caller has had until now, or else is given what the find-db or the estimates
     * choose. The two are timed side by side, unless the problem was tuned already or is one that is never
     * timed. */
    struct ranked_candidate before, after;
    double error;   /* the standard error of the ratio of their times, as a part of it */
    bool was_tuned; /* already */
};

/* `tuning` is zeros, but perhaps for `before`. Tries every solver's configurations, and stores a tuned
 * record. Aims to end within `seconds`, which may be infinite, but takes about tuning_least_seconds at least,
 * and longer if a solver has to be built. */
convoy_status finder_tune(const struct finder *finder, const struct query *query, double seconds,
                          struct tuning *tuning);

double tuning_least_seconds(double run_seconds);

/* Whether a tuned record answers the query. Times nothing. */
bool finder_is_tuned(const struct finder *finder, const struct query *query);

#endif

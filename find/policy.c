#include "find/policy.h"

#include <math.h>

static enum effort effort_of(enum convoy_find_mode mode, enum convoy_find_enforce enforce) {
    if (enforce == CONVOY_ENFORCE_SEARCH || enforce == CONVOY_ENFORCE_SEARCH_DB_UPDATE) return EFFORT_TUNED;
    const bool thorough =
        mode == CONVOY_FIND_NORMAL || mode == CONVOY_FIND_HYBRID || mode == CONVOY_FIND_TRUST_VERIFY_FULL;
    return thorough ? EFFORT_NORMAL : EFFORT_REDUCED;
}

static bool searches_again(enum convoy_find_mode mode, enum convoy_find_enforce enforce) {
    if (enforce == CONVOY_ENFORCE_NONE) return mode == CONVOY_FIND_NORMAL;
    return enforce != CONVOY_ENFORCE_SEARCH;
}

struct policy policy_of(const struct query *query, const struct find_settings *settings) {
    const enum convoy_find_mode mode = query->mode;
    const enum convoy_find_enforce enforce = settings->enforce;
    const bool estimates_only = query->flags.deterministic || query->problem.batch == 0;
    const bool cleans = enforce == CONVOY_ENFORCE_DB_CLEAN;
    const bool times = !estimates_only && !query->capturing && !cleans &&
                       (mode != CONVOY_FIND_FAST || enforce != CONVOY_ENFORCE_NONE);
    const bool trusts = mode != CONVOY_FIND_TRUST_VERIFY && mode != CONVOY_FIND_TRUST_VERIFY_FULL;
    struct policy policy = {.cleans = cleans && query->problem.batch > 0,
                            .reads_records = !estimates_only && !(times && searches_again(mode, enforce)),
                            .verifies = times && !trusts,
                            .times = times,
                            .search.effort = times ? effort_of(mode, enforce) : EFFORT_REDUCED,
                            .hit_flags = query->flags};
    const bool reduced = policy.search.effort == EFFORT_REDUCED;
    policy.borrows = policy.reads_records && reduced && !cleans;
    policy.search.budget_seconds = reduced ? settings->budget_seconds : INFINITY;
    policy.search.conditions = settings->conditions;
    if (mode == CONVOY_FIND_DYNAMIC_HYBRID) policy.hit_flags.dynamic_solvers_only = true;

    policy.miss_flags = policy.hit_flags;
    if (query->pinned[0]) return policy; /* the caller has agreed to wait for it */
    if (reduced) policy.miss_flags.skip_slow_narrow_solvers = policy.miss_flags.general_kernels_only = true;
    /* A build can fail on one day and succeed on the next, which would change the bits. */
    if (query->flags.deterministic) policy.miss_flags.dynamic_solvers_only = true;
    return policy;
}

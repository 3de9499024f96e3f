#include "find/tune.h"

#include "find/decide.h"

static struct policy policy_under(const struct finder *finder, struct query query, enum convoy_find_mode mode,
                                  enum convoy_find_enforce enforce) {
    const struct find_settings settings = {mode, enforce, finder->settings.budget_seconds};
    query.flags.dynamic_solvers_only |= query.mode == CONVOY_FIND_DYNAMIC_HYBRID;
    query.mode = mode;
    return policy_of(&query, &settings);
}

static struct policy tuning_policy(const struct finder *finder, const struct query *query) {
    return policy_under(finder, *query, CONVOY_FIND_HYBRID, CONVOY_ENFORCE_SEARCH);
}

/* Gives the winner and, if the policy has an incumbent that is still a candidate, how that fared. */
static convoy_status decide_once(const struct finder *finder, struct query query, const struct policy *policy,
                                 struct recipe *winner, struct tuning *tuning) {
    if (is_idle(&query.problem)) query.problem.batch = 1;
    struct candidates candidates;
    convoy_status status = candidates_open(&candidates, finder, &query);
    if (status == CONVOY_OK) status = decide(&candidates, policy);
    if (status == CONVOY_OK) {
        const size_t index = policy->incumbent ? candidates_index(&candidates, policy->incumbent) : 0;
        if (index < candidates.count) tuning->before = standing_of(&candidates.items[index]);
        tuning->after = standing_of(candidates.items);
        *winner = candidates.items[0].recipe;
    }
    candidates_close(&candidates);
    return status;
}

static bool is_stored(const struct standing *standing) {
    return standing->origin == CONVOY_ORIGIN_USER_DB || standing->origin == CONVOY_ORIGIN_SYSTEM_DB;
}

convoy_status finder_tune(const struct finder *finder, const struct query *query, double seconds,
                          struct tuning *tuning) {
    struct recipe incumbent, winner;
    struct policy policy = policy_under(finder, *query, CONVOY_FIND_FAST, CONVOY_ENFORCE_NONE);
    convoy_status status = decide_once(finder, *query, &policy, &incumbent, tuning);
    if (status != CONVOY_OK) return status;
    const enum convoy_origin origin = tuning->before.origin;

    policy = tuning_policy(finder, query);
    policy.budget_seconds = seconds;
    policy.incumbent = &incumbent;
    status = decide_once(finder, *query, &policy, &winner, tuning);
    tuning->before.origin = origin;
    tuning->was_tuned = is_stored(&tuning->after);
    return status;
}

/* A first heat on a small slice, and three rounds of a final. */
double tuning_least_seconds(double run_seconds) { return 0.1 + 16 * run_seconds; }

bool finder_is_tuned(const struct finder *finder, const struct query *query) {
    const struct policy policy = tuning_policy(finder, query);
    return policy.times && decide_would_hit(finder, query, &policy);
}

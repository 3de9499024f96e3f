#include "find/tune.h"

#include "find/steps.h"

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

convoy_status finder_tune(const struct finder *finder, const struct query *query, double seconds,
                          struct tuning *tuning) {
    struct choice *choice = NULL;
    struct policy policy = policy_under(finder, *query, CONVOY_FIND_FAST, CONVOY_ENFORCE_NONE);
    convoy_status status = steps_choose(finder, query, &policy, &choice);
    if (status != CONVOY_OK) return status;
    struct ranked_candidate *before = &tuning->before;
    *before = choice->ranking[0];
    choice_release(choice);

    policy = tuning_policy(finder, query);
    policy.search.budget_seconds = seconds;
    policy.search.incumbent_solver = before->solver;
    policy.search.incumbent_configuration = before->configuration;
    status = steps_choose(finder, query, &policy, &choice);
    if (status != CONVOY_OK) return status;
    for (const struct ranked_candidate *each = choice->ranking;
         each < choice->ranking + choice->ranking_count; each++)
        if (strcmp(each->solver, before->solver) == 0 &&
            strcmp(each->configuration, before->configuration) == 0)
            before->seconds = each->seconds;
    tuning->after = choice->ranking[0];
    tuning->was_tuned = choice_is_from_records(choice);
    choice_release(choice);
    return CONVOY_OK;
}

/* A first race on a small slice, and three rounds of a final. */
double tuning_least_seconds(double run_seconds) { return 0.1 + 16 * run_seconds; }

bool finder_is_tuned(const struct finder *finder, const struct query *query) {
    const struct policy policy = tuning_policy(finder, query);
    return policy.times && steps_would_hit(finder, query, &policy);
}

#include "find/tune.h"

#include "find/steps.h"

static struct policy policy_under(const struct finder *finder, struct query query, enum convoy_find_mode mode,
                                  enum convoy_find_enforce enforce) {
    const struct find_settings settings = {mode, enforce, finder->settings.budget_seconds,
                                           finder->settings.conditions};
    query.flags.dynamic_solvers_only |= query.mode == CONVOY_FIND_DYNAMIC_HYBRID;
    query.mode = mode;
    return policy_of(&query, &settings);
}

static struct policy tuning_policy(const struct finder *finder, const struct query *query) {
    return policy_under(finder, *query, CONVOY_FIND_HYBRID, CONVOY_ENFORCE_SEARCH);
}

static convoy_status choose_untimed(const struct finder *finder, const struct query *query,
                                    struct ranked_candidate *answer) {
    struct choice *choice = NULL;
    const struct policy policy = policy_under(finder, *query, CONVOY_FIND_FAST, CONVOY_ENFORCE_NONE);
    const convoy_status status = steps_choose(finder, query, &policy, &choice);
    if (status == CONVOY_OK) *answer = choice->ranking[0];
    choice_release(choice);
    return status;
}

convoy_status finder_tune(const struct finder *finder, const struct query *query, double seconds,
                          struct tuning *tuning) {
    struct ranked_candidate *before = &tuning->before;
    convoy_status status = *before->solver ? CONVOY_OK : choose_untimed(finder, query, before);
    if (status != CONVOY_OK) return status;

    struct choice *choice = NULL;
    struct policy policy = tuning_policy(finder, query);
    policy.search.budget_seconds = seconds;
    policy.search.incumbent_solver = before->solver;
    policy.search.incumbent_configuration = before->configuration;
    struct gain gain = {0};
    policy.search.gain = &gain;
    status = steps_choose(finder, query, &policy, &choice);
    if (status != CONVOY_OK) return status;
    for (const struct ranked_candidate *each = choice->ranking;
         each < choice->ranking + choice->ranking_count; each++)
        if (strcmp(each->solver, before->solver) == 0 &&
            strcmp(each->configuration, before->configuration) == 0)
            before->seconds = each->seconds;
    tuning->after = choice->ranking[0];
    if (gain.ratio > 1) before->seconds = gain.ratio * tuning->after.seconds;
    tuning->error = gain.error;
    tuning->was_tuned = choice_is_from_records(choice);
    choice_release(choice);
    return CONVOY_OK;
}

/* A first race on a small slice, three rounds of a final, and two duels. */
double tuning_least_seconds(double run_seconds) { return 0.1 + 40 * run_seconds; }

bool finder_is_tuned(const struct finder *finder, const struct query *query) {
    const struct policy policy = tuning_policy(finder, query);
    return policy.times && steps_would_hit(finder, query, &policy);
}

/* Each find mode's hit and miss, told by the counters. */
#include <stdlib.h>
#include <unistd.h>

#include "api/handles.h"
#include "test/find/script.h"

static bool user_db_exists(void) { return access(sandbox_path("find-db.sqlite"), F_OK) == 0; }

static void normal_times_every_tree_and_searches_again(void **state) {
    (void)state;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    assert_true(parts[GAMMA].runs > 0 && parts[ALPHA_SECOND].runs > 0);
    assert_int_equal(parts[ALPHA_FAR].runs + parts[ALPHA_TUNING].runs, 0);

    parts[BUILT].time = 9;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "gamma", SEARCHED, 5);
    assert_result(plan_afresh(IN_MODE(HYBRID)), "gamma", USER_DB, 0);
}

static void fast_estimates_on_a_miss_and_uses_a_hit(void **state) {
    (void)state;
    assert_result(plan_afresh(IN_MODE(FAST)), "alpha", ESTIMATED, 0);
    assert_int_equal(parts[BUILT].loads + parts[ALPHA].runs, 0);
    assert_false(user_db_exists());

    assert_result(plan_afresh(IN_MODE(FAST_HYBRID)), "beta", SEARCHED, 2);
    assert_result(plan_afresh(IN_MODE(FAST)), "beta", USER_DB, 0);
}

static void hybrid_searches_as_normal_but_only_once(void **state) {
    (void)state;
    assert_result(plan_afresh(IN_MODE(HYBRID)), "built", SEARCHED, 5);
    const int runs = parts[BUILT].runs;
    assert_result(plan_afresh(IN_MODE(HYBRID)), "built", USER_DB, 0);
    assert_int_equal(parts[BUILT].runs, runs);
}

static void the_default_races_a_few_and_builds_nothing(void **state) {
    (void)state;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    assert_result(plan_afresh(NULL), "beta", USER_DB, 0);
    assert_int_equal(parts[BUILT].loads + parts[GAMMA].loads, 0);
}

static void a_reduced_search_takes_three_and_other_trees_first(void **state) {
    (void)state;
    parts[ALPHA_SECOND].estimate = 1.01;
    parts[ALPHA_FAR].estimate = 1.02;
    parts[GAMMA].estimate = 1.4;
    assert_result(plan_afresh(NULL), "gamma", SEARCHED, 3);
    assert_int_equal(parts[ALPHA_SECOND].runs + parts[ALPHA_FAR].runs, 0);
}

static void fast_hybrid_uses_a_stored_slow_winner(void **state) {
    (void)state;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    assert_result(plan_afresh(IN_MODE(FAST_HYBRID)), "built", USER_DB, 0);
    assert_int_equal(parts[BUILT].loads, 2);
}

static void dynamic_hybrid_never_builds_for_one_shape(void **state) {
    (void)state;
    assert_result(plan_afresh(IN_MODE(DYNAMIC_HYBRID)), "beta", SEARCHED, 2);
    assert_result(plan_afresh(IN_MODE(DYNAMIC_HYBRID)), "beta", USER_DB, 0);
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    assert_result(plan_afresh(IN_MODE(DYNAMIC_HYBRID)), "gamma", USER_DB, 0);
    assert_int_equal(parts[BUILT].loads, 1);
}

static void deterministic_heeds_no_time_and_no_record(void **state) {
    (void)state;
    const convoy_plan_options *options =
        PLAN_OPTIONS(.find_mode = CONVOY_FIND_HYBRID, .deterministic = CONVOY_ON);
    assert_result(plan_afresh(options), "alpha", ESTIMATED, 0);
    assert_false(user_db_exists());
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    assert_result(plan_afresh(options), "alpha", ESTIMATED, 0);
}

static void empty_and_huge_problems_are_neither_timed_nor_stored(void **state) {
    (void)state;
    convoy_context *context = new_context(NULL);
    const int64_t batches[] = {0, INT64_C(1) << 36};
    for (int i = 0; i < 2; i++) {
        convoy_problem layer = small_layer();
        layer.batch = batches[i];
        convoy_plan *plan = new_plan(context, &layer, IN_MODE(NORMAL));
        assert_int_equal(candidate_of(plan, 0).origin, CONVOY_ORIGIN_ESTIMATED);
        convoy_plan_destroy(plan);
    }
    assert_int_equal(counters_of(context).timed, 0);
    assert_false(user_db_exists());
    convoy_context_destroy(context);
}

static enum convoy_find_mode mode_from(const char *variable, int32_t option) {
    setenv("CONVOY_FIND_MODE", variable, 1);
    convoy_context *context = new_context(CONTEXT_OPTIONS(.find_mode = option));
    const enum convoy_find_mode mode = context->finder.settings.mode;
    convoy_context_destroy(context);
    return mode;
}

static void modes_go_by_name_or_number(void **state) {
    (void)state;
    assert_int_equal(mode_from("", 0), CONVOY_FIND_FAST_HYBRID);
    assert_int_equal(mode_from("NORMAL", 0), CONVOY_FIND_NORMAL);
    assert_int_equal(mode_from("Dynamic_hybrid", 0), CONVOY_FIND_DYNAMIC_HYBRID);
    assert_int_equal(mode_from("3", 0), CONVOY_FIND_HYBRID);
    assert_int_equal(mode_from("nonsense", CONVOY_FIND_FAST), CONVOY_FIND_FAST);
}

static void settings_that_make_no_sense_are_refused(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"CONVOY_FIND_MODE", "quick", "CONVOY_FIND_MODE is \"quick\", but must be one of: NORMAL (1)"},
        {"CONVOY_FIND_MODE", "0", "DYNAMIC_HYBRID"},
        {"CONVOY_FIND_MODE", "12", "TRUST_VERIFY_FULL (7)"},
        {"CONVOY_FIND_ENFORCE", "6",
         "NONE (1), DB_UPDATE (2), SEARCH (3), SEARCH_DB_UPDATE (4), DB_CLEAN (5)"},
        {"CONVOY_FIND_BUDGET", "soon", "CONVOY_FIND_BUDGET is \"soon\", but must be a time such as 50ms"}};
    convoy_context *context = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        setenv(cases[i][0], cases[i][1], 1);
        assert_error(convoy_context_create(NULL, &context), CONVOY_INVALID, cases[i][2]);
        unsetenv(cases[i][0]);
    }
    assert_error(convoy_context_create(CONTEXT_OPTIONS(.find_mode = 8), &context), CONVOY_INVALID,
                 "options.find_mode");
    assert_error(convoy_context_create(CONTEXT_OPTIONS(.find_enforce = -1), &context), CONVOY_INVALID,
                 "options.find_enforce");
    assert_error(convoy_context_create(CONTEXT_OPTIONS(.find_budget = -1), &context), CONVOY_INVALID,
                 "options.find_budget");
    assert_null(context);
}

static enum convoy_find_mode mode_on(enum backend backend, struct warnings *warnings) {
    const struct context context = {.device.backend = backend,
                                    .log = {CONVOY_LOG_WARNING, collect_warnings, warnings}};
    struct find_settings settings;
    assert_ok(settings_choose(&context, CONTEXT_OPTIONS(), &settings));
    return settings.mode;
}

static void miopens_variable_serves_on_hip_alone_and_never_fails(void **state) {
    (void)state;
    struct warnings warnings = {0};
    setenv("MIOPEN_FIND_MODE", "fast", 1);
    assert_int_equal(mode_on(BACKEND_HIP, &warnings), CONVOY_FIND_FAST);
    assert_int_equal(mode_on(BACKEND_CUDA, &warnings), CONVOY_FIND_FAST_HYBRID);
    setenv("MIOPEN_FIND_MODE", "9", 1);
    assert_int_equal(mode_on(BACKEND_HIP, &warnings), CONVOY_FIND_FAST_HYBRID);
    assert_mentions(warnings.last, "MIOPEN_FIND_MODE is \"9\"");
    setenv("CONVOY_FIND_MODE", "trust_verify", 1);
    assert_int_equal(mode_on(BACKEND_HIP, &warnings), CONVOY_FIND_TRUST_VERIFY);
    assert_int_equal(warnings.count, 1);
    unsetenv("MIOPEN_FIND_MODE");
}

static void a_system_record_that_holds_is_timed_only_once(void **state) {
    (void)state;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    make_user_db_the_system_db();
    parts[BUILT].time = 1.14;
    const struct result first = plan_afresh(IN_MODE(TRUST_VERIFY));
    assert_string_equal(first.solver, "built");
    assert_int_equal(first.origin, CONVOY_ORIGIN_SYSTEM_DB);
    assert_int_equal(first.counters.timed, 1);
    assert_int_equal(first.counters.searches, 0);
    assert_result(plan_afresh(IN_MODE(TRUST_VERIFY)), "built", USER_DB, 0);
    assert_result(plan_afresh(IN_MODE(TRUST_VERIFY_FULL)), "built", USER_DB, 0);
}

static void each_candidate_of_a_system_record_is_verified_before_it_serves(void **state) {
    (void)state;
    parts[BUILT].workspace = 4096;
    const convoy_plan_options *tight =
        PLAN_OPTIONS(.find_mode = CONVOY_FIND_TRUST_VERIFY, .has_workspace_limit = 1);
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    make_user_db_the_system_db();
    assert_int_equal(plan_afresh(IN_MODE(TRUST_VERIFY)).counters.timed, 1);
    const struct result second = plan_afresh(tight);
    assert_string_equal(second.solver, "gamma");
    assert_int_equal(second.counters.timed, 1);
    assert_result(plan_afresh(tight), "gamma", USER_DB, 0);
    assert_result(plan_afresh(IN_MODE(TRUST_VERIFY)), "built", USER_DB, 0);
}

static void a_system_record_that_does_not_hold_is_a_miss(void **state) {
    (void)state;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    make_user_db_the_system_db();
    parts[BUILT].time = 1.6;
    assert_result(plan_afresh(IN_MODE(TRUST_VERIFY)), "beta", SEARCHED, 1 + 2);
    assert_result(plan_afresh(IN_MODE(TRUST_VERIFY)), "beta", USER_DB, 0);
    assert_result(plan_afresh(IN_MODE(TRUST_VERIFY_FULL)), "gamma", SEARCHED, 1 + 3);
    assert_result(plan_afresh(IN_MODE(TRUST_VERIFY_FULL)), "gamma", USER_DB, 0);
}

static void a_system_winner_that_is_wrong_does_not_return_as_the_best_estimate(void **state) {
    (void)state;
    parts[ALPHA].time = 1;
    assert_result(plan_afresh(NULL), "alpha", SEARCHED, 2);
    make_user_db_the_system_db();
    parts[ALPHA].wrong = true;
    setenv("CONVOY_FIND_BUDGET", "0", 1);
    const struct result result = plan_afresh(IN_MODE(TRUST_VERIFY));
    assert_string_equal(result.solver, "beta");
    assert_int_equal(result.warnings.count, 1);
    assert_mentions(result.warnings.last, "its result is wrong");
}

static void a_reduced_search_times_no_more_than_a_normal_one(void **state) {
    (void)state;
    parts[ALPHA_SECOND].estimate = parts[ALPHA_FAR].estimate = 3;
    parts[GAMMA].load_status = CONVOY_UNSUPPORTED;
    const struct {
        const char *solvers;
        uint64_t reduced, normal;
    } cases[] = {{"alpha", 1, 1},
                 {"alpha,beta", 2, 2},
                 {"alpha,beta,built", 2, 3},
                 {"alpha,beta,gamma", 2, 2},
                 {"alpha,gamma", 1, 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        setenv("CONVOY_SOLVERS", cases[i].solvers, 1);
        assert_int_equal(plan_afresh(NULL).counters.timed, cases[i].reduced);
        assert_int_equal(plan_afresh(IN_MODE(NORMAL)).counters.timed, cases[i].normal);
        assert_int_equal(unlink(sandbox_path("find-db.sqlite")), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPTED(normal_times_every_tree_and_searches_again),
        SCRIPTED(fast_estimates_on_a_miss_and_uses_a_hit),
        SCRIPTED(hybrid_searches_as_normal_but_only_once),
        SCRIPTED(the_default_races_a_few_and_builds_nothing),
        SCRIPTED(a_reduced_search_takes_three_and_other_trees_first),
        SCRIPTED(fast_hybrid_uses_a_stored_slow_winner),
        SCRIPTED(dynamic_hybrid_never_builds_for_one_shape),
        SCRIPTED(deterministic_heeds_no_time_and_no_record),
        SCRIPTED(empty_and_huge_problems_are_neither_timed_nor_stored),
        SCRIPTED(modes_go_by_name_or_number),
        SCRIPTED(settings_that_make_no_sense_are_refused),
        SCRIPTED(miopens_variable_serves_on_hip_alone_and_never_fails),
        SCRIPTED(a_system_record_that_holds_is_timed_only_once),
        SCRIPTED(each_candidate_of_a_system_record_is_verified_before_it_serves),
        SCRIPTED(a_system_record_that_does_not_hold_is_a_miss),
        SCRIPTED(a_system_winner_that_is_wrong_does_not_return_as_the_best_estimate),
        SCRIPTED(a_reduced_search_times_no_more_than_a_normal_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

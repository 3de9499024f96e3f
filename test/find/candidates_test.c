/* Who gets to be a candidate: filters, pins and packed ids, failures, and the account that a plan gives. */
#include <stdlib.h>

#include "test/find/script.h"

static convoy_problem relu_layer(void) {
    convoy_problem layer = small_layer();
    layer.activation = CONVOY_RELU;
    return layer;
}

static void assert_chooses(const convoy_problem *layer, const char *solvers, const char *pin,
                           const char *winner) {
    convoy_context *context = new_context(CONTEXT_OPTIONS(.solvers = solvers, .find_mode = CONVOY_FIND_FAST));
    convoy_plan *plan = new_plan(context, layer, PLAN_OPTIONS(.solver = pin));
    assert_string_equal(convoy_plan_solver(plan), winner);
    assert_plan_computes(plan, layer);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
}

static void a_filter_restricts_leaves_and_rewrites_apart(void **state) {
    (void)state;
    const convoy_problem layer = relu_layer();
    assert_chooses(&layer, NULL, NULL, "wrap(alpha)");
    assert_chooses(&layer, "beta", NULL, "wrap(beta)");
    assert_chooses(&layer, "wrap", NULL, "wrap(alpha)");
    assert_chooses(&layer, "-alpha", NULL, "wrap(beta)");
    assert_chooses(&layer, "-wrap", NULL, "gamma");
    assert_chooses(&layer, " alpha , beta,-alpha,", NULL, "wrap(beta)");

    convoy_context *context = NULL;
    setenv("CONVOY_SOLVERS", "alpha,-delta", 1);
    assert_error(
        convoy_context_create(NULL, &context), CONVOY_INVALID,
        "CONVOY_SOLVERS names \"delta\", but the solvers are: wrap, built, alpha, beta, gamma, cpu.naive");
}

static void a_pin_gets_the_rewrites_that_it_needs(void **state) {
    (void)state;
    const convoy_problem plain = small_layer(), relu = relu_layer();
    assert_chooses(&relu, NULL, "beta", "wrap(beta)");
    assert_chooses(&relu, NULL, "gamma", "gamma");
    assert_chooses(&relu, NULL, "wrap(gamma)", "wrap(gamma)");
    assert_chooses(&plain, NULL, "cpu.naive", "cpu.naive");
    assert_chooses(&plain, NULL, "built", "built");
    assert_chooses(&plain, "-beta", "beta", "beta");
}

static void a_pin_that_cannot_be_met_fails_with_the_reason(void **state) {
    (void)state;
    const struct {
        const convoy_plan_options *options;
        convoy_status status;
        const char *words;
    } cases[] = {
        {PLAN_OPTIONS(.solver = "delta"), CONVOY_INVALID, "options.solver names \"delta\""},
        {PLAN_OPTIONS(.solver = "wrap(beta)"), CONVOY_UNSUPPORTED, "wrap: needs ReLU"},
        {PLAN_OPTIONS(.solver = "beta", .allow_winograd = CONVOY_OFF), CONVOY_UNSUPPORTED, "is not allowed"},
        {PLAN_OPTIONS(.solver = "beta", .has_workspace_limit = 1), CONVOY_UNSUPPORTED, "more workspace"},
        {PLAN_OPTIONS(.solver = "gamma"), CONVOY_UNSUPPORTED, "gamma: the script says so"},
    };
    parts[GAMMA].load_status = CONVOY_UNSUPPORTED;
    const convoy_problem layer = small_layer();
    convoy_context *context = new_context(NULL);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        convoy_plan *plan = NULL;
        assert_error(convoy_plan_create(context, &layer, cases[i].options, &plan), cases[i].status,
                     cases[i].words);
        assert_null(plan);
    }
    convoy_context_destroy(context);
}

static void a_packed_id_always_finds_its_solver(void **state) {
    (void)state;
    const convoy_problem layer = small_layer();
    const struct problem problem = canonical(&layer);
    const struct {
        uint64_t id;
        const char *solver, *configuration;
    } cases[] = {{plan_packed_id(&problem, "scripted", GAMMA), "gamma", "default"},
                 {plan_packed_id(&problem, "scripted", BUILT), "built", "default"},
                 {plan_packed_id(&problem, "scripted", ALPHA_TUNING), "alpha", "tuning"},
                 {plan_packed_id(&problem, "plain", 0), "cpu.naive", "default"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const convoy_plan_options *options =
            PLAN_OPTIONS(.constant_filter = 1, .packed_filter_id = cases[i].id);
        const struct result result = plan_afresh(options);
        assert_result(result, cases[i].solver, SEARCHED, 1);
        assert_string_equal(result.configuration, cases[i].configuration);
        assert_result(plan_afresh(options), cases[i].solver, USER_DB, 0);
    }
    assert_int_equal(plan_afresh(PLAN_OPTIONS(.constant_filter = 1)).counters.timed, 2);
}

static void a_solver_that_fails_to_load_gets_one_warning(void **state) {
    (void)state;
    parts[ALPHA].load_status = parts[ALPHA_SECOND].load_status = CONVOY_DEVICE_FAILURE;
    const struct result result = plan_afresh(NULL);
    assert_result(result, "beta", SEARCHED, 1);
    assert_int_equal(result.warnings.count, 1);
    assert_mentions(result.warnings.last, "alpha (default) is left out: the script says so");
}

static void an_absent_library_gets_none(void **state) {
    (void)state;
    parts[ALPHA].load_status = CONVOY_UNSUPPORTED;
    const struct result result = plan_afresh(IN_MODE(FAST));
    assert_result(result, "beta", ESTIMATED, 0);
    assert_int_equal(result.warnings.count, 0);
}

static void a_wrong_solver_is_never_stored(void **state) {
    (void)state;
    parts[BETA].wrong = true;
    const struct result result = plan_afresh(NULL);
    assert_result(result, "alpha", SEARCHED, 2);
    assert_int_equal(result.warnings.count, 1);
    assert_mentions(result.warnings.last, "beta (default) is left out: its result is wrong");
    assert_result(plan_afresh(NULL), "alpha", USER_DB, 0);
}

static void the_last_resort_serves_when_all_else_fails(void **state) {
    (void)state;
    for (int role = 0; role < ROLES; role++) parts[role].wrong = true;
    assert_result(plan_afresh(NULL), "cpu.naive", ESTIMATED, 5);
}

static void a_plan_ranks_its_candidates_and_explains_the_rest(void **state) {
    (void)state;
    const struct {
        const char *solver;
        double milliseconds;
    } ranking[] = {{"beta", 2}, {"alpha", 3}, {"alpha", 1.8}, {"alpha", 3}};
    const convoy_problem layer = small_layer();
    const int32_t origins[] = {CONVOY_ORIGIN_SEARCHED, CONVOY_ORIGIN_USER_DB};
    for (int visit = 0; visit < 2; visit++) {
        convoy_context *context = new_context(CONTEXT_OPTIONS(.solvers = "-gamma"));
        convoy_plan *plan = new_plan(context, &layer, NULL);
        assert_int_equal(convoy_plan_candidate_count(plan), 5);
        for (size_t i = 0; i < 4; i++) {
            const convoy_candidate candidate = candidate_of(plan, i);
            assert_string_equal(candidate.solver, ranking[i].solver);
            assert_float_equal(1e3 * candidate.seconds, ranking[i].milliseconds, 1e-4);
            assert_int_equal(candidate.origin, i < 2 ? origins[visit] : CONVOY_ORIGIN_ESTIMATED);
        }
        assert_string_equal(candidate_of(plan, 4).solver, "cpu.naive");
        assert_int_equal(candidate_of(plan, 0).workspace_size, convoy_plan_workspace_size(plan));

        assert_int_equal(convoy_plan_decline_count(plan), 3);
        assert_string_equal(decline_of(plan, "built"), "slow to build");
        assert_string_equal(decline_of(plan, "gamma"), "left out by options.solvers");
        assert_string_equal(decline_of(plan, "wrap"), "needs ReLU");
        convoy_plan_destroy(plan);
        convoy_context_destroy(context);
    }
}

static void a_slow_last_resort_is_not_raced_and_a_limit_that_forces_it_gets_one_warning(void **state) {
    (void)state;
    const char *const filters[] = {"cpu.naive", "beta,cpu.naive"};
    struct warnings warnings = {0};
    for (int forced = 0; forced < 2; forced++) {
        convoy_context *context =
            new_context(CONTEXT_OPTIONS(.solvers = filters[forced], .find_mode = CONVOY_FIND_NORMAL,
                                        .log = collect_warnings, .log_data = &warnings));
        convoy_problem layer = small_layer();
        for (layer.batch = 20000; layer.batch < 20002; layer.batch++)
            convoy_plan_destroy(new_plan(context, &layer, PLAN_OPTIONS(.has_workspace_limit = 1)));
        assert_int_equal(counters_of(context).timed, 0);
        assert_int_equal(warnings.count, forced);
        convoy_context_destroy(context);
    }
    assert_mentions(warnings.last, "only cpu.naive, which is slow; a higher limit allows beta");
}

static void a_failure_leads_with_its_cause_and_groups_equal_reasons(void **state) {
    (void)state;
    const convoy_problem layer = relu_layer();
    convoy_context *context = new_context(CONTEXT_OPTIONS(.solvers = "alpha,beta,-wrap"));
    convoy_plan *plan = NULL;
    assert_int_equal(convoy_plan_create(context, &layer, NULL, &plan), CONVOY_UNSUPPORTED);
    assert_string_equal(
        convoy_last_error(),
        "options.solvers leaves no solver that takes this problem; alpha and 1 more: has no ReLU");
    convoy_context_destroy(context);
}

static void a_malformed_pin_is_invalid(void **state) {
    (void)state;
    const char *const pins[] = {"beta)))", "wrap(beta",    "wrap(beta))",     "wrap(",       "wrap()",
                                "(beta)",  "wrap((beta))", "wrap(beta)alpha", "beta(alpha)", "wrap(wrap)"};
    const convoy_problem layer = relu_layer();
    convoy_context *context = new_context(NULL);
    convoy_plan *plan = NULL;
    for (size_t i = 0; i < sizeof pins / sizeof *pins; i++)
        assert_error(convoy_plan_create(context, &layer, PLAN_OPTIONS(.solver = pins[i]), &plan),
                     CONVOY_INVALID, "options.solver is");
    convoy_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPTED(a_filter_restricts_leaves_and_rewrites_apart),
        SCRIPTED(a_pin_gets_the_rewrites_that_it_needs),
        SCRIPTED(a_pin_that_cannot_be_met_fails_with_the_reason),
        SCRIPTED(a_packed_id_always_finds_its_solver),
        SCRIPTED(a_solver_that_fails_to_load_gets_one_warning),
        SCRIPTED(an_absent_library_gets_none),
        SCRIPTED(a_wrong_solver_is_never_stored),
        SCRIPTED(the_last_resort_serves_when_all_else_fails),
        SCRIPTED(a_plan_ranks_its_candidates_and_explains_the_rest),
        SCRIPTED(a_slow_last_resort_is_not_raced_and_a_limit_that_forces_it_gets_one_warning),
        SCRIPTED(a_failure_leads_with_its_cause_and_groups_equal_reasons),
        SCRIPTED(a_malformed_pin_is_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

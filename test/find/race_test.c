/* The race, on the scripted clock. */
#include "test/find/script.h"

static void a_burst_of_load_does_not_cost_the_win(void **state) {
    (void)state;
    parts[ALPHA].time = 0.3;
    parts[BETA].time = 0.2;
    parts[BETA].stalled_runs = 2;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
}

static void a_long_run_is_made_only_a_few_times(void **state) {
    (void)state;
    for (int role = 0; role < ROLES; role++) parts[role].time = 1000;
    parts[BUILT].time = 990;
    parts[GAMMA].time = 4000;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    assert_int_equal(parts[BUILT].runs, 3);
    assert_int_equal(parts[GAMMA].runs, 1);
}

static void a_long_run_with_no_rival_is_made_once(void **state) {
    (void)state;
    parts[GAMMA].time = 1000;
    assert_result(plan_afresh(PLAN_OPTIONS(.solver = "gamma")), "gamma", SEARCHED, 1);
    assert_int_equal(parts[GAMMA].runs, 1);
}

static void close_rivals_run_longer_than_losers(void **state) {
    (void)state;
    parts[GAMMA].time = 1.05;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    assert_int_equal(parts[GAMMA].runs, parts[BUILT].runs);
    assert_true(parts[GAMMA].runs > 2 * parts[ALPHA].runs);
}

static void a_tiny_run_is_repeated(void **state) {
    (void)state;
    parts[BETA].time = 0.001;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    assert_true(parts[BETA].runs >= 100);
}

static void packing_is_shared_and_not_timed(void **state) {
    (void)state;
    const convoy_problem layer = small_layer();
    convoy_context *context = new_context(CONTEXT_OPTIONS(.find_mode = CONVOY_FIND_NORMAL));
    convoy_plan *plan = new_plan(context, &layer, PLAN_OPTIONS(.constant_filter = 1));
    assert_float_equal(1e3 * candidate_of(plan, 0).seconds, parts[BUILT].time, 1e-4);
    assert_int_equal(parts[BUILT].packs, 1);
    assert_int_equal(parts[ALPHA].packs + parts[ALPHA_SECOND].packs, 1);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
}

static void a_reduced_search_makes_long_runs_once(void **state) {
    (void)state;
    parts[ALPHA].time = 61;
    parts[BETA].time = 60;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    assert_int_equal(parts[ALPHA].runs + parts[BETA].runs, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPTED(a_burst_of_load_does_not_cost_the_win),
        SCRIPTED(a_long_run_is_made_only_a_few_times),
        SCRIPTED(a_long_run_with_no_rival_is_made_once),
        SCRIPTED(close_rivals_run_longer_than_losers),
        SCRIPTED(a_tiny_run_is_repeated),
        SCRIPTED(packing_is_shared_and_not_timed),
        SCRIPTED(a_reduced_search_makes_long_runs_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The race, on the scripted clock. */
#include <stdlib.h>

#include "test/find/script.h"

static void a_burst_of_load_does_not_cost_the_win(void **state) {
    (void)state;
    parts[ALPHA].time = 0.3;
    parts[BETA].time = 0.2;
    parts[BETA].stalled_runs = 2;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "beta", SEARCHED, 5);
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
    parts[BETA].time = 0.0005;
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

static void a_reduced_search_stops_at_its_budget(void **state) {
    (void)state;
    parts[ALPHA].time = 10;
    parts[BETA].time = 11;
    setenv("CONVOY_FIND_BUDGET", "35ms", 1);
    const struct result result = plan_afresh(NULL);
    assert_result(result, "alpha", SEARCHED, 2);
    assert_float_equal(result.planning_ms, 31, 1e-3);
}

static void without_time_for_one_run_the_estimate_serves(void **state) {
    (void)state;
    setenv("CONVOY_FIND_BUDGET", "0", 1);
    assert_result(plan_afresh(NULL), "alpha", ESTIMATED, 0);
    assert_result(plan_afresh(IN_MODE(HYBRID)), "built", SEARCHED, 5);
}

static void load_on_the_favourite_never_stores_a_poor_winner(void **state) {
    (void)state;
    parts[ALPHA].time = 1;
    parts[ALPHA].stalled_runs = 1;
    setenv("CONVOY_FIND_BUDGET", "19ms", 1);
    assert_result(plan_afresh(NULL), "alpha", SEARCHED, 2);
    assert_result(plan_afresh(NULL), "alpha", USER_DB, 0);
}

static void load_on_the_favourite_gives_no_win_to_one_that_sat_out(void **state) {
    (void)state;
    parts[GAMMA].time = 5;
    setenv("CONVOY_SOLVERS", "beta,gamma", 1);
    assert_result(plan_afresh(IN_MODE(NORMAL)), "beta", SEARCHED, 2);
    unsetenv("CONVOY_SOLVERS");
    parts[ALPHA].time = 1;
    parts[ALPHA].stalled_runs = 1;
    setenv("CONVOY_FIND_BUDGET", "19ms", 1);
    assert_result(plan_afresh(NULL), "alpha", SEARCHED, 1);
    assert_result(plan_afresh(NULL), "alpha", USER_DB, 0);
}

static void waver(void) { parts[ALPHA].time = parts[ALPHA].runs < 4 ? 60.0 / (1 << parts[ALPHA].runs) : 1; }

static void the_favourite_runs_on_until_its_time_is_steady(void **state) {
    (void)state;
    parts[ALPHA].on_run = waver;
    assert_result(plan_afresh(NULL), "alpha", SEARCHED, 2);
}

static void be_lucky_once(void) { parts[BETA].time = parts[BETA].runs == 4 ? 0.095 : 0.104; }

static void one_lucky_run_does_not_win_at_tuning(void **state) {
    (void)state;
    parts[BETA].on_run = be_lucky_once;
    setenv("CONVOY_FIND_ENFORCE", "SEARCH", 1);
    const struct result result = plan_afresh(NULL);
    assert_string_equal(result.configuration, "tuning");
    assert_true(parts[BETA].runs > 32);
}

static convoy_problem large_layer(int64_t batch, int64_t height) {
    convoy_problem layer = small_layer();
    layer.batch = batch;
    layer.in_size[0] = height;
    times_scale = true;
    return layer;
}

static void a_large_problem_is_timed_by_a_slice(void **state) {
    (void)state;
    const convoy_problem layers[] = {large_layer(4096, 7), large_layer(1, 7 * 4096)};
    for (int i = 0; i < 2; i++) {
        const struct result result = plan_layer_afresh(layers[i], NULL);
        assert_result(result, "beta", SEARCHED, 2);
        assert_float_equal(result.run_ms, 2048 * parts[BETA].time, 1);
        assert_in_range(result.planning_ms, 1, 250);
        assert_in_range(parts[BETA].last_pixels, 1, 64 * 7 * 9);
    }
}

static void a_narrow_win_on_a_slice_does_not_count(void **state) {
    (void)state;
    parts[BETA].time = 2.9;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    assert_result(plan_layer_afresh(large_layer(4096, 7), NULL), "alpha", SEARCHED, 2);
}

static void a_rival_with_a_poor_estimate_needs_a_wider_win_on_a_slice(void **state) {
    (void)state;
    parts[BETA].time = 3 / 1.12;
    parts[BETA].estimate = 1.39;
    assert_result(plan_layer_afresh(large_layer(4096, 7), NULL), "alpha", SEARCHED, 2);
    parts[BETA].estimate = 1.05;
    setenv("CONVOY_FIND_ENFORCE", "DB_UPDATE", 1);
    assert_result(plan_layer_afresh(large_layer(4096, 7), NULL), "beta", SEARCHED, 2);
}

static void what_does_not_grow_with_a_slice_does_not_count_against_it(void **state) {
    (void)state;
    parts[ALPHA].time = 1;
    parts[ALPHA].fixed = 8;
    parts[BETA].time = 1.2;
    assert_result(plan_layer_afresh(large_layer(4096, 7), NULL), "alpha", SEARCHED, 2);
}

static void an_estimate_makes_no_winner_of_one_that_lost_on_the_slice(void **state) {
    (void)state;
    parts[ALPHA].time = 2;
    parts[BETA].time = 1.7;
    parts[BETA].fixed = 8;
    assert_result(plan_layer_afresh(large_layer(4096, 7), NULL), "alpha", SEARCHED, 2);
}

static void be_lucky_at_first(void) { parts[BETA].time = parts[BETA].runs == 0 ? 2 : 3.2; }

static void one_lucky_run_does_not_win_a_reduced_search(void **state) {
    (void)state;
    parts[BETA].on_run = be_lucky_at_first;
    assert_result(plan_afresh(NULL), "alpha", SEARCHED, 2);
    assert_true(parts[BETA].runs > 2);
}

static void another_configuration_races_only_where_that_is_cheap(void **state) {
    (void)state;
    parts[ALPHA_SECOND].estimate = 1.1;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    assert_int_equal(parts[ALPHA_SECOND].runs, 0);
    assert_result(plan_layer_afresh(large_layer(4096, 7), NULL), "beta", SEARCHED, 3);
}

static void a_normal_search_times_the_whole_problem(void **state) {
    (void)state;
    assert_result(plan_layer_afresh(large_layer(64, 7), IN_MODE(NORMAL)), "built", SEARCHED, 5);
    assert_int_equal(parts[BETA].last_pixels, 64 * 7 * 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPTED(a_burst_of_load_does_not_cost_the_win),
        SCRIPTED(a_long_run_is_made_only_a_few_times),
        SCRIPTED(a_long_run_with_no_rival_is_made_once),
        SCRIPTED(close_rivals_run_longer_than_losers),
        SCRIPTED(a_tiny_run_is_repeated),
        SCRIPTED(packing_is_shared_and_not_timed),
        SCRIPTED(a_reduced_search_stops_at_its_budget),
        SCRIPTED(without_time_for_one_run_the_estimate_serves),
        SCRIPTED(load_on_the_favourite_never_stores_a_poor_winner),
        SCRIPTED(load_on_the_favourite_gives_no_win_to_one_that_sat_out),
        SCRIPTED(the_favourite_runs_on_until_its_time_is_steady),
        SCRIPTED(one_lucky_run_does_not_win_at_tuning),
        SCRIPTED(a_large_problem_is_timed_by_a_slice),
        SCRIPTED(a_narrow_win_on_a_slice_does_not_count),
        SCRIPTED(a_rival_with_a_poor_estimate_needs_a_wider_win_on_a_slice),
        SCRIPTED(what_does_not_grow_with_a_slice_does_not_count_against_it),
        SCRIPTED(an_estimate_makes_no_winner_of_one_that_lost_on_the_slice),
        SCRIPTED(one_lucky_run_does_not_win_a_reduced_search),
        SCRIPTED(another_configuration_races_only_where_that_is_cheap),
        SCRIPTED(a_normal_search_times_the_whole_problem),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

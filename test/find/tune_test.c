/* Tuning, and CONVOY_FIND_ENFORCE. */
#include <math.h>
#include <stdlib.h>

#include "api/handles.h"
#include "api/plan.h"
#include "base/clock.h"
#include "find/tune.h"
#include "test/find/script.h"

static struct result plan_enforcing(const char *enforce, const convoy_plan_options *options) {
    setenv("CONVOY_FIND_ENFORCE", enforce, 1);
    const struct result result = plan_afresh(options);
    unsetenv("CONVOY_FIND_ENFORCE");
    return result;
}

static void search_tries_every_configuration_unless_tuned(void **state) {
    (void)state;
    assert_result(plan_enforcing("none", NULL), "beta", SEARCHED, 2);
    const struct result tuned = plan_enforcing("SEARCH", IN_MODE(FAST));
    assert_result(tuned, "alpha", SEARCHED, ROLES);
    assert_string_equal(tuned.configuration, "tuning");
    assert_result(plan_enforcing("3", IN_MODE(NORMAL)), "alpha", USER_DB, 0);
    assert_string_equal(plan_afresh(NULL).configuration, "tuning");

    parts[ALPHA_TUNING].time = 5;
    assert_result(plan_enforcing("SEARCH_DB_UPDATE", NULL), "built", SEARCHED, ROLES);
    assert_result(plan_afresh(NULL), "built", USER_DB, 0);
}

static void db_update_searches_again(void **state) {
    (void)state;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    parts[ALPHA].time = 1;
    assert_result(plan_enforcing("DB_UPDATE", NULL), "alpha", SEARCHED, 2);
    assert_result(plan_afresh(NULL), "alpha", USER_DB, 0);
}

static void db_clean_deletes_only_the_problems_records(void **state) {
    (void)state;
    convoy_problem other = small_layer();
    other.batch = 3;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    assert_result(plan_layer_afresh(other, IN_MODE(HYBRID)), "built", SEARCHED, 5);
    assert_result(plan_enforcing("DB_CLEAN", NULL), "alpha", ESTIMATED, 0);
    assert_int_equal(in_user_db("SELECT sum(batch) FROM records"), 3);
}

static struct tuning tune(convoy_problem layer, double seconds) {
    convoy_context *context = new_context(NULL);
    struct timing_conditions conditions = {.model_bytes = 4096, .patience_seconds = 1};
    context->finder.settings.conditions = &conditions;
    convoy_plan plan = {0};
    struct query query = {0};
    assert_ok(handle_prepare(context, &layer, PLAN_OPTIONS(), &plan, &query));
    const bool was_tuned = finder_is_tuned(&context->finder, &query);
    struct tuning tuning = {0};
    assert_ok(finder_tune(&context->finder, &query, seconds, &tuning));
    assert_int_equal(tuning.was_tuned, was_tuned);
    assert_true(finder_is_tuned(&context->finder, &query));
    convoy_context_destroy(context);
    return tuning;
}

static void tuning_replaces_a_borrowed_answer_and_times_both(void **state) {
    (void)state;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    convoy_problem layer = small_layer();
    layer.batch = 3;
    parts[BETA].time = 2.5;
    const struct tuning tuning = tune(layer, INFINITY);
    assert_false(tuning.was_tuned);
    assert_string_equal(tuning.before.solver, "beta");
    assert_int_equal(tuning.before.origin, CONVOY_ORIGIN_NEIGHBOUR);
    assert_float_equal(1e3 * tuning.before.seconds, 2.5, 1e-4);
    assert_string_equal(tuning.after.configuration, "tuning");
    assert_result(plan_layer_afresh(layer, NULL), "alpha", USER_DB, 0);
    assert_true(tune(layer, INFINITY).was_tuned);
}

static void a_short_time_is_spent_on_slices_and_a_final(void **state) {
    (void)state;
    times_scale = true;
    convoy_problem layer = small_layer();
    layer.batch = 256;
    assert_string_equal(tune(layer, 1).after.configuration, "tuning");
    assert_in_range(parts[ALPHA_FAR].last_pixels, 1, 16 * 7 * 9);
    assert_int_equal(parts[ALPHA_TUNING].last_pixels, 256 * 7 * 9);
    assert_int_equal(parts[BUILT].last_pixels, 256 * 7 * 9);
}

/* Leaves beta, at 2 ms, as the answer to beat, and no rival but the one that the test scripts. */
static void store_the_default(void) {
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    parts[ALPHA_TUNING].time = parts[BUILT].time = parts[GAMMA].time = 4;
}

static void assert_default_stays(void) {
    const struct tuning tuning = tune(small_layer(), INFINITY);
    assert_string_equal(tuning.after.solver, "beta");
    assert_true(tuning.before.seconds == tuning.after.seconds && tuning.error == 0);
    assert_result(plan_afresh(NULL), "beta", USER_DB, 0);
}

static void a_small_win_leaves_the_default(void **state) {
    (void)state;
    store_the_default();
    parts[GAMMA].time = 1.97;
    assert_default_stays();
    assert_result(plan_afresh(PLAN_OPTIONS(.allow_winograd = CONVOY_OFF)), "gamma", USER_DB, 0);
}

/* It is 5% ahead in the middle, but anywhere from 25% ahead to 15% behind. */
static void vary_gamma(void) { parts[GAMMA].time = 1.5 + 0.1 * (parts[GAMMA].runs * 4 % 9); }

static void a_win_within_the_noise_leaves_the_default(void **state) {
    (void)state;
    store_the_default();
    parts[GAMMA].on_run = vary_gamma;
    assert_default_stays();
}

static void a_small_win_is_not_worth_a_build(void **state) {
    (void)state;
    store_the_default();
    parts[BUILT].time = 1.92;
    assert_default_stays();
}

static void a_large_win_on_a_tiny_layer_is_not_worth_a_build(void **state) {
    (void)state;
    store_the_default();
    parts[BETA].time = 0.06;
    parts[BUILT].time = 0.03;
    assert_default_stays();
}

static void a_build_must_beat_the_best_that_needs_none(void **state) {
    (void)state;
    store_the_default();
    parts[GAMMA].time = 1.02;
    parts[BUILT].time = 1;
    assert_string_equal(tune(small_layer(), INFINITY).after.solver, "gamma");
    assert_result(plan_afresh(NULL), "gamma", USER_DB, 0);
}

static void slow_gamma_down(void) { parts[GAMMA].time = parts[GAMMA].runs < 8 ? 1 : 1.6; }

static void the_gain_is_not_that_of_the_race_which_chose_the_winner(void **state) {
    (void)state;
    store_the_default();
    parts[GAMMA].on_run = slow_gamma_down;
    const struct tuning tuning = tune(small_layer(), INFINITY);
    assert_string_equal(tuning.after.solver, "gamma");
    assert_float_equal(tuning.before.seconds / tuning.after.seconds, 2 / 1.6, 1e-4);
}

static void no_time_is_stored_that_other_load_has_disturbed(void **state) {
    (void)state;
    busy_until = clock_seconds() + 2;
    const struct result result = plan_enforcing("SEARCH", NULL);
    assert_string_equal(result.configuration, "tuning");
    assert_float_equal(result.run_ms, 0.1, 1e-4);
    assert_int_equal(in_user_db("SELECT round(1000 * max(seconds)) FROM candidates"), 6);
}

static void a_machine_that_stays_busy_gets_a_plan_and_no_record(void **state) {
    (void)state;
    busy_until = INFINITY;
    const struct result result = plan_enforcing("SEARCH", NULL);
    assert_int_equal(result.origin, CONVOY_ORIGIN_ESTIMATED);
    assert_int_equal(result.warnings.count, 1);
    busy_until = 0;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPTED(search_tries_every_configuration_unless_tuned),
        SCRIPTED(db_update_searches_again),
        SCRIPTED(db_clean_deletes_only_the_problems_records),
        SCRIPTED(tuning_replaces_a_borrowed_answer_and_times_both),
        SCRIPTED(a_short_time_is_spent_on_slices_and_a_final),
        SCRIPTED(a_small_win_leaves_the_default),
        SCRIPTED(a_win_within_the_noise_leaves_the_default),
        SCRIPTED(a_small_win_is_not_worth_a_build),
        SCRIPTED(a_large_win_on_a_tiny_layer_is_not_worth_a_build),
        SCRIPTED(a_build_must_beat_the_best_that_needs_none),
        SCRIPTED(the_gain_is_not_that_of_the_race_which_chose_the_winner),
        SCRIPTED(no_time_is_stored_that_other_load_has_disturbed),
        SCRIPTED(a_machine_that_stays_busy_gets_a_plan_and_no_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

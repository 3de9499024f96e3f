/* When a record is a hit, which record wins, and what a miss reuses. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "test/find/script.h"

#define WITHIN(bytes) PLAN_OPTIONS(.has_workspace_limit = 1, .workspace_limit = (bytes))

static void a_harder_search_times_only_what_is_missing(void **state) {
    (void)state;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    const int runs = parts[ALPHA].runs;
    assert_result(plan_afresh(IN_MODE(HYBRID)), "built", SEARCHED, 3);
    assert_int_equal(parts[ALPHA].runs, runs);
    assert_int_equal(
        in_user_db("SELECT count(*) FROM candidates JOIN records ON record = id WHERE effort = 'normal'"), 5);
    assert_result(plan_afresh(IN_MODE(HYBRID)), "built", USER_DB, 0);
    assert_result(plan_afresh(NULL), "built", USER_DB, 0);
}

static void a_search_without_workspace_does_not_stick(void **state) {
    (void)state;
    assert_result(plan_afresh(WITHIN(0)), "alpha", SEARCHED, 1);
    assert_result(plan_afresh(WITHIN(0)), "alpha", USER_DB, 0);
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 1);
    assert_result(plan_afresh(NULL), "beta", USER_DB, 0);
}

static void limits_and_flags_filter_rows(void **state) {
    (void)state;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    assert_result(plan_afresh(WITHIN(1063)), "beta", USER_DB, 0);
    assert_result(plan_afresh(WITHIN(1062)), "alpha", USER_DB, 0);
    assert_result(plan_afresh(PLAN_OPTIONS(.allow_winograd = CONVOY_OFF)), "alpha", USER_DB, 0);
    setenv("CONVOY_SOLVERS", "-beta", 1);
    assert_result(plan_afresh(NULL), "alpha", USER_DB, 0);
    setenv("CONVOY_SOLVERS", "gamma", 1);
    assert_result(plan_afresh(NULL), "gamma", SEARCHED, 1);
}

static void a_search_under_a_flag_is_a_miss_without_it(void **state) {
    (void)state;
    assert_result(plan_afresh(PLAN_OPTIONS(.allow_winograd = CONVOY_OFF)), "alpha", SEARCHED, 1);
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 1);
}

static void a_search_under_a_filter_or_a_pin_is_a_miss_without_it(void **state) {
    (void)state;
    assert_result(plan_afresh(PLAN_OPTIONS(.solver = "gamma")), "gamma", SEARCHED, 1);
    setenv("CONVOY_SOLVERS", "alpha", 1);
    assert_result(plan_afresh(IN_MODE(NORMAL)), "alpha", SEARCHED, 2);
    unsetenv("CONVOY_SOLVERS");
    assert_result(plan_afresh(NULL), "gamma", USER_DB, 1);
}

static void a_stored_last_resort_hides_no_other(void **state) {
    (void)state;
    setenv("CONVOY_SOLVERS", "cpu.naive", 1);
    assert_result(plan_afresh(IN_MODE(NORMAL)), "cpu.naive", SEARCHED, 1);
    assert_result(plan_afresh(NULL), "cpu.naive", USER_DB, 0);
    unsetenv("CONVOY_SOLVERS");
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
}

static void a_new_revision_is_timed_again_and_old_rows_stay(void **state) {
    (void)state;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    beta_solver.revision = 2;
    parts[BETA].time = 2.5;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 1);
    assert_result(plan_afresh(NULL), "beta", USER_DB, 0);
    assert_int_equal(in_user_db("SELECT count(*) FROM candidates WHERE solver = 'beta'"), 2);
}

/* Plans as a version would whose alpha has only the first `count` configurations. */
static struct result plan_with_configurations(int count, const convoy_plan_options *options) {
    const char *name = alpha_configurations[count].name;
    alpha_configurations[count].name = NULL;
    const struct result result = plan_afresh(options);
    alpha_configurations[count].name = name;
    return result;
}

static void a_new_configuration_is_a_miss_and_is_timed_alone(void **state) {
    (void)state;
    parts[ALPHA_SECOND].time = 0.5;
    assert_result(plan_with_configurations(1, IN_MODE(HYBRID)), "built", SEARCHED, 4);
    assert_result(plan_with_configurations(1, IN_MODE(HYBRID)), "built", USER_DB, 0);
    const int runs = parts[BETA].runs;
    const struct result result = plan_afresh(IN_MODE(HYBRID));
    assert_result(result, "alpha", SEARCHED, 1);
    assert_string_equal(result.configuration, "second");
    assert_int_equal(parts[BETA].runs, runs);
    assert_result(plan_afresh(IN_MODE(HYBRID)), "alpha", USER_DB, 0);
}

static void a_new_configuration_for_tuning_is_a_miss_only_for_tuning(void **state) {
    (void)state;
    setenv("CONVOY_FIND_ENFORCE", "SEARCH", 1);
    assert_result(plan_with_configurations(3, NULL), "built", SEARCHED, ROLES - 1);
    unsetenv("CONVOY_FIND_ENFORCE");
    assert_result(plan_afresh(IN_MODE(HYBRID)), "built", USER_DB, 0);
    setenv("CONVOY_FIND_ENFORCE", "SEARCH", 1);
    const int runs = parts[ALPHA_FAR].runs;
    assert_result(plan_afresh(NULL), "alpha", SEARCHED, 1);
    assert_int_equal(parts[ALPHA_FAR].runs, runs);
    assert_result(plan_afresh(NULL), "alpha", USER_DB, 0);
}

static void a_miss_keeps_the_winner_of_tuning(void **state) {
    (void)state;
    setenv("CONVOY_FIND_ENFORCE", "SEARCH", 1);
    assert_result(plan_afresh(NULL), "alpha", SEARCHED, ROLES);
    unsetenv("CONVOY_FIND_ENFORCE");
    beta_solver.revision = 2;
    assert_result(plan_afresh(NULL), "alpha", USER_DB, 1);
    assert_string_equal(plan_afresh(NULL).configuration, "tuning");
}

static void a_record_from_other_instructions_is_no_hit_and_gives_no_time(void **state) {
    (void)state;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    in_user_db("UPDATE records SET offered = replace(offered, ' instructions:', ' instructions:other+')");
    assert_result(plan_afresh(IN_MODE(FAST)), "alpha", ESTIMATED, 0);
    convoy_problem near = small_layer();
    near.batch++;
    assert_result(plan_layer_afresh(near, IN_MODE(FAST)), "alpha", ESTIMATED, 0);
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    assert_result(plan_afresh(NULL), "beta", USER_DB, 0);
    assert_int_equal(in_user_db("SELECT count(*) FROM records"), 2);
}

/* Release 0.1 writes no other items, and looks for no other. */
static void a_record_that_lists_only_trees_is_a_hit(void **state) {
    (void)state;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    assert_int_equal(
        in_user_db("SELECT offered LIKE ' alpha@1 % beta@1 % gamma@1 % cpu.naive@%' FROM records"), 1);
    char sql[128];
    (void)snprintf(sql, sizeof sql, "UPDATE records SET offered = ' alpha@1 beta@1 gamma@1 cpu.naive@%d '",
                   solver_named("cpu.naive")->revision);
    in_user_db(sql);
    assert_result(plan_afresh(NULL), "beta", USER_DB, 0);
    make_user_db_the_system_db();
    assert_result(plan_afresh(NULL), "beta", SYSTEM_DB, 0);
}

static void a_record_that_names_an_unknown_solver_is_a_miss(void **state) {
    (void)state;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    in_user_db("UPDATE candidates SET solver = 'gone' WHERE solver = 'beta'");
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 1);
    assert_result(plan_afresh(NULL), "beta", USER_DB, 0);
}

static void a_stored_winner_that_cannot_be_built_yields(void **state) {
    (void)state;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    parts[BUILT].load_status = CONVOY_DEVICE_FAILURE;
    const struct result result = plan_afresh(NULL);
    assert_result(result, "gamma", USER_DB, 0);
    assert_int_equal(result.warnings.count, 1);
    parts[BUILT].load_status = CONVOY_OK;
    assert_result(plan_afresh(NULL), "built", USER_DB, 0);
}

static void the_harder_search_wins_and_then_the_user_db(void **state) {
    (void)state;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "built", SEARCHED, 5);
    make_user_db_the_system_db();
    assert_result(plan_afresh(IN_MODE(HYBRID)), "built", SYSTEM_DB, 0);

    unsetenv("CONVOY_SYSTEM_DB");
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    setenv("CONVOY_SYSTEM_DB", sandbox_path("system.sqlite"), 1);
    assert_result(plan_afresh(NULL), "built", SYSTEM_DB, 0);

    parts[BUILT].time = 9;
    assert_result(plan_afresh(IN_MODE(NORMAL)), "gamma", SEARCHED, 5);
    assert_result(plan_afresh(NULL), "gamma", USER_DB, 0);
}

static void a_miss_reuses_a_system_db_and_leaves_it_alone(void **state) {
    (void)state;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    make_user_db_the_system_db();
    assert_result(plan_afresh(IN_MODE(HYBRID)), "built", SEARCHED, 3);
    assert_int_equal(run_sql(sandbox_path("system.sqlite"), "SELECT count(*) FROM candidates"), 2);
}

static void times_from_a_busy_day_do_not_decide_a_later_search(void **state) {
    (void)state;
    parts[ALPHA].time = 30;
    parts[BETA].time = 5;
    assert_result(plan_afresh(NULL), "beta", SEARCHED, 2);
    parts[BETA].time = 0.5;
    const struct result result = plan_afresh(IN_MODE(HYBRID));
    assert_result(result, "beta", USER_DB, 3);
    assert_float_equal(result.run_ms, 0.5, 1e-4);
    assert_int_equal(in_user_db("SELECT round(1e3 * min(seconds)) FROM candidates WHERE solver = 'alpha'"),
                     3);
}

static void times_from_two_records_are_not_compared_as_they_stand(void **state) {
    (void)state;
    parts[ALPHA].time = 30;
    assert_result(plan_afresh(PLAN_OPTIONS(.solver = "alpha")), "alpha", SEARCHED, 1);
    parts[ALPHA].time = 1;
    assert_result(plan_afresh(PLAN_OPTIONS(.solver = "beta")), "beta", SEARCHED, 1);
    assert_result(plan_afresh(NULL), "alpha", USER_DB, 0);
    const int runs = parts[ALPHA].runs;
    assert_float_equal(plan_afresh(NULL).run_ms, 1, 1e-4);
    assert_int_equal(parts[ALPHA].runs, runs);
}

static void a_useless_db_fails_no_plan(void **state) {
    (void)state;
    setenv("CONVOY_USER_DB", sandbox_path(""), 1);
    const struct result result = plan_afresh(NULL);
    assert_result(result, "beta", SEARCHED, 2);
    assert_int_equal(result.warnings.count, 1);
    assert_mentions(result.warnings.last, sandbox_path(""));
}

static void a_search_that_lacked_memory_for_a_candidate_is_not_stored(void **state) {
    (void)state;
    parts[BUILT].load_status = CONVOY_OUT_OF_MEMORY;
    assert_string_equal(plan_afresh(IN_MODE(HYBRID)).solver, "gamma");
    assert_int_not_equal(access(sandbox_path("find-db.sqlite"), F_OK), 0);
    parts[BUILT].load_status = CONVOY_OK;
    assert_string_equal(plan_afresh(IN_MODE(HYBRID)).solver, "built");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPTED(a_harder_search_times_only_what_is_missing),
        SCRIPTED(a_search_without_workspace_does_not_stick),
        SCRIPTED(limits_and_flags_filter_rows),
        SCRIPTED(a_search_under_a_flag_is_a_miss_without_it),
        SCRIPTED(a_search_under_a_filter_or_a_pin_is_a_miss_without_it),
        SCRIPTED(a_stored_last_resort_hides_no_other),
        SCRIPTED(a_new_revision_is_timed_again_and_old_rows_stay),
        SCRIPTED(a_new_configuration_is_a_miss_and_is_timed_alone),
        SCRIPTED(a_new_configuration_for_tuning_is_a_miss_only_for_tuning),
        SCRIPTED(a_miss_keeps_the_winner_of_tuning),
        SCRIPTED(a_record_from_other_instructions_is_no_hit_and_gives_no_time),
        SCRIPTED(a_record_that_lists_only_trees_is_a_hit),
        SCRIPTED(a_record_that_names_an_unknown_solver_is_a_miss),
        SCRIPTED(a_stored_winner_that_cannot_be_built_yields),
        SCRIPTED(the_harder_search_wins_and_then_the_user_db),
        SCRIPTED(a_miss_reuses_a_system_db_and_leaves_it_alone),
        SCRIPTED(times_from_a_busy_day_do_not_decide_a_later_search),
        SCRIPTED(times_from_two_records_are_not_compared_as_they_stand),
        SCRIPTED(a_useless_db_fails_no_plan),
        SCRIPTED(a_search_that_lacked_memory_for_a_candidate_is_not_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

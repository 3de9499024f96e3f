#include "test/support/fixtures.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "find/verify/check.h"

convoy_problem small_layer(void) {
    return (convoy_problem){.size = sizeof(convoy_problem),
                            .dtype = CONVOY_F32,
                            .spatial_rank = 2,
                            .batch = 2,
                            .in_channels = 6,
                            .out_channels = 10,
                            .in_size = {7, 9},
                            .filter_size = {3, 3},
                            .pad_begin = {1, 1},
                            .pad_end = {1, 1},
                            .x_layout = CONVOY_CHANNELS_LAST,
                            .w_layout = CONVOY_CHANNELS_LAST,
                            .y_layout = CONVOY_CHANNELS_LAST,
                            .has_bias = 1};
}

struct problem canonical(const convoy_problem *layer) {
    struct problem problem;
    assert_ok(problem_from_public(layer, &problem));
    return problem;
}

convoy_context *new_context(const convoy_context_options *options) {
    convoy_context *context = NULL;
    assert_ok(convoy_context_create(options, &context));
    return context;
}

convoy_plan *new_plan(convoy_context *context, const convoy_problem *layer,
                      const convoy_plan_options *options) {
    convoy_plan *plan = NULL;
    assert_ok(convoy_plan_create(context, layer, options, &plan));
    return plan;
}

convoy_counters counters_of(const convoy_context *context) {
    convoy_counters counters = {.size = sizeof counters};
    assert_ok(convoy_context_counters(context, &counters));
    return counters;
}

convoy_candidate candidate_of(const convoy_plan *plan, size_t index) {
    convoy_candidate candidate = {.size = sizeof candidate};
    assert_ok(convoy_plan_candidate(plan, index, &candidate));
    return candidate;
}

const char *decline_of(const convoy_plan *plan, const char *solver) {
    for (size_t i = 0; i < convoy_plan_decline_count(plan); i++) {
        convoy_decline decline = {.size = sizeof decline};
        assert_ok(convoy_plan_decline(plan, i, &decline));
        if (strcmp(decline.solver, solver) == 0) return decline.reason;
    }
    return "";
}

struct call call_create(const convoy_plan *plan, const convoy_problem *layer) {
    struct call call = {.layer = *layer, .problem = canonical(layer)};
    assert_ok(trial_create(&call.problem, &call.trial));
    call.args = trial_args(&call.trial, layer);
    call.args.workspace_size = convoy_plan_workspace_size(plan);
    if (call.args.workspace_size > 0) call.args.workspace = call.workspace = malloc(call.args.workspace_size);
    const size_t packed_size = convoy_plan_packed_filter_size(plan);
    if (packed_size > 0) {
        call.args.packed_w = call.packed_w = malloc(packed_size);
        assert_ok(convoy_plan_pack_filter(plan, call.args.w, call.packed_w, NULL));
        call.args.w = NULL;
    }
    return call;
}

void call_destroy(struct call *call) {
    free(call->workspace);
    free(call->packed_w);
    trial_destroy(&call->trial);
}

struct check check_result(const struct problem *problem, const struct operands *operands) {
    struct reference reference;
    reference_compute(problem, operands, &reference);
    return check_compare(&reference, operands, PROMISED_BOUND);
}

bool call_is_right(const struct call *call) {
    return check_result(&call->problem, &call->trial.operands).passed;
}

void assert_plan_computes(const convoy_plan *plan, const convoy_problem *layer) {
    struct call call = call_create(plan, layer);
    assert_ok(convoy_plan_run(plan, &call.args));
    assert_true(call_is_right(&call));
    call_destroy(&call);
}

void collect_warnings(void *warnings, int32_t level, const char *message) {
    struct warnings *into = warnings;
    if (level != CONVOY_LOG_WARNING) return;
    into->count++;
    (void)snprintf(into->last, sizeof into->last, "%s", message);
}

void assert_mentions_at(const char *text, const char *words, const char *file, int line) {
    if (text && strstr(text, words)) return;
    print_error("expected \"%s\" in \"%s\"\n", words, text ? text : "nothing");
    _fail(file, line);
}

static int keep_number(void *number, int count, char **values, char **names) {
    (void)count, (void)names;
    *(int64_t *)number = values[0] ? strtoll(values[0], NULL, 10) : 0;
    return 0;
}

int64_t run_sql(const char *path, const char *sql) {
    sqlite3 *connection = NULL;
    int64_t number = 0;
    assert_int_equal(sqlite3_open(path, &connection), SQLITE_OK);
    if (sqlite3_exec(connection, sql, keep_number, &number, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(connection));
    assert_int_equal(sqlite3_close(connection), SQLITE_OK);
    return number;
}

int count_open_files(void) {
    int count = 0;
    for (int file = 0; file < 1024; file++) count += fcntl(file, F_GETFD) != -1;
    return count;
}

bool succeeds_in_child(bool (*body)(void *data), void *data) {
    enum { PATIENCE_SECONDS = 60 };
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        (void)setenv("CMOCKA_TEST_ABORT", "1", 1); /* or a failure would go on to run the parent's tests */
        alarm(PATIENCE_SECONDS);
        _exit(body(data) ? 0 : 1);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

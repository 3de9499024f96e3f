/* convoy run and convoy find, on problems small enough for any solver. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "solvers/solver.h"
#include "test/cli/program.h"

#define SMALL "conv -n 1 -c 16 -H 8 -W 9 -k 16 -p 1 -q 1 -I NHWC -f NHWC -O NHWC -F 1"

static double number_at(const struct result *result, const char *path) {
    const cJSON *number = json_at(result->json, path);
    assert_true(cJSON_IsNumber(number));
    return cJSON_GetNumberValue(number);
}

static void every_kind_of_problem_is_verified(void **state) {
    (void)state;
    write_text("log",
               "conv -n 2 -c 4 -H 7 -W 6 -k 6 -g 2 -u 2 -j 2 -p 1 -b 1 --activation relu\n"
               "conv -n 2 -c 4 -H 3 -W 4 -k 6 -g 2 -u 2 -v 2 -Y 1 -m trans -b 1\n"
               "conv -n 1 -c 2 -W 9 -k 3 --spatial_dim 1 --pad_end_w 2 --in_strides 0,-20,2\n"
               "conv -n 2 -c 2 --in_d 4 -H 4 -W 5 -k 3 --spatial_dim 3 -I CHWN\n"
               "convfp16 -n 2 -H 5 -W 6 -b 1 --out_dtype f32 --scale 1 --residual 1 --activation gelu\n"
               "conv -n 0 -H 4 -W 4\n");
    static const char *const commands[] = {"run --json log", "run --json --dtype bf16 log",
                                           "run --json --dtype f64 log",
                                           "run --json --layout nhwc --constant-filter log"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const struct result *result = convoy(0, commands[i]);
        assert_int_equal(problem_count(result), 18);
        for (const cJSON *problem = json_at(result->json, "problems/0"); problem; problem = problem->next) {
            assert_true(cJSON_IsTrue(json_at(problem, "verified")));
            assert_true(cJSON_IsString(json_at(problem, "solver")));
            assert_true(cJSON_IsNumber(json_at(problem, "plan_ms")));
            assert_true(cJSON_IsNumber(json_at(problem, "run_ms")));
            assert_true(cJSON_IsNumber(json_at(problem, "workspace")));
        }
        assert_string_equal(result->err, "");
    }
}

static void a_second_process_times_nothing(void **state) {
    (void)state;
    const struct result *first = convoy(0, "run --json " SMALL);
    assert_json(first, "problems/0/origin", "\"searched\"");
    assert_json(first, "stats/searches", "1");
    assert_true(number_at(first, "stats/timed") > 0);

    const struct result *second = convoy(0, "run --json " SMALL);
    assert_json(second, "problems/0/origin", "\"user-db\"");
    assert_json(second, "problems/0/verified", "true");
    assert_json(second, "stats",
                "{\"searches\":0,\"timed\":0,\"compiles\":0,\"db_hits\":1,\"neighbour_hits\":0}");
}

static void planning_options_reach_the_library(void **state) {
    (void)state;
    setenv("CONVOY_FIND_MODE", "NORMAL", 1);
    const struct result *fast = convoy(0, "run --json --find-mode fast --threads 1 --device cpu " SMALL);
    assert_json(fast, "problems/0/origin", "\"estimated\"");
    assert_json(fast, "stats/timed", "0");
    unsetenv("CONVOY_FIND_MODE");

    assert_json(convoy(0, "run --json --deterministic " SMALL), "stats/timed", "0");
    assert_json(convoy(0, "run --json --solver cpu.naive " SMALL), "problems/0/solver", "\"cpu.naive\"");
    assert_json(convoy(0, "run --json --workspace-limit 0 " SMALL), "problems/0/workspace", "0");
    assert_true(number_at(convoy(0, "run --json --workspace-limit=1.5KiB " SMALL), "problems/0/workspace") <=
                1536);
}

static void a_problem_too_large_for_memory_fails_alone(void **state) {
    (void)state;
    write_text("log", "conv -n 1000000 -c 64 -H 1000 -W 1000 -k 64 -F 1\n" SMALL);
    const struct result *result = convoy(1, "run --json --find-mode fast log");
    assert_json(result, "problems/0/verified", "false");
    assert_mentions(cJSON_GetStringValue(json_at(result->json, "problems/0/error")), "bytes");
    assert_json(result, "problems/1/verified", "true");
    assert_null(json_at(result->json, "problems/1/error"));
    assert_mentions(result->err, "1000000x64x1000x1000 k64 3x3: ");

    const char *table = convoy(1, "run --find-mode fast log")->out;
    assert_mentions(table, "  failed\n");
    assert_mentions(table, "  yes\n");
    assert_mentions(table, "1 problem failed.");
}

static void the_table_totals_all_calls(void **state) {
    (void)state;
    write_text("log", SMALL "\n" SMALL "\n");
    const char *table = convoy(0, "run log")->out;
    assert_mentions(table, "GFLOP/s  workspace  verified\n1x16x8x9 k16 3x3 p1 nhwc      2  ");
    assert_mentions(table, "\ntotal                         2  ");
    assert_mentions(table, "1 problem in 2 calls on cpu: ");
}

static void find_accounts_for_every_solver(void **state) {
    (void)state;
    const struct result *result = convoy(0, "find --json " SMALL);
    const cJSON *problem = json_at(result->json, "problems/0");
    assert_true(cJSON_Compare(json_at(problem, "solver"), json_at(problem, "candidates/0/solver"), true));
    assert_true(cJSON_Compare(json_at(problem, "origin"), json_at(problem, "candidates/0/origin"), true));
    assert_true(number_at(result, "problems/0/candidates/0/run_ms") > 0);
    for (const cJSON *decline = json_at(problem, "declined/0"); decline; decline = decline->next)
        assert_true(strlen(cJSON_GetStringValue(json_at(decline, "reason"))) > 0);
    for (const struct solver *const *solver = solver_table; *solver; solver++)
        assert_mentions(result->out, (*solver)->name);

    const char *table = convoy(0, "find " SMALL)->out;
    for (const struct solver *const *solver = solver_table; *solver; solver++)
        assert_mentions(table, (*solver)->name);
}

static void find_reports_a_problem_that_no_solver_takes(void **state) {
    (void)state;
    const struct result *result = convoy(1, "find --json convint8 -n 1 -F 4");
    assert_true(cJSON_IsString(json_at(result->json, "problems/0/error")));
    assert_null(json_at(result->json, "problems/0/candidates"));
}

static void logged_commands_read_back(void **state) {
    (void)state;
    setenv("CONVOY_LOG_COMMANDS", "commands", 1);
    convoy(0, "find --constant-filter conv -n 1 -c 4 -k 4 -g 2 -H 4 -W 5 -m trans -F 1");
    convoy(0, "run " SMALL);
    const struct result *result = convoy(0, "problems --json commands");
    assert_int_equal(problem_count(result), 2);
    assert_json(result, "problems/0/y", "[1,4,6,7]");
    assert_json(result, "problems/0/count", "1");
    assert_mentions(result->out, "--constant_filter 1");
    assert_json(result, "problems/1/x", "[1,16,8,9]");

    setenv("CONVOY_LOG_COMMANDS", "1", 1);
    assert_mentions(convoy(0, "run " SMALL)->err, " -m conv -g 1 -F 1\n");
    setenv("CONVOY_LOG_COMMANDS", "off", 1);
    assert_string_equal(convoy(0, "run " SMALL)->err, "");
}

static void a_command_log_that_fails_says_so(void **state) {
    (void)state;
    setenv("CONVOY_LOG_COMMANDS", "/dev/full", 1);
    assert_string_equal(
        convoy(0, "run " SMALL)->err,
        "convoy: warning: the log of CONVOY_LOG_COMMANDS is missing lines: No space left on device\n");
    setenv("CONVOY_LOG_COMMANDS", "missing/commands", 1);
    assert_mentions(convoy(2, "run " SMALL)->err, "CONVOY_LOG_COMMANDS is \"missing/commands\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(every_kind_of_problem_is_verified),
        SANDBOXED(a_second_process_times_nothing),
        SANDBOXED(planning_options_reach_the_library),
        SANDBOXED(a_problem_too_large_for_memory_fails_alone),
        SANDBOXED(the_table_totals_all_calls),
        SANDBOXED(find_accounts_for_every_solver),
        SANDBOXED(find_reports_a_problem_that_no_solver_takes),
        SANDBOXED(logged_commands_read_back),
        SANDBOXED(a_command_log_that_fails_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* convoy problems, and through it the reading of files that every command shares. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/arithmetic.h"
#include "frontend/logs/lines.h"
#include "test/cli/program.h"

#define FIRST "MIOpenDriver conv -n 2 -c 8 -H 9 -W 7 -k 4 -F 1"
#define SECOND "MIOpenDriver convfp16 -n 3 -F 2"
#define LOG FIRST "\n" SECOND "\n" FIRST "\n"

/* Fails unless the result is that of LOG. */
static void assert_is_the_log(const struct result *result) {
    assert_int_equal(problem_count(result), 2);
    assert_json(result, "problems/0/count", "2");
    assert_json(result, "problems/0/pass", "\"forward\"");
    assert_json(result, "problems/0/x", "[2,8,9,7]");
    assert_json(result, "problems/0/w", "[4,8,3,3]");
    assert_json(result, "problems/0/y", "[2,4,7,5]");
    assert_json(result, "problems/1/count", "1");
    assert_json(result, "problems/1/pass", "\"backward-data\"");
    assert_json(result, "problems/1/dtype", "\"f16\"");
}

static void lists_distinct_problems_in_order_and_plans_nothing(void **state) {
    (void)state;
    write_text("log", LOG);
    const struct result *result = convoy(0, "problems --json log");
    assert_is_the_log(result);
    assert_null(json_at(result->json, "problems/0/solver"));
    assert_json(result, "stats",
                "{\"searches\":0,\"timed\":0,\"compiles\":0,\"db_hits\":0,\"neighbour_hits\":0}");
    assert_string_equal(result->err, "");
}

static void prints_an_aligned_table(void **state) {
    (void)state;
    write_text("log", LOG "MIOpenDriver pool -n 2\n");
    assert_string_equal(convoy(0, "problems log")->out,
                        "layer                                count  filter    output      MFLOP  share\n"
                        "2x8x9x7 k4 3x3                           2  4x8x3x3   2x4x7x5       0.0   1.7%\n"
                        "3x3x32x32 k32 3x3 f16 backward-data      1  32x3x3x3  3x32x30x30    4.7  98.3%\n"
                        "all calls                                                           4.7\n"
                        "\n"
                        "2 problems in 3 calls; 1 other operator skipped.\n");
}

static void joins_files_and_standard_input(void **state) {
    (void)state;
    write_text("one", FIRST);
    write_text("two", SECOND);
    assert_is_the_log(convoy_with((struct streams){.in = "two"}, 0, "problems one - one --json"));
}

static void takes_one_driver_command(void **state) {
    (void)state;
    const struct result *result =
        convoy(0, "problems --json conv -n 1 -c 6 -k 4 -g 2 -H 5 -W 6 -u 2 -m trans -F 1");
    assert_json(result, "problems/0/x", "[1,6,5,6]");
    assert_json(result, "problems/0/w", "[6,2,3,3]");
    assert_json(result, "problems/0/y", "[1,4,11,8]");
    assert_int_equal(problem_count(convoy(0, "problems --json ./bin/MIOpenDriver conv")), 3);
}

static void options_override_the_lines(void **state) {
    (void)state;
    write_text("log", "conv -n 1 -F 1\nconvfp16 -n 2 -F 2\n");
    const struct result *result =
        convoy(0, "problems --json --batch=5 --dtype F64 --layout nhwc --pass all log");
    assert_int_equal(problem_count(result), 3);
    assert_json(result, "problems/2/count", "2");
    assert_json(result, "problems/2/pass", "\"backward-filter\"");
    assert_json(result, "problems/2/dtype", "\"f64\"");
    assert_json(result, "problems/2/x", "[5,3,32,32]");
    assert_mentions(result->out, "--in_layout NHWC --fil_layout NHWC --out_layout NHWC");
    assert_mentions(convoy(0, "problems --constant-filter conv -F 1")->out, " const ");
}

static void large_integers_are_exact(void **state) {
    (void)state;
    enum { LINES = 33 };
    char log[LINES * 64];
    char *end = log;
    for (int i = 0; i < LINES; i++) end = stpcpy(end, "conv -F 1 --calls 281474976710655\n");
    write_text("log", log);
    assert_mentions(convoy(0, "problems --json log")->out, "9288674231451615"); /* odd, and above 2^53 */
}

static void searches_add_a_problem_but_no_call(void **state) {
    (void)state;
    write_text("log",
               "[LogCmdFindConvolution] " FIRST "\n[LogCmdFindConvolution] " SECOND "\n" FIRST "\n" FIRST);
    assert_is_the_log(convoy(0, "problems --json log"));
}

static void reads_any_line_ending_and_continuation(void **state) {
    (void)state;
    static const char *const logs[] = {
        "\xef\xbb\xbf" FIRST "\r\n" SECOND "\r\r\n" FIRST "\r\n", "10%\r" FIRST "\r" SECOND "\r" FIRST,
        "```sh\nconv -n 2 -c 8 \\\r\n  -H 9 -W 7 `\n -k 4 ^\n -F 1\n```\n# a comment \\\n" SECOND
        " \\\n" FIRST " \\"};
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        write_text("log", logs[i]);
        assert_is_the_log(convoy(0, "problems --json log"));
    }
}

static void reads_utf16(void **state) {
    (void)state;
    static const uint16_t text[] = u"\ufeff" FIRST u"\r\nconvfp16\u00a0\u2013n 3 -F 2 # \U0001F600\r\n" FIRST;
    for (size_t big_endian = 0; big_endian < 2; big_endian++) {
        unsigned char bytes[sizeof text];
        for (size_t i = 0; i < COUNT_OF(text); i++) {
            bytes[2 * i + big_endian] = (unsigned char)text[i];
            bytes[2 * i + 1 - big_endian] = (unsigned char)(text[i] >> 8);
        }
        for (size_t without_mark = 0; without_mark < 2; without_mark++) {
            write_bytes("log", bytes + 2 * without_mark, sizeof bytes - 2 - 2 * without_mark);
            assert_is_the_log(convoy(0, "problems --json log"));
        }
    }
}

/* The pairs of surrogates are at odd places, so one lies across every bound between two reads. */
static void reads_long_and_broken_utf16(void **state) {
    (void)state;
    enum { PAIRS = 50000 };
    static const uint16_t rest[] = u"\xd800 \xdc00\n" LOG "\xd800";
    static uint16_t text[3 + 2 * PAIRS + COUNT_OF(rest)] = u"\ufeff# ";
    for (size_t i = 0; i < PAIRS; i++) memcpy(text + 3 + 2 * i, u"\U0001F600", 2 * sizeof *text);
    memcpy(text + COUNT_OF(text) - COUNT_OF(rest), rest, sizeof rest);
    write_bytes("log", text, sizeof text - 1);
    assert_is_the_log(convoy_with((struct streams){.in = "log"}, 0, "problems --json -"));
}

static void reads_gzip_and_notices_a_cut(void **state) {
    (void)state;
    gzFile file = gzopen(sandbox_path("log.gz"), "wb");
    assert_int_equal(gzputs(file, LOG), strlen(LOG));
    assert_int_equal(gzclose(file), Z_OK);
    assert_is_the_log(convoy(0, "problems --json log.gz"));
    assert_is_the_log(convoy_with((struct streams){.in = "log.gz"}, 0, "problems --json -"));

    assert_int_equal(truncate(sandbox_path("log.gz"), 45), 0);
    const struct result *result = convoy(1, "problems --json log.gz");
    assert_mentions(result->err, "log.gz: the compressed data is cut short");
    assert_int_equal(problem_count(result), 0);
}

static void bad_lines_and_files_are_named_and_the_rest_is_read(void **state) {
    (void)state;
    write_text("log", FIRST "\r\nconv -H tall\r\nconv \\\n -n 1 -u 0\nconvfp8 -n 1\n" SECOND "\n" FIRST);
    const struct result *result = convoy(1, "problems --json missing . log");
    assert_is_the_log(result);
    assert_json(result, "input/errors", "5");
    assert_mentions(result->err, "missing: No such file");
    assert_mentions(result->err, ".: Is a directory");
    assert_mentions(result->err, "log:2: -H is \"tall\"");
    assert_mentions(result->err, "log:3: -u is 0");
    assert_mentions(result->err, "log:5: convfp8");
}

static void only_a_line_past_the_limit_is_refused(void **state) {
    (void)state;
    for (int excess = 0; excess < 2; excess++) {
        FILE *file = fopen(sandbox_path("log"), "w");
        assert_true(fprintf(file, "%*s\n" LOG, MAX_LINE_LENGTH + excess, "x") > 0);
        assert_int_equal(fclose(file), 0);
        const struct result *result = convoy(excess, "problems --json log");
        assert_is_the_log(result);
        if (excess) assert_mentions(result->err, "log:1: the line is longer than the limit");
    }
}

static void a_mistyped_line_is_named_and_adds_no_layer(void **state) {
    (void)state;
    write_text("log", FIRST " --grups 4\n" SECOND " -N 8\nconvf16 -n 2\n" LOG);
    const struct result *result = convoy(1, "problems --json log");
    assert_is_the_log(result);
    assert_json(result, "input/errors", "3");
    assert_mentions(result->err, "log:1: --grups is an unknown flag");
    assert_mentions(result->err, "log:2: -N is \"8\"");
    assert_mentions(result->err, "log:3: \"convf16\" is no type");
    assert_mentions(convoy(1, "problems convf16 -n 2")->err, "\"convf16\" is no type");

    write_text("convf16", LOG);
    assert_is_the_log(convoy(0, "problems convf16 --json"));
}

static void the_head_of_a_wrapped_command_is_left_out(void **state) {
    (void)state;
    write_text("log",
               "conv -n 5 -c 1\n6 -k 4\n" FIRST "\n-k 5\n" SECOND "\n\n-k 5\n" FIRST "\nconv -n 6\n-I NHWC");
    const struct result *result = convoy(1, "problems --json log");
    assert_is_the_log(result);
    assert_json(result, "input/errors", "4");
    assert_mentions(result->err, "log:2: -k belongs to no command");
}

static void a_file_without_a_convolution_says_so(void **state) {
    (void)state;
    write_text("other", "epoch 1\nMIOpenDriver bnorm -n 2\n");
    write_text("log", LOG);
    assert_mentions(convoy(1, "problems other")->err, "other holds no convolution");
    assert_mentions(convoy(0, "problems other log")->err, "other holds no convolution");
    assert_int_equal(problem_count(convoy(1, "problems --json -")), 0);
}

static void many_distinct_problems_keep_their_order_and_counts(void **state) {
    (void)state;
    enum { DISTINCT = 500 };
    FILE *file = fopen(sandbox_path("log"), "w");
    for (int i = 0; i < 2 * DISTINCT; i++) assert_true(fprintf(file, "conv -F 1 -n %d\n", i % DISTINCT) > 0);
    assert_int_equal(fclose(file), 0);
    const struct result *result = convoy(0, "problems --json log");
    assert_int_equal(problem_count(result), DISTINCT);
    for (int i = 0; i < DISTINCT; i++) {
        const cJSON *problem = cJSON_GetArrayItem(json_at(result->json, "problems"), i);
        assert_int_equal(json_at(problem, "x/0")->valueint, i);
        assert_int_equal(json_at(problem, "count")->valueint, 2);
    }
}

static void reads_the_workloads(void **state) {
    (void)state;
    static const struct {
        const char *name;
        int problems, calls;
    } workloads[] = {
        {"convnext_tiny", 8, 22},      {"mobilenet_v2", 30, 52}, {"r3d_18", 11, 20}, {"resnet50", 23, 53},
        {"resnext101_32x8d", 19, 104}, {"unet", 19, 23},         {"vgg16", 9, 13},   {"vocoder", 42, 42}};
    assert_int_equal(symlink(WORKLOAD_FOLDER, sandbox_path("workloads")), 0);
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        char arguments[128];
        (void)snprintf(arguments, sizeof arguments, "problems --json workloads/%s.txt", workloads[i].name);
        const struct result *result = convoy(0, arguments);
        int calls = 0;
        for (const cJSON *problem = json_at(result->json, "problems/0"); problem; problem = problem->next)
            calls += json_at(problem, "count")->valueint;
        assert_int_equal(problem_count(result), workloads[i].problems);
        assert_int_equal(calls, workloads[i].calls);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(lists_distinct_problems_in_order_and_plans_nothing),
        SANDBOXED(prints_an_aligned_table),
        SANDBOXED(joins_files_and_standard_input),
        SANDBOXED(takes_one_driver_command),
        SANDBOXED(options_override_the_lines),
        SANDBOXED(large_integers_are_exact),
        SANDBOXED(searches_add_a_problem_but_no_call),
        SANDBOXED(reads_any_line_ending_and_continuation),
        SANDBOXED(reads_utf16),
        SANDBOXED(reads_long_and_broken_utf16),
        SANDBOXED(reads_gzip_and_notices_a_cut),
        SANDBOXED(bad_lines_and_files_are_named_and_the_rest_is_read),
        SANDBOXED(only_a_line_past_the_limit_is_refused),
        SANDBOXED(a_mistyped_line_is_named_and_adds_no_layer),
        SANDBOXED(the_head_of_a_wrapped_command_is_left_out),
        SANDBOXED(a_file_without_a_convolution_says_so),
        SANDBOXED(many_distinct_problems_keep_their_order_and_counts),
        SANDBOXED(reads_the_workloads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

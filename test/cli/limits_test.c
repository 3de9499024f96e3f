/* Input that is huge or past a limit, given to a program with little memory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "test/cli/program.h"

#define SMALL "conv -n 1 -c 4 -H 5 -W 5 -k 4 -F 1\n"

enum { MIB = 1 << 20, GIB = 1 << 30 };

/* Adds to a gzipped file: `copies` members, each with `repeats` times the text. One is compressed for all. */
static void append(const char *name, const char *text, int repeats, int copies) {
    gzFile member = gzopen(sandbox_path("member"), "wb");
    for (int i = 0; i < repeats; i++) assert_true(gzputs(member, text) > 0);
    assert_int_equal(gzclose(member), Z_OK);

    static char bytes[MIB];
    FILE *from = fopen(sandbox_path("member"), "rb"), *to = fopen(sandbox_path(name), "ab");
    assert_true(from && to);
    const size_t size = fread(bytes, 1, sizeof bytes, from);
    for (int i = 0; i < copies; i++) assert_int_equal(fwrite(bytes, 1, size, to), size);
    assert_int_equal(fclose(from) | fclose(to), 0);
}

static const struct result *convoy_within(size_t bytes, int expected, const char *arguments) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    print_message("a sanitizer needs more memory than the cap\n");
    skip();
#endif
    return convoy_with((struct streams){.memory_cap = bytes}, expected, arguments);
}

static void ten_million_lines_take_constant_memory(void **state) {
    (void)state;
    append("log", SMALL "a\nb\nc\nd\ne\nf\ng\nh\nloss 0.25\n", 10000, 100);
    const struct result *result = convoy_within((size_t)16 * MIB, 0, "problems --json log");
    assert_int_equal(problem_count(result), 1);
    assert_json(result, "problems/0/count", "1000000");
}

static void a_line_longer_than_the_memory_is_passed_over(void **state) {
    (void)state;
    append("log", "conv -n 1 -c 44 ", MIB / 16, 32);
    append("log", "\n" SMALL, 1, 1);
    const struct result *result = convoy_within((size_t)16 * MIB, 1, "problems --json log");
    assert_mentions(result->err, "log:1: the line is longer than the limit");
    assert_int_equal(problem_count(result), 1);
}

static void json_is_refused_where_it_passes_a_limit(void **state) {
    (void)state;
    append("deep", "{\"records\":", 1, 1);
    append("deep", "[[[[[[[[[[[[[[[[", MIB / 16, 64);
    assert_mentions(convoy_within(GIB, 1, "db import deep")->err, "nested deeper than the limit of 1000");
    append("long", "{\"records\":[\"", 1, 1);
    append("long", "0123456789abcdef", MIB / 16, 2048);
    assert_mentions(convoy_within(GIB, 1, "db import long")->err, "longer than the limit of 536870912 bytes");
}

static void a_problem_past_the_cap_or_the_limit_fails_alone(void **state) {
    (void)state;
    write_text("log", "conv -n 2 -c 256 -H 1024 -W 1024 -k 4 -y 1 -x 1 -F 1\n"
                      "conv -n 65536 -c 65536 -H 65536 -W 65536 -F 1\n" SMALL);
    setenv("CONVOY_NUM_THREADS", "2", 1);
    const struct result *result = convoy_within(GIB, 1, "run --json log");
    assert_mentions(result->err, "log:2: ");
    assert_mentions(text_at(result->json, "problems/0/error"), "could not allocate");
    assert_json(result, "problems/1/verified", "true");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(ten_million_lines_take_constant_memory),
        SANDBOXED(a_line_longer_than_the_memory_is_passed_over),
        SANDBOXED(json_is_refused_where_it_passes_a_limit),
        SANDBOXED(a_problem_past_the_cap_or_the_limit_fails_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Help, wrong usage, and how the program treats its terminal. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "test/cli/program.h"

#define TINY "conv -n 1 -H 4 -W 4 -F 1"

static void every_command_has_help(void **state) {
    (void)state;
    static const char *const commands[] = {"problems", "run", "find", "tune", "db", "solvers", "doctor"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        char text[64];
        assert_mentions(convoy(0, "--help")->out, commands[i]);
        (void)snprintf(text, sizeof text, "%s --help", commands[i]);
        const char *help = convoy(0, text)->out;
        (void)snprintf(text, sizeof text, "Usage: convoy %s", commands[i]);
        assert_mentions(help, text);
        assert_mentions(help, "--json");
    }
    assert_mentions(convoy(0, "help run")->out, "--workspace-limit SIZE");
    assert_mentions(convoy(0, "run conv -n 1 --help")->out, "Usage: convoy run");
    assert_null(strstr(convoy(0, "solvers -h")->out, "--layout"));
    assert_mentions(convoy(0, "--version")->out, convoy_version());
}

static void wrong_usage_is_explained_with_status_2(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "Usage:"},
        {"walk", "no command \"walk\""},
        {"--json run log", "a command must come before --json"},
        {"run", "give a file of driver lines"},
        {"run --fast log", "no option --fast"},
        {"run --d cpu log", "no option --d"},
        {"run --batch= log", "--batch needs a value"},
        {"run -n 8", "starts with a word such as conv"},
        {"run log --batch", "--batch needs a value"},
        {"run --batch --json log", "--batch needs a value"},
        {"run --batch -1 log", "--batch is \"-1\""},
        {"run --json=yes log", "--json takes no value"},
        {"run --layout chwn log", "nchw, nhwc"},
        {"run --dtype f8 log", "f32, f16, bf16, f64, i8"},
        {"run --pass both log", "backward-filter, all"},
        {"run --find-mode slow log", "FAST_HYBRID"},
        {"run --threads 0 log", "--threads is \"0\""},
        {"run --workspace-limit 1parsec log", "--workspace-limit is"},
        {"run --workspace-limit -1 log", "--workspace-limit is"},
        {"run --workspace-limit nan log", "--workspace-limit is"},
        {"run --solver cpu.magic log", "--solver names \"cpu.magic\""},
        {"run --solver cpu.gemm))) log", "--solver is \"cpu.gemm)))\""},
        {"run --find-mode 8 log", "TRUST_VERIFY_FULL (7)"},
        {"run --device tpu log", "--device is \"tpu\""},
        {"run conv -n 1 --json", "--json must come before the driver command"},
        {"run log conv -n 1", "not both"},
        {"problems --solver cpu.naive log", "does not take --solver"},
        {"solvers log", "takes only options"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct result *result = convoy(2, cases[i][0]);
        assert_mentions(result->err, cases[i][1]);
        assert_string_equal(result->out, "");
    }
    setenv("CONVOY_FIND_MODE", "slow", 1);
    assert_mentions(convoy(2, "run " TINY)->err, "CONVOY_FIND_MODE is \"slow\"");
}

static void a_device_that_is_ruled_out_is_a_failure(void **state) {
    (void)state;
    setenv("CONVOY_BACKENDS", "cpu", 1);
    assert_mentions(convoy(1, "run --device cuda:0 " TINY)->err, "--device asks for cuda:0");
}

static void two_dashes_end_the_options(void **state) {
    (void)state;
    write_text("--help", TINY);
    write_text("conv", TINY);
    assert_json(convoy(0, "problems --json -- --help conv"), "problems/0/count", "2");
}

static void a_failed_write_is_an_error(void **state) {
    (void)state;
    const struct streams full = {.out = "/dev/full"};
    assert_mentions(convoy_with(full, 1, "problems " TINY)->err, "could not write to standard output");
    assert_mentions(convoy_with(full, 1, "solvers --json")->err, "could not write to standard output");
}

static void text_from_users_is_made_harmless(void **state) {
    (void)state;
    assert_mentions(convoy(1, "problems \033[2J\xff\xc2\x9b\xc3\xa9")->err,
                    "error: ?[2J???\xc3\xa9: No such file");
    setenv("CONVOY_LOG", "\"\xed\xa0\x80\xc0\xaf\a", 1);
    const struct result *result = convoy(1, "doctor --json");
    assert_non_null(result->json);
    assert_mentions(result->out, "CONVOY_LOG is \\\"\\\"??????\\\"");
}

/* What a command shows on a terminal that is both its outputs. That must fit the terminal's buffer. */
static const char *on_terminal(const char *arguments) {
    static char shown[4096];
    const int terminal = open_terminal();
    convoy_with((struct streams){.out = ptsname(terminal), .err = ptsname(terminal)}, 0, arguments);
    size_t length = 0;
    for (ssize_t count; (count = read(terminal, shown + length, sizeof shown - 1 - length)) > 0;)
        length += (size_t)count;
    shown[length] = '\0';
    close(terminal);
    return shown;
}

static void progress_and_colour_are_only_for_a_terminal(void **state) {
    (void)state;
    setenv("TERM", "xterm", 1);
    unsetenv("NO_COLOR");
    const struct result *piped = convoy(0, "run " TINY);
    assert_null(strchr(piped->out, '\033'));
    assert_string_equal(piped->err, "");

    const char *shown = on_terminal("run " TINY);
    assert_mentions(shown, "\r[1/1] 1x3x4x4 k32 3x3\033[K\r\033[K");
    assert_mentions(shown, "\033[32myes");
    setenv("NO_COLOR", "1", 1);
    assert_mentions(on_terminal("run " TINY), "  yes");
}

static void a_find_mode_may_be_a_number(void **state) {
    (void)state;
    assert_json(convoy(0, "find --json --find-mode 2 " TINY), "stats/timed", "0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(every_command_has_help),
        SANDBOXED(wrong_usage_is_explained_with_status_2),
        SANDBOXED(a_device_that_is_ruled_out_is_a_failure),
        SANDBOXED(two_dashes_end_the_options),
        SANDBOXED(a_failed_write_is_an_error),
        SANDBOXED(text_from_users_is_made_harmless),
        SANDBOXED(progress_and_colour_are_only_for_a_terminal),
        SANDBOXED(a_find_mode_may_be_a_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

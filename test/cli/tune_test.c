/* convoy tune, on problems small enough to tune in a moment. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "test/cli/program.h"

/* Only the forward pass, which is the lighter by its count, has a solver that needs the compiler. */
#define LAYER "conv -n 1 -c 16 -H 8 -W 9 -k 16 -p 1 -q 1 -I NHWC -f NHWC -O NHWC"
#define HEAVY LAYER " -F 4"
#define LIGHT LAYER " -F 1"

enum { HEAVY_COUNT = 1000 };

static int enter(void **state) {
    static char log[(HEAVY_COUNT + 1) * sizeof HEAVY + 1];
    char *end = stpcpy(log, LIGHT "\n");
    for (int i = 0; i < HEAVY_COUNT; i++) end = stpcpy(end, HEAVY "\n");
    if (sandbox_enter(state) != 0) return -1;
    write_text("log", log);
    return setenv("CONVOY_SOLVERS", "-cpu.compiled", 1) || setenv("CONVOY_NUM_THREADS", "1", 1) ||
           setenv("CONVOY_DEVICE", "cpu", 1);
}

#define WITH_LOG(test) cmocka_unit_test_setup_teardown(test, enter, sandbox_leave)

static double number_at(const struct result *result, const char *path) {
    assert_true(cJSON_IsNumber(json_at(result->json, path)));
    return cJSON_GetNumberValue(json_at(result->json, path));
}

static void what_is_tuned_is_stored_and_never_timed_again(void **state) {
    (void)state;
    const struct result *result = convoy(0, "tune --json log");
    assert_json(result, "tuning/ending", "\"complete\"");
    assert_json(result, "tuning/tuned", "2");
    assert_json(result, "problems/1/count", "1000");
    assert_json(result, "problems/1/state", "\"tuned\"");
    assert_true(number_at(result, "stats/timed") > 2);
    assert_true(number_at(result, "problems/1/run_ms") <= number_at(result, "problems/1/before/run_ms"));
    assert_mentions(result->err, "left, tuning 1x16x8x9 k16 3x3 p1 nhwc backward-filter");
    char *solver = cJSON_PrintUnformatted(json_at(result->json, "problems/1/solver"));

    result = convoy(0, "find --json --find-mode hybrid log");
    assert_json(result, "stats/timed", "0");
    assert_json(result, "problems/1/solver", solver);
    cJSON_free(solver);
    assert_json(convoy(0, "db stats --json"), "devices/0/tuned", "2");

    result = convoy(0, "tune --json log");
    assert_json(result, "stats/timed", "0");
    assert_json(result, "tuning/already_tuned", "2");
    assert_string_equal(result->err, "");
}

static void the_table_has_every_problem_and_the_total(void **state) {
    (void)state;
    write_text("more", "conv -n 0 -F 1\nconv -n 1 -c 3 -g 2\n");
    const struct result *result = convoy(1, "tune --db tuned.sqlite log more");
    static const char *const words[] = {"before", "backward-filter   1000", "not timed",
                                        "total",  "Tuned 2 problems in",    "1 error in the input"};
    for (size_t i = 0; i < COUNT_OF(words); i++) assert_mentions(result->out, words[i]);
    assert_int_not_equal(access(sandbox_path("find-db.sqlite"), F_OK), 0);

    setenv("CONVOY_SYSTEM_DB", sandbox_path("tuned.sqlite"), 1);
    assert_mentions(convoy(0, "tune log")->out, "2 were already tuned");
}

static void a_problem_that_fails_leaves_the_others_to_be_tuned(void **state) {
    (void)state;
    const struct result *result = convoy(1, "tune --json --solver cpu.gemm_gradient log");
    assert_json(result, "problems/0/state", "\"failed\"");
    assert_true(cJSON_IsString(json_at(result->json, "problems/0/error")));
    assert_json(result, "problems/1/state", "\"tuned\"");
}

static void a_budget_that_reaches_nothing_says_so(void **state) {
    (void)state;
    const struct result *result = convoy(0, "tune --budget 1us log");
    assert_mentions(result->out, "not reached");
    assert_mentions(result->out, "The budget did not reach 2 problems");
    assert_mentions(result->out, " ~");
}

static void results_that_cannot_be_stored_end_the_run(void **state) {
    (void)state;
    const struct result *result = convoy(1, "tune --json --db log/find-db.sqlite log");
    assert_mentions(result->err, "log/find-db.sqlite");
    assert_mentions(result->err, "could not be stored");
    assert_json(result, "tuning/ending", "\"unstored\"");
    assert_json(result, "problems/0/state", "\"not reached\"");
}

/* ---- Ending in the midst of a search ---- */

/* Its builds last for as long as the file that they make, which is until the sandbox is removed. */
static void use_hanging_compiler(void) {
    write_text("cc", "#!/bin/sh\n"
                     "case $* in *--version*) echo 1.0; exit;; esac\n"
                     "mark=$CONVOY_CACHE_DIR/compiling\n"
                     ": >\"$mark\"\n"
                     "while [ -e \"$mark\" ]; do sleep 0.1; done\n"
                     "exit 1\n");
    assert_int_equal(chmod(sandbox_path("cc"), 0700), 0);
    setenv("CONVOY_CC", sandbox_path("cc"), 1);
    unsetenv("CONVOY_SOLVERS");
}

static void assert_it_resumes(void) {
    setenv("CONVOY_SOLVERS", "-cpu.compiled", 1);
    const struct result *result = convoy(0, "tune --json log");
    assert_json(result, "problems/0/state", "\"tuned\"");
    assert_json(result, "problems/1/state", "\"already tuned\"");
    convoy(0, "db check");
}

static void end_by_signal(int signal) {
    use_hanging_compiler();
    const pid_t child = convoy_start((struct streams){0}, "tune --json --report page.html log");
    while (access(sandbox_path("compiling"), F_OK) != 0) {
        assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
        (void)usleep(10000);
    }
    assert_int_equal(kill(child, signal), 0);
    int status = 0;
    const struct result *result = convoy_finish(child, &status);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == signal);
    if (signal != SIGKILL) {
        assert_json(result, "tuning/ending", "\"signal\"");
        assert_json(result, "problems/0/state", "\"not reached\"");
        assert_json(result, "problems/1/state", "\"tuned\"");
        assert_mentions(file_text("page.html"), "Interrupted before 1 problem");
    }
    assert_it_resumes();
}

static void an_interrupted_run_reports_and_resumes(void **state) { (void)state, end_by_signal(SIGINT); }
static void a_terminated_run_reports_and_resumes(void **state) { (void)state, end_by_signal(SIGTERM); }
static void a_killed_run_resumes(void **state) { (void)state, end_by_signal(SIGKILL); }

static void a_search_that_outlasts_the_budget_is_given_up(void **state) {
    (void)state;
    use_hanging_compiler();
    const struct result *result = convoy(0, "tune --json --budget 1s " LIGHT);
    assert_json(result, "tuning/ending", "\"budget\"");
    assert_json(result, "problems/0/state", "\"not reached\"");
}

/* ---- Progress, the report and usage ---- */

static void a_terminal_gets_one_line_that_is_redrawn(void **state) {
    (void)state;
    const int terminal = open_terminal();
    const int other_end = open(ptsname(terminal), O_RDWR | O_NOCTTY | O_CLOEXEC);
    setenv("TERM", "xterm", 1);
    convoy_with((struct streams){.err = ptsname(terminal)}, 0, "tune log");
    (void)close(other_end);
    static char shown[1 << 16];
    size_t used = 0;
    for (ssize_t count = 1; count > 0; used += (size_t)max64(count, 0))
        count = read(terminal, shown + used, sizeof shown - 1 - used);
    (void)close(terminal);
    assert_mentions(shown, "\r[0/2] about ");
    assert_mentions(shown, " left, tuning 1x16x8x9");
    assert_null(strchr(shown, '\n'));
    assert_string_equal(shown + used - 4, "\r\033[K");
}

static void the_report_has_its_charts_and_keeps_text_as_text(void **state) {
    (void)state;
    write_text("<b>\"a&b\"\033\xff$", HEAVY "\n");
    convoy(0, "tune --report page.html <b>\"a&b\"\033\xff$");
    const char *page = file_text("page.html");
    static const char *const words[] = {"<h1>Tuning &#60;b&#62;&#34;a&#38;b&#34;??$</h1>",
                                        "Where the time goes",
                                        "The winners",
                                        "The gains",
                                        "<svg",
                                        "1 of 1",
                                        "</html>"};
    for (size_t i = 0; i < COUNT_OF(words); i++) assert_mentions(page, words[i]);
    static const char *const absent[] = {"<b>", "<script", "src=", "href=", "url(", "nan%", "inf%"};
    for (size_t i = 0; i < COUNT_OF(absent); i++) assert_null(strstr(page, absent[i]));
}

static void a_report_that_cannot_be_written_is_refused_before_any_work(void **state) {
    (void)state;
    assert_mentions(convoy(1, "tune --report absent/page.html log")->err,
                    "could not write to absent/page.html");
    assert_mentions(convoy(1, "tune --report . log")->err, "Is a directory");
    assert_int_not_equal(access(sandbox_path("find-db.sqlite"), F_OK), 0);

    assert_mentions(convoy(1, "tune --report find-db.sqlite " HEAVY)->err, "is a database");
    assert_mentions(convoy(1, "tune --report /dev/full " HEAVY)->err, "No space left");
    assert_json(convoy(0, "db stats --json"), "devices/0/tuned", "1");
}

static void an_output_replaces_only_its_own_kind(void **state) {
    (void)state;
    write_text("keep.log", HEAVY "\n");
    write_text("other.html", "<!DOCTYPE html>\n<html lang=\"en\">\n");
    assert_int_equal(symlink("keep.log", sandbox_path("link")), 0);
    assert_mentions(convoy(1, "tune --report keep.log keep.log")->err, "keep.log is not a report");
    assert_mentions(convoy(1, "tune --report link log")->err, "link is not a report");
    assert_mentions(convoy(1, "tune --report other.html log")->err, "other.html is not a report");
    assert_mentions(convoy(1, "tune --db keep.log log")->err, "keep.log is not a database");
    assert_string_equal(file_text("keep.log"), HEAVY "\n");

    write_text("page.html", "");
    write_text("new.sqlite", "");
    convoy(0, "tune --db new.sqlite --report page.html keep.log");
    convoy(0, "tune --db new.sqlite --report page.html " HEAVY);
    assert_mentions(file_text("page.html"), "<title>Convoy: tuning one driver command</title>");
}

static void wrong_usage_is_named(void **state) {
    (void)state;
    assert_mentions(convoy(2, "tune --budget soon log")->err, "--budget is \"soon\"");
    assert_mentions(convoy(2, "tune --budget 0s log")->err, "--budget must be more than 0");
    assert_mentions(convoy(2, "tune --deterministic log")->err, "does not take --deterministic");
    assert_mentions(convoy(2, "run --budget 1s log")->err, "does not take --budget");
    assert_mentions(convoy(1, "tune -")->err, "no convolution");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_LOG(what_is_tuned_is_stored_and_never_timed_again),
        WITH_LOG(the_table_has_every_problem_and_the_total),
        WITH_LOG(a_problem_that_fails_leaves_the_others_to_be_tuned),
        WITH_LOG(a_budget_that_reaches_nothing_says_so),
        WITH_LOG(results_that_cannot_be_stored_end_the_run),
        WITH_LOG(an_interrupted_run_reports_and_resumes),
        WITH_LOG(a_terminated_run_reports_and_resumes),
        WITH_LOG(a_killed_run_resumes),
        WITH_LOG(a_search_that_outlasts_the_budget_is_given_up),
        WITH_LOG(a_terminal_gets_one_line_that_is_redrawn),
        WITH_LOG(the_report_has_its_charts_and_keeps_text_as_text),
        WITH_LOG(a_report_that_cannot_be_written_is_refused_before_any_work),
        WITH_LOG(an_output_replaces_only_its_own_kind),
        WITH_LOG(wrong_usage_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

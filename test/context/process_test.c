#include <signal.h>
#include <string.h>

#include "context/process.h"
#include "test/support/sandbox.h"

enum { AMPLE_SECONDS = 600 };

static struct process_output output;

static convoy_status run_script(const char *script, double seconds) {
    return process_run((const char *[]){"/bin/sh", "-c", script, NULL}, seconds, &output);
}

static void both_outputs_are_captured_and_the_input_is_empty(void **state) {
    (void)state;
    assert_ok(run_script("echo out; cat; echo error >&2", AMPLE_SECONDS));
    assert_string_equal(output.text, "out\nerror");
}

static void arguments_arrive_as_they_are(void **state) {
    (void)state;
    const char *text = "a  b; $HOME `c` *";
    assert_ok(process_run((const char *[]){"/bin/echo", text, NULL}, AMPLE_SECONDS, &output));
    assert_string_equal(output.text, text);
}

static void more_output_than_a_pipe_holds_is_cut(void **state) {
    (void)state;
    assert_ok(run_script("printf '%200000s' end", AMPLE_SECONDS));
    assert_int_equal(strlen(output.text), sizeof output.text - 1);
}

static void a_failure_says_how_the_program_ended(void **state) {
    (void)state;
    assert_error(run_script("echo no room; echo more; exit 3", AMPLE_SECONDS), CONVOY_UNSUPPORTED,
                 "status 3: no room");
    assert_null(strstr(convoy_last_error(), "more"));
    assert_error(run_script("kill -9 $$", AMPLE_SECONDS), CONVOY_UNSUPPORTED, "signal 9");
    assert_error(process_run((const char *[]){"/dev/null/cc", NULL}, AMPLE_SECONDS, &output),
                 CONVOY_UNSUPPORTED, "/dev/null/cc");
}

static void a_program_that_hangs_is_ended(void **state) {
    (void)state;
    assert_error(run_script("sleep 600; exit", 0.05), CONVOY_UNSUPPORTED, "did not finish");
}

static void the_host_may_ignore_its_children(void **state) {
    (void)state;
    void (*handler)(int) = signal(SIGCHLD, SIG_IGN);
    const convoy_status status = run_script("/bin/echo done", AMPLE_SECONDS);
    (void)signal(SIGCHLD, handler);
    assert_ok(status);
    assert_string_equal(output.text, "done");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_outputs_are_captured_and_the_input_is_empty),
        cmocka_unit_test(arguments_arrive_as_they_are),
        cmocka_unit_test(more_output_than_a_pipe_holds_is_cut),
        cmocka_unit_test(a_failure_says_how_the_program_ended),
        cmocka_unit_test(a_program_that_hangs_is_ended),
        cmocka_unit_test(the_host_may_ignore_its_children),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/log.h"
#include "test/support/fixtures.h"

static void a_message_is_one_line_that_cannot_steer_a_terminal(void **state) {
    (void)state;
    struct warnings warnings = {0};
    const struct log log = {.hook = collect_warnings, .data = &warnings, .level = CONVOY_LOG_WARNING};
    log_message(&log, CONVOY_LOG_WARNING, "cannot open %s", "/caf\xc3\xa9/\033[2J\n\xff");
    assert_string_equal(warnings.last, "cannot open /caf\xc3\xa9/?[2J??");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_message_is_one_line_that_cannot_steer_a_terminal)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

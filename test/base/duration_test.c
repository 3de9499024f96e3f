#include "base/text/quantity.h"
#include "test/support/sandbox.h"

static void units_and_sums_are_read(void **state) {
    (void)state;
    const struct {
        const char *text;
        double seconds;
    } cases[] = {{"50ms", 0.05}, {"90s", 90}, {"2H", 7200},     {"1h30m", 5400}, {" 1.5 min ", 90},
                 {"12", 12},     {"0", 0},    {"250us", 25e-5}, {".5d", 43200}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double seconds = -1;
        assert_ok(duration_parse("it", cases[i].text, &seconds));
        assert_float_equal(seconds, cases[i].seconds, 1e-9);
    }
}

static void anything_else_is_refused(void **state) {
    (void)state;
    const char *const texts[] = {"", "s", "-1s", "5 weeks", "1h30", "1.2.3s", "inf", "1e3", "2s,"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        double seconds = 0;
        assert_error(duration_parse("--budget", texts[i], &seconds), CONVOY_INVALID, "--budget is \"");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(units_and_sums_are_read),
                                       cmocka_unit_test(anything_else_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

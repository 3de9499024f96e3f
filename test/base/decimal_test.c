#include <float.h>
#include <locale.h>

#include "base/text/decimal.h"
#include "test/support/sandbox.h"

static void numbers_are_short_and_survive(void **state) {
    (void)state;
    (void)setlocale(LC_ALL, "de_DE.UTF-8"); /* which has a decimal comma, if it is installed */
    assert_string_equal(decimal_write(0.01).text, "0.01");
    assert_string_equal(decimal_write(-2).text, "-2");
    const double values[] = {0, 0.1F, 1.0 / 3, -DBL_MAX, -DBL_MIN, DBL_TRUE_MIN};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        double read = 1;
        assert_true(decimal_read(decimal_write(values[i]).text, &read) && read == values[i]);
    }
}

static void only_finite_numbers_are_read(void **state) {
    (void)state;
    static const char *const texts[] = {"", "0,1", "0.1x", "nan", "inf", "1e999"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        assert_false(decimal_read(texts[i], &(double){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_short_and_survive),
        cmocka_unit_test(only_finite_numbers_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

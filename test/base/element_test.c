/* The 16-bit types, at every value and on both sides of every tie. */
#include <float.h>

#include "base/arithmetic.h"
#include "base/element.h"
#include "test/support/accuracy.h"
#include "test/support/sandbox.h"

enum { SIGN = 0x8000 };

static const struct format {
    enum convoy_dtype dtype;
    int fraction_bits, bias, infinity;
} formats[] = {{CONVOY_F16, 10, 15, 0x7C00}, {CONVOY_BF16, 7, 127, 0x7F80}};

/* Of bits without a sign. Infinity's give the power of two that would follow the largest number. */
static double value_of(const struct format *format, int bits) {
    const int exponent = bits >> format->fraction_bits;
    const int fraction = bits & ((1 << format->fraction_bits) - 1);
    const int scale = 1 - format->bias - format->fraction_bits;
    return exponent == 0 ? ldexp(fraction, scale)
                         : ldexp(fraction + (1 << format->fraction_bits), scale + exponent - 1);
}

/* Has room for any type, since the compiler cannot tell which one a format has. */
union element {
    uint16_t bits;
    double widest;
};

static double widened(const struct format *format, int bits) {
    return element_load(format->dtype, &(union element){(uint16_t)bits}, 0);
}

static int narrowed(const struct format *format, double value) {
    union element element = {0};
    element_store(format->dtype, &element, 0, value);
    return element.bits;
}

/* This holds the tests' own rounding to the same cases. */
static void assert_rounds_to(const struct format *format, double value, int bits) {
    assert_int_equal(narrowed(format, value), bits);
    assert_int_equal(narrowed(format, -value), bits | SIGN);
    assert_true(nearest_of_type(format->dtype, value) == widened(format, bits));
}

static void every_number_widens_exactly_and_comes_back(void **state) {
    (void)state;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        for (int bits = 0; bits <= format->infinity; bits++) {
            const double value = bits < format->infinity ? value_of(format, bits) : INFINITY;
            assert_true(widened(format, bits) == value && !signbit(widened(format, bits)));
            assert_true(widened(format, bits | SIGN) == -value && signbit(widened(format, bits | SIGN)));
            assert_rounds_to(format, value, bits);
        }
}

/* A double that is one step from a tie would land on the tie if it were rounded to a float first. */
static void ties_go_to_even_and_their_neighbours_to_the_nearest(void **state) {
    (void)state;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        for (int bits = 0; bits < format->infinity; bits++) {
            const double tie = (value_of(format, bits) + value_of(format, bits + 1)) / 2;
            assert_rounds_to(format, tie, bits + bits % 2);
            assert_rounds_to(format, nextafterf((float)tie, 0), bits);
            assert_rounds_to(format, nextafter(tie, 0), bits);
            assert_rounds_to(format, nextafterf((float)tie, INFINITY), bits + 1);
            assert_rounds_to(format, nextafter(tie, INFINITY), bits + 1);
        }
}

static void what_is_out_of_range_becomes_infinity_or_zero(void **state) {
    (void)state;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        assert_rounds_to(format, value_of(format, format->infinity), format->infinity);
        assert_rounds_to(format, FLT_MAX, format->infinity);
        assert_rounds_to(format, DBL_MAX, format->infinity);
        assert_rounds_to(format, FLT_TRUE_MIN, 0);
        assert_rounds_to(format, DBL_TRUE_MIN, 0);
    }
}

static void nan_stays_nan(void **state) {
    (void)state;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++)
        for (int bits = format->infinity + 1; bits < SIGN; bits++) {
            assert_true(isnan(widened(format, bits)) && isnan(widened(format, bits | SIGN)));
            assert_true(isnan(widened(format, narrowed(format, widened(format, bits)))));
        }
    /* Dropping the low bits of the first gives infinity, and rounding the second up gives zero. */
    const uint32_t awkward[] = {0x7F800001, 0xFFFFFFFF};
    for (size_t i = 0; i < COUNT_OF(awkward); i++) {
        assert_true(isnan(f16_widen(f16_narrow(float_of_bits(awkward[i])))));
        assert_true(isnan(bf16_widen(bf16_narrow(float_of_bits(awkward[i])))));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_number_widens_exactly_and_comes_back),
        cmocka_unit_test(ties_go_to_even_and_their_neighbours_to_the_nearest),
        cmocka_unit_test(what_is_out_of_range_becomes_infinity_or_zero),
        cmocka_unit_test(nan_stays_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/text/decimal.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Changes the calling thread's locale alone, and returns the one to go back to. The C locale is built in, so
 * this does not allocate. */
static locale_t enter_c_locale(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : plain;
}

static void leave_c_locale(locale_t previous) {
    if (previous) freelocale(uselocale(previous));
}

struct decimal decimal_write(double value) {
    struct decimal decimal;
    locale_t previous = enter_c_locale();
    int digits = 1;
    do (void)snprintf(decimal.text, sizeof decimal.text, "%.*g", digits, value);
    while (strtod(decimal.text, NULL) != value && digits++ < DBL_DECIMAL_DIG);
    leave_c_locale(previous);
    return decimal;
}

bool decimal_read(const char *text, double *value) {
    char *end = NULL;
    locale_t previous = enter_c_locale();
    *value = strtod(text, &end);
    leave_c_locale(previous);
    return end != text && !*end && isfinite(*value);
}

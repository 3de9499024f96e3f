#include "base/text/duration.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text/decimal.h"

static const struct {
    const char *name;
    double seconds;
} units[] = {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};

#define DIGITS "0123456789."

/* Moves past the number, and the blanks after it. */
static bool take_number(const char **text, double *value) {
    char number[32];
    const size_t length = strspn(*text, DIGITS);
    if (length >= sizeof number) return false;
    (void)snprintf(number, sizeof number, "%.*s", (int)length, *text);
    *text += length + strspn(*text + length, " ");
    return decimal_read(number, value);
}

/* The unit's seconds, or 0. */
static double take_unit(const char **text) {
    const char *name = *text;
    const size_t length = strcspn(name, " " DIGITS);
    *text += length + strspn(name + length, " ");
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strlen(units[i].name) == length && strncasecmp(name, units[i].name, length) == 0)
            return units[i].seconds;
    return 0;
}

convoy_status duration_parse(const char *source, const char *text, double *seconds) {
    const char *rest = text + strspn(text, " ");
    *seconds = 0;
    double count = 0;
    for (bool is_first = true; take_number(&rest, &count); is_first = false) {
        const double unit = is_first && !*rest ? 1 : take_unit(&rest);
        if (unit == 0) break;
        *seconds += count * unit;
        if (!*rest) return CONVOY_OK;
    }
    return FAIL(CONVOY_INVALID,
                "%s is \"%.100s\", but must be a time such as 50ms, 90s or 2h, in us, ms, s, m, h or d",
                source, text);
}

#include "base/text/quantity.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/text/decimal.h"

/* A table of these ends with a null name, and a factor of 0. */
struct unit {
    const char *name;
    double factor;
};

#define DIGITS "0123456789."

/* Moves past the number, and the blanks after it. */
static bool take_number(const char **text, double *value) {
    char number[64];
    const size_t length = strspn(*text, DIGITS);
    if (length >= sizeof number) return false;
    (void)snprintf(number, sizeof number, "%.*s", (int)length, *text);
    *text += length + strspn(*text + length, " ");
    return decimal_read(number, value);
}

/* Likewise for a unit. Gives its factor, or 0. */
static double take_unit(const char **text, const struct unit *unit) {
    const char *name = *text;
    const size_t length = strcspn(name, " " DIGITS);
    *text += length + strspn(name + length, " ");
    while (unit->name && (strlen(unit->name) != length || strncasecmp(name, unit->name, length) != 0)) unit++;
    return unit->factor;
}

convoy_status duration_parse(const char *source, const char *text, double *seconds) {
    static const struct unit units[] = {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1},     {"m", 60},
                                        {"min", 60},  {"h", 3600},  {"d", 86400}, {NULL, 0}};
    const char *rest = text + strspn(text, " ");
    *seconds = 0;
    double count = 0;
    for (bool is_first = true; take_number(&rest, &count); is_first = false) {
        const double unit = is_first && !*rest ? 1 : take_unit(&rest, units);
        if (unit == 0) break;
        *seconds += count * unit;
        if (!*rest) return CONVOY_OK;
    }
    return FAIL(CONVOY_INVALID,
                "%s is \"%.100s\", but must be a time such as 50ms, 90s or 2h, in us, ms, s, m, h or d",
                source, text);
}

convoy_status size_parse(const char *source, const char *text, size_t *bytes) {
    static const struct unit units[] = {{"", 1},         {"B", 1},        {"K", 0x1p10},   {"M", 0x1p20},
                                        {"G", 0x1p30},   {"T", 0x1p40},   {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                        {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"KB", 1e3},     {"MB", 1e6},
                                        {"GB", 1e9},     {"TB", 1e12},    {NULL, 0}};
    const char *rest = text;
    double count = 0;
    const double unit = take_number(&rest, &count) ? take_unit(&rest, units) : 0;
    if (unit == 0 || *rest)
        return FAIL(CONVOY_INVALID, "%s is \"%.100s\", but must be a size such as 0, 512KiB, 64MiB or 1.5GiB",
                    source, text);
    *bytes = count * unit < (double)SIZE_MAX ? (size_t)(count * unit) : SIZE_MAX;
    return CONVOY_OK;
}

#include "base/text/size.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text/decimal.h"

static const struct {
    const char *name;
    double bytes;
} units[] = {{"", 1},       {"B", 1},        {"K", 0x1p10},   {"M", 0x1p20},   {"G", 0x1p30},
             {"T", 0x1p40}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
             {"KB", 1e3},   {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12}};

convoy_status size_parse(const char *source, const char *text, size_t *bytes) {
    const size_t length = strspn(text, "0123456789.");
    const char *unit = text + length + strspn(text + length, " ");
    char digits[64];
    double number = 0;
    (void)snprintf(digits, sizeof digits, "%.*s", (int)length, text);
    const bool is_number = length < sizeof digits && decimal_read(digits, &number);
    for (size_t i = 0; i < COUNT_OF(units) && is_number; i++)
        if (strcasecmp(unit, units[i].name) == 0) {
            const double product = number * units[i].bytes;
            *bytes = product < (double)SIZE_MAX ? (size_t)product : SIZE_MAX;
            return CONVOY_OK;
        }
    return FAIL(CONVOY_INVALID, "%s is \"%.100s\", but must be a size such as 0, 512KiB, 64MiB or 1.5GiB",
                source, text);
}

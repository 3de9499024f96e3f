#include "frontend/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/arithmetic.h"

struct phrase phrase_of(const char *format, ...) {
    struct phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

/* Three significant digits, or more if the whole part has them. */
static struct phrase quantity(double value, const char *unit) {
    return phrase_of("%.*f %s", (value < 99.95) + (value < 9.995), value, unit);
}

struct phrase phrase_seconds(double seconds) {
    if (seconds < 0.9995e-3) return quantity(seconds * 1e6, "us");
    return seconds < 0.9995 ? quantity(seconds * 1e3, "ms") : quantity(seconds, "s");
}

struct phrase phrase_duration(double seconds) {
    const double whole = round(seconds), minutes = round(seconds / 60);
    if (whole < 60) return phrase_of("%.*f s", whole < 10 && whole != seconds, seconds);
    if (whole < 3600) return phrase_of("%.0f min %.0f s", floor(whole / 60), fmod(whole, 60));
    return phrase_of("%.0f h %.0f min", floor(minutes / 60), fmod(minutes, 60));
}

struct phrase phrase_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++) bytes /= 1024;
    return unit > 0 ? quantity(bytes, units[unit]) : phrase_of("%.0f B", bytes);
}

struct phrase phrase_count(int64_t count, const char *noun) {
    return phrase_of("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

#include "cli/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"

static bool is_continuation(char byte) { return ((unsigned char)byte & 0xc0) == 0x80; }

/* Rules out controls, those that reorder text among them, and surrogates. */
static bool is_printable(uint32_t code) {
    static const uint32_t unprintable[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0x2028, 0x202e},
                                              {0x2066, 0x2069}, {0xd800, 0xdfff}, {0x110000, UINT32_MAX}};
    for (size_t i = 0; i < COUNT_OF(unprintable); i++)
        if (code >= unprintable[i][0] && code <= unprintable[i][1]) return false;
    return true;
}

/* The bytes of the printable character that starts here, or 0 if none does. */
static int printable_length(const char *text) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char lead = (unsigned char)*text;
    if (lead < 0x80) return is_printable(lead);
    if (lead < 0xc0 || lead >= 0xf8) return 0;
    const int length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    uint32_t code = lead & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if (!is_continuation(text[i])) return 0;
        code = code << 6 | ((unsigned char)text[i] & 0x3fU);
    }
    return code >= least[length] && is_printable(code) ? length : 0;
}

void text_sanitize(char *text) {
    while (*text) {
        const int length = printable_length(text);
        if (length == 0) *text = '?';
        text += length ? length : 1;
    }
}

bool text_is_clean(const char *text) {
    for (int length = 1; *text && length > 0; text += length) length = printable_length(text);
    return !*text;
}

int text_width(const char *text) {
    int width = 0;
    for (; *text; text++) width += !is_continuation(*text);
    return width;
}

void phrase_append(struct phrase *phrase, const char *format, ...) {
    const size_t used = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase->text + used, sizeof phrase->text - used, format, arguments);
    va_end(arguments);
}

/* Three significant digits, or more if the whole part has them. */
static struct phrase quantity(double value, const char *unit) {
    struct phrase phrase = {""};
    phrase_append(&phrase, "%.*f %s", (value < 99.95) + (value < 9.995), value, unit);
    return phrase;
}

struct phrase phrase_seconds(double seconds) {
    if (seconds < 0.9995e-3) return quantity(seconds * 1e6, "us");
    return seconds < 0.9995 ? quantity(seconds * 1e3, "ms") : quantity(seconds, "s");
}

struct phrase phrase_duration(double seconds) {
    struct phrase phrase = {""};
    const double whole = round(seconds), minutes = round(seconds / 60);
    if (whole < 60)
        phrase_append(&phrase, "%.*f s", whole < 10 && whole != seconds, seconds);
    else if (whole < 3600)
        phrase_append(&phrase, "%.0f min %.0f s", floor(whole / 60), fmod(whole, 60));
    else
        phrase_append(&phrase, "%.0f h %.0f min", floor(minutes / 60), fmod(minutes, 60));
    return phrase;
}

struct phrase phrase_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++) bytes /= 1024;
    if (unit > 0) return quantity(bytes, units[unit]);
    struct phrase phrase = {""};
    phrase_append(&phrase, "%.0f B", bytes);
    return phrase;
}

struct phrase phrase_count(int64_t count, const char *noun) {
    struct phrase phrase = {""};
    phrase_append(&phrase, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
    return phrase;
}

#include "base/text/printable.h"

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

int text_decode(const char *text, uint32_t *code) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint32_t lead = *code = (unsigned char)*text;
    if (lead < 0xc0 || lead >= 0xf8) return 1;
    const int length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    uint32_t whole = lead & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if (!is_continuation(text[i])) return 1;
        whole = whole << 6 | ((unsigned char)text[i] & 0x3fU);
    }
    if (whole < least[length]) return 1;
    *code = whole;
    return length;
}

bool text_sanitize(char *text) {
    bool changed = false;
    while (*text) {
        uint32_t code = 0;
        const int length = text_decode(text, &code);
        if (is_printable(code) && (length > 1 || code < 0x80)) {
            text += length;
        } else {
            *text++ = '?';
            changed = true;
        }
    }
    return changed;
}

int text_width(const char *text) {
    int width = 0;
    for (; *text; text++) width += !is_continuation(*text);
    return width;
}

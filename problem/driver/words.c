#include "problem/driver/words.h"

#include <string.h>
#include <strings.h>

#include "base/arithmetic.h"

enum { ESCAPE = 0x1b, DROPPED = 0 };

/* Ranges of characters, in UTF-8, that stand for one of ASCII or for nothing. */
static const struct {
    const char *first, *last;
    char plain;
} lookalikes[] = {
    {u8"\u00a0", u8"\u00a0", ' '},     {u8"\u00ad", u8"\u00ad", DROPPED}, {u8"\u2000", u8"\u200a", ' '},
    {u8"\u200b", u8"\u200f", DROPPED}, {u8"\u2010", u8"\u2015", '-'},     {u8"\u2018", u8"\u201b", '\''},
    {u8"\u201c", u8"\u201f", '"'},     {u8"\u202f", u8"\u202f", ' '},     {u8"\u2060", u8"\u2060", DROPPED},
    {u8"\u2212", u8"\u2212", '-'},     {u8"\u3000", u8"\u3000", ' '},     {u8"\ufeff", u8"\ufeff", DROPPED},
};

/* The same, for the bytes of Windows-1252. */
static char from_windows_1252(char byte) {
    switch ((unsigned char)byte) {
    case 0x91:
    case 0x92: return '\'';
    case 0x93:
    case 0x94: return '"';
    case 0x96:
    case 0x97: return '-';
    case 0xa0: return ' ';
    default: return byte;
    }
}

/* The length of the UTF-8 sequence that starts here, or 1 if none does. */
static size_t sequence_length(const char *text) {
    const unsigned char lead = (unsigned char)*text;
    const size_t length = 1U + (lead >= 0xc2) + (lead >= 0xe0) + (lead >= 0xf0);
    for (size_t i = 1; i < length; i++)
        if (((unsigned char)text[i] & 0xc0) != 0x80) return 1;
    return length;
}

/* Copies the character at `*from`, which is not ASCII, or the one that it stands for. */
static void clean_character(const char **from, char **to) {
    const char *character = *from;
    const size_t length = sequence_length(character);
    *from += length;
    if (length == 1) {
        *(*to)++ = from_windows_1252(*character);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
        if (strncmp(character, lookalikes[i].first, length) >= 0 &&
            strncmp(character, lookalikes[i].last, length) <= 0) {
            if (lookalikes[i].plain != DROPPED) *(*to)++ = lookalikes[i].plain;
            return;
        }
    memmove(*to, character, length);
    *to += length;
}

static const char *skip_escape_sequence(const char *text) {
    text++;
    if (*text == '[')
        text += 1 + strspn(text + 1, "0123456789:;<=>?");
    else if (*text == '(')
        text++;
    return *text ? text + 1 : text;
}

void driver_line_clean(char *line) {
    const char *from = line;
    char *to = line;
    while (*from) {
        if ((unsigned char)*from >= 0x80) {
            clean_character(&from, &to);
        } else if (*from == ESCAPE) {
            from = skip_escape_sequence(from);
        } else if (*from == '\\' && from > line && from[-1] == '-') {
            from++; /* a flag such as -! or -&, escaped for a shell */
        } else if (*from == '\n') {
            *to++ = *from++;
            from += strspn(from, " \t>"); /* a shell's prompt for a continued line */
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

static bool is_blank(char c) { return c != '\0' && (unsigned char)c <= ' '; }
static bool is_quote(char c) { return c == '"' || c == '\'' || c == '`'; }

static struct driver_word unquoted(struct driver_word word) {
    while (word.length > 0 && is_quote(word.text[0])) word.text++, word.length--;
    while (word.length > 0 && is_quote(word.text[word.length - 1])) word.length--;
    return word;
}

/* An empty word at the start of the next one. */
static struct driver_word skip_blanks(const char *text) {
    bool follows_break = false;
    for (;;) {
        for (; is_blank(*text); text++) follows_break |= *text == '\n';
        if (*text != '#') return (struct driver_word){text, 0, follows_break};
        text += strcspn(text, "\n");
    }
}

static struct driver_word finish_word(struct driver_word word, const char **cursor) {
    const char *end = word.text;
    while ((unsigned char)*end > ' ' && *end != ';') end++;
    if (*word.text == ';') end++;
    *cursor = end;
    word.length = (int)(end - word.text);
    return word.length > 0 ? unquoted(word) : (struct driver_word){0};
}

struct driver_word word_next(const char **cursor) {
    struct driver_word word;
    do word = finish_word(skip_blanks(*cursor), cursor);
    while (word.text && word.length == 0);
    return word;
}

struct driver_word word_next_value(const char **cursor) {
    const struct driver_word start = skip_blanks(*cursor);
    const char *close = is_quote(*start.text) ? strchr(start.text + 1, *start.text) : NULL;
    if (!close) return finish_word(start, cursor);
    *cursor = close + 1;
    return (struct driver_word){start.text + 1, (int)(close - start.text - 1), start.follows_break};
}

struct driver_word word_tail(struct driver_word word, int offset) {
    return unquoted((struct driver_word){word.text + offset, word.length - offset, false});
}

bool word_is(struct driver_word word, const char *text) {
    return (size_t)word.length == strlen(text) && word_starts_with(word, text);
}

bool word_starts_with(struct driver_word word, const char *text) {
    const size_t length = strlen(text);
    return word.text && (size_t)word.length >= length && strncasecmp(word.text, text, length) == 0;
}

bool word_ends_with(struct driver_word word, const char *text) {
    const size_t length = strlen(text);
    return word.text && (size_t)word.length >= length &&
           strncasecmp(word.text + word.length - length, text, length) == 0;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool word_looks_like_flag(struct driver_word word) {
    return word.length >= 2 && word.text[0] == '-' && !is_digit(word.text[1]);
}

bool word_is_shell_operator(struct driver_word word) {
    const int first = word.length > 1 && is_digit(word.text[0]) && word.text[1] == '>';
    return word.length > 0 && strchr(";&|<>", word.text[first]);
}

bool word_to_integer(struct driver_word word, int64_t *value) {
    if (word.length == 0) return false;
    const bool negative = word.text[0] == '-';
    const int first = negative || word.text[0] == '+';
    int64_t magnitude = 0;
    for (int i = first; i < word.length; i++) {
        if (!is_digit(word.text[i])) return false;
        magnitude = saturating_add(saturating_multiply(magnitude, 10), word.text[i] - '0');
    }
    *value = negative ? -magnitude : magnitude;
    return first < word.length;
}

#include "problem/driver/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arithmetic.h"
#include "base/text/printable.h"

enum { ESCAPE = 0x1b, DROPPED = 0 };

/* Ranges of characters that stand for one of ASCII or for nothing. The first five are bytes of Windows-1252.
 */
static const struct {
    uint32_t first, last;
    char plain;
} lookalikes[] = {
    {0x91, 0x92, '\''},     {0x93, 0x94, '"'},     {0x96, 0x97, '-'},         {0xa0, 0xa0, ' '},
    {0xad, 0xad, DROPPED},  {0x2000, 0x200a, ' '}, {0x200b, 0x200f, DROPPED}, {0x2010, 0x2015, '-'},
    {0x2018, 0x201b, '\''}, {0x201c, 0x201f, '"'}, {0x202f, 0x202f, ' '},     {0x2060, 0x2060, DROPPED},
    {0x2212, 0x2212, '-'},  {0x3000, 0x3000, ' '}, {0xfeff, 0xfeff, DROPPED},
};

/* Copies the character at `*from`, which is not ASCII, or the one that it stands for. */
static void clean_character(const char **from, char **to) {
    const char *character = *from;
    uint32_t code = 0;
    const size_t length = (size_t)text_decode(character, &code);
    *from += length;
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
        if (code >= lookalikes[i].first && code <= lookalikes[i].last) {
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

const struct name *word_look_up(struct driver_word word, const struct name *table) {
    while (table->name && !word_is(word, table->name)) table++;
    return table->name ? table : NULL;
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

bool word_looks_like_flag(struct driver_word word) {
    return word.length >= 2 && word.text[0] == '-' && !isdigit((unsigned char)word.text[1]);
}

bool word_is_shell_operator(struct driver_word word) {
    const int first = word.length > 1 && isdigit((unsigned char)word.text[0]) && word.text[1] == '>';
    return word.length > 0 && strchr(";&|<>", word.text[first]);
}

bool word_to_integer(struct driver_word word, int64_t *value) {
    if (word.length == 0) return false;
    char *end = NULL;
    *value = max64(strtoll(word.text, &end, 10), -INT64_MAX);
    return end == word.text + word.length;
}

#include "frontend/logs/scan.h"

#include <ctype.h>
#include <string.h>

#include "base/arithmetic.h"

static void advance(struct driver_word *word, int count) {
    word->text += count;
    word->length -= count;
}

struct driver_word word_of(const char *text) {
    return (struct driver_word){text, (int)strlen(text), false};
}

struct driver_word word_find(struct driver_word word, const char *text) {
    const char *found = word.text ? memmem(word.text, (size_t)word.length, text, strlen(text)) : NULL;
    if (!found) return (struct driver_word){0};
    advance(&word, (int)(found - word.text));
    return word;
}

bool scan_text(struct driver_word *word, const char *text) {
    if (!word_starts_with(*word, text)) return false;
    advance(word, (int)strlen(text));
    return true;
}

bool scan_name(struct driver_word *word, const struct name *table, int *value) {
    while (table->name && !scan_text(word, table->name)) table++;
    if (table->name) *value = table->value;
    return table->name != NULL;
}

static bool starts_with_digit(struct driver_word word) {
    return word.length > 0 && isdigit((unsigned char)*word.text);
}

bool scan_number(struct driver_word *word, int64_t *value) {
    if (!starts_with_digit(*word)) return false;
    for (*value = 0; starts_with_digit(*word); advance(word, 1))
        *value = saturating_add(saturating_multiply(*value, 10), *word->text - '0');
    return true;
}

int scan_numbers(struct driver_word *word, char separator, int64_t *values, int capacity) {
    int count = 0;
    for (struct driver_word rest = *word; count < capacity && scan_number(&rest, &values[count]);) {
        count++;
        *word = rest;
        if (!scan_text(&rest, (char[]){separator, '\0'})) break;
    }
    return count;
}

struct driver_word scan_piece(struct driver_word *word, char separator) {
    struct driver_word piece = *word;
    *word = word_find(*word, (char[]){separator, '\0'});
    piece.length -= word->length;
    if (word->text) advance(word, 1);
    return piece;
}

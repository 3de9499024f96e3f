/* Taking a word of a log apart. Each function consumes the front of a word, in any letter case, and leaves
 * the word alone if it returns false. */
#ifndef CONVOY_FRONTEND_LOGS_SCAN_H
#define CONVOY_FRONTEND_LOGS_SCAN_H

#include "problem/driver/words.h"

struct driver_word word_of(const char *text);

/* From the first place of `text` in a word on, or a null word. */
struct driver_word word_find(struct driver_word word, const char *text);

bool scan_text(struct driver_word *word, const char *text);

/* The first of the table's names that the word starts with. */
bool scan_name(struct driver_word *word, const struct name *table, int *value);

/* Digits. The value sticks at INT64_MAX. */
bool scan_number(struct driver_word *word, int64_t *value);

/* At most `capacity` numbers with a separator between them. Returns how many. */
int scan_numbers(struct driver_word *word, char separator, int64_t *values, int capacity);

/* The text up to a separator, or all of it. The word is null after its last piece, which may be empty. */
struct driver_word scan_piece(struct driver_word *word, char separator);

#endif

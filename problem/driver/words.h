/* The words of a driver line, after a terminal, a shell, a browser or a word processor has had it. The
 * programs that read such lines stay in the C locale. */
#ifndef CONVOY_PROBLEM_DRIVER_WORDS_H
#define CONVOY_PROBLEM_DRIVER_WORDS_H

#include "base/names.h"

/* A piece of a line, without a terminator. */
struct driver_word {
    const char *text; /* null past the last word */
    int length;
    bool follows_break; /* it is the first after a newline */
};

/* The arguments of "%.*s" for a word in a message, which a long word must not crowd out. */
#define WORD_SHOWN(word) ((word).length < 60 ? (word).length : 60), (word).text

/* Removes colour codes and invisible characters in place, and turns the typographic kinds of space, dash and
 * quote into ASCII. The functions below expect a line that has been through this. */
void driver_line_clean(char *line);

/* Takes the next word, without the quotes around it. Passes over comments. A semicolon is a word. */
struct driver_word word_next(const char **cursor);

/* As word_next, except that text between a pair of quotes is one word, even if it is empty or has blanks. */
struct driver_word word_next_value(const char **cursor);

/* The part of a word from `offset` on, without the quotes around it. */
struct driver_word word_tail(struct driver_word word, int offset);

/* These four ignore letter case. */
bool word_is(struct driver_word word, const char *text);
const struct name *word_look_up(struct driver_word word,
                                const struct name *table); /* null if it is not there */
bool word_starts_with(struct driver_word word, const char *text);
bool word_ends_with(struct driver_word word, const char *text);

bool word_looks_like_flag(struct driver_word word);

/* A shell's separator, pipe or redirection. */
bool word_is_shell_operator(struct driver_word word);

/* Reads a whole decimal number. Its magnitude sticks at INT64_MAX. */
bool word_to_integer(struct driver_word word, int64_t *value);

#endif

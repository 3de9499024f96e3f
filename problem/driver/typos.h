/* Slips of the hand that would give another layer, or none, if a line were only read word by word. */
#ifndef CONVOY_PROBLEM_DRIVER_TYPOS_H
#define CONVOY_PROBLEM_DRIVER_TYPOS_H

#include "problem/driver/layer.h"

/* What the values of a command do not tell of how it was typed. Start from all zeros. */
struct typing {
    uint64_t fields, repeated; /* bit 1 << field for each that was set, and for each that was set again */
    const struct driver_flag *other_case[FIELDS]; /* a flag that would have changed the field in that case */
};

void typing_note(struct typing *typing, const struct flag_word *given);

/* Fails if a flag that others call for is absent, and one that has no effect seems to stand in its place. */
convoy_status typing_check(const struct typing *typing, const struct driver_values *values);

/* No command starts between `cursor` and `end`. Fails if that text begins as the rest of one that was
 * wrapped, and `fields` then has a bit for each that it sets. */
convoy_status typos_check_not_wrapped(const char *cursor, const char *end, uint64_t *fields);

/* Fails if such text holds a convolution whose first words are amiss. */
convoy_status typos_check_passed_over(const char *cursor, const char *end);

/* Fails if the word after MIOpenDriver, which `cursor` follows, is a slip for a convolution's. */
convoy_status typos_check_operator(struct driver_word word, const char *cursor);

/* Whether a word is within two slips of a convolution's name with a type, as convf16 is. */
bool typos_resembles_type(struct driver_word word);

#endif

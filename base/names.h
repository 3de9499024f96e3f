/* Tables that give names to the values of an enum, and comma-separated lists of names. */
#ifndef CONVOY_BASE_NAMES_H
#define CONVOY_BASE_NAMES_H

#include <convoy.h>
#include <stdbool.h>

/* A table is an array of these that ends with a null name. */
struct name {
    const char *name;
    int value;
};

/* The first name of `value`, or null. */
const char *name_of(const struct name *table, int value);

/* Looks `text` up in any letter case. The error names `source`, such as a variable, and the valid names. */
convoy_status name_parse(const struct name *table, const char *source, const char *text, int *value);

/* Copies the next item of a comma-separated list, without blanks around it and cut to fit, and moves
 * `*list` past it. Skips empty items, and returns false at the end. */
bool name_list_next(const char **list, char *item, size_t capacity);

#endif

/* Reading a program's arguments with getopt_long, by one table that also gives the help. */
#ifndef CONVOY_FRONTEND_ARGUMENTS_H
#define CONVOY_FRONTEND_ARGUMENTS_H

#include "base/names.h"

enum exit_status { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

/* A table is an array of these that ends with a row of zeros. A row without a name is a heading of the help.
 */
struct option_row {
    const char *name;  /* with its two dashes */
    const char *value; /* what the help calls it; null for a switch */
    const char *help;

    /* `field` lies `offset` bytes into the program's own struct. */
    convoy_status (*read)(const struct option_row *row, const char *text, void *field);
    size_t offset;

    int64_t least, most;      /* for option_integer */
    const struct name *names; /* for option_name */
    unsigned groups;          /* of commands that take it; 0 for all */
};

/* Readers, for a bool, a const char *, an int64_t, an int and an int32_t. */
convoy_status option_switch(const struct option_row *row, const char *text, void *field);
convoy_status option_text(const struct option_row *row, const char *text, void *field);
convoy_status option_integer(const struct option_row *row, const char *text, void *field);
convoy_status option_name(const struct option_row *row, const char *text, void *field);
convoy_status option_find_mode(const struct option_row *row, const char *text, void *field);

/* By the text before any equals sign, or null. */
const struct option_row *option_named(const struct option_row *table, const char *text);

struct syntax {
    const struct option_row *table; /* with a row for --help, which -h stands for too */
    unsigned groups;                /* that this command takes */
    const char *short_option_hint;  /* optional; ends the error for an unknown option with one dash */

    /* Optional. Whether this operand and all after it belong to another reader. `next` may be null. */
    bool (*starts_rest)(const char *operand, const char *next);
};

struct operand_list {
    char **words;
    int count;
    int rest; /* how many of those, at the end, belong to another reader */
};

/* Passes over argv[0], and moves the operands up behind it. Options may come among them, until "--". Nothing
 * after
 * --help is read. */
convoy_status arguments_read(const struct syntax *syntax, int argc, char **argv, void *options,
                             struct operand_list *operands);

/* On standard output. */
void arguments_print_help(const struct option_row *table, unsigned groups);

#endif

/* The program's commands. Adding one takes a file, a line here and a row in main.c. */
#ifndef CONVOY_CLI_COMMAND_H
#define CONVOY_CLI_COMMAND_H

#include "cli/options.h"

struct command {
    const char *name;
    const char *operands;    /* for the usage line, if they are not those of OPTIONS_INPUT */
    const char *summary;     /* one line */
    const char *description; /* for --help, wrapped, with examples */
    unsigned option_groups;  /* of enum option_group; with OPTIONS_INPUT it takes files or a driver command */
    enum exit_status (*run)(const struct options *options); /* tells of its own failures */
};

extern const struct command problems_command, run_command, find_command, tune_command, db_command,
    solvers_command, doctor_command;

#endif

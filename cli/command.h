/* The program's commands. Adding one takes a file, a line here and a row in main.c. */
#ifndef CONVOY_CLI_COMMAND_H
#define CONVOY_CLI_COMMAND_H

#include "cli/options.h"
#include "frontend/json.h"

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

/* These tell the error text. For the second, an invalid option or variable is wrong usage. */
enum exit_status command_fail(void);
enum exit_status command_refuse(convoy_status status);

/* A command gives its results both to people and to this document, and only one of them is printed. Without
 * --json it is null, which takes keys as any object does, and keeps none. */
cJSON *command_begin(const struct options *options);

/* Tells of a failed `status`, prints the document unless it is empty, and gives the exit status. `has_errors`
 * is for those that have been told, and after which the work went on. */
enum exit_status command_end(const struct options *options, cJSON *document, convoy_status status,
                             bool has_errors);

#endif

/* The one table of the program's options: how they are read, and their help. */
#ifndef CONVOY_CLI_OPTIONS_H
#define CONVOY_CLI_OPTIONS_H

#include "cli/onnx/shapes.h"
#include "frontend/arguments.h"
#include "frontend/text.h"
#include "problem/driver/read.h"

/* A command takes whole groups of options. --json and --help are for every command. */
enum option_group {
    OPTIONS_INPUT = 1 << 0,
    OPTIONS_DEVICE = 1 << 1,
    OPTIONS_PLANNING = 1 << 2,
    OPTIONS_DB = 1 << 3,
    OPTIONS_TUNING = 1 << 4
};

struct options {
    bool json, help;
    struct driver_overrides overrides;
    struct given_shapes shapes;
    convoy_context_options context;
    convoy_plan_options plan;
    const char *db;
    bool dry_run;
    double budget; /* in seconds; 0 for none */
    const char *report;
    bool mpi;

    struct operand_list operands; /* paths, or if there is a rest, the words of one driver command */
};

/* Reads the arguments of a command, the first of which is its name, and reorders them. Everything from
 * the first word of a driver command on belongs to that command, except --help. */
convoy_status options_parse(int count, char **arguments, unsigned groups, struct options *options);

extern const struct option_row option_table[];

/* One of the library's errors, with the option that the user typed in the place of a leading "options.x". */
struct phrase options_reword(const char *error);

#endif

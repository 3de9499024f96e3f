/* Reads MIOpenDriver commands out of a line of a log. doc/driver-lines.md describes the format. */
#ifndef CONVOY_PROBLEM_DRIVER_READ_H
#define CONVOY_PROBLEM_DRIVER_READ_H

#include "problem/driver/flags.h"
#include "problem/problem.h"

enum { PASSES = 3, ALL_PASSES = (1 << PASSES) - 1 };

/* What replaces a command's own values. All zero replaces nothing. */
struct driver_overrides {
    bool has_layout, has_batch;
    bool constant_filter;
    enum convoy_layout layout; /* of all three tensors */
    int64_t batch;
    enum convoy_dtype dtype; /* of every tensor */
    unsigned passes;         /* bit 1 << pass for each */
};

struct driver_command {
    /* The layer in each pass that the command asks for. They are valid, and two that are equal have equal
     * bytes. Only a pass that uses a part of the epilogue or a constant filter has it. */
    struct driver_problem {
        convoy_problem layer;
        bool constant_filter;
        bool allow_tf32;
    } problems[PASSES];
    int count;
    int64_t calls;   /* 0 for a line that records a search and not a call */
    uint64_t fields; /* bit 1 << field for each that a flag set */
};

enum driver_result {
    DRIVER_END,            /* the rest of the line holds no command */
    DRIVER_CONVOLUTION,    /* `command` has been filled in */
    DRIVER_OTHER_OPERATOR, /* such as bnorm or pool */
    DRIVER_REFUSED,        /* the error text says why */
    DRIVER_WRAPPED /* likewise, for flags that seem to continue the line above; `command` has their `fields`
                    */
};

struct driver_values;

/* The command that some values make, wherever they are from. Leaves `fields` alone, and changes the values.
 */
convoy_status driver_command_of(const struct driver_overrides *overrides, struct driver_values *values,
                                struct driver_command *command);

/* Cleans a line in place as driver_line_clean does, and frees its commands from the quotes or Markdown around
 * them. */
void driver_line_prepare(char *line);

/* Reads the next command at `*cursor`, in a line that has been through driver_line_prepare, and moves past
 * it. Call it until DRIVER_END, since a line may hold several. A newline in the line continues the command.
 */
enum driver_result driver_read(const struct driver_overrides *overrides, const char **cursor,
                               struct driver_command *command);

#endif

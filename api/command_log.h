/* CONVOY_LOG_COMMANDS: each problem as a driver line, for the command line to read back. */
#ifndef CONVOY_API_COMMAND_LOG_H
#define CONVOY_API_COMMAND_LOG_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/log.h"

/* All zeros are a log that is off. */
struct command_log {
    enum log_destination { TO_NOWHERE, TO_STDERR, TO_FILE } destination;
    int descriptor;
    const struct log *log;
    atomic_bool has_warned;
};

/* A file that cannot be opened is an error, and leaves `commands` as it was. */
convoy_status command_log_open(const char *option, const struct log *log, struct command_log *commands);
void command_log_close(struct command_log *commands);

/* Logs a valid layer: one call of it, or else only that it was planned. Never allocates. A line is one write,
 * so threads and processes can share a file. A write that fails gets one warning and fails no convolution. */
void command_log_write(struct command_log *commands, const convoy_problem *layer, bool constant_filter,
                       bool is_call);

#endif

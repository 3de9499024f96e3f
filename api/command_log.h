/* CONVOY_LOG_COMMANDS: each problem as a driver line, for the command line to read back. */
#ifndef CONVOY_API_COMMAND_LOG_H
#define CONVOY_API_COMMAND_LOG_H

#include <stdbool.h>

#include "base/log.h"

struct command_log;

/* Gives null if the variable is unset or off. A file that cannot be opened is an error. */
convoy_status command_log_open(const struct log *log, struct command_log **commands);

/* Null is fine. */
void command_log_close(struct command_log *commands);

/* Logs a valid layer: one call of it, or else only that it was planned. Never allocates, and does nothing if
 * `commands` is null. A line is one write, so threads and processes can share a file. A write that fails
 * gets one warning and fails no convolution. */
void command_log_write(struct command_log *commands, const convoy_problem *layer, bool constant_filter,
                       bool is_call);

#endif

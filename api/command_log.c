#include "api/command_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/file_limit.h"
#include "base/memory.h"
#include "base/names.h"
#include "problem/driver/write.h"

enum destination { NOWHERE, STANDARD_ERROR, NAMED_FILE };

struct command_log {
    struct log log;
    enum destination destination;
    int descriptor;
    atomic_bool has_warned;
};

/* The switches include MIOpen's, lest a habit from there create a file named "enabled". */
static enum destination destination_of(const char *value) {
    static const struct name switches[] = {{"0", NOWHERE},
                                           {"off", NOWHERE},
                                           {"no", NOWHERE},
                                           {"false", NOWHERE},
                                           {"disable", NOWHERE},
                                           {"disabled", NOWHERE},
                                           {"1", STANDARD_ERROR},
                                           {"on", STANDARD_ERROR},
                                           {"yes", STANDARD_ERROR},
                                           {"true", STANDARD_ERROR},
                                           {"enable", STANDARD_ERROR},
                                           {"enabled", STANDARD_ERROR},
                                           {"stderr", STANDARD_ERROR},
                                           {NULL, 0}};
    if (!value) return NOWHERE;
    for (const struct name *each = switches; each->name; each++)
        if (strcasecmp(value, each->name) == 0) return (enum destination)each->value;
    return NAMED_FILE;
}

convoy_status command_log_open(const struct log *log, struct command_log **commands) {
    *commands = NULL;
    const char *value = variable_value(VARIABLE_LOG_COMMANDS);
    const enum destination destination = destination_of(value);
    if (destination == NOWHERE) return CONVOY_OK;

    struct command_log *opened = memory_allocate(1, sizeof *opened);
    if (!opened) return CONVOY_OUT_OF_MEMORY;
    opened->log = *log;
    opened->destination = destination;
    opened->descriptor = destination == NAMED_FILE
                             ? open(value, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666)
                             : STDERR_FILENO;
    if (opened->descriptor < 0) {
        error_set("%s is \"%.1000s\", but must be 0, 1 for standard error, or a file that can be written: %s",
                  variable_name(VARIABLE_LOG_COMMANDS), value, strerror(errno));
        memory_free(opened);
        return CONVOY_INVALID;
    }
    *commands = opened;
    return CONVOY_OK;
}

void command_log_close(struct command_log *commands) {
    if (commands && commands->destination == NAMED_FILE) close(commands->descriptor);
    memory_free(commands);
}

void command_log_write(struct command_log *commands, const convoy_problem *layer, bool constant_filter,
                       bool is_call) {
    if (!commands) return;
    char line[sizeof "MIOpenDriver \n" + DRIVER_LINE_CAPACITY];
    const int length =
        snprintf(line, sizeof line, "MIOpenDriver %s\n", driver_write(layer, constant_filter, is_call).text);
    const struct file_limit_guard guard = file_limit_guard_begin();
    ssize_t written = 0;
    do written = write(commands->descriptor, line, (size_t)length);
    while (written < 0 && errno == EINTR);
    file_limit_guard_end(&guard, written < 0);
    if (written != length && !atomic_exchange(&commands->has_warned, true))
        log_message(&commands->log, CONVOY_LOG_WARNING, "the log of %s is missing lines: %s",
                    variable_name(VARIABLE_LOG_COMMANDS),
                    written < 0 ? strerror(errno) : "a write fell short");
}

#include "api/command_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/error.h"
#include "base/file_limit.h"
#include "base/names.h"
#include "problem/driver/write.h"

/* The switches include MIOpen's, lest a habit from there create a file named "enabled". */
static enum log_destination destination_of(const char *value) {
    static const struct name switches[] = {{"0", TO_NOWHERE},       {"off", TO_NOWHERE},
                                           {"no", TO_NOWHERE},      {"false", TO_NOWHERE},
                                           {"disable", TO_NOWHERE}, {"disabled", TO_NOWHERE},
                                           {"1", TO_STDERR},        {"on", TO_STDERR},
                                           {"yes", TO_STDERR},      {"true", TO_STDERR},
                                           {"enable", TO_STDERR},   {"enabled", TO_STDERR},
                                           {"stderr", TO_STDERR},   {NULL, 0}};
    if (!value) return TO_NOWHERE;
    for (const struct name *each = switches; each->name; each++)
        if (strcasecmp(value, each->name) == 0) return (enum log_destination)each->value;
    return TO_FILE;
}

convoy_status command_log_open(const char *option, const struct log *log, struct command_log *commands) {
    const struct setting setting = setting_choose(option, "options.log_commands", VARIABLE_LOG_COMMANDS);
    const char *value = setting.text;
    const enum log_destination destination = destination_of(value);
    const int descriptor =
        destination == TO_FILE ? open(value, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666) : STDERR_FILENO;
    if (descriptor < 0)
        return FAIL(
            CONVOY_INVALID,
            "%s is \"%.1000s\", but must be 0, 1 for standard error, or a file that can be written: %s",
            setting.source, value, strerror(errno));
    *commands = (struct command_log){destination, descriptor, .log = log};
    return CONVOY_OK;
}

void command_log_close(struct command_log *commands) {
    if (commands->destination == TO_FILE) close(commands->descriptor);
}

void command_log_write(struct command_log *commands, const convoy_problem *layer, bool constant_filter,
                       bool is_call) {
    if (commands->destination == TO_NOWHERE) return;
    char line[sizeof "MIOpenDriver \n" + DRIVER_LINE_CAPACITY];
    const int length =
        snprintf(line, sizeof line, "MIOpenDriver %s\n", driver_write(layer, constant_filter, is_call).text);
    const struct file_limit_guard guard = file_limit_guard_begin();
    ssize_t written = 0;
    do written = write(commands->descriptor, line, (size_t)length);
    while (written < 0 && errno == EINTR);
    file_limit_guard_end(&guard, written < 0);
    if (written != length && !atomic_exchange(&commands->has_warned, true))
        log_message(commands->log, CONVOY_LOG_WARNING, "the log of %s is missing lines: %s",
                    variable_name(VARIABLE_LOG_COMMANDS),
                    written < 0 ? strerror(errno) : "a write fell short");
}

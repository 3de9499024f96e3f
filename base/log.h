/* Messages for people, sent to the caller's hook or to standard error. */
#ifndef CONVOY_BASE_LOG_H
#define CONVOY_BASE_LOG_H

#include "base/error.h"

struct log {
    enum convoy_log_level level;
    convoy_log_hook hook; /* null for standard error */
    void *data;
};

PRINTF_LIKE(3) void log_message(const struct log *log, enum convoy_log_level level, const char *format, ...);

#endif

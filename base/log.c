#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text/printable.h"

void log_message(const struct log *log, enum convoy_log_level level, const char *format, ...) {
    if (level > log->level) return;
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_sanitize(message);
    if (log->hook)
        log->hook(log->data, (int32_t)level, message);
    else
        (void)fprintf(stderr, "convoy: %s%s\n", level == CONVOY_LOG_WARNING ? "warning: " : "", message);
}

/* Errors: a status that travels up, and its text, kept for each thread. */
#ifndef CONVOY_BASE_ERROR_H
#define CONVOY_BASE_ERROR_H

#include <convoy.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Sets this thread's error text. The arguments may include error_text() itself. */
PRINTF_LIKE(1) void error_set(const char *format, ...);

/* Sets the error text and gives `status`. A macro, so that analysers see which status comes back. */
#define FAIL(status, ...) (error_set(__VA_ARGS__), (status))

const char *error_text(void);

#endif

/* Writing to people: messages and progress on standard error, and colour. All text is sanitised. */
#ifndef CONVOY_FRONTEND_TERMINAL_H
#define CONVOY_FRONTEND_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_WARNING, STYLE_BAD };

/* The style shows only on a terminal, and only without NO_COLOR. A newline may end the format. Write errors
 * are left in the stream, for one check at the end. */
PRINTF_LIKE(3) void terminal_print(FILE *stream, enum style style, const char *format, ...);

/* From now on, that prints nothing on standard output, which is left to JSON. */
void terminal_silence_output(void);

/* One line on standard error, after the program's name. */
PRINTF_LIKE(3) void terminal_message(enum style style, const char *label, const char *format, ...);
#define terminal_error(...) terminal_message(STYLE_BAD, "error", __VA_ARGS__)
#define terminal_warning(...) terminal_message(STYLE_WARNING, "warning", __VA_ARGS__)

/* A convoy_log_hook that keeps the library's messages clear of the progress line, from any thread. */
void terminal_log(void *data, int32_t level, const char *message);

/* Shows a line that the next one, or any other output, replaces. Only if standard error is a terminal. */
PRINTF_LIKE(1) void terminal_progress(const char *format, ...);
void terminal_end_progress(void);
bool terminal_shows_progress(void);

/* Flushes standard output. If anything could not be written, it says so and returns false. */
bool terminal_flush(void);

#endif

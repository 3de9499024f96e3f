#include "frontend/terminal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "frontend/text.h"

enum { MESSAGE_CAPACITY = 8192, USUAL_COLUMNS = 80 };

static bool progress_is_shown; /* guarded by the lock of stderr */
static bool output_is_silenced;

void terminal_silence_output(void) { output_is_silenced = true; }

static bool takes_escapes(FILE *stream) {
    const char *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static bool takes_colour(FILE *stream) {
    const char *no_colour = getenv("NO_COLOR");
    return !(no_colour && *no_colour) && takes_escapes(stream);
}

static void print_styled(FILE *stream, enum style style, const char *format, va_list arguments) {
    static const int codes[] = {
        [STYLE_BOLD] = 1, [STYLE_DIM] = 2, [STYLE_GOOD] = 32, [STYLE_WARNING] = 33, [STYLE_BAD] = 31};
    if (stream == stdout && output_is_silenced) return;
    char text[MESSAGE_CAPACITY];
    (void)vsnprintf(text, sizeof text, format, arguments);
    const bool ends_line = *format && format[strlen(format) - 1] == '\n';
    if (ends_line) text[strlen(text) - 1] = '\0';
    text_sanitize(text);

    terminal_end_progress();
    if (style != STYLE_PLAIN && takes_colour(stream))
        (void)fprintf(stream, "\033[%dm%s\033[0m", codes[style], text);
    else
        (void)fputs(text, stream);
    if (ends_line) (void)fputc('\n', stream);
}

void terminal_print(FILE *stream, enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_styled(stream, style, format, arguments);
    va_end(arguments);
}

void terminal_message(enum style style, const char *label, const char *format, ...) {
    terminal_print(stderr, STYLE_PLAIN, "%s: ", program_invocation_short_name);
    terminal_print(stderr, style, "%s: ", label);
    va_list arguments;
    va_start(arguments, format);
    print_styled(stderr, STYLE_PLAIN, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
}

void terminal_log(void *data, int32_t level, const char *message) {
    (void)data;
    flockfile(stderr);
    if (level == CONVOY_LOG_WARNING)
        terminal_warning("%s", message);
    else
        terminal_print(stderr, STYLE_DIM, "%s: %s\n", program_invocation_short_name, message);
    funlockfile(stderr);
}

bool terminal_shows_progress(void) { return takes_escapes(stderr); }

void terminal_progress(const char *format, ...) {
    if (!terminal_shows_progress()) return;
    char text[MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    /* A line that wraps could not be taken back. */
    struct winsize size = {0};
    const size_t columns =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_COLUMNS;
    if (columns <= sizeof text) text[columns - 1] = '\0';
    text_sanitize(text);
    flockfile(stderr);
    (void)fprintf(stderr, "\r%s\033[K", text);
    (void)fflush(stderr);
    progress_is_shown = true;
    funlockfile(stderr);
}

void terminal_end_progress(void) {
    flockfile(stderr);
    if (progress_is_shown) {
        (void)fputs("\r\033[K", stderr);
        (void)fflush(stderr);
    }
    progress_is_shown = false;
    funlockfile(stderr);
}

bool terminal_flush(void) {
    const bool flushed = fflush(stdout) == 0;
    if (flushed && !ferror(stdout)) return true;
    terminal_error("could not write to standard output%s%s", flushed ? "" : ": ",
                   flushed ? "" : strerror(errno));
    return false;
}

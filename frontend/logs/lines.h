/* The lines of a log, in constant memory: plain or gzipped, in UTF-8 or UTF-16, with any line ending. */
#ifndef CONVOY_FRONTEND_LOGS_LINES_H
#define CONVOY_FRONTEND_LOGS_LINES_H

#include <convoy.h>

/* In bytes, continuations included. */
enum { MAX_LINE_LENGTH = 1 << 20 };

struct lines;

/* "-" is standard input. Neither here nor below does the error text name the path. */
convoy_status lines_open(const char *path, struct lines **lines);
void lines_close(struct lines *lines);

enum line_result {
    LINE_READ,
    LINE_TOO_LONG, /* reading can go on with the next line */
    LINE_END,
    LINE_FAILED /* the error text says why */
};

struct line {
    char *text;     /* the caller may change it until the next call */
    int64_t number; /* from 1 */
};

/* A line that ends with a shell's continuation mark is joined to the next, with a newline for the mark. A
 * lone carriage return, as progress bars write, ends a line without advancing the number. */
enum line_result lines_next(struct lines *lines, struct line *line);

/* In place of lines: the whole text, with a terminator. The caller frees it, even after a failure. */
convoy_status lines_read_whole(struct lines *lines, size_t limit, char **text, size_t *length);

#endif

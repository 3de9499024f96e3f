/* The lines of a log, in constant memory: plain or gzipped, in UTF-8 or UTF-16, with any line ending. */
#ifndef CONVOY_FRONTEND_LINES_H
#define CONVOY_FRONTEND_LINES_H

#include <convoy.h>

/* In bytes, continuations included. */
enum { MAX_LINE_LENGTH = 1 << 20 };

enum { LONGEST_CHARACTER = 3 };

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

/* In place of lines: gives the next character as UTF-8, and returns its bytes. A file that is not UTF-16
 * comes byte by byte. Returns 0 at the end, and -1 with an error text on failure. */
int lines_next_character(struct lines *lines, char text[LONGEST_CHARACTER]);

#endif

#include "frontend/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"

enum { CHUNK_BYTES = 1 << 16, NO_MORE = -1 };

enum encoding { BYTES, UTF16_LITTLE, UTF16_BIG };

struct lines {
    gzFile file; /* zlib passes a file that is not compressed through */
    enum encoding encoding;
    bool has_ended, has_failed;
    bool in_long_line; /* the rest of it is still to be skipped */
    int64_t number;
    size_t next, filled;
    unsigned char chunk[CHUNK_BYTES];
    char text[MAX_LINE_LENGTH + LONGEST_CHARACTER + 1];
};

static bool refill(struct lines *lines) {
    if (lines->has_ended) return false;
    const int count = gzread(lines->file, lines->chunk, sizeof lines->chunk);
    lines->next = 0;
    lines->filled = count > 0 ? (size_t)count : 0;
    if (count > 0) return true;

    const int cause = errno;
    int code = Z_OK;
    (void)gzerror(lines->file, &code);
    lines->has_ended = true;
    lines->has_failed = code != Z_OK;
    if (code == Z_ERRNO)
        error_set("%s", strerror(cause));
    else if (code != Z_OK)
        error_set("the compressed data is %s", code == Z_BUF_ERROR ? "cut short" : "damaged");
    return false;
}

static int peek_byte(struct lines *lines) {
    return lines->next < lines->filled || refill(lines) ? lines->chunk[lines->next] : NO_MORE;
}

/* A byte, or a unit of UTF-16. Every chunk but the last is full, so no unit straddles two. */
static int peek_unit(struct lines *lines) {
    const int first = peek_byte(lines);
    if (lines->encoding == BYTES || first == NO_MORE) return first;
    if (lines->next + 1 == lines->filled) return NO_MORE;
    const int second = lines->chunk[lines->next + 1];
    return lines->encoding == UTF16_LITTLE ? second << 8 | first : first << 8 | second;
}

static int take_unit(struct lines *lines) {
    const int unit = peek_unit(lines);
    if (unit != NO_MORE) lines->next += lines->encoding == BYTES ? 1 : 2;
    return unit;
}

/* By the byte-order mark, or else by the zero half of the first two characters. */
static enum encoding detect_encoding(const unsigned char *bytes, size_t count) {
    if (count < 4) return BYTES;
    if (bytes[0] == 0xff && bytes[1] == 0xfe) return UTF16_LITTLE;
    if (bytes[0] == 0xfe && bytes[1] == 0xff) return UTF16_BIG;
    if (bytes[0] && !bytes[1] && bytes[2] && !bytes[3]) return UTF16_LITTLE;
    return !bytes[0] && bytes[1] && !bytes[2] && bytes[3] ? UTF16_BIG : BYTES;
}

convoy_status lines_open(const char *path, struct lines **lines) {
    const int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return FAIL(CONVOY_INVALID, "%s", strerror(errno));
    struct lines *opened = memory_allocate(1, sizeof *opened);
    if (opened) opened->file = gzdopen(descriptor, "rb");
    if (!opened || !opened->file) {
        close(descriptor);
        memory_free(opened);
        return FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left to read it");
    }
    opened->number = 1;
    if (refill(opened)) opened->encoding = detect_encoding(opened->chunk, opened->filled);
    *lines = opened;
    return CONVOY_OK;
}

void lines_close(struct lines *lines) {
    (void)gzclose(lines->file);
    memory_free(lines);
}

/* Stores a unit as UTF-8 and returns the bytes used. No command needs what lies beyond U+FFFF, so surrogates
 * are not paired. */
static size_t store_unit(enum encoding encoding, int unit, char *text) {
    if (encoding == BYTES || unit < 0x80) {
        text[0] = (char)(unit ? unit : ' ');
        return 1;
    }
    const size_t length = unit < 0x800 ? 2 : 3;
    for (size_t i = length - 1; i > 0; i--, unit >>= 6) text[i] = (char)(0x80 | (unit & 0x3f));
    text[0] = (char)((length == 2 ? 0xc0 : 0xe0) | unit);
    return length;
}

int lines_next_character(struct lines *lines, char text[LONGEST_CHARACTER]) {
    const int unit = take_unit(lines);
    return unit == NO_MORE ? -lines->has_failed : (int)store_unit(lines->encoding, unit, text);
}

/* Whether `unit`, just taken, ends a line. If so, takes the rest of the line ending. */
static bool ends_line(struct lines *lines, int unit) {
    if (unit != '\n' && unit != '\r') return unit == NO_MORE;
    while (unit == '\r' && (peek_unit(lines) == '\r' || peek_unit(lines) == '\n')) unit = take_unit(lines);
    lines->number += unit == '\n';
    return true;
}

/* Puts a newline in the place of a final \ (Unix), ` (PowerShell) or ^ (cmd.exe), if there is one. */
static bool continue_line(char *text, size_t *length) {
    size_t end = *length;
    while (end > 0 && (text[end - 1] == ' ' || text[end - 1] == '\t')) end--;
    if (end == 0) return false;
    const char mark = text[end - 1];
    const bool stands_alone = end > 1 && text[end - 2] == ' ';
    if (mark != '\\' && !(stands_alone && (mark == '`' || mark == '^'))) return false;
    text[end - 1] = '\n';
    *length = end;
    return true;
}

enum line_result lines_next(struct lines *lines, struct line *line) {
    while (lines->in_long_line) lines->in_long_line = !ends_line(lines, take_unit(lines));
    *line = (struct line){lines->text, lines->number};
    size_t length = 0;
    for (;;) {
        const int unit = take_unit(lines);
        if (unit == NO_MORE && lines->has_failed) return LINE_FAILED; /* half a command would be misread */
        if (unit == NO_MORE && length == 0) return LINE_END;
        if (!ends_line(lines, unit))
            length += store_unit(lines->encoding, unit, lines->text + length);
        else if (!continue_line(lines->text, &length))
            break;
        if (length > MAX_LINE_LENGTH) {
            lines->in_long_line = true;
            return LINE_TOO_LONG;
        }
    }
    lines->text[length] = '\0';
    return LINE_READ;
}

#include "frontend/logs/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"

enum { CHUNK_BYTES = 1 << 16, NO_MORE = -1 };

struct lines {
    gzFile file; /* zlib passes a file that is not compressed through */
    bool is_utf16;
    iconv_t to_utf8; /* if it is */
    bool has_ended, has_failed;
    bool in_long_line; /* the rest of it is still to be skipped */
    int64_t number;
    char *next, *end; /* of the text that waits in one of these two: */
    char raw[CHUNK_BYTES], converted[2 * CHUNK_BYTES];
    size_t unconverted; /* at the start of `raw`: a character that the last chunk cut */
    char text[MAX_LINE_LENGTH + 2];
};

/* Half a surrogate pair becomes a question mark. */
static void convert(struct lines *lines) {
    char *from = lines->raw;
    size_t left = (size_t)(lines->end - from), room = sizeof lines->converted;
    lines->next = lines->end = lines->converted;
    while (iconv(lines->to_utf8, &from, &left, &lines->end, &room) == (size_t)-1 && errno == EILSEQ) {
        *lines->end++ = '?';
        room--, from += 2, left -= 2;
    }
    memmove(lines->raw, from, lines->unconverted = left);
}

static bool refill(struct lines *lines) {
    if (lines->has_ended) return false;
    char *start = lines->raw + lines->unconverted;
    const int count = gzread(lines->file, start, (unsigned)(CHUNK_BYTES - lines->unconverted));
    if (count > 0) {
        lines->next = lines->raw;
        lines->end = start + count;
        if (lines->is_utf16) convert(lines);
        return true;
    }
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

static int peek(struct lines *lines) {
    while (lines->next == lines->end)
        if (!refill(lines)) return NO_MORE;
    return (unsigned char)*lines->next;
}

static int take(struct lines *lines) {
    const int byte = peek(lines);
    if (byte != NO_MORE) lines->next++;
    return byte;
}

/* By the byte-order mark, or else by the zero half of the first two characters. Null if it is neither. */
static const char *utf16_name(const char bytes[4]) {
    if (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1] && bytes[2] && !bytes[3]))
        return "UTF-16LE";
    if (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1] && !bytes[2] && bytes[3]))
        return "UTF-16BE";
    return NULL;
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
    const char *encoding = refill(opened) && opened->end - opened->raw >= 4 ? utf16_name(opened->raw) : NULL;
    if (encoding && (intptr_t)(opened->to_utf8 = iconv_open("UTF-8", encoding)) == -1) {
        error_set("iconv cannot read %s: %s", encoding, strerror(errno));
        lines_close(opened);
        return CONVOY_UNSUPPORTED;
    }
    opened->is_utf16 = encoding != NULL;
    if (encoding) convert(opened);
    *lines = opened;
    return CONVOY_OK;
}

void lines_close(struct lines *lines) {
    if (lines->is_utf16) (void)iconv_close(lines->to_utf8);
    (void)gzclose(lines->file);
    memory_free(lines);
}

convoy_status lines_read_whole(struct lines *lines, size_t limit, char **text, size_t *length) {
    *text = memory_allocate(1, 1);
    for (*length = 0; *text && peek(lines) != NO_MORE; lines->next = lines->end) {
        const size_t count = (size_t)(lines->end - lines->next);
        if (count > limit - *length)
            return FAIL(CONVOY_INVALID, "it is longer than the limit of %zu bytes", limit);
        char *longer = memory_resize(*text, *length + count + 1, 1);
        if (!longer) return CONVOY_OUT_OF_MEMORY;
        *(char *)mempcpy(longer + *length, lines->next, count) = '\0';
        *text = longer;
        *length += count;
    }
    return !*text ? CONVOY_OUT_OF_MEMORY : lines->has_failed ? CONVOY_INVALID : CONVOY_OK;
}

/* Whether `byte`, just taken, ends a line. If so, takes the rest of the line ending. */
static bool ends_line(struct lines *lines, int byte) {
    if (byte != '\n' && byte != '\r') return byte == NO_MORE;
    while (byte == '\r' && (peek(lines) == '\r' || peek(lines) == '\n')) byte = take(lines);
    lines->number += byte == '\n';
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
    while (lines->in_long_line) lines->in_long_line = !ends_line(lines, take(lines));
    *line = (struct line){lines->text, lines->number};
    size_t length = 0;
    for (;;) {
        const int byte = take(lines);
        if (byte == NO_MORE && lines->has_failed) return LINE_FAILED; /* half a command would be misread */
        if (byte == NO_MORE && length == 0) return LINE_END;
        if (!ends_line(lines, byte))
            lines->text[length++] = (char)(byte ? byte : ' ');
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

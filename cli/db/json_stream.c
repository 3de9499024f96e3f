#include "cli/db/json_stream.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

enum { END = -1 };

void json_stream_fail(struct json_stream *stream, const char *format, ...) {
    if (stream->status != CONVOY_OK) return;
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    stream->status =
        FAIL(CONVOY_INVALID, "%s: line %" PRId64 ": %s", stream->name, stream->value_line, cause);
}

/* ---- Bytes ---- */

static int peek(struct json_stream *stream) {
    if (stream->status != CONVOY_OK) return END;
    if (stream->next == stream->filled) {
        const int count = lines_next_character(stream->input, stream->character);
        if (count < 0) stream->status = FAIL(CONVOY_INVALID, "%s: %s", stream->name, error_text());
        if (count <= 0) return END;
        stream->next = 0;
        stream->filled = count;
    }
    return (unsigned char)stream->character[stream->next];
}

static int take(struct json_stream *stream) {
    const int byte = peek(stream);
    stream->next += byte != END;
    stream->line += byte == '\n';
    return byte;
}

static bool is_blank(int byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; }

static int peek_past_blanks(struct json_stream *stream) {
    while (is_blank(peek(stream))) (void)take(stream);
    return peek(stream);
}

/* ---- The outer punctuation ---- */

void json_stream_open(struct json_stream *stream, const char *path) {
    *stream = (struct json_stream){.name = strcmp(path, "-") == 0 ? "standard input" : path,
                                   .line = 1,
                                   .value_line = 1,
                                   .text = memory_allocate(MAX_JSON_BYTES + 1, 1)};
    stream->status = stream->text ? lines_open(path, &stream->input) : CONVOY_OUT_OF_MEMORY;
    if (stream->status != CONVOY_OK) error_set("%s: %s", stream->name, error_text());
    for (const char *mark = "\xef\xbb\xbf"; *mark && peek(stream) == (unsigned char)*mark; mark++)
        (void)take(stream);
}

static void fail_for_want_of(struct json_stream *stream, const char *wanted) {
    const bool has_ended = peek_past_blanks(stream) == END;
    stream->value_line = stream->line;
    json_stream_fail(stream, "%s; expected %s",
                     has_ended ? "the JSON is cut short" : "this is not valid JSON", wanted);
}

convoy_status json_stream_close(struct json_stream *stream) {
    if (peek_past_blanks(stream) != END) fail_for_want_of(stream, "the end of the file");
    if (stream->input) lines_close(stream->input);
    memory_free(stream->text);
    return stream->status;
}

bool json_stream_accept(struct json_stream *stream, char mark) {
    return peek_past_blanks(stream) == mark && take(stream);
}

void json_stream_expect(struct json_stream *stream, char mark) {
    if (!json_stream_accept(stream, mark)) fail_for_want_of(stream, (char[]){'\'', mark, '\'', '\0'});
}

bool json_stream_has_more(struct json_stream *stream, char closing) {
    if (json_stream_accept(stream, ',')) return true;
    if (!json_stream_accept(stream, closing))
        fail_for_want_of(stream, closing == ']' ? "',' or ']'" : "',' or '}'");
    return false;
}

/* ---- Values ---- */

struct scan {
    size_t length;
    int depth;
    bool in_string, is_escaped;
    size_t escape; /* where the last one began, plus 1 */
};

static void scan_string(struct json_stream *stream, struct scan *scan, int byte) {
    static const char null_character[] = "\\u0000";
    const size_t size = sizeof null_character - 1;
    scan->in_string = scan->is_escaped || byte != '"';
    scan->is_escaped = !scan->is_escaped && byte == '\\';
    if (scan->is_escaped) scan->escape = scan->length;
    /* cJSON would cut the text there without a word. */
    if (scan->escape && scan->length + 1 == scan->escape + size &&
        memcmp(stream->text + scan->escape - 1, null_character, size) == 0)
        json_stream_fail(stream, "a text holds a null character");
}

static void scan_byte(struct json_stream *stream, struct scan *scan) {
    const int byte = take(stream);
    stream->text[scan->length++] = (char)byte;
    if (scan->in_string) {
        scan_string(stream, scan, byte);
        return;
    }
    if (is_blank(byte)) (void)peek_past_blanks(stream);
    scan->in_string = byte == '"';
    scan->depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
    if (scan->depth > MAX_JSON_DEPTH)
        json_stream_fail(stream, "a value is nested deeper than the limit of %d", MAX_JSON_DEPTH);
}

/* Finds only where the value ends, and leaves the rest to cJSON. */
cJSON *json_stream_value(struct json_stream *stream) {
    int byte = peek_past_blanks(stream);
    stream->value_line = stream->line;
    struct scan scan = {0};
    for (; byte != END && (scan.depth > 0 || scan.in_string || !strchr(",:]}", byte)); byte = peek(stream))
        if (scan.length < MAX_JSON_BYTES)
            scan_byte(stream, &scan);
        else
            json_stream_fail(stream, "a value is longer than the limit of %d bytes", MAX_JSON_BYTES);
    if (byte == END) json_stream_fail(stream, "the JSON is cut short");
    if (stream->status != CONVOY_OK) return NULL;
    stream->text[scan.length] = '\0';
    cJSON *value = cJSON_ParseWithOpts(stream->text, NULL, true);
    if (!value) json_stream_fail(stream, "the value that starts here is not valid JSON");
    return value;
}

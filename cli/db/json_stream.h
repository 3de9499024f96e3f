/* A JSON file of any size, read in constant memory: the caller steps through the outer punctuation, and cJSON
 * parses each value inside it. The first failure sticks, and makes later calls find nothing. */
#ifndef CONVOY_CLI_DB_JSON_STREAM_H
#define CONVOY_CLI_DB_JSON_STREAM_H

#include <cJSON.h>
#include <stdbool.h>

#include "base/error.h"
#include "frontend/lines.h"

/* Of one value. Its bytes are counted without indentation. */
enum { MAX_JSON_DEPTH = 16, MAX_JSON_BYTES = 1 << 20 };

struct json_stream {
    const char *name; /* for messages */
    convoy_status status;
    int64_t line, value_line; /* from 1: of the next byte, and of the start of the last value */

    struct lines *input;
    char character[LONGEST_CHARACTER];
    int next, filled;
    char *text;
};

/* Takes what lines_open takes. The stream must be closed even if this fails. */
void json_stream_open(struct json_stream *stream, const char *path);

/* Fails unless only blanks are left, and returns the status. */
convoy_status json_stream_close(struct json_stream *stream);

/* Fails the stream at the line of the last value. */
PRINTF_LIKE(2) void json_stream_fail(struct json_stream *stream, const char *format, ...);

/* Moves past a mark if it comes next, and otherwise returns false, or fails. */
bool json_stream_accept(struct json_stream *stream, char mark);
void json_stream_expect(struct json_stream *stream, char mark);

/* After an item of an array or an object: moves past a comma and returns true, or past the `closing` mark. */
bool json_stream_has_more(struct json_stream *stream, char closing);

/* The next value, for cJSON_Delete. Null on failure. */
cJSON *json_stream_value(struct json_stream *stream);

#endif

/* Reads a log, and gives each line to the reader of its kind. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "frontend/logs/benchdnn.h"
#include "frontend/logs/cudnn.h"
#include "frontend/logs/lines.h"
#include "frontend/logs/miopen_keys.h"
#include "frontend/logs/miopen_tests.h"
#include "frontend/logs/onednn_verbose.h"
#include "frontend/terminal.h"
#include "frontend/text.h"

enum { LINES_PER_PROGRESS = 1 << 17, DEEPEST_INCLUDE = 8 };

/* What an included file and a long line of it count towards benchdnn's limit. */
enum { LINES_PER_INCLUDE = 20, BYTES_PER_LINE = 1000 };

/* What a line leaves for the next. */
struct reader {
    struct benchdnn benchdnn;
    struct cudnn_log cudnn;
    int64_t last_test_line;
    int depth; /* of benchdnn's --batch */
};

/* ---- One line ---- */

/* Without its rest, the head of a wrapped command would pass for another layer. */
static void drop_wrapped_head(struct source *source, uint64_t fields_of_rest) {
    if (source->held.count == 0 || (source->held.fields & fields_of_rest)) return;
    source->held.count = 0;
    error_set("%s. That command is left out", error_text());
}

static void read_driver_commands(struct source *source, const char *cursor) {
    for (bool is_first = true; source->status == CONVOY_OK; is_first = false) {
        struct driver_command command;
        const enum driver_result result = driver_read(&source->workload->overrides, &cursor, &command);
        if (result == DRIVER_END && !is_first) return;
        if (result == DRIVER_WRAPPED) drop_wrapped_head(source, command.fields);
        source_add_held(source);
        if (result == DRIVER_END) return;
        if (result == DRIVER_CONVOLUTION)
            source->held = command;
        else if (result == DRIVER_OTHER_OPERATOR)
            source->workload->skipped++;
        else
            source_refuse(source);
    }
}

/* The flags of the other tools' commands would pass for slips in a driver's. */
static void read_line(struct reader *reader, struct source *source, char *line) {
    driver_line_prepare(line);
    if (!strstr(line, "MIOpenDriver") &&
        (cudnn_read(&reader->cudnn, source, line) || onednn_verbose_read(source, line) ||
         miopen_tests_read(&reader->last_test_line, source, line) ||
         benchdnn_read(&reader->benchdnn, source, line))) {
        source_add_held(source);
        return;
    }
    read_driver_commands(source, line);
    miopen_keys_read(source, line);
}

/* ---- Files ---- */

static bool may_read(struct reader *reader, struct source *source, size_t bytes) {
    return reader->depth == 0 ||
           benchdnn_may_expand(&reader->benchdnn, source, 1 + (int64_t)bytes / BYTES_PER_LINE);
}

static void read_lines(struct reader *reader, struct source *source, struct lines *lines) {
    while (source->status == CONVOY_OK) {
        struct line line;
        const enum line_result result = lines_next(lines, &line);
        source->line = result == LINE_FAILED ? 0 : line.number;
        if (result == LINE_TOO_LONG)
            error_set("the line is longer than the limit of %d bytes", MAX_LINE_LENGTH);
        if (result == LINE_TOO_LONG || result == LINE_FAILED) source_refuse(source);
        if (result == LINE_END || result == LINE_FAILED) break;
        if (!may_read(reader, source, result == LINE_READ ? strlen(line.text) : MAX_LINE_LENGTH)) break;
        if (result == LINE_READ) read_line(reader, source, line.text);
        if (line.number % LINES_PER_PROGRESS == 0)
            terminal_progress("reading line %" PRId64 " of %s", line.number, source->name);
    }
    terminal_end_progress();
    cudnn_finish(&reader->cudnn, source);
    source_add_held(source);
}

static void read_file(struct reader *reader, struct source *source) {
    struct lines *lines = NULL;
    const convoy_status status = lines_open(source->path, &lines);
    if (status == CONVOY_OK) {
        read_lines(reader, source, lines);
        lines_close(lines);
    } else if (status == CONVOY_OUT_OF_MEMORY) {
        source->status = status;
    } else {
        source_refuse(source);
    }
}

/* A device or a pipe might never end. */
static convoy_status check_included(const struct reader *reader, const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0) return FAIL(CONVOY_INVALID, "--batch names %s: %s", path, strerror(errno));
    if (!S_ISREG(facts.st_mode))
        return FAIL(CONVOY_INVALID, "--batch names %s, which is no regular file", path);
    if (reader->depth < DEEPEST_INCLUDE) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "--batch is nested deeper than the limit of %d", DEEPEST_INCLUDE);
}

/* A relative name is looked for beside the file that has it, and then in the working folder. */
static void include(void *data, struct source *source, struct driver_word name) {
    struct reader *reader = data;
    const char *slash = *name.text == '/' ? NULL : strrchr(source->path, '/');
    struct phrase path = phrase_of("%.*s%.*s", slash ? (int)(slash + 1 - source->path) : 0, source->path,
                                   name.length, name.text);
    if (*name.text != '/' && (!slash || access(path.text, F_OK) != 0))
        path = phrase_of("./%.*s", name.length, name.text);
    if (!benchdnn_may_expand(&reader->benchdnn, source, LINES_PER_INCLUDE)) return;
    if (check_included(reader, path.text) != CONVOY_OK) {
        source_refuse(source);
        return;
    }
    struct source inner = {source->workload, path.text, .path = path.text};
    source_add_held(source);
    reader->depth++;
    read_file(reader, &inner);
    reader->depth--;
    source->has_content |= inner.has_content;
    if (inner.status != CONVOY_OK) source->status = inner.status;
}

convoy_status workload_read_file(struct workload *workload, const char *path) {
    struct source source = {workload, strcmp(path, "-") == 0 ? "<stdin>" : path, .path = path};
    struct reader reader = {.benchdnn = {include, .data = &reader}};
    read_file(&reader, &source);
    if (source.status == CONVOY_OK && !source.has_content)
        terminal_warning("%s holds no convolution", source.name);
    return source.status;
}

convoy_status workload_read_line(struct workload *workload, const char *name, char *line) {
    struct source source = {workload, name, .path = ""};
    driver_line_prepare(line);
    read_driver_commands(&source, line);
    source_add_held(&source);
    return source.status;
}

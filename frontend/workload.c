#include "frontend/workload.h"

#include <inttypes.h>
#include <search.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "frontend/lines.h"
#include "frontend/terminal.h"
#include "frontend/text.h"

enum { LINES_PER_PROGRESS = 1 << 17 };

/* ---- The set of problems ---- */

/* Where an entry is. The tree cannot point into the entries, since they move as they grow. */
struct place {
    struct workload_entry entry;
    size_t index;
};

static int compare_problems(const void *a, const void *b) {
    return memcmp(a, b, offsetof(struct workload_entry, is_called));
}

/* Adds the entry if it is new. Null if memory ran out. */
static struct workload_entry *find_entry(struct workload *workload, const struct workload_entry *wanted) {
    struct place *const *found = tfind(wanted, &workload->places, compare_problems);
    if (found) return &workload->entries[(*found)->index];
    struct workload_entry *entries = memory_resize(workload->entries, workload->count + 1, sizeof *entries);
    if (!entries) return NULL;
    workload->entries = entries;
    struct place *place = memory_allocate(1, sizeof *place);
    if (!place) return NULL;
    *place = (struct place){*wanted, workload->count};
    if (tsearch(place, &workload->places, compare_problems))
        return memcpy(&entries[workload->count++], wanted, sizeof *wanted);
    memory_free(place);
    error_set("there is no memory left for the problems");
    return NULL;
}

static convoy_status add_problem(struct workload *workload, const struct driver_problem *problem,
                                 int64_t calls) {
    const struct workload_entry wanted = {problem->layer, problem->constant_filter, problem->allow_tf32,
                                          .count = 1};
    struct workload_entry *entry = find_entry(workload, &wanted);
    if (!entry) return CONVOY_OUT_OF_MEMORY;
    if (calls > 0) {
        entry->count = saturating_add(entry->is_called ? entry->count : 0, calls);
        entry->is_called = true;
    }
    return CONVOY_OK;
}

void workload_destroy(struct workload *workload) {
    memory_free(workload->entries);
    tdestroy(workload->places, memory_free);
}

/* ---- Reading ---- */

struct source {
    struct workload *workload;
    const char *name;
    int64_t line;               /* 0 for what is not about one line of a file */
    bool has_content;           /* a convolution or an error */
    struct driver_command held; /* the last command, until it is sure that the next line is not its rest */
};

static void report_error(struct source *source) {
    struct phrase place = phrase_of("%s", source->name);
    if (source->line > 0) phrase_append(&place, ":%" PRId64, source->line);
    terminal_error("%s: %s", place.text, error_text());
    source->workload->errors++;
    source->has_content = true;
}

static convoy_status add_held(struct source *source) {
    const struct driver_command *held = &source->held;
    convoy_status status = CONVOY_OK;
    for (int i = 0; i < held->count && status == CONVOY_OK; i++)
        status = add_problem(source->workload, &held->problems[i], held->calls);
    source->held.count = 0;
    return status;
}

/* Without its rest, the head of a wrapped command would pass for another layer. */
static void drop_wrapped_head(struct source *source, uint64_t fields_of_rest) {
    if (source->held.count == 0 || (source->held.fields & fields_of_rest)) return;
    source->held.count = 0;
    error_set("%s. That command is left out", error_text());
}

static convoy_status read_line(struct source *source, char *line) {
    driver_line_prepare(line);
    const char *cursor = line;
    for (bool is_first = true;; is_first = false) {
        struct driver_command command;
        const enum driver_result result = driver_read(&source->workload->overrides, &cursor, &command);
        if (result == DRIVER_END) return is_first ? add_held(source) : CONVOY_OK;
        if (result == DRIVER_WRAPPED) drop_wrapped_head(source, command.fields);
        if (add_held(source) != CONVOY_OK) return CONVOY_OUT_OF_MEMORY;
        if (result == DRIVER_CONVOLUTION) {
            source->has_content = true;
            source->held = command;
        } else if (result == DRIVER_OTHER_OPERATOR) {
            source->workload->skipped++;
        } else {
            report_error(source);
        }
    }
}

static convoy_status read_lines(struct source *source, struct lines *lines) {
    convoy_status status = CONVOY_OK;
    while (status == CONVOY_OK) {
        struct line line;
        const enum line_result result = lines_next(lines, &line);
        source->line = line.number;
        if (result == LINE_READ) {
            status = read_line(source, line.text);
        } else if (result == LINE_TOO_LONG) {
            error_set("the line is longer than the limit of %d bytes", MAX_LINE_LENGTH);
            report_error(source);
        } else {
            source->line = 0;
            if (result == LINE_FAILED) report_error(source);
            break;
        }
        if (line.number % LINES_PER_PROGRESS == 0)
            terminal_progress("reading line %" PRId64 " of %s", line.number, source->name);
    }
    terminal_end_progress();
    return status == CONVOY_OK ? add_held(source) : status;
}

convoy_status workload_read_file(struct workload *workload, const char *path) {
    struct source source = {workload, .name = strcmp(path, "-") == 0 ? "<stdin>" : path};
    struct lines *lines = NULL;
    convoy_status status = lines_open(path, &lines);
    if (status == CONVOY_OUT_OF_MEMORY) return status;
    if (status != CONVOY_OK) {
        report_error(&source);
        return CONVOY_OK;
    }
    status = read_lines(&source, lines);
    lines_close(lines);
    if (status == CONVOY_OK && !source.has_content) terminal_warning("%s holds no convolution", source.name);
    return status;
}

convoy_status workload_read_line(struct workload *workload, const char *name, char *line) {
    struct source source = {workload, .name = name};
    const convoy_status status = read_line(&source, line);
    return status == CONVOY_OK ? add_held(&source) : status;
}

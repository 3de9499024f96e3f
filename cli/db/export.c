/* convoy db export: the records as JSON, one to a line, in constant memory. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/db/census.h"
#include "cli/db/export_format.h"
#include "cli/terminal.h"

/* ---- Records ---- */

static void add_fields(cJSON *object, const struct record_field *fields, const void *owner) {
    for (const struct record_field *field = fields; field->name; field++) {
        struct value_buffer buffer;
        const struct value value = field_get(field, owner, &buffer);
        if (value.type == VALUE_TEXT) {
            json_text(object, field->name, value.text);
        } else if (value.type == VALUE_REAL) {
            json_exact_number(object, field->name, value.real);
        } else if (field->kind == KIND_FLAG) {
            json_boolean(object, field->name, value.integer);
        } else if (value.integer >= -LARGEST_JSON_INTEGER && value.integer <= LARGEST_JSON_INTEGER) {
            json_integer(object, field->name, value.integer);
        } else {
            (void)snprintf(buffer.text, sizeof buffer.text, "%" PRId64, value.integer);
            json_text(object, field->name, buffer.text);
        }
    }
}

struct output {
    FILE *stream;
    int64_t records;
};

static convoy_status write_record(void *data, const struct record *record) {
    struct output *output = data;
    cJSON *object = json_create();
    add_fields(object, record_fields, record);
    cJSON *candidates = json_array(object, "candidates");
    for (size_t i = 0; i < record->row_count; i++)
        add_fields(json_object(candidates, NULL), row_fields, &record->rows[i]);
    (void)fputs(output->records++ ? ",\n" : "\n", output->stream);
    return json_write_compact(object, output->stream);
}

/* Write errors are left in the stream. */
static convoy_status write_records(struct db_task *task, struct output *output) {
    struct upkeep file;
    convoy_status status = upkeep_begin(&file, task->path, ACCESS_READ, task->may_be_absent);
    if (status == CONVOY_OK) {
        (void)fprintf(output->stream, "{\"application\": \"%s\", \"format\": %d, \"records\": [",
                      EXPORT_APPLICATION, FIND_DB_FORMAT);
        status = survey_run(task, &file, &(struct survey){write_record, .data = output});
    }
    if (status == CONVOY_OK) (void)fputs("\n]}\n", output->stream);
    return upkeep_end(&file, status);
}

/* ---- The output file ---- */

static convoy_status fail_to_write(const char *path) {
    return FAIL(CONVOY_INVALID, "could not write to %s: %s", path, strerror(errno));
}

/* `name` is what errors call the file. */
static convoy_status write_file(struct db_task *task, const char *path, const char *mode, const char *name,
                                struct output *output) {
    output->stream = fopen(path, mode);
    if (!output->stream) return fail_to_write(name);
    const convoy_status status = write_records(task, output);
    const bool has_failed = ferror(output->stream);
    return (fclose(output->stream) != 0 || has_failed) && status == CONVOY_OK ? fail_to_write(name) : status;
}

static bool is_database(const char *path) {
    static const char magic[] = "SQLite format 3";
    char start[sizeof magic] = "";
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return false;
    const bool matches = pread(file, start, sizeof start, 0) > 0 && memcmp(start, magic, sizeof magic) == 0;
    (void)close(file);
    return matches;
}

/* An earlier export stays until the new one is whole. A link, a pipe or a device is written through. */
static convoy_status replace_file(struct db_task *task, const char *path, struct output *output) {
    struct stat present;
    if (stat(path, &present) == 0 && S_ISREG(present.st_mode) && is_database(path))
        return FAIL(CONVOY_INVALID,
                    "%s is a database, and would be overwritten; to export it, give it with --db", path);
    if (lstat(path, &present) == 0 && !S_ISREG(present.st_mode))
        return write_file(task, path, "w", path, output);

    char *draft = memory_format("%s.%d.part", path, (int)getpid());
    if (!draft) return CONVOY_OUT_OF_MEMORY;
    convoy_status status = write_file(task, draft, "wx", path, output);
    if (status == CONVOY_OK && rename(draft, path) != 0) status = fail_to_write(path);
    if (status != CONVOY_OK && output->stream) (void)unlink(draft);
    memory_free(draft);
    return status;
}

convoy_status db_export(struct db_task *task) {
    if (task->file_count == 0 || strcmp(task->files[0], "-") == 0)
        return write_records(task, &(struct output){stdout, 0});
    struct output output = {0};
    const convoy_status status = replace_file(task, task->files[0], &output);
    if (status != CONVOY_OK) return status;
    if (!task->options->json) {
        terminal_print(stdout, STYLE_PLAIN, "%s written to %s.\n",
                       phrase_count(output.records, "record").text, task->files[0]);
        return CONVOY_OK;
    }
    cJSON *document = json_create();
    json_text(document, "path", task->files[0]);
    json_integer(document, "records", output.records);
    return json_print(document);
}

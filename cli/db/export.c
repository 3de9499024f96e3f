/* convoy db export: the records as JSON, one to a line, in constant memory. */
#include <inttypes.h>
#include <string.h>

#include "cli/db/export_format.h"
#include "cli/db/scan.h"
#include "frontend/output_file.h"
#include "frontend/terminal.h"

static const struct file_kind export_kind = {"an export", "{\"application\": \"" EXPORT_APPLICATION "\", "};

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
            json_text(object, field->name, phrase_of("%" PRId64, value.integer).text);
        }
    }
}

struct output {
    struct db_task *task;
    FILE *stream;
    int64_t records;
};

void record_to_json(const struct record *record, cJSON *object) {
    add_fields(object, record_fields, record);
    cJSON *candidates = json_array(object, "candidates");
    for (size_t i = 0; i < record->row_count; i++)
        add_fields(json_object(candidates, NULL), row_fields, &record->rows[i]);
}

/* Not before the find-db has proved readable, so that a failure to open it prints nothing. */
static void write_head(FILE *stream) {
    (void)fprintf(stream, "%s\"format\": %d, \"records\": [", export_kind.start, FIND_DB_FORMAT);
}

static convoy_status write_record(void *data, const struct record *record) {
    struct output *output = data;
    cJSON *object = json_create();
    record_to_json(record, object);
    if (output->records == 0) write_head(output->stream);
    (void)fputs(output->records++ ? ",\n" : "\n", output->stream);
    return json_write_compact(object, output->stream);
}

/* Write errors are left in the stream. */
static convoy_status write_records(void *data, FILE *stream) {
    struct output *output = data;
    output->stream = stream;
    const convoy_status status = db_task_scan(output->task, NULL, write_record, output);
    if (status == CONVOY_OK && output->records == 0) write_head(stream);
    if (status == CONVOY_OK) (void)fputs("\n]}\n", stream);
    return status;
}

convoy_status db_export(struct db_task *task) {
    struct output output = {.task = task};
    if (task->file_count == 0 || strcmp(task->files[0], "-") == 0) return write_records(&output, stdout);
    if (file_is_database(task->files[0]))
        return FAIL(CONVOY_INVALID,
                    "%s is a database, and would be overwritten; to export it, give it with --db",
                    task->files[0]);
    const convoy_status status = output_file_write(task->files[0], export_kind, write_records, &output);
    if (status != CONVOY_OK) return status;
    json_text(task->document, "path", task->files[0]);
    json_integer(task->document, "records", output.records);
    terminal_print(stdout, STYLE_PLAIN, "%s written to %s.\n", phrase_count(output.records, "record").text,
                   task->files[0]);
    return CONVOY_OK;
}

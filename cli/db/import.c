/* convoy db import and merge: adding the records of exports, or of other find-dbs. Each file is one
 * transaction, so one that cannot be read to its end adds nothing. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/db/export_format.h"
#include "cli/db/json_stream.h"
#include "cli/db/scan.h"
#include "frontend/terminal.h"

struct import {
    struct db_task *task;
    struct upkeep target;
    struct tally tally;
    int64_t invalid;
};

/* ---- One record of an export ---- */

static struct value integer_of(const cJSON *item) {
    if (cJSON_IsString(item)) {
        char *end = NULL;
        errno = 0;
        const int64_t integer = strtoll(item->valuestring, &end, 10);
        const bool is_whole = end > item->valuestring && !*end && errno == 0;
        return (struct value){is_whole ? VALUE_INTEGER : VALUE_OTHER, .integer = integer};
    }
    const double number = item->valuedouble;
    if (!cJSON_IsNumber(item) || number != trunc(number) || fabs(number) > (double)LARGEST_JSON_INTEGER)
        return (struct value){.type = VALUE_OTHER};
    return (struct value){VALUE_INTEGER, .integer = (int64_t)number};
}

static struct value value_of(const struct record_field *field, const cJSON *item) {
    if (field->kind == KIND_FLAG && cJSON_IsBool(item))
        return (struct value){VALUE_INTEGER, .integer = cJSON_IsTrue(item)};
    if (field->kind == KIND_FLAG || field->kind == KIND_INTEGER || field->kind == KIND_EXTENT)
        return integer_of(item);
    if (cJSON_IsNumber(item)) return (struct value){VALUE_REAL, .real = item->valuedouble};
    return (struct value){cJSON_IsString(item) ? VALUE_TEXT : VALUE_OTHER, .text = item->valuestring};
}

static convoy_status read_fields(const cJSON *object, const struct record_field *fields, void *owner) {
    convoy_status status = CONVOY_OK;
    for (const struct record_field *field = fields; field->name && status == CONVOY_OK; field++) {
        const cJSON *item =
            cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, field->name) : NULL;
        if (!item) return FAIL(CONVOY_INVALID, "%s is missing", field->name);
        if (cJSON_IsString(item) && !text_is_clean(item->valuestring))
            return FAIL(CONVOY_INVALID, "%s holds a control character, or is not UTF-8", field->name);
        if (field->kind == KIND_INTEGER && fabs(item->valuedouble) > (double)LARGEST_JSON_INTEGER)
            return FAIL(CONVOY_INVALID, "%s is too large to be exact as a number, and needs quotes",
                        field->name);
        status = field_set(field, owner, value_of(field, item));
    }
    return status;
}

static convoy_status read_record(const cJSON *object, struct record *record) {
    convoy_status status = read_fields(object, record_fields, record);
    if (status != CONVOY_OK) return status;
    const cJSON *candidates = cJSON_GetObjectItemCaseSensitive(object, "candidates");
    if (!cJSON_IsArray(candidates)) return FAIL(CONVOY_INVALID, "candidates must be a list");
    for (const cJSON *item = candidates->child; item && status == CONVOY_OK; item = item->next) {
        struct row *row = record_add_row(record);
        status = row ? read_fields(item, row_fields, row) : CONVOY_OUT_OF_MEMORY;
    }
    return status == CONVOY_OK ? record_check(record) : status;
}

/* ---- An export ---- */

static void import_record(struct import *import, struct json_stream *stream) {
    cJSON *object = json_stream_value(stream);
    if (!object) return;
    struct record record = {0};
    const convoy_status status = read_record(object, &record);
    if (status == CONVOY_INVALID) {
        db_task_refuse(import->task, stream->name, "line", stream->value_line);
        import->invalid++;
    } else {
        stream->status =
            status == CONVOY_OK ? upkeep_add(&import->target, &record, false, &import->tally) : status;
    }
    record_free(&record);
    cJSON_Delete(object);
}

static void import_records(struct import *import, struct json_stream *stream) {
    json_stream_expect(stream, '[');
    if (json_stream_accept(stream, ']')) return;
    do import_record(import, stream);
    while (json_stream_has_more(stream, ']'));
}

struct members {
    bool has_application, has_format, has_records;
};

static void import_member(struct import *import, struct json_stream *stream, const char *key,
                          struct members *members) {
    if (strcmp(key, "records") == 0) {
        members->has_records = true;
        import_records(import, stream);
        return;
    }
    cJSON *value = json_stream_value(stream);
    if (strcmp(key, "application") == 0)
        members->has_application =
            cJSON_IsString(value) && strcmp(value->valuestring, EXPORT_APPLICATION) == 0;
    if (strcmp(key, "format") == 0) {
        members->has_format = true;
        const struct value format = value ? integer_of(value) : (struct value){0};
        if (format.type != VALUE_INTEGER || format.integer < 1)
            json_stream_fail(stream, "format must be a whole number such as %d", FIND_DB_FORMAT);
        else if (format.integer > FIND_DB_FORMAT)
            json_stream_fail(stream, "format %" PRId64 " is from a later version of Convoy", format.integer);
    }
    cJSON_Delete(value);
}

static convoy_status import_file(struct import *import, const char *path) {
    struct json_stream stream;
    struct members members = {0};
    json_stream_open(&stream, path);
    bool has_more = json_stream_accept(&stream, '{') && !json_stream_accept(&stream, '}');
    for (; has_more; has_more = json_stream_has_more(&stream, '}')) {
        cJSON *key = json_stream_value(&stream);
        const char *name = cJSON_GetStringValue(key);
        if (!name) json_stream_fail(&stream, "this is not valid JSON; expected a key");
        json_stream_expect(&stream, ':');
        if (name) import_member(import, &stream, name, &members);
        cJSON_Delete(key);
    }
    if (stream.status == CONVOY_OK && !(members.has_application && members.has_format && members.has_records))
        stream.status = FAIL(CONVOY_INVALID,
                             "%s: it is not an export, which is a JSON object with application, format and "
                             "records; to add a find-db, use merge",
                             stream.name);
    return json_stream_close(&stream);
}

/* ---- Another find-db ---- */

static convoy_status merge_record(void *data, const struct record *record) {
    struct import *import = data;
    return upkeep_add(&import->target, record, true, &import->tally);
}

/* A pattern such as *.sqlite may well match the target, which has nothing to add to itself. */
static bool is_target(const struct import *import, const char *path) {
    struct stat source, target;
    return stat(path, &source) == 0 && stat(import->target.path, &target) == 0 &&
           source.st_dev == target.st_dev && source.st_ino == target.st_ino;
}

static convoy_status merge_file(struct import *import, const char *path) {
    if (is_target(import, path)) return CONVOY_OK;
    struct upkeep source;
    struct scan scan = {merge_record, .data = import};
    convoy_status status = upkeep_begin(&source, path, ACCESS_READ, false);
    if (status == CONVOY_OK) status = scan_run(import->task, &source, &scan);
    import->invalid += scan.counts.invalid;
    return upkeep_end(&source, status);
}

/* ---- Either ---- */

static convoy_status report(const struct import *import, int64_t failed_files) {
    const struct tally *tally = &import->tally;
    if (!import->task->options->json) {
        terminal_print(stdout, STYLE_PLAIN,
                       "%s: %s added, %" PRId64 " put in the place of others, %" PRId64
                       " left out for a newer or harder search, %" PRId64 " invalid.\n",
                       import->task->path, phrase_count(tally->added, "record").text, tally->replacing,
                       tally->outdone, import->invalid);
        return CONVOY_OK;
    }
    cJSON *document = json_create();
    json_text(document, "path", import->task->path);
    json_integer(document, "added", tally->added);
    json_integer(document, "replacing", tally->replacing);
    json_integer(document, "outdone", tally->outdone);
    json_integer(document, "invalid", import->invalid);
    json_integer(document, "failed_files", failed_files);
    return json_print(document);
}

static convoy_status add_files(struct db_task *task,
                               convoy_status (*add)(struct import *, const char *path)) {
    struct import import = {.task = task};
    int64_t failed_files = 0;
    for (int i = 0; i < task->file_count; i++) {
        const struct tally before = import.tally;
        const convoy_status status = upkeep_begin(&import.target, task->path, ACCESS_CREATE, false);
        if (status != CONVOY_OK) return upkeep_end(&import.target, status);
        if (upkeep_end(&import.target, add(&import, task->files[i])) == CONVOY_OK) continue;
        terminal_error("%s", error_text());
        import.tally = before;
        failed_files++;
    }
    task->errors += failed_files;
    return report(&import, failed_files);
}

convoy_status db_import(struct db_task *task) { return add_files(task, import_file); }

convoy_status db_merge(struct db_task *task) { return add_files(task, merge_file); }

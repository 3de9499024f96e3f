/* convoy db import and merge: adding the records of exports, or of other find-dbs. Each file is one
 * transaction, so one that cannot be read to its end adds nothing. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/room.h"
#include "base/text/quote.h"
#include "cli/db/export_format.h"
#include "cli/db/scan.h"
#include "frontend/logs/lines.h"
#include "frontend/terminal.h"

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
        if (cJSON_IsString(item) && text_sanitize(item->valuestring))
            return FAIL(CONVOY_INVALID, "%s holds a control character, or is not UTF-8", field->name);
        if (field->kind == KIND_INTEGER && fabs(item->valuedouble) > (double)LARGEST_JSON_INTEGER)
            return FAIL(CONVOY_INVALID, "%s is too large to be exact as a number, and needs quotes",
                        field->name);
        status = field_set(field, owner, value_of(field, item));
    }
    return status;
}

convoy_status record_from_json(const cJSON *object, struct record *record) {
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

/* cJSON's tree takes up to about this many times the bytes of an export. */
#define TREE_FACTOR 8.0

#define NOT_AN_EXPORT \
    "it is not an export, which is a JSON object with application, format and records; to add a find-db, " \
    "use merge"

static convoy_status fail_at(const char *text, const char *place, const char *cause) {
    int64_t line = 1;
    for (; text < place; text++) line += *text == '\n';
    return FAIL(CONVOY_INVALID, "line %" PRId64 ": %s", line, cause);
}

/* cJSON would cut a text there without a word. */
static const char *find_null_character(const char *text, size_t length) {
    for (const char *escape = text; (escape = strchr(escape, '\\')) && escape[1]; escape += 2)
        if (strncmp(escape, "\\u0000", strlen("\\u0000")) == 0) return escape;
    return memchr(text, '\0', length);
}

static convoy_status parse(const char *text, size_t length, cJSON **document) {
    if (text[strspn(text, "\xef\xbb\xbf \t\r\n")] != '{') return FAIL(CONVOY_INVALID, NOT_AN_EXPORT);
    const char *end = find_null_character(text, length);
    if (end) return fail_at(text, end, "a text holds a null character");
    if (room_check(TREE_FACTOR * (double)length) != CONVOY_OK) return CONVOY_OUT_OF_MEMORY;
    errno = 0;
    *document = cJSON_ParseWithOpts(text, &end, false);
    if (!*document && errno == ENOMEM)
        return FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for the JSON");
    if (!*document && !strpbrk(end, "[]{}")) return fail_at(text, end, "the JSON is cut short");
    if (!*document)
        return fail_at(
            text, end,
            "this is not valid JSON, or is nested deeper than the limit of " TEXT_OF(CJSON_NESTING_LIMIT));
    end += strspn(end, " \t\r\n");
    return *end ? fail_at(text, end, "this is not valid JSON; expected the end of the file") : CONVOY_OK;
}

static convoy_status read_document(const char *path, cJSON **document) {
    struct lines *lines = NULL;
    convoy_status status = lines_open(path, &lines);
    if (status != CONVOY_OK) return status;
    char *text = NULL;
    size_t length = 0;
    status = lines_read_whole(lines, MAX_EXPORT_BYTES, &text, &length);
    lines_close(lines);
    if (status == CONVOY_OK) status = parse(text, length, document);
    memory_free(text);
    return status;
}

static convoy_status check_head(const cJSON *document) {
    const char *application = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(document, "application"));
    const cJSON *given = cJSON_GetObjectItemCaseSensitive(document, "format");
    if (!application || strcmp(application, EXPORT_APPLICATION) != 0 || !given ||
        !cJSON_IsArray(cJSON_GetObjectItemCaseSensitive(document, "records")))
        return FAIL(CONVOY_INVALID, NOT_AN_EXPORT);
    const struct value format = integer_of(given);
    if (format.type != VALUE_INTEGER || format.integer < 1)
        return FAIL(CONVOY_INVALID, "format must be a whole number such as %d", FIND_DB_FORMAT);
    if (format.integer > FIND_DB_FORMAT)
        return FAIL(CONVOY_INVALID, "format %" PRId64 " is from a later version of Convoy", format.integer);
    return CONVOY_OK;
}

static convoy_status import_record(struct db_task *task, const char *name, int64_t number,
                                   const cJSON *object) {
    struct record record = {0};
    convoy_status status = record_from_json(object, &record);
    if (status == CONVOY_INVALID) {
        db_task_refuse(task, name, number);
        task->invalid++;
        status = CONVOY_OK;
    } else if (status == CONVOY_OK) {
        status = upkeep_add(&task->file, &record, false, &task->tally);
    }
    record_free(&record);
    return status;
}

static convoy_status import_file(struct db_task *task, const char *path) {
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    cJSON *document = NULL;
    convoy_status status = read_document(path, &document);
    if (status == CONVOY_OK) status = check_head(document);
    if (status != CONVOY_OK) error_set("%s: %s", name, error_text());
    const cJSON *object = cJSON_GetArrayItem(cJSON_GetObjectItemCaseSensitive(document, "records"), 0);
    for (int64_t number = 1; object && status == CONVOY_OK; object = object->next)
        status = import_record(task, name, number++, object);
    cJSON_Delete(document);
    return status;
}

/* ---- Another find-db ---- */

static convoy_status merge_record(void *data, const struct record *record) {
    struct db_task *task = data;
    return upkeep_add(&task->file, record, true, &task->tally);
}

/* A pattern such as *.sqlite may well match the target, which has nothing to add to itself. */
static bool is_target(const struct db_task *task, const char *path) {
    struct stat source, target;
    return stat(path, &source) == 0 && stat(task->file.path, &target) == 0 &&
           source.st_dev == target.st_dev && source.st_ino == target.st_ino;
}

static convoy_status merge_file(struct db_task *task, const char *path) {
    return is_target(task, path) ? CONVOY_OK : db_task_scan(task, path, merge_record, task);
}

/* ---- Either ---- */

static void report(const struct db_task *task, int64_t failed_files) {
    json_text(task->document, "path", task->path);
    json_integer(task->document, "added", task->tally.added);
    json_integer(task->document, "replacing", task->tally.replacing);
    json_integer(task->document, "outdone", task->tally.outdone);
    json_integer(task->document, "invalid", task->invalid);
    json_integer(task->document, "failed_files", failed_files);
    terminal_print(stdout, STYLE_PLAIN,
                   "%s: %s added, %" PRId64 " put in the place of others, %" PRId64
                   " left out for a newer or harder search, %" PRId64 " invalid.\n",
                   task->path, phrase_count(task->tally.added, "record").text, task->tally.replacing,
                   task->tally.outdone, task->invalid);
}

static convoy_status add_files(struct db_task *task,
                               convoy_status (*add)(struct db_task *task, const char *path)) {
    int64_t failed_files = 0;
    for (int i = 0; i < task->file_count; i++) {
        const struct tally before = task->tally;
        const convoy_status status = upkeep_begin(&task->file, task->path, ACCESS_CREATE, false);
        if (status != CONVOY_OK) return upkeep_end(&task->file, status);
        if (upkeep_end(&task->file, add(task, task->files[i])) == CONVOY_OK) continue;
        terminal_error("%s", error_text());
        task->tally = before;
        failed_files++;
    }
    task->errors += failed_files;
    report(task, failed_files);
    return CONVOY_OK;
}

convoy_status db_import(struct db_task *task) { return add_files(task, import_file); }

convoy_status db_merge(struct db_task *task) { return add_files(task, merge_file); }

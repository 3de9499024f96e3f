#include "db/statement.h"

#include <string.h>

#include "base/arithmetic.h"

static bool is_sound(const struct database *database) {
    return database->handle && database->code == SQLITE_OK;
}

void database_note(struct database *database, int code) {
    if (database->code == SQLITE_OK) database->code = code;
}

int64_t database_run(struct database *database, const char *sql) {
    const struct statement statement = statement_prepare(database, sql, NULL, NULL);
    const int64_t value = statement_step(statement) ? sqlite3_column_int64(statement.handle, 0) : 0;
    (void)sqlite3_reset(statement.handle);
    return value;
}

/* A statement that has rows left would keep the file locked. */
void database_commit(struct database *database) {
    for (size_t i = 0; i < MAX_STATEMENTS; i++) (void)sqlite3_reset(database->compiled[i].handle);
    (void)database_run(database, "COMMIT");
}

void database_close(struct database *database) {
    for (size_t i = 0; i < MAX_STATEMENTS; i++) (void)sqlite3_finalize(database->compiled[i].handle);
    (void)sqlite3_close(database->handle);
    *database = (struct database){0};
}

/* ---- Compiling ---- */

static const struct column_list {
    const char *name;
    const struct record_field *fields;
    enum field_part first, last;
} column_lists[] = {{"layer", record_fields, PART_LAYER, PART_LAYER},
                    {"architecture", record_fields, PART_ARCHITECTURE, PART_ARCHITECTURE},
                    {"device", record_fields, PART_DEVICE, PART_DEVICE},
                    {"size", record_fields, PART_SIZE, PART_SIZE},
                    {"search", record_fields, PART_SEARCH, PART_SEARCH},
                    {"key", record_fields, PART_LAYER, PART_SIZE},
                    {"record", record_fields, PART_LAYER, PART_DATE},
                    {"candidate", row_fields, PART_CANDIDATE, PART_CANDIDATE}};

static const struct column_list *list_at(const char *sql) {
    for (size_t i = 0; (*sql == '@' || *sql == '?') && i < COUNT_OF(column_lists); i++)
        if (strncmp(sql + 1, column_lists[i].name, strlen(column_lists[i].name)) == 0)
            return &column_lists[i];
    return NULL;
}

static void append_list(sqlite3_str *text, const struct column_list *list, bool as_parameters) {
    const char *separator = "";
    for (const struct record_field *field = list->fields; field->name && field->part <= list->last; field++) {
        if (field->part < list->first) continue;
        sqlite3_str_appendf(text, "%s%s", separator, as_parameters ? "?" : field->name);
        separator = ", ";
    }
}

static int compile(sqlite3 *handle, const char *sql, sqlite3_stmt **statement) {
    sqlite3_str *text = sqlite3_str_new(handle);
    for (; *sql; sql++) {
        const struct column_list *list = list_at(sql);
        if (list) {
            append_list(text, list, *sql == '?');
            sql += strlen(list->name);
        } else {
            sqlite3_str_appendchar(text, 1, *sql);
        }
    }
    char *expanded = sqlite3_str_finish(text);
    const int code = expanded ? sqlite3_prepare_v2(handle, expanded, -1, statement, NULL) : SQLITE_NOMEM;
    sqlite3_free(expanded);
    return code;
}

static int bind_value(sqlite3_stmt *handle, int index, struct value value) {
    if (value.type == VALUE_INTEGER) return sqlite3_bind_int64(handle, index, value.integer);
    if (value.type == VALUE_REAL) return sqlite3_bind_double(handle, index, value.real);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant */
    return sqlite3_bind_text(handle, index, value.text, -1, SQLITE_TRANSIENT);
}

struct statement statement_prepare(struct database *database, const char *sql,
                                   const struct record_field *fields, const void *owner) {
    struct compiled *slot = database->compiled;
    while (slot < database->compiled + MAX_STATEMENTS && slot->handle && slot->sql != sql) slot++;
    if (slot == database->compiled + MAX_STATEMENTS) database_note(database, SQLITE_INTERNAL);
    if (!is_sound(database)) return (struct statement){.database = database};
    slot->sql = sql;
    database_note(database,
                  slot->handle ? sqlite3_reset(slot->handle) : compile(database->handle, sql, &slot->handle));
    struct value_buffer buffer;
    for (int i = 0, count = sqlite3_bind_parameter_count(slot->handle); i < count; i++)
        database_note(database, bind_value(slot->handle, i + 1, field_get(&fields[i], owner, &buffer)));
    return (struct statement){database, slot->handle};
}

/* ---- Running ---- */

bool statement_step(struct statement statement) {
    const int code = is_sound(statement.database) ? sqlite3_step(statement.handle) : SQLITE_DONE;
    if (code != SQLITE_ROW && code != SQLITE_DONE) database_note(statement.database, code);
    return code == SQLITE_ROW;
}

struct value statement_column(struct statement statement, int column) {
    sqlite3_stmt *handle = statement.handle;
    const int type = sqlite3_column_type(handle, column);
    if (type == SQLITE_INTEGER)
        return (struct value){VALUE_INTEGER, .integer = sqlite3_column_int64(handle, column)};
    if (type == SQLITE_FLOAT)
        return (struct value){VALUE_REAL, .real = sqlite3_column_double(handle, column)};
    const char *text = type == SQLITE_TEXT ? (const char *)sqlite3_column_text(handle, column) : NULL;
    if (type == SQLITE_TEXT && !text) database_note(statement.database, SQLITE_NOMEM);
    return (struct value){text ? VALUE_TEXT : VALUE_OTHER, .text = text};
}

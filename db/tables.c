#include "db/tables.h"

#include "base/memory.h"

/* Of one layer and architecture. It also ends the search in an index that is out of order. */
enum { MAX_OTHER_DEVICES = 32 };

static struct statement prepare_for(struct database *database, const char *sql, const struct record *record) {
    return statement_prepare(database, sql, record_fields, record);
}

static struct statement prepare_for_id(struct database *database, const char *sql, int64_t id) {
    static const struct record_field number = {.kind = KIND_INTEGER, .size = sizeof id};
    return statement_prepare(database, sql, &number, &id);
}

/* ---- One record ---- */

/* SQLite's own checks pass a garbled value, so each is checked here. */
static convoy_status take_fields(struct statement statement, int column, const struct record_field *fields,
                                 void *owner) {
    convoy_status status = CONVOY_OK;
    for (; fields->name && status == CONVOY_OK; fields++)
        status = field_set(fields, owner, statement_column(statement, column++));
    return status;
}

static convoy_status take_rows(struct database *database, struct record *record) {
    const struct statement rows =
        prepare_for_id(database, "SELECT @candidate FROM candidates WHERE record = ?", record->id);
    convoy_status status = CONVOY_OK;
    while (status == CONVOY_OK && statement_step(rows)) {
        struct row *row = record_add_row(record);
        status = row ? take_fields(rows, 0, row_fields, row) : CONVOY_OUT_OF_MEMORY;
    }
    return status;
}

/* Takes the record that a SELECT stands on, and returns whether it is sound. The caller frees it either way.
 * The columns are id and @record or, if the `key` is known, only those that follow it. */
static bool take_record(struct statement select, const struct stored_key *key, struct record *record) {
    *record = (struct record){.id = statement_column(select, 0).integer};
    const struct record_field *fields = record_fields;
    if (key) record->key = *key;
    while (key && fields->part < PART_SEARCH) fields++;
    convoy_status status = take_fields(select, 1, fields, record);
    if (status == CONVOY_OK) status = take_rows(select.database, record);
    if (status == CONVOY_OK) status = record_check(record);
    if (status == CONVOY_OUT_OF_MEMORY) database_note(select.database, SQLITE_NOMEM);
    return status == CONVOY_OK;
}

/* ---- Reading ---- */

/* Returns the record that it appended, or null. */
static const struct record *append_record(struct statement select, const struct stored_key *key,
                                          struct reading *reading) {
    struct records *records = reading->records;
    struct record *items = memory_resize(records->items, records->count + 1, sizeof *items);
    if (!items) {
        database_note(select.database, SQLITE_NOMEM);
        return NULL;
    }
    records->items = items;
    if (take_record(select, key, &items[records->count])) return &items[records->count++];
    record_free(&items[records->count]);
    reading->garbled++;
    return NULL;
}

static void read_key(struct database *database, struct reading *reading) {
    const struct statement select = prepare_for(
        database,
        "SELECT id, @search, found_at FROM records WHERE (@key) = (?key) ORDER BY found_at DESC, id DESC",
        reading->wanted);
    while (statement_step(select)) (void)append_record(select, &reading->wanted->key, reading);
}

/* Goes outwards from the wanted size in both directions, on the device of `place`. */
static void read_sizes(struct database *database, const struct record *place, struct reading *reading) {
#define ON_DEVICE \
    "SELECT id, @record FROM records WHERE (@layer, @architecture, @device) = (?layer, ?architecture, " \
    "?device)"
    static const char *const sides[] = {
        ON_DEVICE " AND (@size) >= (?size) ORDER BY @size",
        ON_DEVICE " AND (@size) < (?size) ORDER BY pixels DESC, batch DESC",
    };
    for (int side = 0; side < 2; side++) {
        const struct statement select = prepare_for(database, sides[side], place);
        for (size_t taken = 0; taken < reading->neighbours && statement_step(select);) {
            const struct record *record = append_record(select, NULL, reading);
            if (record && place == reading->wanted &&
                problem_equals(&record->key.problem, &place->key.problem))
                records_truncate(reading->records, reading->records->count - 1);
            else
                taken++;
        }
    }
}

/* Moves `place` on to the next device that has records of its layer. SQLite would answer a strict comparison
 * of rows by stepping through all the equal ones. */
static bool next_device(struct database *database, struct record *place) {
    place->key.units++;
    const struct statement select =
        prepare_for(database,
                    "SELECT @device FROM records WHERE (@layer, @architecture) = (?layer, ?architecture)"
                    " AND (@device) >= (?device) ORDER BY @device LIMIT 1",
                    place);
    bool found = statement_step(select);
    int column = 0;
    for (const struct record_field *field = record_fields; found && field->name; field++)
        if (field->part == PART_DEVICE)
            found = field_set(field, place, statement_column(select, column++)) == CONVOY_OK;
    return found;
}

static void read_neighbours(struct database *database, struct reading *reading) {
    read_sizes(database, reading->wanted, reading);
    struct record place = {.key = reading->wanted->key};
    place.key.model[0] = '\0';
    place.key.units = 0;
    for (int i = 0; i <= MAX_OTHER_DEVICES && next_device(database, &place); i++)
        if (!stored_key_same_device(&place.key, &reading->wanted->key)) read_sizes(database, &place, reading);
}

void tables_read(struct database *database, struct reading *reading) {
    records_truncate(reading->records, reading->earlier);
    reading->garbled = 0;
    (reading->neighbours > 0 ? read_neighbours : read_key)(database, reading);
}

convoy_status tables_walk(struct database *database, record_visitor visit, void *data) {
    const struct statement select =
        statement_prepare(database, "SELECT id, @record FROM records ORDER BY id", NULL, NULL);
    convoy_status status = CONVOY_OK;
    while (status == CONVOY_OK && statement_step(select)) {
        struct record record;
        const bool sound = take_record(select, NULL, &record);
        if (database->code == SQLITE_OK) status = visit(data, &record, sound);
        record_free(&record);
    }
    return status;
}

int64_t tables_count(struct database *database) {
    return database_run(database, "SELECT count(*) FROM records");
}

/* ---- Writing ---- */

static void remove_rows(struct database *database, int64_t id) {
    (void)statement_step(prepare_for_id(database, "DELETE FROM candidates WHERE record = ?", id));
}

void tables_remove(struct database *database, int64_t id) {
    remove_rows(database, id);
    (void)statement_step(prepare_for_id(database, "DELETE FROM records WHERE id = ?", id));
}

static void remove_selected(struct statement select) {
    while (statement_step(select)) tables_remove(select.database, statement_column(select, 0).integer);
}

void tables_remove_key(struct database *database, const struct record *record) {
    remove_selected(prepare_for(database, "SELECT id FROM records WHERE (@key) = (?key)", record));
}

void tables_write(struct database *database, const struct record *record) {
    remove_selected(
        prepare_for(database, "SELECT id FROM records WHERE (@key, @search) = (?key, ?search)", record));
    (void)statement_step(prepare_for(database, "INSERT INTO records (@record) VALUES (?record)", record));
    /* Ids are used again, and whoever deleted a record with SQL may have left its candidates. */
    remove_rows(database, sqlite3_last_insert_rowid(database->handle));
    /* The table has no rowids, so the last one stays the record's. */
    static const char insert[] =
        "INSERT OR REPLACE INTO candidates (record, @candidate) VALUES (last_insert_rowid(), ?candidate)";
    for (size_t i = 0; i < record->row_count; i++)
        (void)statement_step(statement_prepare(database, insert, row_fields, &record->rows[i]));
}

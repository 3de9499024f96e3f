#include "db/tables.h"

#include "base/memory.h"

/* Of one layer and architecture. It also ends the search in an index that is out of order. */
enum { MAX_OTHER_DEVICES = 32 };

/* ---- One record ---- */

/* SQLite's own checks pass a garbled value, so each is checked here. */
static convoy_status take_fields(const struct statement *statement, int column,
                                 const struct record_field *fields, void *owner) {
    convoy_status status = CONVOY_OK;
    for (; fields->name && status == CONVOY_OK; fields++)
        status = field_set(fields, owner, statement_column(statement, column++));
    return status;
}

static convoy_status take_rows(struct database *database, struct record *record, int *code) {
    struct statement rows = statement_prepare(database, "SELECT @candidate FROM candidates WHERE record = ?");
    bind_integer(&rows, record->id);
    convoy_status status = CONVOY_OK;
    while (status == CONVOY_OK && statement_step(&rows)) {
        struct row *row = record_add_row(record);
        status = row ? take_fields(&rows, 0, row_fields, row) : CONVOY_OUT_OF_MEMORY;
    }
    *code = statement_finish(&rows);
    return status;
}

/* Takes the record that a SELECT stands on, and returns whether it is sound. The caller frees it either way.
 * The columns are id and @record or, if the `key` is known, only those that follow it. */
static bool take_record(struct database *database, struct statement *select, const struct stored_key *key,
                        struct record *record) {
    *record = (struct record){.id = statement_column(select, 0).integer};
    const struct record_field *fields = record_fields;
    if (key) record->key = *key;
    while (key && fields->part < PART_SEARCH) fields++;
    convoy_status status = take_fields(select, 1, fields, record);
    if (status == CONVOY_OK) status = take_rows(database, record, &select->code);
    if (status == CONVOY_OK) status = record_check(record);
    if (status == CONVOY_OUT_OF_MEMORY || sqlite3_errcode(database->handle) == SQLITE_NOMEM)
        select->code = SQLITE_NOMEM;
    return status == CONVOY_OK && select->code == SQLITE_OK;
}

/* ---- Reading ---- */

static struct statement prepare_for(struct database *database, const char *sql, const struct record *record,
                                    enum field_part last) {
    struct statement statement = statement_prepare(database, sql);
    bind_fields(&statement, record_fields, last, record);
    return statement;
}

/* Returns the record that it appended, or null. */
static const struct record *append_record(struct database *database, struct statement *select,
                                          const struct stored_key *key, struct reading *reading) {
    struct records *records = reading->records;
    struct record *items = memory_resize(records->items, records->count + 1, sizeof *items);
    if (!items) {
        select->code = SQLITE_NOMEM;
        return NULL;
    }
    records->items = items;
    if (take_record(database, select, key, &items[records->count])) return &items[records->count++];
    record_free(&items[records->count]);
    reading->garbled += select->code == SQLITE_OK;
    return NULL;
}

static int read_key(struct database *database, struct reading *reading) {
    struct statement select = prepare_for(
        database,
        "SELECT id, @search, found_at FROM records WHERE (@key) = (?key) ORDER BY found_at DESC, id DESC",
        reading->wanted, PART_SIZE);
    while (statement_step(&select)) (void)append_record(database, &select, &reading->wanted->key, reading);
    return statement_finish(&select);
}

/* Goes outwards from the wanted size in both directions, on the device of `place`. */
static int read_sizes(struct database *database, const struct record *place, struct reading *reading) {
#define ON_DEVICE \
    "SELECT id, @record FROM records WHERE (@layer, @architecture, @device) = (?layer, ?architecture, " \
    "?device)"
    static const char *const sides[] = {
        ON_DEVICE " AND (@size) >= (?size) ORDER BY @size",
        ON_DEVICE " AND (@size) < (?size) ORDER BY pixels DESC, batch DESC",
    };
    int code = SQLITE_OK;
    for (int side = 0; side < 2 && code == SQLITE_OK; side++) {
        struct statement select = prepare_for(database, sides[side], place, PART_SIZE);
        for (size_t taken = 0; taken < reading->neighbours && statement_step(&select);) {
            const struct record *record = append_record(database, &select, NULL, reading);
            if (record && place == reading->wanted &&
                problem_equals(&record->key.problem, &place->key.problem))
                records_truncate(reading->records, reading->records->count - 1);
            else
                taken++;
        }
        code = statement_finish(&select);
    }
    return code;
}

/* Moves `place` on to the next device that has records of its layer. SQLite would answer a strict comparison
 * of rows by stepping through all the equal ones. */
static bool next_device(struct database *database, struct record *place, int *code) {
    place->key.units++;
    struct statement select =
        prepare_for(database,
                    "SELECT @device FROM records WHERE (@layer, @architecture) = (?layer, ?architecture)"
                    " AND (@device) >= (?device) ORDER BY @device LIMIT 1",
                    place, PART_DEVICE);
    bool found = statement_step(&select);
    int column = 0;
    for (const struct record_field *field = record_fields; found && field->name; field++)
        if (field->part == PART_DEVICE)
            found = field_set(field, place, statement_column(&select, column++)) == CONVOY_OK;
    *code = statement_finish(&select);
    return found;
}

static int read_neighbours(struct database *database, struct reading *reading) {
    int code = read_sizes(database, reading->wanted, reading);
    struct record place = {.key = reading->wanted->key};
    place.key.model[0] = '\0';
    place.key.units = 0;
    for (int i = 0; i <= MAX_OTHER_DEVICES && code == SQLITE_OK && next_device(database, &place, &code); i++)
        if (!stored_key_same_device(&place.key, &reading->wanted->key))
            code = read_sizes(database, &place, reading);
    return code;
}

int tables_read(struct database *database, struct reading *reading) {
    records_truncate(reading->records, reading->earlier);
    reading->garbled = 0;
    return reading->neighbours > 0 ? read_neighbours(database, reading) : read_key(database, reading);
}

int tables_walk(struct database *database, record_visitor visit, void *data, convoy_status *status) {
    struct statement select = statement_prepare(database, "SELECT id, @record FROM records ORDER BY id");
    for (*status = CONVOY_OK; *status == CONVOY_OK && statement_step(&select);) {
        struct record record;
        const bool sound = take_record(database, &select, NULL, &record);
        if (select.code == SQLITE_OK) *status = visit(data, &record, sound);
        record_free(&record);
    }
    return statement_finish(&select);
}

int tables_count(struct database *database, int64_t *records) {
    return statement_evaluate(statement_prepare(database, "SELECT count(*) FROM records"), records);
}

/* ---- Writing ---- */

static int execute_for_id(struct database *database, const char *sql, int64_t id) {
    struct statement statement = statement_prepare(database, sql);
    bind_integer(&statement, id);
    return statement_execute(statement);
}

static int remove_rows(struct database *database, int64_t id) {
    return execute_for_id(database, "DELETE FROM candidates WHERE record = ?", id);
}

int tables_remove(struct database *database, int64_t id) {
    const int code = remove_rows(database, id);
    return code == SQLITE_OK ? execute_for_id(database, "DELETE FROM records WHERE id = ?", id) : code;
}

static int remove_selected(struct database *database, struct statement select) {
    while (statement_step(&select))
        select.code = tables_remove(database, statement_column(&select, 0).integer);
    return statement_finish(&select);
}

int tables_remove_key(struct database *database, const struct record *record) {
    return remove_selected(
        database, prepare_for(database, "SELECT id FROM records WHERE (@key) = (?key)", record, PART_SIZE));
}

static int write_row(struct database *database, int64_t id, const struct row *row) {
    struct statement insert = statement_prepare(
        database, "INSERT OR REPLACE INTO candidates (record, @candidate) VALUES (?, ?candidate)");
    bind_integer(&insert, id);
    bind_fields(&insert, row_fields, PART_CANDIDATE, row);
    return statement_execute(insert);
}

int tables_write(struct database *database, const struct record *record) {
    static const char same_search[] = "SELECT id FROM records WHERE (@key, @search) = (?key, ?search)";
    static const char insert[] = "INSERT INTO records (@record) VALUES (?record)";
    int code = remove_selected(database, prepare_for(database, same_search, record, PART_SEARCH));
    if (code == SQLITE_OK) code = statement_execute(prepare_for(database, insert, record, PART_DATE));
    const int64_t id = sqlite3_last_insert_rowid(database->handle);
    /* Ids are used again, and whoever deleted a record with SQL may have left its candidates. */
    if (code == SQLITE_OK) code = remove_rows(database, id);
    for (size_t i = 0; i < record->row_count && code == SQLITE_OK; i++)
        code = write_row(database, id, &record->rows[i]);
    return code;
}

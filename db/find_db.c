#include "db/find_db.h"

#include <stdio.h>
#include <string.h>

#include "base/folder.h"
#include "base/memory.h"
#include "db/tables.h"
#include "db/transaction.h"

/* Long enough for dozens of writers to take turns. */
enum { WAIT_MILLISECONDS = 5000 };

/* An absolute path outlasts a change of directory, and SQLite takes none for a URI or for ":memory:". */
static convoy_status add_file(struct find_db *db, const char *path, size_t length, bool is_user) {
    struct db_file *file = &db->files[db->file_count];
    file->path = path_absolute(path, length);
    if (!file->path) return CONVOY_OUT_OF_MEMORY;
    file->is_user = is_user;
    atomic_init(&file->warned, false);
    atomic_init(&file->wait_milliseconds, WAIT_MILLISECONDS);
    db->file_count++;
    return CONVOY_OK;
}

convoy_status find_db_open(const char *user_path, const char *system_paths, const struct log *log,
                           struct find_db *db) {
    const char *list = system_paths ? system_paths : "";
    size_t capacity = 2;
    for (const char *c = list; *c; c++) capacity += *c == ':';
    *db = (struct find_db){.files = memory_allocate(capacity, sizeof *db->files), .log = *log};
    if (!db->files) return CONVOY_OUT_OF_MEMORY;

    convoy_status status = user_path ? add_file(db, user_path, strlen(user_path), true) : CONVOY_OK;
    for (list += strspn(list, ":"); *list && status == CONVOY_OK; list += strspn(list, ":")) {
        const size_t length = strcspn(list, ":");
        status = add_file(db, list, length, false);
        list += length;
    }
    return status;
}

void find_db_close(struct find_db *db) {
    for (size_t i = 0; i < db->file_count; i++) memory_free(db->files[i].path);
    memory_free(db->files);
}

static void warn(const struct find_db *db, struct db_file *file, const char *action, const char *cause) {
    const enum convoy_log_level level =
        atomic_exchange(&file->warned, true) ? CONVOY_LOG_DEBUG : CONVOY_LOG_WARNING;
    log_message(&db->log, level, "could not %s the %s find-db %s: %s", action,
                file->is_user ? "user" : "system", file->path, cause);
}

static enum fault transact(const struct find_db *db, struct db_file *file, enum access access,
                           transaction_body body, void *data) {
    struct outcome outcome = transaction_run(file->path, access, file->wait_milliseconds, body, data);
    if (outcome.fault == FAULT_LOCKED) file->wait_milliseconds = 0;
    if (outcome.fault == FAULT_DAMAGED && file->is_user) set_aside(file->path, &outcome);
    const bool expected = outcome.fault == FAULT_NONE || outcome.fault == FAULT_MOVED ||
                          (outcome.fault == FAULT_ABSENT && file->is_user);
    if (!expected) warn(db, file, access == ACCESS_WRITE ? "write to" : "read", outcome.cause);
    return outcome.fault;
}

struct reading {
    const struct record_key *key;
    struct records *records;
    int garbled;
};

static int read_records(sqlite3 *connection, void *data) {
    struct reading *reading = data;
    return tables_read(connection, reading->key, reading->records, &reading->garbled);
}

struct records find_db_read(const struct find_db *db, const struct record_key *key) {
    struct records records = {0};
    for (size_t f = 0; f < db->file_count; f++) {
        struct db_file *file = &db->files[f];
        const size_t earlier = records.count;
        struct reading reading = {key, &records, 0};
        (void)transact(db, file, file->is_user ? ACCESS_READ : ACCESS_READ_ONLY, read_records, &reading);
        if (reading.garbled > 0) warn(db, file, "use a record in", "it holds a value that makes no sense");
        for (size_t i = earlier; i < records.count; i++)
            records.items[i].origin = file->is_user ? CONVOY_ORIGIN_USER_DB : CONVOY_ORIGIN_SYSTEM_DB;
    }
    return records;
}

struct writing {
    const struct record_key *key;
    const struct record *record;
};

static int write_record(sqlite3 *connection, void *data) {
    const struct writing *writing = data;
    return tables_write(connection, writing->key, writing->record);
}

void find_db_write(const struct find_db *db, const struct record_key *key, const struct record *record) {
    if (db->file_count == 0 || !db->files[0].is_user) return;
    struct writing writing = {key, record};
    const enum fault fault = transact(db, db->files, ACCESS_WRITE, write_record, &writing);
    /* Either way the path is now free for a new file. */
    if (fault == FAULT_DAMAGED || fault == FAULT_MOVED)
        (void)transact(db, db->files, ACCESS_WRITE, write_record, &writing);
}

static int count_records(sqlite3 *connection, void *count) { return tables_count(connection, count); }

struct db_report find_db_inspect(const struct db_file *file) {
    struct db_report report = {.state = DB_SOUND};
    const struct outcome outcome = transaction_run(file->path, ACCESS_READ_ONLY, file->wait_milliseconds,
                                                   count_records, &report.records);
    if (outcome.fault != FAULT_NONE) report.state = outcome.fault == FAULT_ABSENT ? DB_ABSENT : DB_FAULTY;
    (void)snprintf(report.cause, sizeof report.cause, "%s", outcome.cause);
    return report;
}

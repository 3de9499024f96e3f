#include "db/find_db.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/file_limit.h"
#include "base/folder.h"
#include "base/memory.h"
#include "db/set_aside.h"
#include "db/tables.h"

/* ---- Threads and forks ---- */

/* Guards every connection, and the list of the open files. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, db_file) open_files;

static void unlock_files(void) { (void)pthread_mutex_unlock(&mutex); }

/* A child can neither use nor safely close a connection that it inherits. */
static void close_all_for_fork(void) {
    (void)pthread_mutex_lock(&mutex);
    for (struct db_file *file = LIST_FIRST(&open_files); file; file = LIST_NEXT(file, link))
        connection_close(file->connection);
}

static void register_fork_handlers(void) {
    (void)pthread_atfork(close_all_for_fork, unlock_files, unlock_files);
}

static void lock_files(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, register_fork_handlers);
    (void)pthread_mutex_lock(&mutex);
}

/* ---- The files ---- */

static convoy_status add_file(struct find_db *db, const char *path, size_t length, bool is_user) {
    struct db_file *file = &db->files[db->file_count];
    file->path = path_absolute(path, length);
    file->connection = memory_allocate(1, sizeof *file->connection);
    if (!file->path || !file->connection) {
        memory_free(file->path);
        memory_free(file->connection);
        return CONVOY_OUT_OF_MEMORY;
    }
    file->is_user = is_user;
    atomic_init(&file->warned, false);
    *file->connection = (struct connection){
        .path = file->path, .is_read_only = !is_user, .wait_milliseconds = LOCK_WAIT_MILLISECONDS};
    db->file_count++;
    lock_files();
    LIST_INSERT_HEAD(&open_files, file, link);
    unlock_files();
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
    lock_files();
    for (struct db_file *file = db->files; file < db->files + db->file_count; file++) {
        LIST_REMOVE(file, link);
        connection_close(file->connection);
        memory_free(file->connection);
        memory_free(file->path);
    }
    unlock_files();
    memory_free(db->files);
}

static void warn(const struct find_db *db, struct db_file *file, const char *action, const char *cause) {
    const enum convoy_log_level level =
        atomic_exchange(&file->warned, true) ? CONVOY_LOG_DEBUG : CONVOY_LOG_WARNING;
    log_message(&db->log, level, "could not %s the %s find-db %s: %s", action,
                file->is_user ? "user" : "system", file->path, cause);
}

/* ---- Transactions that cannot fail ---- */

struct transaction {
    enum access access;
    void (*body)(struct database *database, void *data); /* may be run again */
    void *data;
};

static struct outcome attempt(struct connection *connection, struct transaction transaction) {
    const struct file_limit_guard guard = file_limit_guard_begin();
    struct outcome outcome = connection_begin(connection, transaction.access);
    if (outcome.fault == FAULT_NONE) {
        transaction.body(&connection->database, transaction.data);
        outcome = connection_end(connection);
    }
    file_limit_guard_end(&guard, outcome.fault != FAULT_NONE);
    return outcome;
}

/* Opening a file again cures a stale handle on a network. It also tells damage from a read that failed once,
 * which SQLite may report alike. */
static struct outcome attempt_with_retry(struct db_file *file, struct transaction transaction) {
    struct connection *connection = file->connection;
    lock_files();
    struct outcome outcome = attempt(connection, transaction);
    if (outcome.fault == FAULT_PASSING || outcome.fault == FAULT_DAMAGED)
        outcome = attempt(connection, transaction);
    if (outcome.fault == FAULT_DAMAGED && file->is_user) set_aside(connection, &outcome);
    /* A lock that is never released costs one wait, and a write shows that it has been. */
    if (outcome.fault == FAULT_LOCKED) connection->wait_milliseconds = 0;
    if (outcome.fault == FAULT_NONE && transaction.access != ACCESS_READ)
        connection->wait_milliseconds = LOCK_WAIT_MILLISECONDS;
    unlock_files();
    return outcome;
}

static enum fault transact(const struct find_db *db, struct db_file *file, struct transaction transaction) {
    const struct outcome outcome = attempt_with_retry(file, transaction);
    const bool is_unused = file->is_user && (outcome.fault == FAULT_ABSENT || outcome.fault == FAULT_EMPTY);
    if (outcome.fault != FAULT_NONE && !is_unused)
        warn(db, file, transaction.access == ACCESS_READ ? "read" : "write to", outcome.cause);
    return outcome.fault;
}

/* ---- Reading ---- */

static void read_records(struct database *database, void *reading) { tables_read(database, reading); }

static struct records read_files(const struct find_db *db, const struct record_key *key, size_t neighbours) {
    const struct record wanted = {.key = stored_key_of(key)};
    struct records records = {0};
    for (struct db_file *file = db->files; file < db->files + db->file_count; file++) {
        struct reading reading = {&wanted, neighbours, &records, .earlier = records.count};
        if (transact(db, file, (struct transaction){ACCESS_READ, read_records, &reading}) != FAULT_NONE)
            records_truncate(&records, reading.earlier);
        else if (reading.garbled > 0)
            warn(db, file, "use a record in", "it makes no sense; 'convoy db check' tells more");
        for (size_t i = reading.earlier; i < records.count; i++)
            records.items[i].origin = file->is_user ? CONVOY_ORIGIN_USER_DB : CONVOY_ORIGIN_SYSTEM_DB;
    }
    return records;
}

struct records find_db_read(const struct find_db *db, const struct record_key *key) {
    return read_files(db, key, 0);
}

struct records find_db_read_neighbours(const struct find_db *db, const struct record_key *key, size_t most) {
    return read_files(db, key, most);
}

static void count_records(struct database *database, void *count) {
    *(int64_t *)count = tables_count(database);
}

struct db_report find_db_inspect(const struct db_file *file) {
    struct db_report report = {.state = DB_SOUND};
    struct connection connection = {
        .path = file->path, .is_read_only = true, .wait_milliseconds = LOCK_WAIT_MILLISECONDS};
    lock_files();
    const struct outcome outcome =
        attempt(&connection, (struct transaction){ACCESS_READ, count_records, &report.records});
    connection_close(&connection);
    unlock_files();
    if (outcome.fault != FAULT_NONE)
        report.state = outcome.fault == FAULT_ABSENT || outcome.fault == FAULT_EMPTY ? DB_ABSENT : DB_FAULTY;
    (void)snprintf(report.cause, sizeof report.cause, "%s", outcome.cause);
    return report;
}

/* ---- Writing ---- */

static void change_user_file(const struct find_db *db, struct transaction transaction) {
    if (db->file_count == 0 || !db->files[0].is_user) return;
    /* Once a damaged file has been set aside, its path is free for a new one. */
    if (transact(db, db->files, transaction) == FAULT_DAMAGED) (void)transact(db, db->files, transaction);
}

static void write_record(struct database *database, void *record) { tables_write(database, record); }

void find_db_write(const struct find_db *db, const struct record_key *key, const struct record *record) {
    struct record dated = *record;
    dated.key = stored_key_of(key);
    dated.found_at = time(NULL);
    change_user_file(db, (struct transaction){ACCESS_CREATE, write_record, &dated});
}

static void remove_key(struct database *database, void *record) { tables_remove_key(database, record); }

void find_db_remove(const struct find_db *db, const struct record_key *key) {
    struct record doomed = {.key = stored_key_of(key)};
    change_user_file(db, (struct transaction){ACCESS_WRITE, remove_key, &doomed});
}

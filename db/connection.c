#include "db/connection.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/folder.h"
#include "db/schema.h"

enum { OLDEST_SQLITE = 3030000 };

void connection_close(struct connection *connection) { database_close(&connection->database); }

/* ---- Faults ---- */

static struct outcome fail(struct connection *connection, enum fault fault, const char *cause) {
    struct outcome outcome = {.fault = fault};
    (void)snprintf(outcome.cause, sizeof outcome.cause, "%s", cause);
    connection_close(connection);
    return outcome;
}

static enum fault fault_of(int code) {
    if (code == SQLITE_READONLY_DBMOVED) return FAULT_PASSING;
    switch (code & 0xFF) {
    case SQLITE_BUSY: return FAULT_LOCKED;
    case SQLITE_IOERR: return FAULT_PASSING;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: /* the header is this format's, but a table or a column is missing */
        return FAULT_DAMAGED;
    default: return FAULT_OTHER;
    }
}

static bool lacks_locks(int code) { return code == SQLITE_IOERR_LOCK || code == SQLITE_IOERR_RDLOCK; }

static const char *cause_of(const struct connection *connection, int code) {
    if (lacks_locks(code)) return "its file system has no working locks";
    if (code == SQLITE_READONLY_ROLLBACK)
        return "a writer was interrupted, and undoing that takes write access";
    if (code == SQLITE_READONLY_DIRECTORY) return "its folder is read-only";
    if (code == SQLITE_READONLY) return "it is read-only";
    if (code == SQLITE_ERROR) return "its tables are not those of a find-db";
    const bool is_the_systems = (code & 0xFF) == SQLITE_IOERR || (code & 0xFF) == SQLITE_CANTOPEN;
    const int number = is_the_systems ? sqlite3_system_errno(connection->database.handle) : 0;
    /* SQLite follows a refusal to create a file with an attempt to read it, and keeps the second error. */
    return number && number != ENOENT ? strerror(number) : sqlite3_errstr(code);
}

static struct outcome outcome_of(struct connection *connection) {
    const int code = connection->database.code;
    if (code == SQLITE_OK) return (struct outcome){.fault = FAULT_NONE};
    return fail(connection, fault_of(code), cause_of(connection, code));
}

/* ---- Opening ---- */

static bool is_unchanged(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* SQLite would notice another's commit by itself, but not a file that was replaced or copied over. */
static struct outcome examine(struct connection *connection, enum access access) {
    const struct stat before = connection->file;
    if (stat(connection->path, &connection->file) == 0) {
        if (!S_ISREG(connection->file.st_mode)) /* opening a FIFO would block */
            return fail(connection, FAULT_OTHER, "it is not a regular file");
        if (!is_unchanged(&before, &connection->file)) connection_close(connection);
    } else if (errno == ENOENT && access != ACCESS_CREATE) {
        return fail(connection, FAULT_ABSENT, "there is no such file");
    } else if (errno != ENOENT || !folder_make_above(connection->path)) {
        return fail(connection, FAULT_OTHER, strerror(errno));
    } else {
        connection_close(connection);
    }
    return (struct outcome){.fault = FAULT_NONE};
}

/* The default journal, rollback with full syncs, is the right one: a write-ahead log works neither in a
 * read-only folder nor over a network. */
static void open_file(struct connection *connection, enum access access, const char *file_system) {
    const int flags = (connection->is_read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE) |
                      (access == ACCESS_CREATE ? SQLITE_OPEN_CREATE : 0) | SQLITE_OPEN_NOMUTEX;
    struct database *database = &connection->database;
    database->code = sqlite3_open_v2(connection->path, &database->handle, flags, file_system);
    if (database->code != SQLITE_OK) return;
    (void)sqlite3_extended_result_codes(database->handle, 1);
    /* The file may be a stranger's, and these are its ways to run SQL of its own. */
    (void)sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    (void)sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    /* Without this, an SQLite that is built with STAT4 compiles a query again for each set of parameters. */
    (void)sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_QPSG, 1, NULL);
}

/* ---- Transactions ---- */

/* A writer takes its lock at once, since SQLite will not wait to upgrade a reader's. */
static enum contents start(struct connection *connection, enum access access, const char *file_system) {
    struct database *database = &connection->database;
    if (!database->handle) open_file(connection, access, file_system);
    if (database->code == SQLITE_OK)
        (void)sqlite3_busy_timeout(database->handle, connection->wait_milliseconds);
    (void)database_run(database, access == ACCESS_READ ? "BEGIN" : "BEGIN IMMEDIATE");
    return schema_identify(database);
}

/* SQLite takes the missing end of a page for zeros. The size is final only now that the file is locked. */
static bool is_cut(const struct connection *connection) {
    enum { SMALLEST_PAGE = 512 };
    struct stat now;
    return connection->file.st_size % SMALLEST_PAGE != 0 && stat(connection->path, &now) == 0 &&
           now.st_size % SMALLEST_PAGE != 0;
}

struct outcome connection_begin(struct connection *connection, enum access access) {
    /* An older one cannot be told to run none of a file's own SQL. */
    if (sqlite3_libversion_number() < OLDEST_SQLITE)
        return fail(connection, FAULT_OTHER, "the SQLite that is loaded is too old; install 3.30 or later");
    const struct outcome outcome = examine(connection, access);
    if (outcome.fault != FAULT_NONE) return outcome;
    connection->is_writing = access != ACCESS_READ;
    enum contents contents = start(connection, access, NULL);
    if (lacks_locks(connection->database.code) && connection->is_read_only) {
        /* As on some clusters' file systems. Nobody can be writing through one either. */
        connection_close(connection);
        contents = start(connection, access, "unix-none");
    }
    if (connection->database.code != SQLITE_OK) return outcome_of(connection);
    if (contents != CONTENTS_NONE && is_cut(connection))
        return fail(connection, FAULT_DAMAGED, "it has been cut short");
    if (contents == CONTENTS_CURRENT) return outcome;
    if (contents == CONTENTS_OTHER_FORMAT)
        return fail(connection, FAULT_OTHER, "it is from a later version of Convoy");
    if (contents == CONTENTS_FOREIGN)
        return fail(connection, FAULT_OTHER, "it is another program's database");
    if (access != ACCESS_CREATE) return fail(connection, FAULT_EMPTY, "it is empty");
    schema_create(&connection->database);
    return outcome_of(connection);
}

/* The connection's own commit is no reason to open the file again. */
static void note_own_change(struct connection *connection) {
    struct stat now;
    if (stat(connection->path, &now) == 0 && now.st_dev == connection->file.st_dev &&
        now.st_ino == connection->file.st_ino)
        connection->file = now;
}

struct outcome connection_end(struct connection *connection) {
    database_commit(&connection->database);
    if (connection->is_writing && connection->database.code == SQLITE_OK) note_own_change(connection);
    return outcome_of(connection);
}

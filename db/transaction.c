#include "db/transaction.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/folder.h"
#include "db/tables.h"

/* Held whenever a file is open, and across a fork: a child would inherit SQLite's record of locks that it
 * does not hold. */
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void lock_gate(void) { (void)pthread_mutex_lock(&gate); }
static void unlock_gate(void) { (void)pthread_mutex_unlock(&gate); }
static void register_fork_handlers(void) { (void)pthread_atfork(lock_gate, unlock_gate, unlock_gate); }

static void enter_gate(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, register_fork_handlers);
    lock_gate();
}

static bool fail(struct outcome *outcome, enum fault fault, const char *cause) {
    outcome->fault = fault;
    (void)snprintf(outcome->cause, sizeof outcome->cause, "%s", cause);
    return false;
}

static enum fault fault_of(int code) {
    if (code == SQLITE_READONLY_DBMOVED) return FAULT_MOVED;
    switch (code & 0xFF) {
    case SQLITE_BUSY: return FAULT_LOCKED;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: /* the header is this version's, but a table or a column is missing */
        return FAULT_DAMAGED;
    default: return FAULT_OTHER;
    }
}

static bool succeeded(int code, struct outcome *outcome) {
    return code == SQLITE_OK || fail(outcome, fault_of(code), sqlite3_errstr(code));
}

static bool examine(const char *path, enum access access, struct outcome *outcome) {
    if (stat(path, &outcome->file) == 0) /* opening a FIFO would block */
        return S_ISREG(outcome->file.st_mode) || fail(outcome, FAULT_OTHER, "it is not a regular file");
    if (errno != ENOENT) return fail(outcome, FAULT_OTHER, strerror(errno));
    if (access != ACCESS_WRITE) return fail(outcome, FAULT_ABSENT, "there is no such file");
    return folder_make_above(path) || fail(outcome, FAULT_OTHER, strerror(errno));
}

static int begin(const char *path, enum access access, int wait_milliseconds, sqlite3 **connection) {
    static const int flags[] = {[ACCESS_READ_ONLY] = SQLITE_OPEN_READONLY,
                                [ACCESS_READ] = SQLITE_OPEN_READWRITE,
                                [ACCESS_WRITE] = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE};
    const int code = sqlite3_open_v2(path, connection, flags[access] | SQLITE_OPEN_NOMUTEX, NULL);
    if (code != SQLITE_OK) return code;
    (void)sqlite3_extended_result_codes(*connection, 1);
    (void)sqlite3_busy_timeout(*connection, wait_milliseconds);
    /* The file may be a stranger's, and these are its ways to run SQL of its own. */
    (void)sqlite3_db_config(*connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    (void)sqlite3_db_config(*connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    /* A writer takes its lock at once, since SQLite will not wait to upgrade a reader's. The default journal,
     * rollback with full syncs, is the right one: a write-ahead log works neither in a read-only folder nor
     * over a network. Nothing here parses the schema, which in a later version's file might look damaged. */
    return sqlite3_exec(*connection, access == ACCESS_WRITE ? "BEGIN IMMEDIATE" : "BEGIN", NULL, NULL, NULL);
}

static bool ensure_tables(sqlite3 *connection, enum access access, struct outcome *outcome) {
    enum contents contents = CONTENTS_NONE;
    if (!succeeded(tables_identify(connection, &contents), outcome)) return false;
    switch (contents) {
    case CONTENTS_CURRENT: return true;
    case CONTENTS_OTHER_VERSION: return fail(outcome, FAULT_OTHER, "it is from another version of Convoy");
    case CONTENTS_FOREIGN: return fail(outcome, FAULT_OTHER, "it is another program's database");
    case CONTENTS_NONE: break;
    }
    if (access != ACCESS_WRITE) return fail(outcome, FAULT_ABSENT, "it is empty");
    return succeeded(tables_create(connection), outcome);
}

struct outcome transaction_run(const char *path, enum access access, int wait_milliseconds,
                               transaction_body body, void *data) {
    struct outcome outcome = {.fault = FAULT_NONE};
    if (!examine(path, access, &outcome)) return outcome;
    sqlite3 *connection = NULL;
    enter_gate();
    if (succeeded(begin(path, access, wait_milliseconds, &connection), &outcome) &&
        ensure_tables(connection, access, &outcome) && succeeded(body(connection, data), &outcome))
        (void)succeeded(sqlite3_exec(connection, "COMMIT", NULL, NULL, NULL), &outcome);
    (void)sqlite3_close(connection);
    unlock_gate();
    return outcome;
}

static bool with_suffix(char result[PATH_MAX], const char *path, const char *suffix) {
    if (snprintf(result, PATH_MAX, "%s%s", path, suffix) < PATH_MAX) return true;
    errno = ENAMETOOLONG;
    return false;
}

/* The journal goes along: left behind, it would be rolled back into the next file of that name. */
static bool rename_with_journal(const char *path, char aside[PATH_MAX]) {
    const int reserved = with_suffix(aside, path, ".damaged-XXXXXX") ? mkostemp(aside, O_CLOEXEC) : -1;
    if (reserved < 0) return false;
    (void)close(reserved);
    char journal[PATH_MAX], journal_aside[PATH_MAX];
    if (with_suffix(journal, path, "-journal") && with_suffix(journal_aside, aside, "-journal"))
        (void)rename(journal, journal_aside);
    if (rename(path, aside) == 0) return true;
    (void)unlink(aside);
    return false;
}

static bool is_same_file(const char *path, const struct stat *before) {
    struct stat now;
    return stat(path, &now) == 0 && now.st_dev == before->st_dev && now.st_ino == before->st_ino;
}

/* The lock is on a side file, since closing any descriptor of the database drops SQLite's locks on it. It is
 * not waited for: whoever holds it is doing the same job. */
void set_aside(const char *path, struct outcome *outcome) {
    char name[PATH_MAX];
    enter_gate();
    const int lock = with_suffix(name, path, ".lock") ? open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    const bool moved = lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 &&
                       is_same_file(path, &outcome->file) && rename_with_journal(path, name);
    if (lock >= 0) (void)close(lock);
    unlock_gate();
    if (!moved) return;
    const size_t used = strlen(outcome->cause);
    (void)snprintf(outcome->cause + used, sizeof outcome->cause - used, "; it has been set aside as %.160s",
                   strrchr(name, '/') + 1);
}

#include "db/upkeep.h"

#include <string.h>

#include "base/folder.h"
#include "base/memory.h"

static bool is_open(const struct upkeep *upkeep) { return upkeep->connection.database.handle != NULL; }

static convoy_status status_of(const struct upkeep *upkeep, struct outcome outcome) {
    return outcome.fault == FAULT_NONE ? CONVOY_OK
                                       : FAIL(CONVOY_INVALID, "%s: %s", upkeep->name, outcome.cause);
}

/* A failure ends the transaction. */
static convoy_status checked(struct upkeep *upkeep, int code) {
    return code == SQLITE_OK ? CONVOY_OK : status_of(upkeep, connection_end(&upkeep->connection, code));
}

convoy_status upkeep_begin(struct upkeep *upkeep, const char *path, enum access access, bool may_be_absent) {
    *upkeep = (struct upkeep){.name = path, .path = path_absolute(path, strlen(path))};
    if (!upkeep->path) return CONVOY_OUT_OF_MEMORY;
    upkeep->connection =
        (struct connection){.path = upkeep->path, .wait_milliseconds = LOCK_WAIT_MILLISECONDS};
    const struct outcome outcome = connection_begin(&upkeep->connection, access);
    if (outcome.fault == FAULT_EMPTY || (outcome.fault == FAULT_ABSENT && may_be_absent)) return CONVOY_OK;
    return status_of(upkeep, outcome);
}

convoy_status upkeep_end(struct upkeep *upkeep, convoy_status status) {
    if (status == CONVOY_OK && is_open(upkeep))
        status = status_of(upkeep, connection_end(&upkeep->connection, SQLITE_OK));
    connection_close(&upkeep->connection);
    memory_free(upkeep->path);
    return status;
}

/* ---- Records ---- */

convoy_status upkeep_walk(struct upkeep *upkeep, record_visitor visit, void *data) {
    if (!is_open(upkeep)) return CONVOY_OK;
    convoy_status status = CONVOY_OK;
    const int code = tables_walk(&upkeep->connection.database, visit, data, &status);
    return status == CONVOY_OK ? checked(upkeep, code) : status;
}

/* Leaves the connection open even on failure, since a walk is using it. */
convoy_status upkeep_remove(struct upkeep *upkeep, const struct record *record) {
    const int code = tables_remove(&upkeep->connection.database, record->id);
    return code == SQLITE_OK ? CONVOY_OK : FAIL(CONVOY_INVALID, "%s: %s", upkeep->name, sqlite3_errstr(code));
}

static bool is_outdone(const struct record *record, const struct records *present, bool keeps_harder) {
    for (size_t i = 0; i < present->count; i++) {
        const struct record *rival = &present->items[i];
        if (record_is_same_search(rival, record) && rival->found_at > record->found_at) return true;
        if (keeps_harder && record_supersedes(rival, record)) return true;
    }
    return false;
}

static int displace(struct database *database, const struct record *record, const struct records *present,
                    bool keeps_harder, struct tally *tally) {
    bool replaces = false;
    int code = SQLITE_OK;
    for (size_t i = 0; i < present->count && code == SQLITE_OK; i++) {
        const struct record *rival = &present->items[i];
        if (!record_is_same_search(record, rival) && !(keeps_harder && record_supersedes(record, rival)))
            continue;
        code = tables_remove(database, rival->id);
        replaces = true;
    }
    ++*(replaces ? &tally->replacing : &tally->added);
    return code == SQLITE_OK ? tables_write(database, record) : code;
}

convoy_status upkeep_add(struct upkeep *upkeep, const struct record *record, bool keeps_harder,
                         struct tally *tally) {
    struct database *database = &upkeep->connection.database;
    struct records present = {0};
    int code = tables_read(database, &(struct reading){.wanted = record, .records = &present});
    if (code == SQLITE_OK && is_outdone(record, &present, keeps_harder))
        tally->outdone++;
    else if (code == SQLITE_OK)
        code = displace(database, record, &present, keeps_harder, tally);
    records_free(&present);
    return checked(upkeep, code);
}

/* ---- The file ---- */

convoy_status upkeep_verify(struct upkeep *upkeep) {
    if (!is_open(upkeep)) return CONVOY_OK;
    struct statement check = statement_prepare(&upkeep->connection.database, "PRAGMA integrity_check(1)");
    const char *finding = statement_step(&check) ? statement_column(&check, 0).text : NULL;
    convoy_status status = CONVOY_OK;
    if (finding && strcmp(finding, "ok") != 0) {
        const char *heading_end = strchr(finding, '\n');
        status = FAIL(CONVOY_INVALID, "%s: it is damaged: %s", upkeep->name,
                      heading_end ? heading_end + 1 : finding);
    }
    const int code = statement_finish(&check);
    return status == CONVOY_OK ? checked(upkeep, code) : status;
}

convoy_status upkeep_compact(struct upkeep *upkeep) {
    if (!is_open(upkeep)) return CONVOY_OK;
    struct connection *connection = &upkeep->connection;
    const convoy_status status = status_of(upkeep, connection_end(connection, SQLITE_OK));
    /* It takes room for a copy and the file to itself. Without those, later records fill the free pages. */
    if (status == CONVOY_OK) (void)statement_execute(statement_prepare(&connection->database, "VACUUM"));
    connection_close(connection);
    return status;
}

#include "db/upkeep.h"

#include <string.h>

#include "base/folder.h"
#include "base/memory.h"

static convoy_status status_of(const struct upkeep *upkeep, struct outcome outcome) {
    return outcome.fault == FAULT_NONE ? CONVOY_OK
                                       : FAIL(CONVOY_INVALID, "%s: %s", upkeep->name, outcome.cause);
}

/* A failure ends the transaction. */
static convoy_status checked(struct upkeep *upkeep) {
    struct connection *connection = &upkeep->connection;
    return connection->database.code == SQLITE_OK ? CONVOY_OK : status_of(upkeep, connection_end(connection));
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
    if (status == CONVOY_OK) status = status_of(upkeep, connection_end(&upkeep->connection));
    connection_close(&upkeep->connection);
    memory_free(upkeep->path);
    return status;
}

/* ---- Records ---- */

convoy_status upkeep_walk(struct upkeep *upkeep, record_visitor visit, void *data) {
    const convoy_status status = tables_walk(&upkeep->connection.database, visit, data);
    return status == CONVOY_OK ? checked(upkeep) : status;
}

void upkeep_remove(struct upkeep *upkeep, const struct record *record) {
    tables_remove(&upkeep->connection.database, record->id);
}

static bool is_outdone(const struct record *record, const struct records *present, bool keeps_harder) {
    for (size_t i = 0; i < present->count; i++) {
        const struct record *rival = &present->items[i];
        if (record_is_same_search(rival, record) && rival->found_at > record->found_at) return true;
        if (keeps_harder && record_supersedes(rival, record)) return true;
    }
    return false;
}

static void displace(struct database *database, const struct record *record, const struct records *present,
                     bool keeps_harder, struct tally *tally) {
    bool replaces = false;
    for (size_t i = 0; i < present->count; i++) {
        const struct record *rival = &present->items[i];
        if (!record_is_same_search(record, rival) && !(keeps_harder && record_supersedes(record, rival)))
            continue;
        tables_remove(database, rival->id);
        replaces = true;
    }
    ++*(replaces ? &tally->replacing : &tally->added);
    tables_write(database, record);
}

convoy_status upkeep_add(struct upkeep *upkeep, const struct record *record, bool keeps_harder,
                         struct tally *tally) {
    struct database *database = &upkeep->connection.database;
    struct records present = {0};
    tables_read(database, &(struct reading){.wanted = record, .records = &present});
    if (is_outdone(record, &present, keeps_harder))
        tally->outdone++;
    else
        displace(database, record, &present, keeps_harder, tally);
    records_free(&present);
    return checked(upkeep);
}

/* ---- The file ---- */

convoy_status upkeep_verify(struct upkeep *upkeep) {
    const struct statement check =
        statement_prepare(&upkeep->connection.database, "PRAGMA integrity_check(1)", NULL, NULL);
    const char *finding = statement_step(check) ? statement_column(check, 0).text : NULL;
    if (!finding || strcmp(finding, "ok") == 0) return checked(upkeep);
    const char *heading_end = strchr(finding, '\n');
    return FAIL(CONVOY_INVALID, "%s: it is damaged: %s", upkeep->name,
                heading_end ? heading_end + 1 : finding);
}

convoy_status upkeep_compact(struct upkeep *upkeep) {
    struct connection *connection = &upkeep->connection;
    const convoy_status status = status_of(upkeep, connection_end(connection));
    /* It takes room for a copy and the file to itself. Without those, later records fill the free pages. */
    (void)database_run(&connection->database, "VACUUM");
    connection_close(connection);
    return status;
}

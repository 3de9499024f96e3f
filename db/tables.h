/* Records in and out of a find-db's tables. Each function runs inside the caller's transaction. */
#ifndef CONVOY_DB_TABLES_H
#define CONVOY_DB_TABLES_H

#include "db/statement.h"

/* What is asked for and what has been found. A record that makes no sense is left out and counted. */
struct reading {
    const struct record *wanted; /* only its key counts */
    size_t neighbours;           /* how many on each side, for each device; 0 for the key's own records */
    struct records *records;     /* appended to */
    size_t earlier;              /* how many of those stay, so that a reading can be tried again */
    int garbled;
};

/* Gives what find_db_read or find_db_read_neighbours does. */
void tables_read(struct database *database, struct reading *reading);

/* A record that makes no sense has only its id, and the error text says why. A failure stops the walk. */
typedef convoy_status (*record_visitor)(void *data, const struct record *record, bool sound);

/* In the order in which they were written. The visitor may remove its record. Gives its last status. */
convoy_status tables_walk(struct database *database, record_visitor visit, void *data);

/* Replaces the record of the same search, if there is one. */
void tables_write(struct database *database, const struct record *record);

void tables_remove(struct database *database, int64_t id);
void tables_remove_key(struct database *database, const struct record *record);

int64_t tables_count(struct database *database);

#endif

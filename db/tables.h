/* The tables of a find-db, and records in and out of them. Each function runs inside the caller's transaction
 * and returns an SQLite result code. */
#ifndef CONVOY_DB_TABLES_H
#define CONVOY_DB_TABLES_H

#include <sqlite3.h>

#include "db/record.h"

/* In the file's header. Any change to the tables or to what they mean raises the version. */
#define FIND_DB_APPLICATION_ID 0x434E5659 /* "CNVY" */
#define FIND_DB_VERSION 1

enum contents { CONTENTS_NONE, CONTENTS_CURRENT, CONTENTS_OTHER_VERSION, CONTENTS_FOREIGN };

int tables_identify(sqlite3 *connection, enum contents *contents);

int tables_create(sqlite3 *connection);

/* Appends the key's records, newest first. One with a value that makes no sense is left out and counted. */
int tables_read(sqlite3 *connection, const struct record_key *key, struct records *records, int *garbled);

/* Replaces the record of the same search, if there is one: the same effort, limits and offer. */
int tables_write(sqlite3 *connection, const struct record_key *key, const struct record *record);

int tables_count(sqlite3 *connection, int64_t *records);

/* The statement that tables_read runs, so that a test can hold it to the indexes. */
extern const char tables_look_up_sql[];

#endif

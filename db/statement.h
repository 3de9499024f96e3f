/* SQL statements. Each is compiled once for a database. The first failure of any sticks to the database, and
 * is checked once, at the end of a transaction. Until then statements do nothing and give no rows, as they do
 * on a closed database. */
#ifndef CONVOY_DB_STATEMENT_H
#define CONVOY_DB_STATEMENT_H

#include <sqlite3.h>

#include "db/fields.h"

enum { MAX_STATEMENTS = 32 };

struct database {
    sqlite3 *handle; /* null while closed */
    int code;        /* SQLite's, of the first failure */
    struct compiled {
        const char *sql;
        sqlite3_stmt *handle;
    } compiled[MAX_STATEMENTS];
};

/* Keeps an SQLite result code, if it is the first failure. */
void database_note(struct database *database, int code);

/* Runs SQL that has no parameters, and gives the number that it selects, or 0. */
int64_t database_run(struct database *database, const char *sql);

/* Ends every statement, and then the transaction. */
void database_commit(struct database *database);

/* Rolls back any transaction, and forgets any failure. A closed database is fine. */
void database_close(struct database *database);

struct statement {
    struct database *database;
    sqlite3_stmt *handle;
};

/* `sql` is a constant, and this ends its last statement. In it, @layer stands for the columns of PART_LAYER
 * and ?layer for as many parameters. The other parts are alike; `key` is the first four, and `record` all of
 * a record's. The parameters, if there are any, are the first of the owner's `fields`. */
struct statement statement_prepare(struct database *database, const char *sql,
                                   const struct record_field *fields, const void *owner);

/* Moves to the next row, or returns false. */
bool statement_step(struct statement statement);

/* A column of that row. Its text is valid until the next. */
struct value statement_column(struct statement statement, int column);

#endif

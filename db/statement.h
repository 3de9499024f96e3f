/* SQL statements. Each is compiled once for a database. Its first failure sticks and makes later calls do
 * nothing, so that it is checked once. */
#ifndef CONVOY_DB_STATEMENT_H
#define CONVOY_DB_STATEMENT_H

#include <sqlite3.h>

#include "db/fields.h"

enum { MAX_STATEMENTS = 32 };

struct database {
    sqlite3 *handle; /* null while closed */
    struct compiled {
        const char *sql;
        sqlite3_stmt *handle;
    } compiled[MAX_STATEMENTS];
};

/* Rolls back any transaction. A closed database is fine. */
void database_close(struct database *database);

struct statement {
    sqlite3_stmt *handle;
    int bound; /* parameters so far */
    int code;  /* SQLite's */
};

/* `sql` is a constant, whose last statement has been finished. In it, @layer stands for the columns of
 * PART_LAYER and ?layer for as many parameters. The other parts are alike; `key` is the first four, and
 * `record` all of a record's. */
struct statement statement_prepare(struct database *database, const char *sql);

/* Each binds the next parameters: a number, or those of the fields whose part is `last` or comes before. */
void bind_integer(struct statement *statement, int64_t value);
void bind_fields(struct statement *statement, const struct record_field *fields, enum field_part last,
                 const void *owner);

/* Moves to the next row, or returns false. */
bool statement_step(struct statement *statement);

/* A column of that row. Its text is valid until the next. */
struct value statement_column(const struct statement *statement, int column);

/* Each of these ends the statement and returns its code: at once, after running one that gives no rows, or
 * after running one that gives a number. */
int statement_finish(struct statement *statement);
int statement_execute(struct statement statement);
int statement_evaluate(struct statement statement, int64_t *value);

#endif

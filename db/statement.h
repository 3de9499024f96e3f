/* An SQL statement whose first failure sticks and makes later calls do nothing, so that it is checked once.
 */
#ifndef CONVOY_DB_STATEMENT_H
#define CONVOY_DB_STATEMENT_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

struct statement {
    sqlite3_stmt *handle;
    int bound; /* parameters so far */
    int code;  /* SQLite's */
};

struct statement statement_prepare(sqlite3 *connection, const char *sql);

/* Each binds the next parameter. */
void bind_integer(struct statement *statement, int64_t value);
void bind_real(struct statement *statement, double value);
void bind_text(struct statement *statement, const char *text);

/* Moves to the next row, or returns false. */
bool statement_step(struct statement *statement);

/* Each of these frees the statement and returns its code: at once, after running one that gives no rows, or
 * after running one that gives a number. */
int statement_finish(struct statement *statement);
int statement_execute(struct statement *statement);
int statement_evaluate(struct statement statement, int64_t *value);

#endif

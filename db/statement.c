#include "db/statement.h"

#include <stddef.h>

struct statement statement_prepare(sqlite3 *connection, const char *sql) {
    struct statement statement = {0};
    statement.code = sqlite3_prepare_v2(connection, sql, -1, &statement.handle, NULL);
    return statement;
}

void bind_integer(struct statement *statement, int64_t value) {
    if (statement->code == SQLITE_OK)
        statement->code = sqlite3_bind_int64(statement->handle, ++statement->bound, value);
}

void bind_real(struct statement *statement, double value) {
    if (statement->code == SQLITE_OK)
        statement->code = sqlite3_bind_double(statement->handle, ++statement->bound, value);
}

void bind_text(struct statement *statement, const char *text) {
    if (statement->code == SQLITE_OK) /* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant */
        statement->code =
            sqlite3_bind_text(statement->handle, ++statement->bound, text, -1, SQLITE_TRANSIENT);
}

bool statement_step(struct statement *statement) {
    if (statement->code != SQLITE_OK) return false;
    const int code = sqlite3_step(statement->handle);
    if (code != SQLITE_ROW && code != SQLITE_DONE) statement->code = code;
    return code == SQLITE_ROW;
}

int statement_finish(struct statement *statement) {
    (void)sqlite3_finalize(statement->handle);
    return statement->code;
}

int statement_execute(struct statement *statement) {
    (void)statement_step(statement);
    return statement_finish(statement);
}

int statement_evaluate(struct statement statement, int64_t *value) {
    *value = statement_step(&statement) ? sqlite3_column_int64(statement.handle, 0) : 0;
    return statement_finish(&statement);
}

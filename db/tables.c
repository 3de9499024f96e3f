#include "db/tables.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/quote.h"
#include "db/statement.h"
#include "problem/activation.h"
#include "problem/view.h"

/* The layer comes before the batch and the image, so that the index also finds a layer at other sizes. */
#define PROBLEM_COLUMNS \
    "pass, x_dtype, w_dtype, y_dtype, bias_dtype, scale, bias, residual, activation, " \
    "constant_filter, group_count, in_channels, out_channels, " \
    "filter_d, stride_d, dilation_d, pad_d, filter_h, stride_h, dilation_h, pad_h, " \
    "filter_w, stride_w, dilation_w, pad_w, x_layout, w_layout, y_layout, " \
    "batch, in_d, out_d, in_h, out_h, in_w, out_w"
#define PROBLEM_VALUES "?,?,?,?,?,?,?,?,?, ?,?,?,?, ?,?,?,?,?,?,?,?, ?,?,?,?,?,?,?, ?,?,?,?,?,?,?"

#define DEVICE_COLUMNS "backend, architecture, model, units"
#define DEVICE_VALUES "?,?,?,?"

#define SEARCH_COLUMNS \
    "effort, workspace_limit, packed_filter_id, " \
    "skip_slow_narrow_solvers, dynamic_solvers_only, allow_winograd, allow_tf32, offered"
#define SEARCH_VALUES "?,?,?, ?,?,?,?,?"

#define ROW_COLUMNS "solver, configuration, revision, seconds, workspace"
#define ROW_VALUES "?,?,?,?,?"

#define RECORD_COLUMNS "problem, " DEVICE_COLUMNS ", " SEARCH_COLUMNS
#define RECORD_VALUES "?, " DEVICE_VALUES ", " SEARCH_VALUES

/* Every column has a type: SQLite uses no index for a join on one that has none. */
static const char schema[] =
    "CREATE TABLE problems (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  pass TEXT, x_dtype TEXT, w_dtype TEXT, y_dtype TEXT, bias_dtype TEXT,\n"
    "  scale INTEGER, bias TEXT, residual INTEGER, activation TEXT, constant_filter INTEGER,\n"
    "  group_count INTEGER, in_channels INTEGER, out_channels INTEGER,\n"
    "  filter_d INTEGER, stride_d INTEGER, dilation_d INTEGER, pad_d INTEGER,\n"
    "  filter_h INTEGER, stride_h INTEGER, dilation_h INTEGER, pad_h INTEGER,\n"
    "  filter_w INTEGER, stride_w INTEGER, dilation_w INTEGER, pad_w INTEGER,\n"
    "  x_layout TEXT, w_layout TEXT, y_layout TEXT, batch INTEGER,\n"
    "  in_d INTEGER, out_d INTEGER, in_h INTEGER, out_h INTEGER, in_w INTEGER, out_w INTEGER,\n"
    "  UNIQUE (" PROBLEM_COLUMNS "));\n"
    "CREATE TABLE records (\n"
    "  id INTEGER PRIMARY KEY, problem INTEGER REFERENCES problems,\n"
    "  backend TEXT, architecture TEXT, model TEXT, units INTEGER,\n"
    "  effort TEXT, workspace_limit INTEGER, packed_filter_id INTEGER,\n"
    "  skip_slow_narrow_solvers INTEGER, dynamic_solvers_only INTEGER,\n"
    "  allow_winograd INTEGER, allow_tf32 INTEGER, offered TEXT);\n"
    "CREATE INDEX records_by_problem ON records (problem);\n"
    "CREATE TABLE candidates (\n"
    "  record INTEGER REFERENCES records,\n"
    "  solver TEXT, configuration TEXT, revision TEXT, seconds REAL, workspace INTEGER,\n"
    "  PRIMARY KEY (record, solver, configuration)) WITHOUT ROWID;\n"
    "PRAGMA application_id = " TEXT_OF(FIND_DB_APPLICATION_ID) "; PRAGMA user_version = " TEXT_OF(
        FIND_DB_VERSION);

const char tables_look_up_sql[] =
    "SELECT records.id, " SEARCH_COLUMNS ", " ROW_COLUMNS " FROM problems"
    " JOIN records ON problem = problems.id JOIN candidates ON record = records.id"
    " WHERE (" PROBLEM_COLUMNS ", " DEVICE_COLUMNS ") = (" PROBLEM_VALUES ", " DEVICE_VALUES ")"
    " ORDER BY records.id DESC";

static const struct name effort_names[] = {
    {"reduced", EFFORT_REDUCED}, {"normal", EFFORT_NORMAL}, {"tuned", EFFORT_TUNED}, {NULL, 0}};

/* ---- Keys and searches as parameters ---- */

static void bind_layout(struct statement *statement, const struct problem *problem, enum tensor tensor) {
    const enum convoy_layout layout = problem_layout(problem, tensor);
    if (layout != CONVOY_STRIDED) {
        bind_text(statement, layout == CONVOY_CHANNELS_LAST ? "channels-last" : "channels-first");
        return;
    }
    const struct view view = view_of(problem, tensor);
    char text[VIEW_RANK * sizeof "-9223372036854775808,"];
    for (int i = 0, used = 0; i < VIEW_RANK; i++)
        used += snprintf(text + used, sizeof text - (size_t)used, "%s%" PRId64, i ? "," : "", view.stride[i]);
    bind_text(statement, text);
}

/* The leaky slope is left out, since it changes no solver's speed. */
static void bind_problem(struct statement *statement, const struct problem *problem) {
    static const char *const biases[] = {[BIAS_NONE] = "none", [BIAS_ON_Y] = "y", [BIAS_ON_X] = "x"};
    bind_text(statement, name_of(pass_names, (int)problem->pass));
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
        bind_text(statement, name_of(dtype_names, (int)problem->types[tensor]));
    bind_text(statement, name_of(dtype_names, (int)problem->bias_type));
    bind_integer(statement, problem->has_scale);
    bind_text(statement, biases[problem->bias]);
    bind_integer(statement, problem->has_residual);
    bind_text(statement, name_of(activation_names, (int)problem->activation));
    bind_integer(statement, problem->constant_filter);
    bind_integer(statement, problem->groups);
    bind_integer(statement, problem->in_channels);
    bind_integer(statement, problem->out_channels);
    for (int a = 0; a < AXES; a++) {
        bind_integer(statement, problem->axes[a].taps);
        bind_integer(statement, problem->axes[a].stride);
        bind_integer(statement, problem->axes[a].dilation);
        bind_integer(statement, problem->axes[a].pad);
    }
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) bind_layout(statement, problem, tensor);
    bind_integer(statement, problem->batch);
    for (int a = 0; a < AXES; a++) {
        bind_integer(statement, problem->axes[a].in);
        bind_integer(statement, problem->axes[a].out);
    }
}

static void bind_device(struct statement *statement, const struct device_key *device) {
    bind_text(statement, device->backend);
    bind_text(statement, device->architecture);
    bind_text(statement, device->model);
    bind_integer(statement, device->units);
}

static void bind_search(struct statement *statement, const struct record *record) {
    const struct limits *limits = &record->limits;
    bind_text(statement, name_of(effort_names, (int)record->effort));
    bind_integer(statement, limits->workspace);
    bind_integer(statement, (int64_t)limits->packed_id);
    bind_integer(statement, limits->skip_slow_narrow_solvers);
    bind_integer(statement, limits->dynamic_solvers_only);
    bind_integer(statement, limits->allow_winograd);
    bind_integer(statement, limits->allow_tf32);
    bind_text(statement, record->offered);
}

/* ---- Reading ---- */

/* Columns are taken in order. SQLite's own checks pass a garbled value, so each is checked here. */
struct cursor {
    sqlite3_stmt *handle;
    int column;
    bool sound;
};

static int64_t take_integer(struct cursor *cursor, int64_t least, int64_t most) {
    const bool typed = sqlite3_column_type(cursor->handle, cursor->column) == SQLITE_INTEGER;
    const int64_t value = sqlite3_column_int64(cursor->handle, cursor->column++);
    if (!typed || value < least || value > most) cursor->sound = false;
    return value;
}

static double take_seconds(struct cursor *cursor) {
    const bool typed = sqlite3_column_type(cursor->handle, cursor->column) == SQLITE_FLOAT;
    const double value = sqlite3_column_double(cursor->handle, cursor->column++);
    if (!typed || !isfinite(value) || value <= 0) cursor->sound = false;
    return value;
}

/* Valid until the next row. */
static const char *take_text(struct cursor *cursor) {
    const bool typed = sqlite3_column_type(cursor->handle, cursor->column) == SQLITE_TEXT;
    const char *text = (const char *)sqlite3_column_text(cursor->handle, cursor->column++);
    if (!typed || !text) cursor->sound = false;
    return text ? text : "";
}

static void take_name(struct cursor *cursor, char name[ROW_TEXT_CAPACITY]) {
    const int length = snprintf(name, ROW_TEXT_CAPACITY, "%s", take_text(cursor));
    if (length <= 0 || length >= ROW_TEXT_CAPACITY) cursor->sound = false;
}

static enum effort take_effort(struct cursor *cursor) {
    const char *text = take_text(cursor);
    const struct name *effort = effort_names;
    while (effort->name && strcmp(effort->name, text) != 0) effort++;
    if (!effort->name) cursor->sound = false;
    return (enum effort)effort->value;
}

/* Takes a row of the look-up, which repeats its record's columns. False if memory ran out. */
static bool take_row(struct cursor *cursor, struct record *record) {
    record->effort = take_effort(cursor);
    record->limits.workspace = take_integer(cursor, 0, INT64_MAX);
    record->limits.packed_id = (uint64_t)take_integer(cursor, INT64_MIN, INT64_MAX);
    record->limits.skip_slow_narrow_solvers = take_integer(cursor, 0, 1);
    record->limits.dynamic_solvers_only = take_integer(cursor, 0, 1);
    record->limits.allow_winograd = take_integer(cursor, 0, 1);
    record->limits.allow_tf32 = take_integer(cursor, 0, 1);
    const char *offered = take_text(cursor);
    if (!record->offered) record->offered = memory_format("%s", offered);

    struct row *rows = memory_resize(record->rows, record->row_count + 1, sizeof *rows);
    if (!rows) return false;
    record->rows = rows;
    struct row *row = &rows[record->row_count++];
    take_name(cursor, row->solver);
    take_name(cursor, row->configuration);
    take_name(cursor, row->revision);
    row->seconds = take_seconds(cursor);
    row->workspace = take_integer(cursor, 0, record->limits.workspace);
    return record->offered != NULL;
}

/* Takes the rows of the record that the statement stands on, and returns whether another follows. */
static bool take_record(struct statement *statement, struct record *record, bool *sound) {
    const int64_t id = sqlite3_column_int64(statement->handle, 0);
    struct cursor cursor = {.handle = statement->handle, .sound = true};
    bool more = true;
    while (more && sqlite3_column_int64(statement->handle, 0) == id) {
        cursor.column = 1;
        if (!take_row(&cursor, record)) statement->code = SQLITE_NOMEM;
        more = statement_step(statement);
    }
    *sound = cursor.sound;
    return more;
}

int tables_read(sqlite3 *connection, const struct record_key *key, struct records *records, int *garbled) {
    struct statement statement = statement_prepare(connection, tables_look_up_sql);
    bind_problem(&statement, key->problem);
    bind_device(&statement, &key->device);
    const size_t earlier = records->count;
    for (bool more = statement_step(&statement); more;) {
        struct record *items = memory_resize(records->items, records->count + 1, sizeof *items);
        if (!items) {
            statement.code = SQLITE_NOMEM;
            break;
        }
        records->items = items;
        items[records->count] = (struct record){0};
        bool sound = false;
        more = take_record(&statement, &items[records->count++], &sound);
        if (!sound) records_truncate(records, records->count - 1);
        *garbled += !sound;
    }
    if (statement.code != SQLITE_OK) records_truncate(records, earlier);
    return statement_finish(&statement);
}

/* ---- Writing ---- */

static int write_problem(sqlite3 *connection, const struct problem *problem, int64_t *id) {
    struct statement insert = statement_prepare(connection, "INSERT OR IGNORE INTO problems (" PROBLEM_COLUMNS
                                                            ") VALUES (" PROBLEM_VALUES ")");
    bind_problem(&insert, problem);
    const int code = statement_execute(&insert);
    if (code != SQLITE_OK) return code;
    struct statement select = statement_prepare(connection, "SELECT id FROM problems WHERE (" PROBLEM_COLUMNS
                                                            ") = (" PROBLEM_VALUES ")");
    bind_problem(&select, problem);
    return statement_evaluate(select, id);
}

static int write_row(sqlite3 *connection, int64_t record, const struct row *row) {
    struct statement insert = statement_prepare(
        connection, "INSERT OR REPLACE INTO candidates (record, " ROW_COLUMNS ") VALUES (?, " ROW_VALUES ")");
    bind_integer(&insert, record);
    bind_text(&insert, row->solver);
    bind_text(&insert, row->configuration);
    bind_text(&insert, row->revision);
    bind_real(&insert, row->seconds);
    bind_integer(&insert, row->workspace);
    return statement_execute(&insert);
}

#define SAME_SEARCH "FROM records WHERE (" RECORD_COLUMNS ") = (" RECORD_VALUES ")"

int tables_write(sqlite3 *connection, const struct record_key *key, const struct record *record) {
    /* Each takes the same parameters. Inserting anew gives the record the highest id, which marks the newest.
     */
    static const char *const steps[] = {
        "DELETE FROM candidates WHERE record IN (SELECT id " SAME_SEARCH ")", "DELETE " SAME_SEARCH,
        "INSERT INTO records (" RECORD_COLUMNS ") VALUES (" RECORD_VALUES ")", NULL};
    int64_t problem = 0;
    int code = write_problem(connection, key->problem, &problem);
    for (const char *const *sql = steps; *sql && code == SQLITE_OK; sql++) {
        struct statement statement = statement_prepare(connection, *sql);
        bind_integer(&statement, problem);
        bind_device(&statement, &key->device);
        bind_search(&statement, record);
        code = statement_execute(&statement);
    }
    const int64_t id = sqlite3_last_insert_rowid(connection);
    for (size_t i = 0; i < record->row_count && code == SQLITE_OK; i++)
        code = write_row(connection, id, &record->rows[i]);
    return code;
}

/* ---- The file as a whole ---- */

int tables_identify(sqlite3 *connection, enum contents *contents) {
    int64_t application = 0, version = 0, schema_changes = 0;
    int code = statement_evaluate(statement_prepare(connection, "PRAGMA application_id"), &application);
    if (code == SQLITE_OK)
        code = statement_evaluate(statement_prepare(connection, "PRAGMA user_version"), &version);
    if (code == SQLITE_OK)
        code = statement_evaluate(statement_prepare(connection, "PRAGMA schema_version"), &schema_changes);
    if (application == FIND_DB_APPLICATION_ID)
        *contents = version == FIND_DB_VERSION ? CONTENTS_CURRENT : CONTENTS_OTHER_VERSION;
    else
        *contents =
            application == 0 && version == 0 && schema_changes == 0 ? CONTENTS_NONE : CONTENTS_FOREIGN;
    return code;
}

int tables_create(sqlite3 *connection) { return sqlite3_exec(connection, schema, NULL, NULL, NULL); }

int tables_count(sqlite3 *connection, int64_t *records) {
    return statement_evaluate(statement_prepare(connection, "SELECT count(*) FROM records"), records);
}

#include "db/schema.h"

#include "base/text/quote.h"

#define HEADER \
    "PRAGMA application_id = " TEXT_OF(FIND_DB_APPLICATION_ID) "; PRAGMA user_version = " TEXT_OF( \
        FIND_DB_FORMAT)

/* Spelt out, and not made from the table of fields, since it is a promise. */
static const char tables[] =
    "CREATE TABLE records (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  pass TEXT, x_dtype TEXT, w_dtype TEXT, y_dtype TEXT, bias_dtype TEXT,\n"
    "  scale INTEGER, w_zero INTEGER, bias TEXT, residual INTEGER, activation TEXT,\n"
    "  constant_filter INTEGER, group_count INTEGER, in_channels INTEGER, out_channels INTEGER,\n"
    "  filter_d INTEGER, stride_d INTEGER, dilation_d INTEGER, pad_d INTEGER,\n"
    "  filter_h INTEGER, stride_h INTEGER, dilation_h INTEGER, pad_h INTEGER,\n"
    "  filter_w INTEGER, stride_w INTEGER, dilation_w INTEGER, pad_w INTEGER,\n"
    "  x_layout TEXT, w_layout TEXT, y_layout TEXT, w_strides TEXT,\n"
    "  backend TEXT, architecture TEXT, model TEXT, units INTEGER,\n"
    "  pixels INTEGER, batch INTEGER,\n"
    "  in_d INTEGER, out_d INTEGER, in_h INTEGER, out_h INTEGER, in_w INTEGER, out_w INTEGER,\n"
    "  x_strides TEXT, y_strides TEXT,\n"
    "  effort TEXT, workspace_limit INTEGER, packed_filter_id INTEGER,\n"
    "  skip_slow_narrow_solvers INTEGER, dynamic_solvers_only INTEGER,\n"
    "  allow_winograd INTEGER, allow_tf32 INTEGER, offered TEXT,\n"
    "  found_at INTEGER);\n"
    "CREATE TABLE candidates (\n"
    "  record INTEGER REFERENCES records,\n"
    "  solver TEXT, configuration TEXT, revision TEXT, seconds REAL, workspace INTEGER,\n"
    "  PRIMARY KEY (record, solver, configuration)) WITHOUT ROWID;\n" HEADER;

enum contents schema_identify(struct database *database) {
    const int64_t application = database_run(database, "PRAGMA application_id");
    const int64_t format = database_run(database, "PRAGMA user_version");
    if (application == FIND_DB_APPLICATION_ID)
        return format == FIND_DB_FORMAT ? CONTENTS_CURRENT : CONTENTS_OTHER_FORMAT;
    const int64_t schema_changes = database_run(database, "PRAGMA schema_version");
    return application == 0 && format == 0 && schema_changes == 0 ? CONTENTS_NONE : CONTENTS_FOREIGN;
}

/* In the one index, a layer's records lie together, device by device and in order of size. So it serves the
 * search for neighbours too. */
void schema_create(struct database *database) {
    database_note(database, sqlite3_exec(database->handle, tables, NULL, NULL, NULL));
    (void)database_run(database, "CREATE INDEX records_by_key ON records (@key)");
}

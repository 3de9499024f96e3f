/* Tables with aligned columns, for standard output. */
#ifndef CONVOY_FRONTEND_TABLE_H
#define CONVOY_FRONTEND_TABLE_H

#include <stdbool.h>

#include "frontend/terminal.h"

enum { MAX_COLUMNS = 16 };

enum alignment { ALIGN_LEFT, ALIGN_RIGHT };

struct column {
    const char *title; /* the table has no heading if the first column has none */
    enum alignment alignment;
};

/* Set the first three members and zero the rest. Running out of memory is remembered, for table_print to
 * report, so that filling a table needs no checks. */
struct table {
    const struct column *columns;
    int column_count;
    int indent;

    struct cell *first, *last;
    int cell_count; /* with the empty ones */
    int widths[MAX_COLUMNS];
    bool out_of_memory;
};

/* Adds the next cell. Rows fill from left to right, and a full row starts the next. */
PRINTF_LIKE(3) void table_cell(struct table *table, enum style style, const char *format, ...);

/* Ends the row with a text that runs across the remaining columns and widens none. */
void table_remark(struct table *table, enum style style, const char *text);

/* Leaves the next cells empty. */
void table_skip(struct table *table, int count);

/* Prints the table and frees its cells. It takes no more after that. */
convoy_status table_print(struct table *table);

#endif

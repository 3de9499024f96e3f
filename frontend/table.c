#include "frontend/table.h"

#include <stdarg.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "frontend/text.h"

enum { GAP = 2, CELL_CAPACITY = 4096 };

/* Empty ones are not kept. */
struct cell {
    struct cell *next;
    int row, column;
    enum style style;
    bool is_remark;
    char text[];
};

static void add_cell(struct table *table, enum style style, bool is_remark, const char *text) {
    const int row = table->cell_count / table->column_count, column = table->cell_count % table->column_count;
    table_skip(table, is_remark ? table->column_count - column : 1);
    if (!*text) return;

    struct cell *cell = memory_allocate(1, sizeof *cell + strlen(text) + 1);
    table->out_of_memory |= !cell;
    if (!cell) return;
    *cell = (struct cell){NULL, row, column, style, is_remark};
    memcpy(cell->text, text, strlen(text) + 1);
    text_sanitize(cell->text);
    if (!is_remark) table->widths[column] = (int)max64(table->widths[column], text_width(cell->text));
    *(table->last ? &table->last->next : &table->first) = cell;
    table->last = cell;
}

void table_cell(struct table *table, enum style style, const char *format, ...) {
    char text[CELL_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    add_cell(table, style, false, text);
}

void table_remark(struct table *table, enum style style, const char *text) {
    add_cell(table, style, true, text);
}

void table_skip(struct table *table, int count) { table->cell_count += count; }

/* Blanks come only before a text, so that no line ends with any. */
static void print_and_free(struct table *table, const int *widths) {
    for (int printed = 0; table->first;) {
        struct cell *cell = table->first;
        int start = table->indent;
        for (int c = 0; c < cell->column; c++) start += widths[c] + GAP;
        if (!cell->is_remark && table->columns[cell->column].alignment == ALIGN_RIGHT)
            start += widths[cell->column] - text_width(cell->text);
        const bool ends_row = !cell->next || cell->next->row != cell->row;
        terminal_print(stdout, STYLE_PLAIN, "%*s", start - printed, "");
        terminal_print(stdout, cell->style, ends_row ? "%s\n" : "%s", cell->text);
        printed = ends_row ? 0 : start + text_width(cell->text);
        table->first = cell->next;
        memory_free(cell);
    }
}

convoy_status table_print(struct table *table) {
    struct table heading = {table->columns, table->column_count, .indent = table->indent};
    memcpy(heading.widths, table->widths, sizeof heading.widths);
    for (int c = 0; c < table->column_count && table->columns[c].title; c++)
        add_cell(&heading, STYLE_BOLD, false, table->columns[c].title);
    print_and_free(&heading, heading.widths);
    print_and_free(table, heading.widths);
    if (!heading.out_of_memory && !table->out_of_memory) return CONVOY_OK;
    return FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for a table");
}

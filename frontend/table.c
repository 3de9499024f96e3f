#include "frontend/table.h"

#include <stdarg.h>
#include <string.h>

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

static void add_cell(struct table *table, enum style style, bool is_remark, const char *format,
                     va_list arguments) {
    const int row = table->cell_count / table->column_count, column = table->cell_count % table->column_count;
    table_skip(table, is_remark ? table->column_count - column : 1);
    char text[CELL_CAPACITY];
    (void)vsnprintf(text, sizeof text, format, arguments);
    text_sanitize(text);
    if (!*text) return;

    struct cell *cell = memory_allocate(1, sizeof *cell + strlen(text) + 1);
    table->out_of_memory |= !cell;
    if (!cell) return;
    *cell = (struct cell){NULL, row, column, style, is_remark};
    memcpy(cell->text, text, strlen(text) + 1);
    *(table->last ? &table->last->next : &table->first) = cell;
    table->last = cell;
}

void table_cell(struct table *table, enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, style, false, format, arguments);
    va_end(arguments);
}

void table_remark(struct table *table, enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, style, true, format, arguments);
    va_end(arguments);
}

void table_skip(struct table *table, int count) { table->cell_count += count; }

static void widen_columns(const struct table *table, int *widths) {
    for (const struct cell *cell = table->first; cell; cell = cell->next)
        if (!cell->is_remark && text_width(cell->text) > widths[cell->column])
            widths[cell->column] = text_width(cell->text);
}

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
    for (int c = 0; c < table->column_count && table->columns[c].title; c++)
        table_cell(&heading, STYLE_BOLD, "%s", table->columns[c].title);
    int widths[MAX_COLUMNS] = {0};
    widen_columns(&heading, widths);
    widen_columns(table, widths);
    print_and_free(&heading, widths);
    print_and_free(table, widths);
    if (!heading.out_of_memory && !table->out_of_memory) return CONVOY_OK;
    return FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for a table");
}

#include "frontend/table.h"

#include <stdarg.h>

#include "base/memory.h"
#include "frontend/text.h"

enum { GAP = 2, CELL_CAPACITY = 4096 };

struct cell {
    char *text; /* null if empty */
    enum style style;
    bool is_remark;
};

static void add_cell(struct table *table, struct cell cell) {
    if (table->cell_count == table->capacity) {
        const size_t capacity = 2 * table->capacity + 64;
        struct cell *cells = memory_resize(table->cells, capacity, sizeof *cells);
        if (!cells) {
            memory_free(cell.text);
            table->out_of_memory = true;
            return;
        }
        table->cells = cells;
        table->capacity = capacity;
    }
    table->cells[table->cell_count++] = cell;
}

static void add_text(struct table *table, struct cell cell, const char *format, va_list arguments) {
    char text[CELL_CAPACITY];
    (void)vsnprintf(text, sizeof text, format, arguments);
    text_sanitize(text);
    if (*text) {
        cell.text = memory_format("%s", text);
        table->out_of_memory |= !cell.text;
    }
    add_cell(table, cell);
}

void table_cell(struct table *table, enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_text(table, (struct cell){.style = style}, format, arguments);
    va_end(arguments);
}

/* Leaves the rest of the row, if one has been begun, empty. */
static void end_row(struct table *table) {
    while (table->cell_count % (size_t)table->column_count != 0 && !table->out_of_memory)
        add_cell(table, (struct cell){0});
}

void table_remark(struct table *table, enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_text(table, (struct cell){.style = style, .is_remark = true}, format, arguments);
    va_end(arguments);
    end_row(table);
}

void table_skip(struct table *table, int count) {
    for (int i = 0; i < count; i++) add_cell(table, (struct cell){0});
}

/* Blanks wait in `*pending` until text follows them, so that no line ends with any. */
static void print_cell(const char *text, enum style style, enum alignment alignment, int width,
                       int *pending) {
    const int slack = width - (text ? text_width(text) : 0);
    if (alignment == ALIGN_RIGHT) *pending += slack;
    if (text) {
        terminal_print(stdout, STYLE_PLAIN, "%*s", *pending, "");
        terminal_print(stdout, style, "%s", text);
        *pending = 0;
    }
    *pending += GAP + (alignment == ALIGN_LEFT ? slack : 0);
}

static void print_heading(const struct table *table, const int *widths) {
    int pending = table->indent;
    for (int c = 0; c < table->column_count; c++)
        print_cell(table->columns[c].title, STYLE_BOLD, table->columns[c].alignment, widths[c], &pending);
    terminal_print(stdout, STYLE_PLAIN, "\n");
}

static void print_row(const struct table *table, const struct cell *row, const int *widths) {
    int pending = table->indent;
    for (int c = 0; c < table->column_count; c++)
        print_cell(row[c].text, row[c].style, row[c].is_remark ? ALIGN_LEFT : table->columns[c].alignment,
                   widths[c], &pending);
    terminal_print(stdout, STYLE_PLAIN, "\n");
}

static void print_rows(const struct table *table) {
    const size_t columns = (size_t)table->column_count;
    int widths[MAX_COLUMNS] = {0};
    for (size_t c = 0; c < columns; c++)
        if (table->columns[c].title) widths[c] = text_width(table->columns[c].title);
    for (size_t first = 0; first < table->cell_count; first += columns)
        for (size_t c = 0; c < columns; c++) {
            const struct cell *cell = &table->cells[first + c];
            const int width = cell->text && !cell->is_remark ? text_width(cell->text) : 0;
            if (width > widths[c]) widths[c] = width;
        }
    if (table->columns[0].title) print_heading(table, widths);
    for (size_t first = 0; first < table->cell_count; first += columns)
        print_row(table, &table->cells[first], widths);
}

convoy_status table_print(struct table *table) {
    end_row(table);
    if (!table->out_of_memory) print_rows(table);
    for (size_t i = 0; i < table->cell_count; i++) memory_free(table->cells[i].text);
    memory_free(table->cells);
    table->cells = NULL;
    table->cell_count = table->capacity = 0;
    return table->out_of_memory ? FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for a table")
                                : CONVOY_OK;
}

void table_discard(struct table *table) {
    for (size_t i = 0; i < table->cell_count; i++) memory_free(table->cells[i].text);
    memory_free(table->cells);
}

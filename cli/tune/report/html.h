/* The pieces of an HTML page. Write errors are left in the stream. */
#ifndef CONVOY_CLI_TUNE_REPORT_HTML_H
#define CONVOY_CLI_TUNE_REPORT_HTML_H

#include <stdio.h>

#include "frontend/text.h"

/* Writes markup in which each $ stands for the next argument, a string. That is sanitised and escaped, so it
 * stays text, both between tags and in an attribute in double quotes. */
void html_write(FILE *stream, const char *markup, ...);

/* Parts of a bar, from the left, as fractions of the chart's width. */
struct bar {
    double solid; /* time that is spent */
    double saved; /* time that no longer is */
    bool is_faint;
};

/* A chart is a table with a label, a bar and two figures in each row. The titles head the figures. */
void html_begin_chart(FILE *stream, const char *label, const char *first, const char *second);
void html_chart_row(FILE *stream, const char *label, struct bar bar, const char *first, const char *second);
void html_end_chart(FILE *stream);

#endif

/* Writing an HTML page. Write errors are left in the stream. */
#ifndef CONVOY_CLI_TUNE_REPORT_HTML_H
#define CONVOY_CLI_TUNE_REPORT_HTML_H

#include <stdio.h>

#include "frontend/text.h"

/* Writes markup in which each $ stands for the next argument, a string. That is sanitised and escaped, so it
 * stays text, both between tags and in an attribute in double quotes. */
void html_write(FILE *stream, const char *markup, ...);

#endif

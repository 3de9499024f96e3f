#include "cli/tune/report/html.h"

#include <stdarg.h>

static void write_escaped(FILE *stream, const char *text) {
    struct phrase clean = phrase_of("%s", text);
    text_sanitize(clean.text);
    for (const char *c = clean.text; *c; c++)
        if (*c == '&' || *c == '<' || *c == '>' || *c == '"')
            (void)fprintf(stream, "&#%d;", *c);
        else
            (void)fputc(*c, stream);
}

void html_write(FILE *stream, const char *markup, ...) {
    va_list arguments;
    va_start(arguments, markup);
    for (; *markup; markup++)
        if (*markup == '$')
            write_escaped(stream, va_arg(arguments, const char *));
        else
            (void)fputc(*markup, stream);
    va_end(arguments);
}

#include "cli/tune/report/html.h"

#include <stdarg.h>

static void write_escaped(FILE *stream, const char *text) {
    struct phrase clean = {""};
    phrase_append(&clean, "%s", text);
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

void html_begin_chart(FILE *stream, const char *label, const char *first, const char *second) {
    html_write(stream,
               "<table class=\"chart\">\n<thead><tr><th>$</th><td></td><th class=\"number\">$</th>"
               "<th class=\"number\">$</th></tr></thead>\n<tbody>\n",
               label, first, second);
}

static void write_part(FILE *stream, const char *kind, double begin, double length) {
    if (length > 0)
        (void)fprintf(stream, "<rect class=\"%s\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"100%%\"/>", kind,
                      100 * begin, 100 * length);
}

/* The figures beside a bar say all that it does, so a screen reader is spared it. */
void html_chart_row(FILE *stream, const char *label, struct bar bar, const char *first, const char *second) {
    html_write(stream, "<tr><th scope=\"row\">$</th><td><svg aria-hidden=\"true\">", label);
    write_part(stream, bar.is_faint ? "faint" : "solid", 0, bar.solid);
    write_part(stream, "saved", bar.solid, bar.saved);
    html_write(stream, "</svg></td><td class=\"number\">$</td><td class=\"number\">$</td></tr>\n", first,
               second);
}

void html_end_chart(FILE *stream) { html_write(stream, "</tbody>\n</table>\n"); }

#include "cli/doctor/findings.h"

#include <stdarg.h>

#include "frontend/text.h"

void add_finding(struct report *report, const char *topic, enum state state, const char *format, ...) {
    static const struct {
        const char *name;
        enum style style;
    } states[] = {[STATE_OK] = {"ok", STYLE_GOOD},
                  [STATE_ABSENT] = {"absent", STYLE_DIM},
                  [STATE_WARNING] = {"warning", STYLE_WARNING},
                  [STATE_ERROR] = {"error", STYLE_BAD}};
    struct phrase detail;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(detail.text, sizeof detail.text, format, arguments);
    va_end(arguments);

    report->has_error |= state == STATE_ERROR;
    cJSON *finding = json_object(report->findings, NULL);
    json_text(finding, "topic", topic);
    json_text(finding, "state", states[state].name);
    json_text(finding, "detail", detail.text);
    table_cell(&report->table, STYLE_BOLD, "%s", topic);
    table_cell(&report->table, states[state].style, "%s", states[state].name);
    table_cell(&report->table, STYLE_PLAIN, "%s", detail.text);
}

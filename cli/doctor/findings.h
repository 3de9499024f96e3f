/* The report that convoy doctor makes. */
#ifndef CONVOY_CLI_DOCTOR_FINDINGS_H
#define CONVOY_CLI_DOCTOR_FINDINGS_H

#include "frontend/json.h"
#include "frontend/table.h"

enum state {
    STATE_OK,
    STATE_ABSENT,  /* something optional */
    STATE_WARNING, /* convolutions work, but not as well as they could */
    STATE_ERROR
};

struct report {
    cJSON *findings; /* with --json; otherwise they go to the table */
    struct table table;
    bool is_json, has_error;
};

PRINTF_LIKE(4)
void add_finding(struct report *report, const char *topic, enum state state, const char *format, ...);

#endif

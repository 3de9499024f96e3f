/* The report that convoy doctor makes, and the parts that add to it. */
#ifndef CONVOY_CLI_DOCTOR_FINDINGS_H
#define CONVOY_CLI_DOCTOR_FINDINGS_H

#include "context/context.h"
#include "frontend/json.h"
#include "frontend/table.h"

enum state {
    STATE_OK,
    STATE_ABSENT,  /* something optional */
    STATE_WARNING, /* convolutions work, but not as well as they could */
    STATE_ERROR
};

struct report {
    cJSON *findings; /* null without --json */
    struct table table;
    bool has_error;
};

PRINTF_LIKE(4)
void add_finding(struct report *report, const char *topic, enum state state, const char *format, ...);

/* Tries every back end that is allowed, not only the context's, and enables all the peer access that it can.
 */
void examine_backends(struct report *report, const struct context *context);

/* Needs no GPU, so that it tells something on a login node too. */
void examine_network(struct report *report, const struct context *context);

#endif

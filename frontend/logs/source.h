/* A log that is being read: where its problems go, and the place that an error names. */
#ifndef CONVOY_FRONTEND_LOGS_SOURCE_H
#define CONVOY_FRONTEND_LOGS_SOURCE_H

#include "frontend/workload.h"

struct source {
    struct workload *workload;
    const char *name, *path;
    int64_t line;         /* 0 for what is not about one line of a file */
    bool has_content;     /* a convolution or an error */
    convoy_status status; /* a lack of memory, which ends the reading */
    struct driver_command
        held; /* the last driver command, until it is sure that the next line is not its rest */
};

/* The second does the first too, so that problems keep their order. */
void source_add_held(struct source *source);
void source_add(struct source *source, const struct driver_command *command);

/* Tells the error text on standard error, and counts it. */
void source_refuse(struct source *source);

#endif

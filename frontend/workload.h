/* A workload: the distinct problems in some logs, and how often each is called. */
#ifndef CONVOY_FRONTEND_WORKLOAD_H
#define CONVOY_FRONTEND_WORKLOAD_H

#include "problem/driver/read.h"

/* The first three members are the problem. */
struct workload_entry {
    convoy_problem layer; /* valid */
    bool constant_filter;
    bool allow_tf32;
    bool is_called; /* false if the logs show only searches for it; its count is then 1 */
    int64_t count;
};

/* Start from all zeros, and set the overrides before reading. */
struct workload {
    struct driver_overrides overrides;

    struct workload_entry *entries; /* in order of first appearance */
    size_t count;
    int64_t skipped; /* commands of other operators */
    int64_t errors;  /* lines that were refused, and files that could not be read */
    void *places;    /* of the entries, for tsearch */
};

/* `calls` is 0 for a search. Fails only if memory runs out. */
convoy_status workload_add(struct workload *workload, const struct driver_problem *problem, int64_t calls);

/* Adds the problems of a log of any tool's (frontend/logs/), or of standard input for "-". Whatever is wrong
 * with the file or a line is told on standard error and counted in `errors`, and the rest is still read.
 * Fails only if memory runs out.
 */
convoy_status workload_read_file(struct workload *workload, const char *path);

/* Likewise for one driver line, which is changed. `name` is what messages call it. */
convoy_status workload_read_line(struct workload *workload, const char *name, char *line);

void workload_destroy(struct workload *workload);

#endif

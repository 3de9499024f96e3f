/* A record of the find-db: one search for one problem on one device, and the times that it measured. */
#ifndef CONVOY_DB_RECORD_H
#define CONVOY_DB_RECORD_H

#include "problem/problem.h"

/* From the least to the hardest. */
enum effort { EFFORT_REDUCED = 1, EFFORT_NORMAL, EFFORT_TUNED };

/* What times depend on. It holds no host name or device index, so that records travel between machines. */
struct device_key {
    const char *backend, *model;
    const char *architecture; /* the instruction set of a CPU */
    int64_t units;            /* the threads of a CPU */
};

struct record_key {
    const struct problem *problem;
    struct device_key device;
};

/* What a search was not free to try. */
struct limits {
    int64_t workspace;
    uint64_t packed_id; /* 0 for any */
    bool skip_slow_narrow_solvers, dynamic_solvers_only, allow_winograd, allow_tf32;
};

enum { ROW_TEXT_CAPACITY = 128 };

/* One measured candidate. */
struct row {
    char solver[ROW_TEXT_CAPACITY], configuration[ROW_TEXT_CAPACITY], revision[ROW_TEXT_CAPACITY];
    double seconds;
    int64_t workspace;
};

struct record {
    enum effort effort;
    struct limits limits;
    char *offered; /* the solvers that the search chose among, with their revisions */
    struct row *rows;
    size_t row_count;
    enum convoy_origin origin; /* the kind of file that it was read from */
};

struct records {
    struct record *items;
    size_t count;
};

void record_free(struct record *record);

/* Frees all but the first `count`. */
void records_truncate(struct records *records, size_t count);

void records_free(struct records *records);

#endif

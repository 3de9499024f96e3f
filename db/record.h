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

/* How a tensor lies in memory, in terms that hold at any size. A view is not dense, but its channels or its
 * columns are still next to each other. */
enum stored_layout {
    STORED_CHANNELS_LAST,
    STORED_CHANNELS_FIRST,
    STORED_CHANNELS_LAST_VIEW,
    STORED_CHANNELS_FIRST_VIEW,
    STORED_STRIDED
};

enum { DEVICE_TEXT_CAPACITY = 256 };

/* A key as a file holds it. */
struct stored_key {
    struct problem problem; /* with a leaky slope of 0, since that changes no solver's speed */
    char backend[DEVICE_TEXT_CAPACITY], architecture[DEVICE_TEXT_CAPACITY], model[DEVICE_TEXT_CAPACITY];
    int64_t units;

    /* These follow from the problem, and let the index find its neighbours. */
    enum stored_layout layouts[TENSORS];
    int64_t pixels; /* of y, in the whole batch */
};

struct stored_key stored_key_of(const struct record_key *key);
bool stored_key_same_device(const struct stored_key *a, const struct stored_key *b);

/* What a search was not free to try. */
struct limits {
    int64_t workspace;
    uint64_t packed_id; /* 0 for any */
    bool skip_slow_narrow_solvers, dynamic_solvers_only, allow_winograd, allow_tf32;
};

enum { RECIPE_TEXT_CAPACITY = 128 };

/* A tree of solvers (solvers/recipe.h) as the find-db and the API spell it. */
struct recipe_text {
    char solver[RECIPE_TEXT_CAPACITY];        /* "phases(cpu.winograd)" */
    char configuration[RECIPE_TEXT_CAPACITY]; /* "default/6x6" */
    char revision[RECIPE_TEXT_CAPACITY];      /* "1/3" */
};

/* One measured candidate. */
struct row {
    struct recipe_text text;
    double seconds;
    int64_t workspace;
};

struct record {
    enum effort effort;
    struct limits limits;
    char *offered; /* what the search had to choose from: see find/records/scope.c */
    struct row *rows;
    size_t row_count;

    /* Filled in for a record that has been read. */
    struct stored_key key;
    int64_t found_at;          /* in seconds since 1970 */
    int64_t id;                /* within its file */
    enum convoy_origin origin; /* the kind of that file */
};

struct records {
    struct record *items;
    size_t count;
};

void record_free(struct record *record);

/* Appends a row of zeros. Null if memory ran out. */
struct row *record_add_row(struct record *record);

/* Whether the fields of a record from outside, each valid by itself, make sense together. */
convoy_status record_check(const struct record *record);

/* These compare two records of one key. The same search has the same effort, limits and offer. A record
 * supersedes another if its search was harder and it answers every caller that the other would. */
bool record_is_same_search(const struct record *a, const struct record *b);
bool record_supersedes(const struct record *a, const struct record *b);

/* Frees all but the first `count`. */
void records_truncate(struct records *records, size_t count);

void records_free(struct records *records);

#endif

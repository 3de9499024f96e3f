/* The times that some candidates have been given, by a record or by a search. */
#ifndef CONVOY_FIND_CANDIDATES_TIMES_H
#define CONVOY_FIND_CANDIDATES_TIMES_H

#include "find/candidates/candidates.h"

struct candidate_time {
    struct candidate *candidate;
    double seconds;
    enum convoy_origin origin;
    size_t epoch; /* times were taken side by side, and can be compared, only if this is equal */
};

/* The fastest comes first. Start from zeros. */
struct times {
    struct candidate_time *items;
    size_t count;
};

/* A candidate that has a time keeps it. A lack of memory loses the time, and is noted in `candidates`. */
void times_add(struct times *times, struct candidates *candidates, struct candidate_time time);

/* Null if the candidate has no time. */
const struct candidate_time *times_find(const struct times *times, const struct candidate *candidate);

/* The fastest that is not rejected, or null. */
const struct candidate_time *times_best(const struct times *times);

/* The fastest that loads, or null. */
const struct candidate_time *times_load_best(const struct times *times, struct candidates *candidates);

/* Leaves them empty. */
void times_free(struct times *times);

#endif

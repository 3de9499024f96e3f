/* Find's answer to a query: a loaded plan, and an account of how it was chosen. A choice never changes. The
 * plan cache and the callers' handles share it by counting references, and it does not refer back to them. */
#ifndef CONVOY_FIND_CHOICE_H
#define CONVOY_FIND_CHOICE_H

#include "find/candidates/times.h"

extern const struct name origin_names[]; /* "searched", "user-db", ... */

struct ranked_candidate {
    char solver[RECIPE_TEXT_CAPACITY], configuration[RECIPE_TEXT_CAPACITY];
    double seconds, estimate;
    size_t workspace_size;
    enum convoy_origin origin;
};

struct refusal {
    const struct solver *solver;
    char reason[REASON_CAPACITY];
};

struct choice {
    atomic_size_t references;
    struct plan *plan;
    struct recipe recipe; /* of that plan */
    bool idle;            /* the result is empty: the plan is one image's, and serves only to pack filters */
    size_t ranking_count, refusal_count;
    struct refusal *refusals;          /* in the same allocation, after the ranking */
    struct ranked_candidate ranking[]; /* the plan's own comes first */
};

/* Ranks the candidates that have times, and then the others that are listed. Takes the plan of the first,
 * which is loaded. The caller holds the one reference. */
convoy_status choice_create(const struct candidates *candidates, const struct times *times, bool idle,
                            struct choice **choice);

/* Whether the find-db held all the times that it needed. */
bool choice_is_from_records(const struct choice *choice);

struct choice *choice_retain(struct choice *choice);

/* Null is fine. */
void choice_release(struct choice *choice);

size_t choice_bytes(const struct choice *choice);

#endif

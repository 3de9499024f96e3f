/* Find's answer to a query: a loaded plan, and an account of how it was chosen. A choice never changes. The
 * plan cache and the callers' handles share it by counting references, and it does not refer back to them. */
#ifndef CONVOY_FIND_CHOICE_H
#define CONVOY_FIND_CHOICE_H

#include "solvers/recipe.h"

extern const struct name origin_names[]; /* "searched", "user-db", ... */

struct standing {
    char solver[RECIPE_TEXT_CAPACITY], configuration[RECIPE_TEXT_CAPACITY];
    double seconds;
    size_t workspace_size;
    enum convoy_origin origin;
};

enum { REASON_CAPACITY = 200 };

struct refusal {
    const struct solver *solver;
    char reason[REASON_CAPACITY];
};

struct choice {
    atomic_size_t references;
    struct plan *plan;
    bool idle; /* the result is empty: the plan is one image's, and serves only to pack filters */
    struct standing *ranking; /* the plan's own comes first */
    size_t ranking_count;
    struct refusal *refusals;
    size_t refusal_count;
};

struct candidate;
struct candidates;

struct standing standing_of(const struct candidate *candidate);

/* Takes the plan of the first candidate, which is loaded. The caller holds the one reference. */
convoy_status choice_create(struct candidates *candidates, bool idle, struct choice **choice);

struct choice *choice_retain(struct choice *choice);

/* Null is fine. */
void choice_release(struct choice *choice);

size_t choice_bytes(const struct choice *choice);

#endif

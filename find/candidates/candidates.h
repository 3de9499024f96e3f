/* The candidates for one query, each with a plan, and the reasons why other solvers offer none. A candidate
 * keeps its place and its address. Later steps may load it or reject it, and keep their times elsewhere. */
#ifndef CONVOY_FIND_CANDIDATES_CANDIDATES_H
#define CONVOY_FIND_CANDIDATES_CANDIDATES_H

#include "find/candidates/filter.h"
#include "find/candidates/query.h"

enum { REASON_CAPACITY = 200 };

struct candidate {
    struct recipe recipe;
    struct recipe_text text;
    unsigned traits;
    struct plan *plan;
    double estimate; /* in seconds */
    bool is_listed;  /* otherwise it serves only by the time that a record has for it */
    bool is_loaded;
    char rejection[REASON_CAPACITY]; /* empty while it may serve */
    struct candidate *next;          /* in order of estimate, with a last resort at the end */
};

/* Set the first four members and zero the rest. */
struct candidates {
    const struct query *query;
    const struct filter *filter;
    atomic_bool *warned; /* by row of the solver table: that it has failed, or was forced on a large layer */
    struct context context; /* with the flags that they were listed under */

    struct candidate *all;
    size_t count;
    int most_steps;     /* of a recipe */
    bool for_tuning;    /* every configuration is listed */
    bool lacked_memory; /* so that a candidate or its time is missing. The lack may pass. */

    const char *rejections[SOLVER_CAPACITY]; /* by row of the table: why its last candidate was left out */
};

static inline bool is_rejected(const struct candidate *candidate) { return candidate->rejection[0]; }

static inline bool is_slow_to_build(const struct candidate *candidate) {
    return candidate->traits & TRAIT_SLOW_NARROW;
}

static inline bool is_built_per_shape(const struct candidate *candidate) {
    return candidate->traits & TRAIT_BUILT_PER_SHAPE;
}

static inline bool is_last_resort(const struct candidate *candidate) {
    return candidate->traits & TRAIT_LAST_RESORT;
}

/* A last resort that is estimated to take long enough for a user to notice. */
static inline bool is_slow_last_resort(const struct candidate *candidate) {
    const double long_seconds = 0.05;
    return is_last_resort(candidate) && candidate->estimate > long_seconds;
}

/* The first from `candidate` on that is listed and not rejected, or null. */
static inline struct candidate *first_listed(struct candidate *candidate) {
    while (candidate && (!candidate->is_listed || is_rejected(candidate))) candidate = candidate->next;
    return candidate;
}

/* Fills an empty list with all that apply under `flags`. Unless it is for tuning, the configurations for
 * tuning are among them only if there is no other. candidates_free must follow, even a failure. */
convoy_status candidates_list(struct candidates *candidates, struct flags flags, bool for_tuning);
void candidates_free(struct candidates *candidates);

/* Null if there is none. It may have been rejected. */
struct candidate *candidates_named(const struct candidates *candidates, const char *solver,
                                   const char *configuration);

/* The text's candidate, which is added but not listed if it is new. Null if the text is stale, if the
 * candidate has been rejected, if the query or `flags` rule it out, or if memory was lacking. */
struct candidate *candidates_admit(struct candidates *candidates, const struct recipe_text *text,
                                   struct flags flags);

/* A candidate's estimate for another problem, or 0 if it does not take that. */
double candidates_estimate(const struct candidates *candidates, const struct candidate *candidate,
                           const struct problem *problem);

/* Loads a candidate's plan, or rejects the candidate and returns false. */
bool candidates_load(struct candidates *candidates, struct candidate *candidate);

/* Logs the reason, as a warning for a solver's first fault. */
void candidates_reject(struct candidates *candidates, struct candidate *candidate, bool is_fault,
                       const char *reason);

#endif

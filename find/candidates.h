/* The candidates for one query, each with a plan and a time, and the reasons why other solvers offer none. */
#ifndef CONVOY_FIND_CANDIDATES_H
#define CONVOY_FIND_CANDIDATES_H

#include "find/finder.h"

struct candidate {
    struct recipe recipe;
    struct recipe_text text;
    struct plan *plan;
    double seconds; /* the plan's estimate, until a measurement replaces it */
    enum convoy_origin origin;
    size_t occasion; /* measured times were taken side by side only if this is equal */
    bool loaded;
    bool contends; /* the search needs a time for it */
    bool races;    /* in the next heat */
};

struct candidates {
    const struct finder *finder;
    const struct query *query;
    struct context context; /* with the flags that they were listed under */
    bool for_tuning;        /* every configuration is listed */
    bool lacked_memory;     /* one failed to load for that reason, which may pass */
    struct candidate *items;
    size_t count, capacity;
    char (*setbacks)[REASON_CAPACITY]; /* by row of the solver table: why its last candidate was left out */
};

static inline bool is_measured(const struct candidate *candidate) {
    return candidate->origin != CONVOY_ORIGIN_ESTIMATED;
}

static inline bool is_slow_to_build(const struct candidate *candidate) {
    return recipe_traits(&candidate->recipe) & TRAIT_SLOW_NARROW;
}

static inline bool is_built_per_shape(const struct candidate *candidate) {
    return recipe_traits(&candidate->recipe) & TRAIT_BUILT_PER_SHAPE;
}

static inline bool is_last_resort(const struct candidate *candidate) {
    return recipe_traits(&candidate->recipe) & TRAIT_LAST_RESORT;
}

/* A last resort that is estimated to take long enough for a user to notice. */
static inline bool is_slow_last_resort(const struct candidate *candidate) {
    const double long_seconds = 0.05;
    return is_last_resort(candidate) && plan_seconds(candidate->plan) > long_seconds;
}

/* Starts an empty list, which candidates_close frees even if this fails. */
convoy_status candidates_open(struct candidates *candidates, const struct finder *finder,
                              const struct query *query);
void candidates_close(struct candidates *candidates);

/* Replaces the list with all that apply under `flags`, ranked by estimate. Unless it is for tuning, the
 * configurations for tuning are among them only if there is no other. */
convoy_status candidates_list(struct candidates *candidates, struct flags flags);

/* The index of a recipe's candidate, or the count if it has none. */
size_t candidates_index(const struct candidates *candidates, const struct recipe *recipe);

/* Gives the recipe's candidate, which is added if it is new. It is null if the query or `flags` rule the
 * recipe out, and valid until the list next changes. */
convoy_status candidates_admit(struct candidates *candidates, const struct recipe *recipe, struct flags flags,
                               struct candidate **candidate);

/* Puts the measured before the estimated, each by time, and a last resort after both. */
void candidates_rank(struct candidates *candidates);

/* Loads a candidate's plan, or drops the candidate and returns false. */
bool candidates_load(struct candidates *candidates, size_t index);

/* The same for those that race, whose kernels are compiled side by side. Stops at the first that fails. */
bool candidates_load_racers(struct candidates *candidates);

/* Removes a candidate and logs why, as a warning for a solver's first fault. Later ones move up. */
void candidates_drop(struct candidates *candidates, size_t index, bool is_fault, const char *reason);

#endif

/* What a caller asks find for: a problem and the values in force. It is the plan cache's key. */
#ifndef CONVOY_FIND_CANDIDATES_QUERY_H
#define CONVOY_FIND_CANDIDATES_QUERY_H

#include <string.h>

#include "solvers/recipe.h"

/* No limit in effect, yet safe for solvers to add to in signed arithmetic. */
#define MAX_WORKSPACE_LIMIT (SIZE_MAX >> 2)

struct query {
    struct problem problem;
    size_t workspace_limit;
    uint64_t packed_id; /* 0 for any */
    enum convoy_find_mode mode;
    struct flags flags;
    char pinned[RECIPE_TEXT_CAPACITY]; /* a solver or a tree of them; empty for any */
    bool capturing;                    /* the stream is being captured into a graph */
    void *stream;                      /* for a search on a GPU; no part of the key */
};

/* Whether a run has nothing to do. The filter pass writes zeros even for an empty batch. */
static inline bool is_idle(const struct problem *problem) {
    return problem->batch == 0 && problem->pass != CONVOY_BACKWARD_FILTER;
}

static inline bool query_equal(const struct query *a, const struct query *b) {
    return problem_equals(&a->problem, &b->problem) && a->workspace_limit == b->workspace_limit &&
           a->packed_id == b->packed_id && a->mode == b->mode && a->capturing == b->capturing &&
           memcmp(&a->flags, &b->flags, sizeof a->flags) == 0 && strcmp(a->pinned, b->pinned) == 0;
}

#endif

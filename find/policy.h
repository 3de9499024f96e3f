/* What a query's mode and flags, and the context's settings, come to. */
#ifndef CONVOY_FIND_POLICY_H
#define CONVOY_FIND_POLICY_H

#include "find/mode.h"
#include "find/timing/search.h"

struct policy {
    bool cleans; /* the problem's records are deleted from the user db first */
    bool reads_records;
    bool verifies; /* a system db's record, before it counts as a hit */
    bool borrows;  /* on a miss, from a neighbour */
    bool times;    /* on a miss; otherwise the best estimate serves */
    struct search_rules search;
    struct flags hit_flags;  /* which a stored candidate must pass */
    struct flags miss_flags; /* which any other must pass; never freer than hit_flags */
};

struct policy policy_of(const struct query *query, const struct find_settings *settings);

#endif

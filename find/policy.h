/* What a query's mode and flags, and the context's settings, come to. */
#ifndef CONVOY_FIND_POLICY_H
#define CONVOY_FIND_POLICY_H

#include "db/record.h"
#include "find/mode.h"
#include "find/query.h"

struct policy {
    bool cleans; /* the problem's records are deleted from the user db first */
    bool reads_records;
    bool verifies;         /* a system db's record, before it counts as a hit */
    bool borrows;          /* on a miss, from a neighbour */
    bool times;            /* on a miss; otherwise the best estimate serves */
    enum effort effort;    /* of this call's search, and so the least that a record needs for a hit */
    double budget_seconds; /* of that search */
    const struct recipe *incumbent; /* optional: what tuning has to beat */
    struct flags hit_flags;         /* which a stored candidate must pass */
    struct flags miss_flags;        /* which any other must pass; never freer than hit_flags */
};

struct policy policy_of(const struct query *query, const struct find_settings *settings);

#endif

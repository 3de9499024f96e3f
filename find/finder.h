/* Find: from a query to a choice, by way of the plan cache, the find-db and a search. */
#ifndef CONVOY_FIND_FINDER_H
#define CONVOY_FIND_FINDER_H

#include "db/find_db.h"
#include "find/cache.h"
#include "find/mode.h"

/* What find keeps for one context. Any number of threads may use it at once. */
struct finder {
    const struct context *context;
    struct find_settings settings;
    struct filter filter;
    struct find_db db;
    struct cache *cache;
    atomic_bool *warned; /* as in struct candidates */
};

/* Reads the options, which have this version's size, and the environment. Touches no file. The context must
 * outlive the finder, which finder_close frees even if this fails. */
convoy_status finder_open(const struct context *context, const convoy_context_options *options,
                          struct finder *finder);
void finder_close(struct finder *finder);

/* The caller gets a reference to the choice. */
convoy_status finder_choose(const struct finder *finder, const struct query *query, struct choice **choice);

/* Takes over the winner of a search that another process or device made, with its time and origin. Times
 * nothing and uses no find-db. The plan cache keeps the choice unless it has one. CONVOY_UNSUPPORTED if the
 * winner cannot be built here. */
convoy_status finder_adopt(const struct finder *finder, const struct query *query,
                           const struct ranked_candidate *winner, struct choice **choice);

#endif

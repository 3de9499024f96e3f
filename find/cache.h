/* The plan cache: choices by query, within a limit in bytes. The least recently used go first. */
#ifndef CONVOY_FIND_CACHE_H
#define CONVOY_FIND_CACHE_H

#include "find/choice.h"

/* Any number of threads may use one at once. */
struct cache;

/* Null if memory ran out. */
struct cache *cache_create(size_t byte_limit);

/* Null is fine. */
void cache_destroy(struct cache *cache);

/* A new reference to the query's choice, or null. */
struct choice *cache_get(struct cache *cache, const struct query *query);

/* Keeps a reference to the choice for a query that has none, unless memory is short. */
void cache_put(struct cache *cache, const struct query *query, struct choice *choice);

#endif

#include "find/cache.h"

#include <sys/queue.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "find/lock.h"

/* A full cache of the default size has a few entries in each. */
enum { BUCKET_BITS = 11, BUCKETS = 1 << BUCKET_BITS };

struct entry {
    TAILQ_ENTRY(entry) by_use;
    LIST_ENTRY(entry) in_bucket;
    size_t bytes;
    struct choice *choice;
    struct query query;
};

TAILQ_HEAD(entries, entry);

struct cache {
    size_t bytes, byte_limit;
    struct entries entries; /* the least recently used comes first */
    LIST_HEAD(, entry) buckets[BUCKETS];
};

struct cache *cache_create(size_t byte_limit) {
    struct cache *cache = memory_allocate(1, sizeof *cache);
    if (!cache) return NULL;
    cache->byte_limit = byte_limit;
    TAILQ_INIT(&cache->entries);
    return cache;
}

static void free_entries(const struct entries *entries) {
    for (struct entry *entry = TAILQ_FIRST(entries), *next = NULL; entry; entry = next) {
        next = TAILQ_NEXT(entry, by_use);
        choice_release(entry->choice);
        memory_free(entry);
    }
}

void cache_destroy(struct cache *cache) {
    if (cache) free_entries(&cache->entries);
    memory_free(cache);
}

/* Leaves out the values that seldom vary within a process. It takes a word at a time, since a hash of bytes
 * would cost a third of a hit. The high bits of a product are the well mixed ones. */
static size_t bucket_of(const struct query *query) {
    uint64_t words[sizeof query->problem / sizeof(uint64_t)];
    memcpy(words, &query->problem, sizeof words);
    uint64_t hash = query->workspace_limit;
    for (size_t i = 0; i < COUNT_OF(words); i++) hash = (hash + words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)(hash >> (64 - BUCKET_BITS));
}

struct choice *cache_get(struct cache *cache, const struct query *query) {
    const size_t bucket = bucket_of(query);
    struct choice *choice = NULL;
    find_lock();
    struct entry *entry = LIST_FIRST(&cache->buckets[bucket]);
    while (entry && !query_equal(&entry->query, query)) entry = LIST_NEXT(entry, in_bucket);
    if (entry) {
        TAILQ_REMOVE(&cache->entries, entry, by_use);
        TAILQ_INSERT_TAIL(&cache->entries, entry, by_use);
        choice = choice_retain(entry->choice);
    }
    find_unlock();
    return choice;
}

void cache_put(struct cache *cache, const struct query *query, struct choice *choice) {
    struct entry *entry = memory_allocate(1, sizeof *entry);
    if (!entry) return;
    *entry = (struct entry){
        .bytes = sizeof *entry + choice_bytes(choice), .choice = choice_retain(choice), .query = *query};
    const size_t bucket = bucket_of(query);
    struct entries evicted = TAILQ_HEAD_INITIALIZER(evicted);
    find_lock();
    LIST_INSERT_HEAD(&cache->buckets[bucket], entry, in_bucket);
    TAILQ_INSERT_TAIL(&cache->entries, entry, by_use);
    for (cache->bytes += entry->bytes; cache->bytes > cache->byte_limit; cache->bytes -= entry->bytes) {
        entry = TAILQ_FIRST(&cache->entries);
        LIST_REMOVE(entry, in_bucket);
        TAILQ_REMOVE(&cache->entries, entry, by_use);
        TAILQ_INSERT_TAIL(&evicted, entry, by_use);
    }
    find_unlock();
    free_entries(&evicted); /* which may be too slow to do under the lock */
}

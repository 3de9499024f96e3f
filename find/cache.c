#include "find/cache.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "find/lock.h"

/* A full cache of the default size has a few entries in each. */
enum { BUCKET_BITS = 11, BUCKETS = 1 << BUCKET_BITS };

struct entry {
    struct entry *older, *newer;
    struct entry *next, **link; /* in its bucket: the entry after it, and the pointer to it */
    size_t bytes;
    struct choice *choice;
    struct query query;
};

struct cache {
    size_t bytes, byte_limit;
    struct entry *oldest, *newest;
    struct entry *buckets[BUCKETS];
};

struct cache *cache_create(size_t byte_limit) {
    struct cache *cache = memory_allocate(1, sizeof *cache);
    if (cache) cache->byte_limit = byte_limit;
    return cache;
}

static void free_chain(struct entry *entry) {
    while (entry) {
        struct entry *next = entry->next;
        choice_release(entry->choice);
        memory_free(entry);
        entry = next;
    }
}

void cache_destroy(struct cache *cache) {
    for (size_t i = 0; cache && i < BUCKETS; i++) free_chain(cache->buckets[i]);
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

static void join_bucket(struct entry **bucket, struct entry *entry) {
    entry->next = *bucket;
    entry->link = bucket;
    if (entry->next) entry->next->link = &entry->next;
    *bucket = entry;
}

static void leave_bucket(const struct entry *entry) {
    *entry->link = entry->next;
    if (entry->next) entry->next->link = entry->link;
}

static void leave_order(struct cache *cache, const struct entry *entry) {
    *(entry->older ? &entry->older->newer : &cache->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &cache->newest) = entry->older;
}

static void become_newest(struct cache *cache, struct entry *entry) {
    entry->older = cache->newest;
    entry->newer = NULL;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = entry;
    cache->newest = entry;
}

struct choice *cache_get(struct cache *cache, const struct query *query) {
    const size_t bucket = bucket_of(query);
    struct choice *choice = NULL;
    find_lock();
    struct entry *entry = cache->buckets[bucket];
    while (entry && !query_equal(&entry->query, query)) entry = entry->next;
    if (entry) {
        leave_order(cache, entry);
        become_newest(cache, entry);
        choice = choice_retain(entry->choice);
    }
    find_unlock();
    return choice;
}

/* Returns the evicted as a chain, since freeing a plan may be too slow to do under the lock. */
static struct entry *evict(struct cache *cache) {
    struct entry *evicted = NULL;
    while (cache->oldest && cache->bytes > cache->byte_limit) {
        struct entry *entry = cache->oldest;
        leave_bucket(entry);
        leave_order(cache, entry);
        cache->bytes -= entry->bytes;
        entry->next = evicted;
        evicted = entry;
    }
    return evicted;
}

void cache_put(struct cache *cache, const struct query *query, struct choice *choice) {
    struct entry *entry = memory_allocate(1, sizeof *entry);
    if (!entry) return;
    *entry = (struct entry){
        .bytes = sizeof *entry + choice_bytes(choice), .choice = choice_retain(choice), .query = *query};
    const size_t bucket = bucket_of(query);
    find_lock();
    join_bucket(&cache->buckets[bucket], entry);
    become_newest(cache, entry);
    cache->bytes += entry->bytes;
    struct entry *evicted = evict(cache);
    find_unlock();
    free_chain(evicted);
}

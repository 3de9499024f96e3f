#include "find/lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t claim_dropped = PTHREAD_COND_INITIALIZER;
static struct claim *claims;

static void lock_before_fork(void) { (void)pthread_mutex_lock(&mutex); }

static void forget_other_threads(void) {
    claims = NULL;
    (void)pthread_cond_init(&claim_dropped, NULL);
    find_unlock();
}

static void register_fork_handlers(void) {
    (void)pthread_atfork(lock_before_fork, find_unlock, forget_other_threads);
}

void find_lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, register_fork_handlers);
    (void)pthread_mutex_lock(&mutex);
}

void find_unlock(void) { (void)pthread_mutex_unlock(&mutex); }

static bool is_taken(const void *owner, const struct query *query) {
    for (const struct claim *claim = claims; claim; claim = claim->next)
        if (claim->owner == owner &&
            (query && claim->query ? query_equal(query, claim->query) : query == claim->query))
            return true;
    return false;
}

void claim_take(struct claim *claim, const void *owner, const struct query *query) {
    find_lock();
    while (is_taken(owner, query)) (void)pthread_cond_wait(&claim_dropped, &mutex);
    *claim = (struct claim){owner, query, claims};
    claims = claim;
    find_unlock();
}

void claim_drop(struct claim *claim) {
    find_lock();
    struct claim **link = &claims;
    while (*link && *link != claim) link = &(*link)->next;
    if (*link) *link = claim->next;
    (void)pthread_cond_broadcast(&claim_dropped);
    find_unlock();
}

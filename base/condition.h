/* Waiting on a condition for a time that a change of the system's date cannot stretch. */
#ifndef CONVOY_BASE_CONDITION_H
#define CONVOY_BASE_CONDITION_H

#include <pthread.h>

#include "base/clock.h"

static inline void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    (void)pthread_condattr_init(&attributes);
    (void)pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    (void)pthread_cond_init(condition, &attributes);
    (void)pthread_condattr_destroy(&attributes);
}

/* May return early, as any wait on a condition may. */
static inline void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, double seconds) {
    const double end = clock_seconds() + seconds;
    const time_t whole = (time_t)end;
    (void)pthread_cond_timedwait(condition, lock,
                                 &(struct timespec){whole, (long)((end - (double)whole) * 1e9)});
}

#endif

/* Waiting for operations, and for the other ranks to leave. Where an operation may be null, that means the
 * latter. */
#include <math.h>

#include "base/clock.h"
#include "base/memory.h"
#include "group/ranks/heartbeat.h"
#include "group/ranks/progress.h"

/* A wait spins at first, and then sleeps for a small part of the time in which nothing has happened. */
#define SPIN_SECONDS 1e-4
#define NAP_PART 0.03
#define LONGEST_NAP_SECONDS 1e-3

static void rest(struct ranks *ranks, double idle_seconds) {
    (void)pthread_mutex_unlock(&ranks->lock);
    if (idle_seconds > SPIN_SECONDS)
        (void)nanosleep(
            &(struct timespec){.tv_nsec = (long)(1e9 * fmin(NAP_PART * idle_seconds, LONGEST_NAP_SECONDS))},
            NULL);
    (void)pthread_mutex_lock(&ranks->lock);
}

/* Sets is_missing, and the error text to a description of the wait. */
static void describe_wait(struct ranks *ranks, const convoy_operation *operation, double waited, double now) {
    for (int rank = 0; rank < ranks->count; rank++)
        ranks->is_missing[rank] =
            operation
                ? rank != ranks->rank && !heartbeat_names(ranks, rank, operation->request.name.text, now)
                : !ranks->peers[rank].has_left;
    const struct cause missing = rank_list(ranks->is_missing, ranks->count);
    if (!operation)
        error_set("waited %.3g s for %s to leave", waited, missing.text);
    else if (missing.text[0])
        error_set("waited %.3g s for \"%s\", which lacks %s", waited, operation->request.name.text,
                  missing.text);
    else
        error_set("waited %.3g s for \"%s\", which lacks no rank: the network, a GPU or an earlier operation "
                  "is slow",
                  waited, operation->request.name.text);
}

/* Of the ranks that wait for the same thing, the lowest speaks. */
static void report_one(struct ranks *ranks, const convoy_operation *operation, double waited, double now) {
    describe_wait(ranks, operation, waited, now);
    for (int rank = 0; rank < ranks->rank; rank++)
        if (!ranks->is_missing[rank]) return;
    log_message(&ranks->context->log, CONVOY_LOG_WARNING, "rank %d has %s", ranks->rank, error_text());
}

/* It covers every operation, so those that are being tested beside this one need not report again soon. */
static void report(struct ranks *ranks, double waited, double now) {
    if (!ranks->operations) report_one(ranks, NULL, waited, now);
    for (convoy_operation *own = ranks->operations; own; own = own->next) {
        if (!own->is_done) report_one(ranks, own, waited, now);
        own->watchdog.waited_at_report = own->watchdog.waited;
    }
}

static bool is_over(const struct ranks *ranks, const convoy_operation *operation) {
    if (ranks_have_failed(ranks)) return true;
    if (operation) return operation->is_done;
    for (int rank = 0; rank < ranks->count; rank++)
        if (!ranks->peers[rank].has_left) return false;
    return true;
}

/* A scheduler may suspend a whole job, and that time is no rank's fault. */
static void count_time(const struct ranks *ranks, struct watchdog *watchdog, double now) {
    if (watchdog->last_look != 0) watchdog->waited += fmin(now - watchdog->last_look, ranks->beat_seconds);
    watchdog->last_look = now;
}

/* Returns whether anything advanced. */
static bool take_turn(struct ranks *ranks, const convoy_operation *operation, struct watchdog *watchdog) {
    const bool has_advanced = ranks_advance(ranks);
    if (is_over(ranks, operation)) return has_advanced;
    const double now = clock_seconds();
    count_time(ranks, watchdog, now);
    ranks_check(ranks, heartbeat_send(ranks, watchdog->waited, now));
    if (watchdog->waited >= fmax(ranks->stall_seconds, 2 * watchdog->waited_at_report)) {
        report(ranks, watchdog->waited, now);
        watchdog->waited_at_report = watchdog->waited;
    }
    if (watchdog->waited >= ranks->timeout_seconds) {
        describe_wait(ranks, operation, watchdog->waited, now);
        ranks_check(ranks, CONVOY_DEVICE_FAILURE);
    }
    return has_advanced;
}

/* The caller holds the lock, which other threads get meanwhile. */
static void wait_until_over(struct ranks *ranks, convoy_operation *operation) {
    struct watchdog for_leaving = {0}, *watchdog = operation ? &operation->watchdog : &for_leaving;
    double last_change = clock_seconds();
    while (!is_over(ranks, operation)) {
        const bool has_advanced = take_turn(ranks, operation, watchdog);
        if (is_over(ranks, operation)) return;
        if (has_advanced) last_change = watchdog->last_look;
        rest(ranks, watchdog->last_look - last_change);
    }
}

/* ---- Operations ---- */

convoy_status ranks_poll(struct ranks *ranks) {
    (void)pthread_mutex_lock(&ranks->lock);
    (void)ranks_advance(ranks);
    const convoy_status status = ranks_status(ranks);
    (void)pthread_mutex_unlock(&ranks->lock);
    return status;
}

static convoy_status outcome_of(const struct ranks *ranks, const convoy_operation *operation) {
    if (!operation->is_done) return ranks_status(ranks);
    if (!operation->verdict.refusal.text[0]) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "\"%s\" was not done: %s", operation->request.name.text,
                operation->verdict.refusal.text);
}

static convoy_status check_is_own(const struct ranks *ranks, const convoy_operation *operation) {
    for (const convoy_operation *own = ranks->operations; own; own = own->next)
        if (own == operation) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "operation is not one of these ranks', or has been waited for");
}

convoy_status ranks_test(struct ranks *ranks, convoy_operation *operation, int32_t *is_done) {
    (void)pthread_mutex_lock(&ranks->lock);
    convoy_status status = check_is_own(ranks, operation);
    if (status == CONVOY_OK) {
        (void)take_turn(ranks, operation, &operation->watchdog);
        *is_done = is_over(ranks, operation);
        status = ranks_status(ranks);
    }
    (void)pthread_mutex_unlock(&ranks->lock);
    return status;
}

convoy_status ranks_wait(struct ranks *ranks, convoy_operation *operation) {
    (void)pthread_mutex_lock(&ranks->lock);
    convoy_status status = check_is_own(ranks, operation);
    if (status == CONVOY_OK) {
        wait_until_over(ranks, operation);
        status = outcome_of(ranks, operation);
        *ranks_find(ranks, operation->request.name.text) = operation->next;
        memory_free(operation);
    }
    (void)pthread_mutex_unlock(&ranks->lock);
    return status;
}

convoy_status ranks_exchange(struct ranks *ranks, const char *name, enum operation_kind kind, void *words,
                             size_t count) {
    const convoy_values values = {.data = words, .count = (int64_t)count, .dtype = CONVOY_I32};
    convoy_operation *operation = NULL;
    const convoy_status status = ranks_submit(ranks, name, kind, &values, 0, &operation);
    return status == CONVOY_OK ? ranks_wait(ranks, operation) : status;
}

/* ---- Leaving ---- */

/* It goes to this rank too, behind its last requests if it is the coordinator. */
static convoy_status say_farewell(struct ranks *ranks) {
    convoy_status status = outbox_add(&ranks->outgoing, MESSAGE_FAREWELL, NULL, 0);
    if (status == CONVOY_OK) status = outbox_send(&ranks->outgoing, &ranks->transport, ranks->rank);
    return status == CONVOY_OK ? ranks_tell_others(ranks) : status;
}

convoy_status ranks_take_leave(struct ranks *ranks) {
    while (ranks->operations) (void)ranks_wait(ranks, ranks->operations);
    (void)pthread_mutex_lock(&ranks->lock);
    (void)ranks_advance(ranks); /* the notice of a duplicate may be unsent */
    if (!ranks_have_failed(ranks)) ranks_check(ranks, say_farewell(ranks));
    wait_until_over(ranks, NULL);
    const convoy_status status = ranks_status(ranks);
    (void)pthread_mutex_unlock(&ranks->lock);
    return status;
}

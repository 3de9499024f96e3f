#include "group/ranks/watchdog.h"

#include <math.h>

#include "base/clock.h"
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

static convoy_status send_heartbeat(struct ranks *ranks, double now) {
    ranks->heartbeat.last_sent = now;
    convoy_status status = CONVOY_OK;
    for (const convoy_operation *own = ranks->operations; own && status == CONVOY_OK; own = own->next)
        if (own->state != OPERATION_DONE)
            status =
                outbox_add(&ranks->outgoing, MESSAGE_WAITING, &own->request.name, sizeof own->request.name);
    return status == CONVOY_OK ? ranks_tell_others(ranks) : status;
}

/* A verdict that was never received could turn up in the transport's next job. */
static bool is_awaited(const struct ranks *ranks, int rank) {
    return !ranks->has_left[rank] || (rank == COORDINATOR && ranks->forfeits);
}

/* Sets is_missing, and the error text to a description of the wait. */
static void describe_wait(struct ranks *ranks, const convoy_operation *operation, double waited, double now) {
    if (operation)
        heartbeat_find_missing(&ranks->heartbeat, operation->request.name.text, now, ranks->is_missing);
    else
        for (int rank = 0; rank < ranks->count; rank++) ranks->is_missing[rank] = is_awaited(ranks, rank);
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
        if (own->state != OPERATION_DONE) report_one(ranks, own, waited, now);
        own->watchdog.waited_at_report = own->watchdog.waited;
    }
}

static bool is_over(const struct ranks *ranks, const convoy_operation *operation) {
    if (ranks_have_failed(ranks)) return true;
    if (operation) return operation->state == OPERATION_DONE;
    for (int rank = 0; rank < ranks->count; rank++)
        if (is_awaited(ranks, rank)) return false;
    return true;
}

/* A scheduler may suspend a whole job, and that time is no rank's fault. */
static void count_time(const struct ranks *ranks, struct watchdog *watchdog, double now) {
    if (watchdog->last_look != 0)
        watchdog->waited += fmin(now - watchdog->last_look, ranks->heartbeat.period);
    watchdog->last_look = now;
}

/* Returns whether anything advanced. */
static bool take_turn(struct ranks *ranks, const convoy_operation *operation, struct watchdog *watchdog) {
    const bool has_advanced = ranks_advance(ranks);
    if (is_over(ranks, operation)) return has_advanced;
    const double now = clock_seconds();
    count_time(ranks, watchdog, now);
    if (heartbeat_is_due(&ranks->heartbeat, watchdog->waited, now))
        ranks_check(ranks, send_heartbeat(ranks, now));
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

bool watchdog_poll(struct ranks *ranks, convoy_operation *operation) {
    (void)take_turn(ranks, operation, &operation->watchdog);
    return is_over(ranks, operation);
}

void watchdog_wait(struct ranks *ranks, convoy_operation *operation) {
    struct watchdog for_leaving = {0}, *watchdog = operation ? &operation->watchdog : &for_leaving;
    double last_change = clock_seconds();
    while (!is_over(ranks, operation)) {
        const bool has_advanced = take_turn(ranks, operation, watchdog);
        if (is_over(ranks, operation)) return;
        if (has_advanced) last_change = watchdog->last_look;
        rest(ranks, watchdog->last_look - last_change);
    }
}

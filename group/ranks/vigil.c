#include "group/ranks/vigil.h"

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

static convoy_status answer_roll(struct ranks *ranks, double now) {
    ranks->roll.last_spoken = now;
    convoy_status status = CONVOY_OK;
    for (const convoy_operation *own = ranks->operations; own && status == CONVOY_OK; own = own->next)
        if (own->state != OPERATION_DONE)
            status =
                outbox_add(&ranks->outgoing, MESSAGE_WAITING, &own->request.name, sizeof own->request.name);
    return status == CONVOY_OK ? ranks_tell_others(ranks) : status;
}

/* Sets is_missing, and the error text to an account of the wait. */
static void give_account(struct ranks *ranks, const convoy_operation *operation, double waited, double now) {
    if (operation)
        roll_find_missing(&ranks->roll, operation->request.name.text, now, ranks->is_missing);
    else
        for (int rank = 0; rank < ranks->count; rank++) ranks->is_missing[rank] = !ranks->has_left[rank];
    const struct cause missing = roll_list(ranks->is_missing, ranks->count);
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
    give_account(ranks, operation, waited, now);
    for (int rank = 0; rank < ranks->rank; rank++)
        if (!ranks->is_missing[rank]) return;
    log_message(&ranks->context->log, CONVOY_LOG_WARNING, "rank %d has %s", ranks->rank, error_text());
}

static void report(struct ranks *ranks, double waited, double now) {
    if (!ranks->operations) report_one(ranks, NULL, waited, now);
    for (const convoy_operation *own = ranks->operations; own; own = own->next)
        if (own->state != OPERATION_DONE) report_one(ranks, own, waited, now);
}

static bool is_over(const struct ranks *ranks, const convoy_operation *operation) {
    if (ranks_have_failed(ranks)) return true;
    if (operation) return operation->state == OPERATION_DONE;
    for (int rank = 0; rank < ranks->count; rank++)
        if (!ranks->has_left[rank]) return false;
    return true;
}

void vigil_keep(struct ranks *ranks, const convoy_operation *operation) {
    double now = clock_seconds(), last_change = now, waited = 0, next_report = ranks->stall_seconds;
    while (!is_over(ranks, operation)) {
        const bool has_advanced = ranks_advance(ranks);
        if (is_over(ranks, operation)) return;
        /* A scheduler may suspend a whole job, and that time is no rank's fault. */
        const double before = now;
        now = clock_seconds();
        waited += fmin(now - before, ranks->roll.period);
        if (has_advanced) last_change = now;
        if (roll_is_due(&ranks->roll, waited, now)) ranks_check(ranks, answer_roll(ranks, now));
        if (waited >= next_report) {
            report(ranks, waited, now);
            next_report = 2 * waited;
        }
        if (waited >= ranks->timeout_seconds) {
            give_account(ranks, operation, waited, now);
            ranks_check(ranks, CONVOY_DEVICE_FAILURE);
        }
        rest(ranks, now - last_change);
    }
}

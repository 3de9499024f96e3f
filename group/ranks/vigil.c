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

/* A verdict that was never received could turn up in the transport's next job. */
static bool is_awaited(const struct ranks *ranks, int rank) {
    return !ranks->has_left[rank] || (rank == COORDINATOR && ranks->forfeits);
}

/* Sets is_missing, and the error text to an account of the wait. */
static void give_account(struct ranks *ranks, const convoy_operation *operation, double waited, double now) {
    if (operation)
        roll_find_missing(&ranks->roll, operation->request.name.text, now, ranks->is_missing);
    else
        for (int rank = 0; rank < ranks->count; rank++) ranks->is_missing[rank] = is_awaited(ranks, rank);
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

/* It covers every operation, so those that are being tested beside this one need not report again soon. */
static void report(struct ranks *ranks, double waited, double now) {
    if (!ranks->operations) report_one(ranks, NULL, waited, now);
    for (convoy_operation *own = ranks->operations; own; own = own->next) {
        if (own->state != OPERATION_DONE) report_one(ranks, own, waited, now);
        own->vigil.waited_at_report = own->vigil.waited;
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
static void count_time(const struct ranks *ranks, struct vigil *vigil, double now) {
    if (vigil->last_look != 0) vigil->waited += fmin(now - vigil->last_look, ranks->roll.period);
    vigil->last_look = now;
}

/* Returns whether anything advanced. */
static bool take_turn(struct ranks *ranks, const convoy_operation *operation, struct vigil *vigil) {
    const bool has_advanced = ranks_advance(ranks);
    if (is_over(ranks, operation)) return has_advanced;
    const double now = clock_seconds();
    count_time(ranks, vigil, now);
    if (roll_is_due(&ranks->roll, vigil->waited, now)) ranks_check(ranks, answer_roll(ranks, now));
    if (vigil->waited >= fmax(ranks->stall_seconds, 2 * vigil->waited_at_report)) {
        report(ranks, vigil->waited, now);
        vigil->waited_at_report = vigil->waited;
    }
    if (vigil->waited >= ranks->timeout_seconds) {
        give_account(ranks, operation, vigil->waited, now);
        ranks_check(ranks, CONVOY_DEVICE_FAILURE);
    }
    return has_advanced;
}

bool vigil_look(struct ranks *ranks, convoy_operation *operation) {
    (void)take_turn(ranks, operation, &operation->vigil);
    return is_over(ranks, operation);
}

void vigil_keep(struct ranks *ranks, convoy_operation *operation) {
    struct vigil for_leaving = {0}, *vigil = operation ? &operation->vigil : &for_leaving;
    double last_change = clock_seconds();
    while (!is_over(ranks, operation)) {
        const bool has_advanced = take_turn(ranks, operation, vigil);
        if (is_over(ranks, operation)) return;
        if (has_advanced) last_change = vigil->last_look;
        rest(ranks, vigil->last_look - last_change);
    }
}

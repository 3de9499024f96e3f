#include "group/ranks/progress.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "group/ranks/coordinator.h"
#include "group/ranks/heartbeat.h"

convoy_operation **ranks_find(struct ranks *ranks, const char *name) {
    convoy_operation **link = &ranks->operations;
    while (*link && strcmp((*link)->request.name.text, name) != 0) link = &(*link)->next;
    return link;
}

convoy_status ranks_tell_others(struct ranks *ranks) {
    convoy_status status = CONVOY_OK;
    for (int rank = 0; rank < ranks->count; rank++)
        if (rank != ranks->rank && outbox_send(&ranks->outgoing, &ranks->transport, rank) != CONVOY_OK)
            status = CONVOY_DEVICE_FAILURE;
    ranks->outgoing.size = 0;
    return status;
}

void ranks_check(struct ranks *ranks, convoy_status status) {
    if (status == CONVOY_OK || ranks_have_failed(ranks)) return;
    ranks->failure = cause_of_error();
    ranks->outgoing.size = 0;
    if (outbox_add(&ranks->outgoing, MESSAGE_FAILURE, &ranks->failure, sizeof ranks->failure) == CONVOY_OK)
        (void)ranks_tell_others(ranks);
    transfer_abort(&ranks->transfer);
}

/* ---- Messages ---- */

static void take_verdict(struct ranks *ranks, const struct verdict *verdict) {
    convoy_operation *operation = *ranks_find(ranks, verdict->name.text);
    if (!operation) return; /* a stray from the transport's last job */
    operation->verdict = *verdict;
    operation->is_done = verdict->refusal.text[0] != '\0';
    if (operation->is_done) return;
    convoy_operation **link = &ranks->approved;
    while (*link) link = &(*link)->next_approved;
    *link = operation;
}

static convoy_status take_message(struct ranks *ranks, const struct message *message) {
    switch (message->kind) {
    case MESSAGE_REQUESTS: return coordinate(ranks, message);
    case MESSAGE_VERDICTS:
        for (size_t i = 0; i < message->size / sizeof(struct verdict); i++)
            take_verdict(ranks, (const struct verdict *)message->entries + i);
        return CONVOY_OK;
    case MESSAGE_WAITING: return heartbeat_hear(ranks, message, clock_seconds());
    case MESSAGE_FAREWELL: ranks->peers[message->from].has_left = true; return coordinate(ranks, message);
    default:
        (void)snprintf(ranks->failure.text, CAUSE_CAPACITY, "rank %d gave up: %.*s", message->from,
                       CAUSE_CAPACITY - 32, ((const struct cause *)message->entries)->text);
        transfer_abort(&ranks->transfer);
        return CONVOY_OK;
    }
}

void ranks_announce(struct ranks *ranks) {
    ranks_check(ranks, outbox_send(&ranks->requests, &ranks->transport, COORDINATOR));
    ranks->requests.size = 0;
}

static bool advance_messages(struct ranks *ranks) {
    bool has_advanced = false;
    ranks_announce(ranks);
    while (!ranks_have_failed(ranks)) {
        struct message message;
        ranks_check(ranks, message_receive(&ranks->transport, &message));
        if (message.from < 0) break;
        ranks_check(ranks, take_message(ranks, &message));
        has_advanced = true;
    }
    return has_advanced;
}

/* ---- Transfers ---- */

static bool advance_transfers(struct ranks *ranks) {
    bool has_advanced = false;
    while (ranks->approved && !ranks_have_failed(ranks)) {
        convoy_operation *operation = ranks->approved;
        bool has_arrived = false;
        ranks_check(ranks, transfer_advance(&ranks->transfer, operation, &has_arrived));
        if (!has_arrived) break;
        has_advanced = true;
        if (operation->is_done) ranks->approved = operation->next_approved;
    }
    return has_advanced;
}

bool ranks_advance(struct ranks *ranks) {
    if (ranks_have_failed(ranks)) return false;
    const bool has_heard = advance_messages(ranks);
    return advance_transfers(ranks) || has_heard;
}

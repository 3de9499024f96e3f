#include "group/ranks/progress.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

convoy_operation **operations_find(convoy_operation **list, const char *name) {
    convoy_operation **link = list;
    while (*link && strcmp((*link)->request.name.text, name) != 0) link = &(*link)->next;
    return link;
}

void operations_remove(convoy_operation **link) {
    convoy_operation *operation = *link;
    *link = operation->next;
    memory_free(operation);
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
    (void)snprintf(ranks->failure.text, CAUSE_CAPACITY, "%s", error_text());
    ranks->outgoing.size = 0;
    if (outbox_add(&ranks->outgoing, MESSAGE_FAILURE, &ranks->failure, sizeof ranks->failure) == CONVOY_OK)
        (void)ranks_tell_others(ranks);
    transfer_abort(&ranks->transfer);
}

/* ---- Messages ---- */

static void take_verdict(struct ranks *ranks, const struct verdict *verdict) {
    convoy_operation **forfeit = operations_find(&ranks->forfeits, verdict->name.text);
    if (*forfeit) {
        operations_remove(forfeit);
        return;
    }
    convoy_operation *operation = *operations_find(&ranks->operations, verdict->name.text);
    if (!operation) return; /* this rank is the one that left */
    operation->verdict = *verdict;
    operation->state = verdict->refusal.text[0] ? OPERATION_DONE : OPERATION_APPROVED;
    if (operation->state == OPERATION_DONE) return;
    convoy_operation **link = &ranks->approved;
    while (*link) link = &(*link)->next_approved;
    *link = operation;
}

/* Follows a whole message, so that a duplicate in it is seen before its name has a verdict. */
static convoy_status coordinate(struct ranks *ranks) {
    struct outbox *verdicts = &ranks->outgoing;
    convoy_status status = coordinator_decide(&ranks->coordinator, ranks->has_left, verdicts, ranks->is_owed);
    for (int rank = 0; rank < ranks->count && status == CONVOY_OK; rank++)
        if (ranks->is_owed[rank]) status = outbox_send(verdicts, &ranks->transport, rank);
    verdicts->size = 0;
    return status;
}

static convoy_status take_message(struct ranks *ranks, const struct message *message) {
    convoy_status status = CONVOY_OK;
    switch (message->kind) {
    case MESSAGE_REQUESTS:
        for (size_t i = 0; i < message->count && status == CONVOY_OK; i++)
            status = coordinator_take(&ranks->coordinator, message->from,
                                      (const struct submission *)message->entries + i);
        return status == CONVOY_OK ? coordinate(ranks) : status;
    case MESSAGE_VERDICTS:
        for (size_t i = 0; i < message->count; i++)
            take_verdict(ranks, (const struct verdict *)message->entries + i);
        return CONVOY_OK;
    case MESSAGE_WAITING: return heartbeat_hear(&ranks->heartbeat, message, clock_seconds());
    case MESSAGE_FAREWELL: ranks->has_left[message->from] = true; return coordinate(ranks);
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
        enum transfer_progress progress = TRANSFER_WAITS;
        ranks_check(ranks, transfer_advance(&ranks->transfer, &operation->request, &operation->values,
                                            operation->verdict.all_on_device, &progress));
        if (progress == TRANSFER_WAITS || ranks_have_failed(ranks)) break;
        has_advanced = true;
        if (progress != TRANSFER_DONE) continue;
        operation->state = OPERATION_DONE;
        ranks->approved = operation->next_approved;
    }
    return has_advanced;
}

bool ranks_advance(struct ranks *ranks) {
    if (ranks_have_failed(ranks)) return false;
    const bool has_heard = advance_messages(ranks);
    return advance_transfers(ranks) || has_heard;
}

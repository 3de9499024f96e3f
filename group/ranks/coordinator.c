#include "group/ranks/coordinator.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "problem/types.h"

struct negotiation {
    struct negotiation *next;
    struct submission first; /* which the others must match */
    int first_rank;
    struct verdict verdict;
    enum { NOT_ASKED, SUBMITTED, FORFEITED } parts[]; /* by rank */
};

/* The first cause stays. */
PRINTF_LIKE(2) static void refuse(struct negotiation *negotiation, const char *format, ...) {
    if (negotiation->verdict.refusal.text[0]) return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(negotiation->verdict.refusal.text, CAUSE_CAPACITY, format, arguments);
    va_end(arguments);
}

static struct cause describe(const struct submission *request) {
    struct cause cause = {"a barrier"};
    const char *dtype = name_of(dtype_names, request->dtype);
    if (request->kind == OPERATION_SUM)
        (void)snprintf(cause.text, sizeof cause.text, "an all-reduce of %" PRId64 " %s", request->count,
                       dtype);
    if (request->kind == OPERATION_BROADCAST)
        (void)snprintf(cause.text, sizeof cause.text, "a broadcast of %" PRId64 " %s from rank %d",
                       request->count, dtype, request->root);
    return cause;
}

static bool matches(const struct submission *a, const struct submission *b) {
    return a->kind == b->kind && a->count == b->count && a->dtype == b->dtype && a->root == b->root;
}

/* After a forfeit a name may have several negotiations, one for each use. Each rank joins them in their
 * order. */
static convoy_status take_request(struct ranks *ranks, int from, const struct submission *request) {
    struct negotiation **link = &ranks->negotiations, *joined = NULL;
    for (; *link; link = &(*link)->next) {
        if (strcmp((*link)->first.name.text, request->name.text) != 0) continue;
        if ((*link)->parts[from] == NOT_ASKED) break;
        joined = *link;
    }
    struct negotiation *negotiation = *link;
    if (request->is_duplicate) {
        /* Otherwise the first has its verdict already, and any negotiation is for the name's next use. */
        if (joined) refuse(joined, "rank %d submitted that name twice", from);
        return CONVOY_OK;
    }
    if (!negotiation) {
        negotiation = *link =
            memory_allocate(1, sizeof *negotiation + (size_t)ranks->count * sizeof *negotiation->parts);
        if (!negotiation) return CONVOY_OUT_OF_MEMORY;
        negotiation->first = *request;
        negotiation->first_rank = from;
        negotiation->verdict = (struct verdict){request->name, .all_on_device = true};
    }
    if (request->is_forfeit)
        refuse(negotiation, "rank %d could not submit it; the error there says why", from);
    if (!matches(&negotiation->first, request))
        refuse(negotiation, "it is %s on rank %d, but %s on rank %d", describe(&negotiation->first).text,
               negotiation->first_rank, describe(request).text, from);
    negotiation->verdict.all_on_device &= request->on_device != 0;
    negotiation->parts[from] = request->is_forfeit ? FORFEITED : SUBMITTED;
    return CONVOY_OK;
}

/* A refusal too waits for all the ranks, or a late request would be matched with the name's next use. */
static bool is_complete(const struct ranks *ranks, struct negotiation *negotiation) {
    for (int rank = 0; rank < ranks->count; rank++) {
        if (negotiation->parts[rank] != NOT_ASKED) continue;
        if (!ranks->peers[rank].has_left) return false;
        refuse(negotiation, "rank %d has left without submitting it", rank);
    }
    return true;
}

/* Takes the complete negotiations out of the list, and gives them in a list of their own. */
static struct negotiation *take_complete(struct ranks *ranks) {
    struct negotiation *complete = NULL;
    for (struct negotiation **link = &ranks->negotiations, **end = &complete; *link;) {
        struct negotiation *negotiation = *link;
        if (!is_complete(ranks, negotiation)) {
            link = &negotiation->next;
            continue;
        }
        *link = negotiation->next;
        negotiation->next = NULL;
        *end = negotiation;
        end = &negotiation->next;
    }
    return complete;
}

/* Only a rank that waits gets a verdict, since one that was never received could turn up in the transport's
 * next job. */
static convoy_status send_verdicts(struct ranks *ranks, const struct negotiation *complete, int to) {
    convoy_status status = CONVOY_OK;
    for (const struct negotiation *each = complete; each && status == CONVOY_OK; each = each->next)
        if (each->parts[to] == SUBMITTED)
            status = outbox_add(&ranks->outgoing, MESSAGE_VERDICTS, &each->verdict, sizeof each->verdict);
    if (status == CONVOY_OK) status = outbox_send(&ranks->outgoing, &ranks->transport, to);
    ranks->outgoing.size = 0;
    return status;
}

/* The whole message comes first, so that a duplicate in it is seen before its name has a verdict. */
convoy_status coordinate(struct ranks *ranks, const struct message *message) {
    convoy_status status = CONVOY_OK;
    for (size_t i = 0; i < message->size / sizeof(struct submission) && status == CONVOY_OK; i++)
        status = take_request(ranks, message->from, (const struct submission *)message->entries + i);
    struct negotiation *complete = take_complete(ranks);
    for (int rank = 0; complete && rank < ranks->count && status == CONVOY_OK; rank++)
        status = send_verdicts(ranks, complete, rank);
    negotiations_free(complete);
    return status;
}

void negotiations_free(struct negotiation *list) {
    for (struct negotiation *next; list; list = next) {
        next = list->next;
        memory_free(list);
    }
}

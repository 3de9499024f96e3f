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
    bool has_asked[]; /* by rank */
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
convoy_status coordinator_take(struct coordinator *coordinator, int from, const struct submission *request) {
    struct negotiation **link = &coordinator->negotiations, *joined = NULL;
    for (; *link; link = &(*link)->next) {
        if (strcmp((*link)->first.name.text, request->name.text) != 0) continue;
        if (!(*link)->has_asked[from]) break;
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
            memory_allocate(1, sizeof *negotiation + (size_t)coordinator->ranks * sizeof(bool));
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
    negotiation->has_asked[from] = true;
    return CONVOY_OK;
}

static bool is_complete(struct negotiation *negotiation, int ranks, const bool *has_left) {
    for (int rank = 0; rank < ranks; rank++) {
        if (negotiation->has_asked[rank]) continue;
        if (!has_left[rank]) return false;
        refuse(negotiation, "rank %d has left without submitting it", rank);
    }
    return true;
}

convoy_status coordinator_decide(struct coordinator *coordinator, const bool *has_left,
                                 struct outbox *verdicts, bool *is_owed) {
    memset(is_owed, 0, (size_t)coordinator->ranks * sizeof *is_owed);
    for (struct negotiation **link = &coordinator->negotiations; *link;) {
        struct negotiation *negotiation = *link;
        if (!is_complete(negotiation, coordinator->ranks, has_left)) {
            link = &negotiation->next;
            continue;
        }
        const convoy_status status =
            outbox_add(verdicts, MESSAGE_VERDICTS, &negotiation->verdict, sizeof negotiation->verdict);
        if (status != CONVOY_OK) return status;
        for (int rank = 0; rank < coordinator->ranks; rank++) is_owed[rank] |= negotiation->has_asked[rank];
        *link = negotiation->next;
        memory_free(negotiation);
    }
    return CONVOY_OK;
}

void coordinator_destroy(struct coordinator *coordinator) {
    while (coordinator->negotiations) {
        struct negotiation *negotiation = coordinator->negotiations;
        coordinator->negotiations = negotiation->next;
        memory_free(negotiation);
    }
}

#include "group/ranks/ranks.h"

#include <stdio.h>

#include "base/memory.h"
#include "group/ranks/progress.h"
#include "group/ranks/watchdog.h"

static convoy_status lasting_failure(const struct ranks *ranks) {
    return ranks_have_failed(ranks) ? FAIL(CONVOY_DEVICE_FAILURE, "%s", ranks->failure.text) : CONVOY_OK;
}

/* ---- Submitting ---- */

static convoy_status enlist(struct ranks *ranks, convoy_operation *operation) {
    struct submission *request = &operation->request;
    convoy_operation **link = operations_find(&ranks->operations, request->name.text);
    request->is_duplicate = *link != NULL;
    const convoy_status status = outbox_add(&ranks->requests, MESSAGE_REQUESTS, request, sizeof *request);
    if (status != CONVOY_OK) return status;
    if (request->is_duplicate)
        return FAIL(CONVOY_INVALID, "the name \"%s\" is in use until its operation has been waited for",
                    request->name.text);
    if (request->is_forfeit) link = &ranks->forfeits;
    operation->next = *link;
    *link = operation;
    return CONVOY_OK;
}

/* A forfeit is announced at once, since its caller has nothing to wait for. */
static convoy_status submit(struct ranks *ranks, const char *name, const convoy_operation *draft,
                            convoy_operation **operation) {
    convoy_operation *made = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    *made = *draft;
    (void)snprintf(made->request.name.text, NAME_CAPACITY, "%s", name);

    (void)pthread_mutex_lock(&ranks->lock);
    convoy_status status = lasting_failure(ranks);
    if (status == CONVOY_OK) status = enlist(ranks, made);
    if (status == CONVOY_OK && draft->request.is_forfeit) ranks_announce(ranks);
    (void)pthread_mutex_unlock(&ranks->lock);
    if (status == CONVOY_OK)
        *operation = made;
    else
        memory_free(made);
    return status;
}

convoy_status ranks_submit(struct ranks *ranks, const char *name, enum operation_kind kind,
                           const convoy_values *values, int root, convoy_operation **operation) {
    const convoy_operation draft = {.request = {.count = values->count,
                                                .kind = kind,
                                                .dtype = values->dtype,
                                                .root = root,
                                                .on_device = values->on_device != 0},
                                    .values = *values};
    return submit(ranks, name, &draft, operation);
}

convoy_status ranks_forfeit(struct ranks *ranks, const char *name, convoy_status failure) {
    struct cause error;
    (void)snprintf(error.text, sizeof error.text, "%s", error_text());
    const convoy_operation draft = {.request = {.kind = OPERATION_BARRIER, .is_forfeit = true}};
    convoy_operation *unused = NULL;
    (void)submit(ranks, name, &draft, &unused);
    return FAIL(failure, "%s", error.text);
}

/* ---- Waiting ---- */

convoy_status ranks_poll(struct ranks *ranks) {
    (void)pthread_mutex_lock(&ranks->lock);
    (void)ranks_advance(ranks);
    const convoy_status status = lasting_failure(ranks);
    (void)pthread_mutex_unlock(&ranks->lock);
    return status;
}

static convoy_status outcome_of(const struct ranks *ranks, const convoy_operation *operation) {
    if (operation->state != OPERATION_DONE) return lasting_failure(ranks);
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
        *is_done = watchdog_poll(ranks, operation);
        status = lasting_failure(ranks);
    }
    (void)pthread_mutex_unlock(&ranks->lock);
    return status;
}

convoy_status ranks_wait(struct ranks *ranks, convoy_operation *operation) {
    (void)pthread_mutex_lock(&ranks->lock);
    convoy_status status = check_is_own(ranks, operation);
    if (status == CONVOY_OK) {
        watchdog_wait(ranks, operation);
        status = outcome_of(ranks, operation);
        operations_remove(operations_find(&ranks->operations, operation->request.name.text));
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
    watchdog_wait(ranks, NULL);
    while (ranks->forfeits) operations_remove(&ranks->forfeits);
    const convoy_status status = lasting_failure(ranks);
    (void)pthread_mutex_unlock(&ranks->lock);
    return status;
}

/* Submitting operations. */
#include <stdio.h>

#include "base/memory.h"
#include "group/ranks/progress.h"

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
    convoy_status status = ranks_status(ranks);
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
    const struct cause error = cause_of_error();
    const convoy_operation draft = {.request = {.kind = OPERATION_BARRIER, .is_forfeit = true}};
    convoy_operation *unused = NULL;
    (void)submit(ranks, name, &draft, &unused);
    return FAIL(failure, "%s", error.text);
}

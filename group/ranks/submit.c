/* Submitting operations. */
#include <stdio.h>

#include "base/memory.h"
#include "group/ranks/progress.h"

/* Keeps a request for the next announcement, and lists its operation unless that is null. */
static convoy_status ask(struct ranks *ranks, const char *name, struct submission *request,
                         convoy_operation *operation) {
    if (ranks_have_failed(ranks)) return ranks_status(ranks);
    (void)snprintf(request->name.text, NAME_CAPACITY, "%s", name);
    convoy_operation **link = ranks_find(ranks, name);
    request->is_duplicate = *link != NULL;
    const convoy_status status = outbox_add(&ranks->requests, MESSAGE_REQUESTS, request, sizeof *request);
    if (status != CONVOY_OK) return status;
    if (request->is_duplicate)
        return FAIL(CONVOY_INVALID, "the name \"%s\" is in use until its operation has been waited for",
                    name);
    *link = operation;
    return CONVOY_OK;
}

convoy_status ranks_submit(struct ranks *ranks, const char *name, enum operation_kind kind,
                           const convoy_values *values, int root, convoy_operation **operation) {
    convoy_operation *made = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    made->values = *values;
    made->request = (struct submission){.count = values->count,
                                        .kind = kind,
                                        .dtype = values->dtype,
                                        .root = root,
                                        .on_device = values->on_device != 0};
    (void)pthread_mutex_lock(&ranks->lock);
    const convoy_status status = ask(ranks, name, &made->request, made);
    (void)pthread_mutex_unlock(&ranks->lock);
    if (status == CONVOY_OK)
        *operation = made;
    else
        memory_free(made);
    return status;
}

/* A forfeit is announced at once, since its caller has nothing to wait for. */
convoy_status ranks_forfeit(struct ranks *ranks, const char *name, convoy_status failure) {
    const struct cause error = cause_of_error();
    struct submission request = {.kind = OPERATION_BARRIER, .is_forfeit = true};
    (void)pthread_mutex_lock(&ranks->lock);
    if (ask(ranks, name, &request, NULL) == CONVOY_OK) ranks_announce(ranks);
    (void)pthread_mutex_unlock(&ranks->lock);
    return FAIL(failure, "%s", error.text);
}

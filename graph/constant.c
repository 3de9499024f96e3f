#include "graph/constant.h"

#include <math.h>

#include "base/memory.h"
#include "context/gpu/stream.h"

enum { NOT_KNOWN, ALL_FINITE, SOME_NOT_FINITE };

struct constant *constant_create(enum convoy_dtype type, const struct extents *extents, const void *values) {
    struct constant *constant = memory_allocate(1, sizeof *constant);
    if (!constant) return NULL;
    *constant = (struct constant){.references = 1, type, *extents};
    constant->values = memory_allocate_buffer(constant_bytes(constant));
    if (!constant->values) {
        memory_free(constant);
        return NULL;
    }
    if (values) memcpy(constant->values, values, constant_bytes(constant));
    return constant;
}

struct constant *constant_retain(struct constant *constant) {
    constant->references++;
    return constant;
}

void constant_release(struct constant *constant) {
    if (!constant || --constant->references > 0) return;
    for (int i = 0; i < MOST_PACKINGS; i++) packing_release(constant->packings[i]);
    memory_free(constant->values);
    memory_free(constant);
}

bool constant_is_finite(struct constant *constant) {
    if (constant->finiteness == NOT_KNOWN) {
        int64_t left = extents_count(&constant->extents);
        while (left > 0 && isfinite(element_load(constant->type, constant->values, left - 1))) left--;
        constant->finiteness = left == 0 ? ALL_FINITE : SOME_NOT_FINITE;
    }
    return constant->finiteness == ALL_FINITE;
}

void device_memory_release(struct gpu_session *session, void *memory) {
    if (!memory) return;
    struct gpu_stream stream = gpu_stream_open(session, NULL);
    gpu_release(&stream, memory);
    (void)gpu_stream_close(&stream);
}

void packing_release(struct packing *packing) {
    if (!packing || --packing->references > 0) return;
    if (packing->session)
        device_memory_release(packing->session, packing->bytes);
    else
        memory_free(packing->bytes);
    memory_free(packing);
}

static convoy_status pack_on_cpu(const struct constant *constant, const struct plan *plan, struct team team,
                                 struct packing *packing) {
    packing->bytes = memory_allocate_lasting(plan->packed_size);
    if (!packing->bytes) return CONVOY_OUT_OF_MEMORY;
    plan->functions->pack(plan, constant->values, packing->bytes, &team);
    return CONVOY_OK;
}

/* It waits, so that runs on any stream can read the result. */
static convoy_status pack_on_gpu(const struct constant *constant, const struct plan *plan, struct team team,
                                 void *handle, struct packing *packing) {
    struct gpu_stream stream = gpu_stream_open(packing->session, handle);
    team.stream = &stream;
    packing->bytes = gpu_allocate(&stream, plan->packed_size);
    void *values = gpu_allocate(&stream, constant_bytes(constant));
    gpu_upload(&stream, values, constant->values, constant_bytes(constant));
    if (stream.status == CONVOY_OK) plan->functions->pack(plan, values, packing->bytes, &team);
    gpu_release(&stream, values);
    return gpu_stream_close(&stream);
}

/* Gives the constant's own of that id, if it has one or has room for `offered`, which may be null. */
static struct packing *share(struct constant *constant, uint64_t id, struct packing *offered) {
    for (int i = 0; i < MOST_PACKINGS; i++) {
        struct packing *kept = NULL;
        if (atomic_compare_exchange_strong(&constant->packings[i], &kept, offered)) kept = offered;
        if (!kept || kept->id != id) continue;
        kept->references++;
        return kept;
    }
    return NULL;
}

convoy_status constant_pack(struct constant *constant, const struct context *context, const struct plan *plan,
                            void *stream, struct packing **packing) {
    *packing = share(constant, plan->packed_id, NULL);
    if (*packing) return CONVOY_OK;
    struct packing *made = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    *made = (struct packing){.references = 1, plan->packed_id, .session = context->gpu.session};
    const convoy_status status = made->session
                                     ? pack_on_gpu(constant, plan, context_team(context), stream, made)
                                     : pack_on_cpu(constant, plan, context_team(context), made);
    struct packing *kept = status == CONVOY_OK ? share(constant, made->id, made) : NULL;
    if (status == CONVOY_OK) *packing = kept ? kept : made;
    if (*packing != made) packing_release(made); /* it failed, or another thread was quicker */
    return status;
}

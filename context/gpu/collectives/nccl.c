#include "context/gpu/collectives/nccl.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#include "base/environment.h"
#include "base/memory.h"
#include "context/gpu/collectives/network.h"
#include "context/gpu/session.h"
#include "context/gpu/stream.h"

struct communicator {
    const struct nccl *nccl;
    struct gpu_session *session;
    void *handle; /* null unless joining has begun */
};

/* ---- The library ---- */

#define SYMBOL(member, symbol, ...) {#symbol, offsetof(struct nccl_functions, member)},

static struct nccl for_cuda = {.name = "NCCL"}, for_hip = {.name = "RCCL"};

static void open_library(struct nccl *nccl, struct library_query query) {
    static const struct symbol symbols[] = {NCCL_FUNCTIONS(SYMBOL){0}};
    struct library *library = &nccl->library;
    if (!library_open(library, query) || !library_bind(library, symbols, &nccl->call)) return;
    if (nccl->call.version(&nccl->version) != 0 || nccl->version < NCCL_OLDEST_VERSION)
        library_give_up(library, "is older than version 2.17");
}

static void open_for_cuda(void) {
    open_library(&for_cuda, (struct library_query){"libnccl", cuda_vendor.compiler.paths, 2, 2});
}

static void open_for_hip(void) {
    open_library(&for_hip, (struct library_query){"librccl", hip_vendor.compiler.paths, 1, 1});
}

const struct nccl *nccl_of(enum backend backend) {
    static pthread_once_t cuda_once = PTHREAD_ONCE_INIT, hip_once = PTHREAD_ONCE_INIT;
    const bool is_cuda = backend == BACKEND_CUDA;
    (void)pthread_once(is_cuda ? &cuda_once : &hip_once, is_cuda ? open_for_cuda : open_for_hip);
    return is_cuda ? &for_cuda : &for_hip;
}

convoy_status nccl_read_demand(enum nccl_demand *demand) {
    static const struct name names[] = {{"auto", NCCL_IF_FOUND},
                                        {"off", NCCL_NEVER},
                                        {"require", NCCL_REQUIRED},
                                        {"require-ofi", NCCL_REQUIRED_WITH_OFI},
                                        {NULL, 0}};
    const char *text = variable_value(VARIABLE_NCCL);
    int value = NCCL_IF_FOUND;
    const convoy_status status =
        text ? name_parse(names, variable_name(VARIABLE_NCCL), text, &value) : CONVOY_OK;
    *demand = (enum nccl_demand)value;
    return status;
}

convoy_status nccl_decide(const struct context *context, enum nccl_span span, bool *use) {
    *use = false;
    if (context->device.backend == BACKEND_CPU || context->nccl == NCCL_NEVER) return CONVOY_OK;
    const struct nccl *nccl = nccl_of(context->device.backend);
    if (!nccl->library.handle && context->nccl == NCCL_IF_FOUND) {
        log_message(&context->log, CONVOY_LOG_WARNING, "sums will be slower, since %s", nccl->library.text);
        return CONVOY_OK;
    }
    if (!nccl->library.handle)
        return FAIL(CONVOY_UNSUPPORTED, "%s is required by CONVOY_NCCL, but %s", nccl->name,
                    nccl->library.text);
    struct network network;
    const bool needs_ofi = span == NCCL_ACROSS_PROCESSES && context->nccl == NCCL_REQUIRED_WITH_OFI;
    const convoy_status status =
        needs_ofi ? network_require_ofi(context->device.backend, &network) : CONVOY_OK;
    *use = status == CONVOY_OK;
    return status;
}

/* ---- Communicators ---- */

/* The library's last warning names the cause, which its result seldom does. */
static void note(const struct nccl *nccl, struct gpu_stream *stream, int error, const char *action) {
    if (!error || stream->status != CONVOY_OK) return;
    const char *warning = nccl->call.last_warning(NULL);
    const bool has_warning = warning && *warning;
    stream->status = FAIL(CONVOY_DEVICE_FAILURE, "%s could not %s on %s: %s%s%s", nccl->name, action,
                          stream->session->device.name, nccl->call.error_name(error), has_warning ? ": " : "",
                          has_warning ? warning : "");
}

/* Under NCCL_COMM_BLOCKING=0, which outranks a communicator's configuration, a call may return before it has
 * done its work, or even queued it. This waits for that, and gives the call's true result. */
static int await(const struct nccl *nccl, void *handle, int result) {
    while (result == ncclInProgress) {
        const int error = nccl->call.network_fault(handle, &result);
        if (error) return error;
        (void)sched_yield();
    }
    return result;
}

/* For one call that served them all. */
static int await_all(struct communicator *const *communicators, int count, int result) {
    int first = result == ncclInProgress ? 0 : result;
    for (int i = 0; i < count; i++) {
        const int own = await(communicators[i]->nccl, communicators[i]->handle, result);
        if (!first) first = own;
    }
    return first;
}

static bool has_begun(int result) { return result == 0 || result == ncclInProgress; }

convoy_status communicator_make_id(const struct context *context, struct nccl_id *id) {
    const struct nccl *nccl = nccl_of(context->device.backend);
    struct gpu_stream stream = gpu_stream_open(context->gpu.session, NULL);
    if (stream.status == CONVOY_OK) note(nccl, &stream, nccl->call.make_id(id), "make an id");
    return gpu_stream_close(&stream);
}

static convoy_status create(const struct context *context, struct communicator **communicator) {
    *communicator = memory_allocate(1, sizeof **communicator);
    if (!*communicator) return CONVOY_OUT_OF_MEMORY;
    **communicator = (struct communicator){nccl_of(context->device.backend), context->gpu.session, NULL};
    return CONVOY_OK;
}

/* A plug-in that loads may still fail to start, and NCCL then turns to sockets without a word. Naming the
 * network is what makes that an error. */
convoy_status communicator_join(const struct context *context, const struct nccl_id *id, int rank, int ranks,
                                struct communicator **communicator) {
    struct nccl_config config = {sizeof config, NCCL_CONFIG_MAGIC, NCCL_OLDEST_VERSION, NCCL_UNSET,
                                 NCCL_UNSET,    NCCL_UNSET,        NCCL_UNSET,          NULL};
    struct network network;
    struct communicator *made = *communicator = NULL;
    convoy_status status = CONVOY_OK;
    if (context->nccl == NCCL_REQUIRED_WITH_OFI) {
        status = network_require_ofi(context->device.backend, &network);
        config.network = network.name;
    }
    if (status == CONVOY_OK) status = create(context, &made);
    if (status != CONVOY_OK) return status;

    struct gpu_stream stream = gpu_stream_open(made->session, NULL);
    if (stream.status == CONVOY_OK) {
        const int result = made->nccl->call.join(&made->handle, ranks, *id, rank, &config);
        if (!has_begun(result)) made->handle = NULL;
        note(made->nccl, &stream, await(made->nccl, made->handle, result),
             config.network ? "join the ranks over the OFI plug-in" : "join the ranks");
    }
    status = gpu_stream_close(&stream);
    if (status == CONVOY_OK)
        *communicator = made;
    else
        communicator_abort(made);
    return status;
}

convoy_status communicators_link(const struct context *const *contexts, int count,
                                 struct communicator **communicators) {
    void *handles[MAX_DEVICES] = {0};
    int devices[MAX_DEVICES] = {0};
    struct gpu_stream stream = gpu_stream_open(contexts[0]->gpu.session, NULL);
    for (int i = 0; i < count; i++) {
        communicators[i] = NULL;
        devices[i] = contexts[i]->device.index;
        if (stream.status == CONVOY_OK) stream.status = create(contexts[i], &communicators[i]);
    }
    const struct nccl *nccl = nccl_of(contexts[0]->device.backend);
    if (stream.status == CONVOY_OK) {
        const int result = nccl->call.link_all(handles, count, devices);
        for (int i = 0; i < count && has_begun(result); i++) communicators[i]->handle = handles[i];
        note(nccl, &stream, await_all(communicators, count, result), "link the devices");
    }
    const convoy_status status = gpu_stream_close(&stream);
    for (int i = 0; i < count && status != CONVOY_OK; i++) {
        communicator_abort(communicators[i]);
        communicators[i] = NULL;
    }
    return status;
}

static void end(struct communicator *communicator, int (*function)(void *handle)) {
    struct gpu_stream stream = gpu_stream_open(communicator->session, NULL);
    if (communicator->handle) (void)function(communicator->handle);
    (void)gpu_stream_close(&stream);
    memory_free(communicator);
}

void communicator_leave(struct communicator *communicator) {
    if (communicator) end(communicator, communicator->nccl->call.leave);
}

void communicator_abort(struct communicator *communicator) {
    if (communicator) end(communicator, communicator->nccl->call.abandon);
}

/* ---- Operations ---- */

static int queue_sum(const struct communicator *communicator, void *stream, void *data, size_t count,
                     enum convoy_dtype dtype) {
    const int type = dtype == CONVOY_F32 ? ncclFloat32 : dtype == CONVOY_F64 ? ncclFloat64 : ncclInt32;
    return communicator->nccl->call.reduce(data, data, count, type, ncclSum, communicator->handle, stream);
}

void communicator_sum(struct communicator *communicator, struct gpu_stream *stream, void *data, size_t count,
                      enum convoy_dtype dtype) {
    if (stream->status != CONVOY_OK || count == 0) return;
    const int result = queue_sum(communicator, stream->handle, data, count, dtype);
    note(communicator->nccl, stream, await(communicator->nccl, communicator->handle, result), "sum");
}

void communicator_broadcast(struct communicator *communicator, struct gpu_stream *stream, void *data,
                            size_t bytes, int root) {
    const struct nccl *nccl = communicator->nccl;
    if (stream->status != CONVOY_OK || bytes == 0) return;
    const int result =
        nccl->call.broadcast(data, data, bytes, ncclUint8, root, communicator->handle, stream->handle);
    note(nccl, stream, await(nccl, communicator->handle, result), "broadcast");
}

bool communicator_poll(struct communicator *communicator, struct gpu_stream *stream) {
    const struct nccl *nccl = communicator->nccl;
    int fault = 0;
    const int error = nccl->call.network_fault(communicator->handle, &fault);
    note(nccl, stream, error ? error : fault, "reach the other ranks");
    return gpu_is_done(stream);
}

convoy_status communicators_sum(struct communicator *const *communicators, void *const *streams,
                                void *const *data, int ranks, size_t count, enum convoy_dtype dtype) {
    const struct nccl *nccl = communicators[0]->nccl;
    struct gpu_stream first = gpu_stream_open(communicators[0]->session, streams[0]);
    if (first.status == CONVOY_OK) note(nccl, &first, nccl->call.begin_batch(), "sum");
    if (first.status != CONVOY_OK) return gpu_stream_close(&first);
    for (int i = 0; i < ranks && first.status == CONVOY_OK; i++) {
        const int result = queue_sum(communicators[i], streams[i], data[i], count, dtype);
        if (!has_begun(result)) note(nccl, &first, result, "sum");
    }
    note(nccl, &first, await_all(communicators, ranks, nccl->call.end_batch()), "sum");
    return gpu_stream_close(&first);
}

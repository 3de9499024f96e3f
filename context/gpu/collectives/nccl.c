#include "context/gpu/collectives/nccl.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#include "base/environment.h"
#include "context/gpu/collectives/network.h"
#include "context/gpu/session.h"
#include "context/gpu/stream.h"

/* ---- The library ---- */

static struct nccl for_cuda = {.name = "NCCL"}, for_hip = {.name = "RCCL"};

static void open_library(struct nccl *nccl, struct library_query query) {
    struct library *library = &nccl->library;
    if (!library_open(library, query) || !library_bind(library, NCCL_FUNCTIONS(AS_SYMBOL), &nccl->call))
        return;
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

static const struct nccl_functions *library_of(const struct gpu_session *session) {
    return &nccl_of(session->device.backend)->call;
}

/* The library's last warning names the cause, which its result seldom does. */
static void note(struct gpu_stream *stream, int error, const char *action) {
    if (!error || stream->status != CONVOY_OK) return;
    const struct nccl *nccl = nccl_of(stream->session->device.backend);
    const char *warning = nccl->call.last_warning(NULL);
    const bool has_warning = warning && *warning;
    stream->status = FAIL(CONVOY_DEVICE_FAILURE, "%s could not %s on %s: %s%s%s", nccl->name, action,
                          stream->session->device.name, nccl->call.error_name(error), has_warning ? ": " : "",
                          has_warning ? warning : "");
}

/* The result of what it has been asked so far, which may be ncclInProgress. */
static int state_of(const struct communicator *communicator) {
    int state = 0;
    const int error = library_of(communicator->session)->network_fault(communicator->handle, &state);
    return error ? error : state;
}

/* Under NCCL_COMM_BLOCKING=0, which outranks a communicator's configuration, a call may return before it has
 * done its work, or even queued it. This waits for that, and gives the call's true result. */
static int await(const struct communicator *communicator, int result) {
    for (; result == ncclInProgress; (void)sched_yield()) result = state_of(communicator);
    return result;
}

static bool has_begun(int result) { return result == 0 || result == ncclInProgress; }

convoy_status communicator_make_id(const struct context *context, struct nccl_id *id) {
    struct gpu_stream stream = gpu_stream_open(context->gpu.session, NULL);
    if (stream.status == CONVOY_OK) note(&stream, library_of(stream.session)->make_id(id), "make an id");
    return gpu_stream_close(&stream);
}

/* A plug-in that loads may still fail to start, and NCCL then turns to sockets without a word. Naming the
 * network is what makes that an error. */
convoy_status communicator_join(const struct context *context, const struct nccl_id *id, int rank, int ranks,
                                struct communicator *communicator) {
    struct nccl_config config = {sizeof config, NCCL_CONFIG_MAGIC, NCCL_OLDEST_VERSION, NCCL_UNSET,
                                 NCCL_UNSET,    NCCL_UNSET,        NCCL_UNSET,          NULL};
    struct network network;
    struct gpu_stream stream = gpu_stream_open(context->gpu.session, NULL);
    if (stream.status == CONVOY_OK && context->nccl == NCCL_REQUIRED_WITH_OFI) {
        stream.status = network_require_ofi(context->device.backend, &network);
        config.network = network.name;
    }
    *communicator = (struct communicator){stream.session, NULL};
    if (stream.status == CONVOY_OK) {
        const int result = library_of(stream.session)->join(&communicator->handle, ranks, *id, rank, &config);
        if (!has_begun(result)) communicator->handle = NULL;
        note(&stream, await(communicator, result),
             config.network ? "join the ranks over the OFI plug-in" : "join the ranks");
    }
    if (gpu_stream_close(&stream) != CONVOY_OK) communicator_abort(communicator);
    return stream.status;
}

convoy_status communicators_link(const struct context *const *contexts, int count,
                                 struct communicator *communicators) {
    void *handles[MAX_DEVICES] = {0};
    int devices[MAX_DEVICES] = {0};
    for (int i = 0; i < count; i++) devices[i] = contexts[i]->device.index;
    struct gpu_stream stream = gpu_stream_open(contexts[0]->gpu.session, NULL);
    const int result =
        stream.status == CONVOY_OK ? library_of(stream.session)->link_all(handles, count, devices) : 0;
    for (int i = 0; i < count; i++) {
        communicators[i] =
            (struct communicator){contexts[i]->gpu.session, has_begun(result) ? handles[i] : NULL};
        note(&stream, await(&communicators[i], result), "link the devices");
    }
    const convoy_status status = gpu_stream_close(&stream);
    for (int i = 0; i < count && status != CONVOY_OK; i++) communicator_abort(&communicators[i]);
    return status;
}

static void end(struct communicator *communicator, int (*function)(void *handle)) {
    struct gpu_stream stream = gpu_stream_open(communicator->session, NULL);
    (void)function(communicator->handle);
    (void)gpu_stream_close(&stream);
    communicator->handle = NULL;
}

void communicator_leave(struct communicator *communicator) {
    if (communicator->handle) end(communicator, library_of(communicator->session)->leave);
}

void communicator_abort(struct communicator *communicator) {
    if (communicator->handle) end(communicator, library_of(communicator->session)->abandon);
}

/* ---- Operations ---- */

static int queue_sum(const struct communicator *communicator, void *stream, void *data, size_t count,
                     enum convoy_dtype dtype) {
    const int type = dtype == CONVOY_F32 ? ncclFloat32 : dtype == CONVOY_F64 ? ncclFloat64 : ncclInt32;
    return library_of(communicator->session)
        ->reduce(data, data, count, type, ncclSum, communicator->handle, stream);
}

void communicator_sum(const struct communicator *communicator, struct gpu_stream *stream, void *data,
                      size_t count, enum convoy_dtype dtype) {
    if (stream->status != CONVOY_OK || count == 0) return;
    note(stream, await(communicator, queue_sum(communicator, stream->handle, data, count, dtype)), "sum");
}

void communicator_broadcast(const struct communicator *communicator, struct gpu_stream *stream, void *data,
                            size_t bytes, int root) {
    if (stream->status != CONVOY_OK || bytes == 0) return;
    const struct nccl_functions *library = library_of(communicator->session);
    const int result =
        library->broadcast(data, data, bytes, ncclUint8, root, communicator->handle, stream->handle);
    note(stream, await(communicator, result), "broadcast");
}

bool communicator_poll(const struct communicator *communicator, struct gpu_stream *stream) {
    note(stream, state_of(communicator), "reach the other ranks");
    return gpu_is_done(stream);
}

convoy_status communicators_sum(const struct communicator *communicators, void *const *streams,
                                void *const *data, int ranks, size_t count, enum convoy_dtype dtype) {
    struct gpu_stream first = gpu_stream_open(communicators[0].session, streams[0]);
    if (first.status == CONVOY_OK) note(&first, library_of(first.session)->begin_batch(), "sum");
    if (first.status != CONVOY_OK) return gpu_stream_close(&first);
    for (int i = 0; i < ranks && first.status == CONVOY_OK; i++) {
        const int result = queue_sum(&communicators[i], streams[i], data[i], count, dtype);
        if (!has_begun(result)) note(&first, result, "sum");
    }
    const int result = library_of(first.session)->end_batch();
    for (int i = 0; i < ranks; i++) note(&first, await(&communicators[i], result), "sum");
    return gpu_stream_close(&first);
}

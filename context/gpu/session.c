#include "context/gpu/session.h"

#include "base/memory.h"
#include "context/gpu/stream.h"

static convoy_status retain_device(struct gpu_session *session) {
    const struct runtime *runtime = session->runtime;
    int error = runtime->call.get_device(&session->reference.device, session->device.index);
    if (!error) error = runtime->vendor->retain(&session->reference);
    return runtime_check(runtime, session->device.index, error, "be opened");
}

convoy_status session_open(const convoy_context_options *options, struct device device, uint64_t peer_mask,
                           struct gpu *gpu) {
    const struct runtime *runtime = runtime_of(device.backend);
    convoy_status status = runtime_describe(runtime, device.index, gpu);
    if (status != CONVOY_OK) return status;
    status = runtime_check_compiler(runtime, gpu);
    if (status != CONVOY_OK) return FAIL(status, "%s cannot be used: %s", device.name, error_text());
    struct gpu_session *session = memory_allocate(1, sizeof *session);
    if (!session) return CONVOY_OUT_OF_MEMORY;
    *session = (struct gpu_session){.runtime = runtime,
                                    .device = device,
                                    .allocate = options->allocate,
                                    .release = options->release,
                                    .allocator_data = options->allocator_data,
                                    .kernels_lock = PTHREAD_MUTEX_INITIALIZER,
                                    .cublas_lock = PTHREAD_MUTEX_INITIALIZER};
    status = mesh_create(runtime, peer_mask, &session->mesh);
    if (status == CONVOY_OK) status = retain_device(session);
    if (status == CONVOY_OK) {
        gpu->session = session;
    } else {
        mesh_destroy(session->mesh);
        memory_free(session);
    }
    return status;
}

void session_close(struct gpu_session *session) {
    if (!session) return;
    const struct runtime *runtime = session->runtime;
    if (session->kernels || session->cublas) {
        struct gpu_stream stream = gpu_stream_open(session, NULL);
        if (stream.status == CONVOY_OK) (void)runtime_succeeded(runtime, runtime->call.wait_for_device());
        cublas_close(session);
        gpu_kernels_unload(session);
        (void)gpu_stream_close(&stream);
    }
    mesh_destroy(session->mesh);
    runtime->vendor->release(&session->reference);
    memory_free(session);
}

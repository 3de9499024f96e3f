#include "context/gpu/session.h"

#include "base/memory.h"
#include "context/gpu/stream.h"

convoy_status session_open(const convoy_context_options *options, struct device device, uint64_t peer_mask,
                           struct gpu *gpu) {
    const struct runtime *runtime = runtime_of(device.backend);
    convoy_status status = runtime_describe(runtime, device.index, gpu);
    if (status != CONVOY_OK) return status;
    status = runtime_check_compiler(runtime, gpu);
    if (status != CONVOY_OK) return FAIL(status, "%s cannot be used: %s", device.name, error_text());
    struct gpu_session *session = gpu->session = memory_allocate(1, sizeof *session);
    if (!session) return CONVOY_OUT_OF_MEMORY;
    *session = (struct gpu_session){.runtime = runtime,
                                    .device = device,
                                    .reference = &session->mesh.references[device.index],
                                    .allocate = options->allocate,
                                    .release = options->release,
                                    .allocator_data = options->allocator_data,
                                    .kernels_lock = PTHREAD_MUTEX_INITIALIZER,
                                    .cublas_lock = PTHREAD_MUTEX_INITIALIZER};
    mesh_open(&session->mesh, runtime, peer_mask);
    return runtime_check(runtime, device.index, mesh_retain(&session->mesh, device.index), "be opened");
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
    mesh_close(&session->mesh);
    memory_free(session);
}

#include "context/gpu/stream.h"

#include "base/error.h"
#include "context/gpu/session.h"

static const struct driver_functions *driver_of(const struct gpu_stream *stream) {
    return &stream->session->runtime->call;
}

static bool is_ok(const struct gpu_stream *stream) { return stream->status == CONVOY_OK; }

void gpu_stream_note(struct gpu_stream *stream, int error, const char *action) {
    const struct gpu_session *session = stream->session;
    if (is_ok(stream))
        stream->status = runtime_check(session->runtime, session->device.index, error, action);
    else if (error)
        (void)session->runtime->vendor->take_error(error);
}

struct gpu_stream gpu_stream_open(struct gpu_session *session, void *handle) {
    struct gpu_stream stream = {.session = session, .handle = handle, .capture_mode = DRIVER_CAPTURE_RELAXED};
    if (!session) return stream;
    const int error = session->runtime->vendor->enter(session->reference, &stream.previous_device);
    gpu_stream_note(&stream, error, "be made current");
    stream.entered = !error;
    if (stream.entered) (void)driver_of(&stream)->exchange_capture_mode(&stream.capture_mode);
    return stream;
}

convoy_status gpu_stream_close(struct gpu_stream *stream) {
    if (stream->entered) {
        (void)driver_of(stream)->exchange_capture_mode(&stream->capture_mode);
        const struct gpu_session *session = stream->session;
        gpu_stream_note(stream, session->runtime->vendor->leave(session->reference, stream->previous_device),
                        "give way to the caller's device");
    }
    stream->entered = false;
    return stream->status;
}

bool gpu_is_capturing(struct gpu_stream *stream) {
    if (!stream->entered || !is_ok(stream)) return false;
    int status = DRIVER_NOT_CAPTURING;
    const int error = driver_of(stream)->capture_status(stream->handle, &status);
    if (error == DRIVER_CAPTURE_IMPLICIT) { /* the default stream, while one that it would join is captured */
        (void)stream->session->runtime->vendor->take_error(error);
        return true;
    }
    gpu_stream_note(stream, error, "use the stream");
    return status != DRIVER_NOT_CAPTURING;
}

/* ---- Memory ---- */

void *gpu_allocate(struct gpu_stream *stream, size_t bytes) {
    if (!is_ok(stream) || bytes == 0) return NULL;
    const struct gpu_session *session = stream->session;
    void *memory = NULL;
    if (!session->allocate) {
        gpu_stream_note(stream, driver_of(stream)->allocate(&memory, bytes), "allocate memory");
        return is_ok(stream) ? memory : NULL;
    }
    memory = session->allocate(session->allocator_data, bytes, stream->handle);
    if (!memory) {
        stream->status = FAIL(CONVOY_OUT_OF_MEMORY, "options.allocate refused %zu bytes on %s", bytes,
                              session->device.name);
        return NULL;
    }
    if ((uintptr_t)memory % GPU_ALIGNMENT != 0)
        stream->status =
            FAIL(CONVOY_INVALID, "what options.allocate gave is not aligned to %d bytes", GPU_ALIGNMENT);
    gpu_check_reach(stream, memory, "what options.allocate gave");
    if (is_ok(stream)) return memory;
    session->release(session->allocator_data, memory, stream->handle);
    return NULL;
}

void gpu_release(struct gpu_stream *stream, void *memory) {
    if (!memory) return;
    const struct gpu_session *session = stream->session;
    (void)gpu_wait(stream);
    if (session->release)
        session->release(session->allocator_data, memory, stream->handle);
    else
        gpu_stream_note(stream, driver_of(stream)->release(memory), "free memory");
}

void gpu_fill(struct gpu_stream *stream, void *memory, unsigned char byte, size_t bytes) {
    if (is_ok(stream) && bytes > 0)
        gpu_stream_note(stream, driver_of(stream)->fill(memory, byte, bytes, stream->handle), "fill memory");
}

void gpu_upload(struct gpu_stream *stream, void *device, const void *host, size_t bytes) {
    if (is_ok(stream) && bytes > 0)
        gpu_stream_note(stream, driver_of(stream)->upload(device, host, bytes, stream->handle),
                        "copy from the host");
}

void gpu_download(struct gpu_stream *stream, void *host, const void *device, size_t bytes) {
    if (is_ok(stream) && bytes > 0)
        gpu_stream_note(stream, driver_of(stream)->download(host, device, bytes, stream->handle),
                        "copy to the host");
}

void gpu_copy(struct gpu_stream *stream, void *to, const void *from, size_t bytes) {
    if (is_ok(stream) && bytes > 0)
        gpu_stream_note(stream, driver_of(stream)->copy(to, from, bytes, stream->handle), "copy memory");
}

/* ---- Waiting ---- */

/* The driver keeps a destroyed event for as long as a stream needs it. */
void gpu_follow(struct gpu_stream *stream, struct gpu_session *session, void *leader) {
    if (!is_ok(stream)) return;
    const struct driver_functions *driver = driver_of(stream);
    const char *const action = "mark its work for another device";
    void *event = NULL;
    struct gpu_stream ahead = gpu_stream_open(session, leader);
    if (is_ok(&ahead)) gpu_stream_note(&ahead, driver->create_event(&event, DRIVER_EVENT_UNTIMED), action);
    if (is_ok(&ahead)) gpu_stream_note(&ahead, driver->record_event(event, leader), action);
    stream->status = gpu_stream_close(&ahead);
    if (is_ok(stream))
        gpu_stream_note(stream, driver->follow_event(stream->handle, event, 0), "wait for another device");
    if (event) gpu_stream_note(stream, driver->destroy_event(event), action);
}

bool gpu_is_done(struct gpu_stream *stream) {
    const int error = stream->entered && is_ok(stream) ? driver_of(stream)->query_stream(stream->handle) : 0;
    if (error == DRIVER_NOT_READY)
        (void)stream->session->runtime->vendor->take_error(error);
    else
        gpu_stream_note(stream, error, "finish its work");
    return error != DRIVER_NOT_READY;
}

convoy_status gpu_wait(struct gpu_stream *stream) {
    if (stream->entered)
        gpu_stream_note(stream, driver_of(stream)->wait_for_stream(stream->handle), "finish its work");
    return stream->status;
}

bool gpu_recover(struct gpu_stream *stream) {
    if (!stream->entered) return false;
    const int error = driver_of(stream)->wait_for_stream(stream->handle);
    gpu_stream_note(stream, error, "finish its work");
    if (!error) stream->status = CONVOY_OK;
    return !error;
}

double gpu_time(struct gpu_stream *stream, void (*work)(void *data), void *data) {
    const struct driver_functions *driver = driver_of(stream);
    const char *const action = "time its work";
    void *events[2] = {NULL, NULL};
    float milliseconds = 0;
    for (int i = 0; i < 2 && is_ok(stream); i++)
        gpu_stream_note(stream, driver->create_event(&events[i], 0), action);
    if (is_ok(stream)) gpu_stream_note(stream, driver->record_event(events[0], stream->handle), action);
    if (is_ok(stream)) work(data);
    if (is_ok(stream)) gpu_stream_note(stream, driver->record_event(events[1], stream->handle), action);
    if (gpu_wait(stream) == CONVOY_OK)
        gpu_stream_note(stream, driver->elapsed_time(&milliseconds, events[0], events[1]), action);
    for (int i = 0; i < 2; i++)
        if (events[i]) gpu_stream_note(stream, driver->destroy_event(events[i]), action);
    return 1e-3 * milliseconds;
}

/* A stand-in driver's streams, events and graphs. Work is done only when its own stream, or its whole device,
 * is waited for, or when such work depends on it: not even the default stream waits for another. */
#include <stdlib.h>
#include <string.h>

#include "test/stand-in/driver/machine.h"

enum { MINUTE = 60000 };

struct entry {
    struct entry *next;
    struct task task;
    int64_t ticket;
    max_align_t data[];
};

/* A stream's queue, a graph, or an executable one. */
struct list {
    struct entry *first, *last;
};

struct stream {
    struct stream *next;
    int device;
    bool is_blocking; /* so the default stream would join its capture */
    bool is_running;  /* one of its tasks is, further up the stack */
    struct list queue, captured;
    int capture_status, capture_mode;
};

struct event {
    int device;
    int pending;    /* records that have not run */
    int64_t ticket; /* of the last record */
    bool is_recorded, is_destroyed;
    double milliseconds;
};

static struct stream default_streams[MOST_DEVICES];
static struct stream *streams;
static int64_t tickets;
static _Thread_local int thread_capture_mode = CAPTURE_GLOBAL;

/* ---- Lists ---- */

static int append(struct list *list, struct task task) {
    struct entry *entry = malloc(sizeof *entry + task.size);
    if (!entry) return DRIVER_OUT_OF_MEMORY;
    *entry = (struct entry){.task = task, .ticket = ++tickets};
    entry->task.data = memcpy(entry->data, task.data, task.size);
    *(list->last ? &list->last->next : &list->first) = entry;
    list->last = entry;
    return 0;
}

static void clear(struct list *list) {
    for (struct entry *entry = list->first, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    *list = (struct list){0};
}

/* ---- Streams ---- */

static int find_stream_on(int device, void *handle, struct stream **stream) {
    default_streams[device].device = device;
    *stream = handle ? streams : &default_streams[device];
    while (handle && *stream && *stream != handle) *stream = (*stream)->next;
    if (!*stream) return refuse(ERROR_INVALID_HANDLE, "%p is no stream", handle);
    if ((*stream)->device == device) return 0;
    return refuse(ERROR_INVALID_HANDLE, "a stream of device %d is used on device %d", (*stream)->device,
                  device);
}

static int find_stream(void *handle, struct stream **stream) {
    return find_stream_on(thread_device(), handle, stream);
}

/* A capture that work on the current device's default stream would join. */
static struct stream *blocking_capture(void) {
    struct stream *stream = streams;
    while (stream && !(stream->capture_status && stream->is_blocking && stream->device == thread_device()))
        stream = stream->next;
    return stream;
}

static int spoil(struct stream *stream, int error) {
    stream->capture_status = CAPTURE_INVALIDATED;
    return refuse(error, "a call that a capture forbids has spoilt it");
}

static int use_stream(void *handle, struct stream **stream) {
    if (!handle && blocking_capture()) return spoil(blocking_capture(), DRIVER_CAPTURE_IMPLICIT);
    return find_stream(handle, stream);
}

static bool is_idle(const struct stream *stream) {
    const struct entry *entry = stream->queue.first;
    while (entry && entry->task.milliseconds == 0) entry = entry->next;
    return !entry && !stream->capture_status;
}

int stream_submit(void *handle, struct task task) {
    struct stream *stream = NULL;
    const int error = use_stream(handle, &stream);
    if (error || !stream) return error;
    if (stream->capture_status == CAPTURE_INVALIDATED) return ERROR_CAPTURE_INVALIDATED;
    if (task.milliseconds > 0 && is_idle(stream)) task.milliseconds += launch_milliseconds();
    return append(stream->capture_status ? &stream->captured : &stream->queue, task);
}

int stream_submit_on(int device, void *handle, struct task task) {
    struct stream *stream = NULL;
    const int error = find_stream_on(device, handle, &stream);
    if (error || !stream) return error;
    return stream->capture_status ? spoil(stream, ERROR_CAPTURE_UNSUPPORTED) : append(&stream->queue, task);
}

int64_t next_ticket(void) { return tickets + 1; }

int check_capture_allows(void) {
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->capture_status && stream->capture_mode != DRIVER_CAPTURE_RELAXED &&
            thread_capture_mode != DRIVER_CAPTURE_RELAXED)
            return spoil(stream, ERROR_CAPTURE_UNSUPPORTED);
    return 0;
}

static int run_record(int device, const void *data);

/* A dead device does nothing more, but its events are settled so that they can be freed. */
static bool advance(struct stream *stream, int64_t ticket) {
    struct device_state *device = &devices[stream->device];
    for (struct entry *entry; (entry = stream->queue.first) && entry->ticket <= ticket; free(entry)) {
        if (stream->is_running) return false;
        stream->is_running = true;
        const bool runs = !device->fault || entry->task.run == run_record;
        const int error = runs ? entry->task.run(stream->device, entry->task.data) : 0;
        stream->is_running = false;
        if (error == DRIVER_NOT_READY) return false;
        if (error) device->fault = error;
        if (runs) device->milliseconds += entry->task.milliseconds;
        if (device->milliseconds > MINUTE && fault_is_planted("overtime", ""))
            device->fault = refuse(ERROR_LAUNCH_FAILED, "the device has worked for over a minute");
        stream->queue.first = entry->next;
        if (!entry->next) stream->queue.last = NULL;
    }
    return true;
}

static bool holds(const struct stream *stream, int64_t ticket) {
    const struct entry *entry = stream->queue.first;
    while (entry && entry->ticket < ticket) entry = entry->next;
    return entry && entry->ticket == ticket;
}

bool run_to_ticket(int64_t ticket) {
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (holds(stream, ticket)) return advance(stream, ticket);
    for (struct stream *stream = default_streams; stream < default_streams + MOST_DEVICES; stream++)
        if (holds(stream, ticket)) return advance(stream, ticket);
    return true;
}

static int drain(struct stream *stream) {
    if (stream->capture_status) return spoil(stream, ERROR_CAPTURE_UNSUPPORTED);
    for (int naps = 0; !advance(stream, tickets);)
        if (!call_nap(&naps)) devices[stream->device].fault = ERROR_LAUNCH_FAILED;
    return devices[stream->device].fault;
}

static int wait_for_stream(void *handle) {
    struct stream *stream = NULL;
    int error = call_begin_final(NEEDS_DEVICE);
    counters.waits++;
    if (!error) error = check_capture_allows();
    if (!error) error = use_stream(handle, &stream);
    return call_end(error || !stream ? error : drain(stream));
}

static int query_stream(void *handle) {
    struct stream *stream = NULL;
    int error = call_begin(NEEDS_DEVICE);
    if (!error) error = use_stream(handle, &stream);
    if (error || !stream) return call_end(error);
    if (stream->capture_status) return call_end(spoil(stream, ERROR_CAPTURE_UNSUPPORTED));
    const bool is_done = advance(stream, tickets);
    error = devices[stream->device].fault;
    return call_end(error || is_done ? error : DRIVER_NOT_READY);
}

static int wait_for_device(void) {
    int error = call_begin_final(NEEDS_DEVICE);
    counters.waits++;
    for (struct stream *stream = streams; stream && !error; stream = stream->next)
        if (stream->device == thread_device()) error = drain(stream);
    struct stream *stream = NULL;
    if (!error) error = find_stream(NULL, &stream);
    return call_end(error ? error : drain(stream));
}

static int create_stream(void **handle, unsigned flags) {
    const int error = call_begin(NEEDS_DEVICE);
    struct stream *stream = error ? NULL : calloc(1, sizeof *stream);
    if (!stream) return call_end(error ? error : DRIVER_OUT_OF_MEMORY);
    *stream = (struct stream){streams, thread_device(), .is_blocking = flags != STREAM_NON_BLOCKING};
    *handle = streams = stream;
    return call_end(0);
}

static int destroy_stream(void *handle) {
    const int error = call_begin(NEEDS_DRIVER);
    struct stream **link = &streams;
    while (*link && *link != handle) link = &(*link)->next;
    struct stream *stream = *link;
    if (error || !stream) return call_end(error ? error : ERROR_INVALID_HANDLE);
    stream->capture_status = DRIVER_NOT_CAPTURING;
    (void)drain(stream);
    for (link = &streams; *link != stream;) link = &(*link)->next; /* the list may change during a wait */
    *link = stream->next;
    clear(&stream->captured);
    free(stream);
    return call_end(0);
}

/* ---- Events ---- */

static int create_event(void **handle, unsigned flags) {
    int error = call_begin(NEEDS_DEVICE);
    if (!error && flags != 0 && flags != DRIVER_EVENT_UNTIMED) error = ERROR_INVALID_VALUE;
    struct event *event = error ? NULL : calloc(1, sizeof *event);
    if (!event) return call_end(error ? error : DRIVER_OUT_OF_MEMORY);
    event->device = thread_device();
    counters.events++;
    *handle = event;
    return call_end(0);
}

static void free_if_done(struct event *event) {
    if (event->is_destroyed && event->pending == 0) free(event);
}

static int destroy_event(void *handle) {
    const int error = call_begin_final(NEEDS_DRIVER);
    ((struct event *)handle)->is_destroyed = true;
    free_if_done(handle);
    return call_end(error);
}

static int run_record(int device, const void *data) {
    struct event *event = *(struct event *const *)data;
    event->milliseconds = devices[device].milliseconds;
    event->is_recorded = true;
    event->pending--;
    free_if_done(event);
    return 0;
}

static int record_event(void *handle, void *stream_handle) {
    struct event *event = handle;
    struct stream *stream = NULL;
    int error = call_begin(NEEDS_DEVICE);
    if (!error) error = use_stream(stream_handle, &stream);
    if (error || !stream) return call_end(error);
    if (event->device != stream->device)
        return call_end(refuse(ERROR_INVALID_HANDLE, "an event is recorded on another device than its own"));
    if (stream->capture_status) return call_end(spoil(stream, ERROR_CAPTURE_UNSUPPORTED));
    error = append(&stream->queue, (struct task){run_record, &event, sizeof(struct event *), 0});
    event->pending += !error;
    if (!error) event->ticket = tickets;
    return call_end(error);
}

static int run_follow(int device, const void *data) {
    (void)device;
    return run_to_ticket(*(const int64_t *)data) ? 0 : DRIVER_NOT_READY;
}

static int follow_event(void *stream, void *handle, unsigned flags) {
    const struct event *event = handle;
    int error = call_begin(NEEDS_DEVICE);
    if (!error && flags != 0) error = ERROR_INVALID_VALUE;
    const struct task task = {run_follow, &event->ticket, sizeof event->ticket, 0};
    return call_end(error ? error : stream_submit_on(thread_device(), stream, task));
}

static int elapsed_time(float *milliseconds, void *start_handle, void *end_handle) {
    const struct event *start = start_handle, *end = end_handle;
    int error = call_begin(NEEDS_DEVICE);
    if (!error && (start->pending || end->pending)) error = DRIVER_NOT_READY;
    if (!error && !(start->is_recorded && end->is_recorded)) error = ERROR_INVALID_HANDLE;
    if (!error) *milliseconds = (float)(end->milliseconds - start->milliseconds);
    return call_end(error);
}

/* ---- Graphs ---- */

static int exchange_capture_mode(int *mode) {
    const int previous = thread_capture_mode;
    thread_capture_mode = *mode;
    *mode = previous;
    return 0;
}

static int capture_status(void *handle, int *status) {
    struct stream *stream = NULL;
    int error = call_begin(NEEDS_DEVICE);
    if (!error)
        error = !handle && blocking_capture() ? DRIVER_CAPTURE_IMPLICIT : find_stream(handle, &stream);
    if (!error && stream) *status = stream->capture_status;
    return call_end(error);
}

void *graph_in_capture(void *handle) {
    struct stream *stream = NULL;
    return find_stream(handle, &stream) == 0 && stream && stream->capture_status == DRIVER_CAPTURE_ACTIVE
               ? &stream->captured
               : NULL;
}

static int begin_capture(void *handle, int mode) {
    struct stream *stream = NULL;
    int error = call_begin(NEEDS_DEVICE);
    if (!error) error = handle ? find_stream(handle, &stream) : ERROR_CAPTURE_UNSUPPORTED;
    if (error || !stream) return call_end(error);
    stream->capture_status = DRIVER_CAPTURE_ACTIVE;
    stream->capture_mode = mode;
    return call_end(0);
}

/* A graph and an executable one are both a list of their own. */
static int copy_graph(void **copy, const struct list *original) {
    struct list *list = *copy = calloc(1, sizeof *list);
    int error = list ? 0 : DRIVER_OUT_OF_MEMORY;
    for (const struct entry *entry = original->first; entry && !error; entry = entry->next)
        error = append(list, entry->task);
    return error;
}

static int end_capture(void *handle, void **graph) {
    struct stream *stream = NULL;
    int error = call_begin(NEEDS_DEVICE);
    if (!error) error = find_stream(handle, &stream);
    if (error || !stream) return call_end(error);
    error = stream->capture_status == DRIVER_CAPTURE_ACTIVE ? copy_graph(graph, &stream->captured)
                                                            : ERROR_CAPTURE_INVALIDATED;
    stream->capture_status = DRIVER_NOT_CAPTURING;
    clear(&stream->captured);
    return call_end(error);
}

static int instantiate_graph(void **executable, void *graph, unsigned long long flags) {
    return flags == 0 ? copy_graph(executable, graph) : ERROR_INVALID_VALUE;
}

static int launch_graph(void *executable, void *stream) {
    int error = call_begin(NEEDS_DEVICE);
    for (const struct entry *entry = ((struct list *)executable)->first; entry && !error; entry = entry->next)
        error = stream_submit(stream, entry->task);
    return call_end(error);
}

static int destroy_graph(void *graph) {
    clear(graph);
    free(graph);
    return 0;
}

EXPORT_DRIVER(wait_for_stream, cuStreamSynchronize, hipStreamSynchronize)
EXPORT_DRIVER(query_stream, cuStreamQuery, hipStreamQuery)
EXPORT_DRIVER(follow_event, cuStreamWaitEvent, hipStreamWaitEvent)
EXPORT_DRIVER(wait_for_device, cuCtxSynchronize, hipDeviceSynchronize)
EXPORT_DRIVER(capture_status, cuStreamIsCapturing, hipStreamIsCapturing)
EXPORT_DRIVER(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode)
EXPORT_DRIVER(create_event, cuEventCreate, hipEventCreateWithFlags)
EXPORT_DRIVER(destroy_event, cuEventDestroy_v2, hipEventDestroy)
EXPORT_DRIVER(record_event, cuEventRecord, hipEventRecord)
EXPORT_DRIVER(elapsed_time, cuEventElapsedTime, hipEventElapsedTime)
EXPORT_EXTRA(create_stream, cuStreamCreate, hipStreamCreateWithFlags)
EXPORT_EXTRA(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy)
EXPORT_EXTRA(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture)
EXPORT_EXTRA(end_capture, cuStreamEndCapture, hipStreamEndCapture)
EXPORT_EXTRA(instantiate_graph, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags)
EXPORT_EXTRA(launch_graph, cuGraphLaunch, hipGraphLaunch)
EXPORT_EXTRA(destroy_graph, cuGraphDestroy, hipGraphDestroy)
EXPORT_EXTRA(destroy_graph, cuGraphExecDestroy, hipGraphExecDestroy)

/* What find and the API do on a GPU besides running plans: memory, copies, waiting and timing.
 *
 * As in context/gpu.h, a failure stays in the stream, and nothing more is done on it but releasing. */
#ifndef CONVOY_CONTEXT_GPU_STREAM_H
#define CONVOY_CONTEXT_GPU_STREAM_H

#include "context/gpu.h"

/* Of all that gpu_allocate gives. */
enum { GPU_ALIGNMENT = 256 };

/* Makes the session's device current on this thread until gpu_stream_close, which must follow even after a
 * failure and gives the stream's status. Meanwhile the thread's calls spoil no capture of another stream.
 *
 * A CPU context's null session gives a stream that never captures, reaches all, and has nothing to wait for.
 */
struct gpu_stream gpu_stream_open(struct gpu_session *session, void *handle);
convoy_status gpu_stream_close(struct gpu_stream *stream);

/* Keeps a driver's result, if it is the first failure. The error reads "cuda:0 could not <action>: ...". */
void gpu_stream_note(struct gpu_stream *stream, int error, const char *action);

/* Whether work would go into a graph, or spoil one, rather than run. */
bool gpu_is_capturing(struct gpu_stream *stream);

/* Fails with CONVOY_INVALID unless the device reaches the memory. `name` is what the error calls it. */
void gpu_check_reach(struct gpu_stream *stream, const void *pointer, const char *name);

/* The same question, with no failure. The pointer is from the stream's own back end. */
bool gpu_reaches(const struct gpu_stream *stream, const void *pointer);

/* Through the context's allocator. Null after a failure, and for no bytes. */
void *gpu_allocate(struct gpu_stream *stream, size_t bytes);

/* Waits for the stream first, even a failed one. Null is fine. */
void gpu_release(struct gpu_stream *stream, void *memory);

/* The host's memory is in use until gpu_wait. */
void gpu_upload(struct gpu_stream *stream, void *device, const void *host, size_t bytes);
void gpu_download(struct gpu_stream *stream, void *host, const void *device, size_t bytes);

/* Between two places that the device reaches. */
void gpu_copy(struct gpu_stream *stream, void *to, const void *from, size_t bytes);

/* Holds a stream's later work back until `leader` has done what it now has queued. The leader is a stream of
 * any device of the same back end. The host does not wait. */
void gpu_follow(struct gpu_stream *stream, struct gpu_session *session, void *leader);

/* Whether the stream has finished or failed. Does not wait. */
bool gpu_is_done(struct gpu_stream *stream);

/* Gives the stream's status, which now covers all that was queued. */
convoy_status gpu_wait(struct gpu_stream *stream);

/* Forgets a failure and waits. Returns false if the device has not survived, which leaves the failure and its
 * text as they were. */
bool gpu_recover(struct gpu_stream *stream);

/* Waits for what `work` queues, and gives the seconds between events before and after it. */
double gpu_time(struct gpu_stream *stream, void (*work)(void *data), void *data);

#endif

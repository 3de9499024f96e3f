#include "bench/implementation.h"

#include <assert.h>

#include "base/clock.h"
#include "base/memory.h"
#include "context/gpu/stream.h"

convoy_status runner_create(const struct implementation *implementation, struct task *task, int way,
                            struct runner **runner) {
    *runner = memory_allocate(1, implementation->runner_size);
    if (!*runner) return CONVOY_OUT_OF_MEMORY;
    **runner = (struct runner){implementation, task, .calls = 1};
    const double start = clock_seconds();
    const convoy_status status = implementation->prepare(*runner, way);
    (*runner)->outcome.prepare_seconds = clock_seconds() - start;
    return status;
}

void runner_destroy(struct runner *runner) {
    if (!runner) return;
    runner->implementation->release(runner);
    for (int i = 0; i < runner->buffer_count; i++) stage_release(&runner->task->stage, runner->buffers[i]);
    memory_free(runner);
}

convoy_status runner_allocate(struct runner *runner, size_t bytes, void **memory) {
    assert(runner->buffer_count < MAX_BUFFERS);
    struct gpu_stream *stream = runner->task->stream;
    *memory = stream ? gpu_allocate(stream, bytes) : memory_allocate_buffer(bytes);
    runner->buffers[runner->buffer_count++] = *memory;
    if (!stream) return *memory ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
    const convoy_status status = stream->status;
    if (status == CONVOY_OUT_OF_MEMORY) (void)gpu_recover(stream);
    return status;
}

void implementation_close(struct implementation *implementation) {
    if (implementation) implementation->close(implementation);
    memory_free(implementation);
}

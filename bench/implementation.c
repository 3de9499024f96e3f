#include "bench/implementation.h"

#include "base/memory.h"
#include "context/gpu/stream.h"

convoy_status task_allocate(const struct task *task, size_t bytes, void **memory) {
    if (!task->stream) return (*memory = memory_allocate_buffer(bytes)) ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
    *memory = gpu_allocate(task->stream, bytes);
    const convoy_status status = task->stream->status;
    if (status == CONVOY_OUT_OF_MEMORY) (void)gpu_recover(task->stream);
    return status;
}

void task_release(const struct task *task, void *memory) {
    if (task->stream)
        gpu_release(task->stream, memory);
    else
        memory_free(memory);
}

static void close_none(struct implementation *implementation) { (void)implementation; }

struct implementation *implementation_none(void) {
    static struct implementation none = {.close = close_none, .name = "no rival"};
    return &none;
}

#include "cli/tune/worker.h"

#include <string.h>

#include "api/handles.h"
#include "base/clock.h"

static void *perform(void *data) {
    struct worker *worker = data;
    worker->has_lost_device = !item_advance(&worker->result, &worker->context->finder, worker->task.seconds);
    return NULL;
}

bool worker_start(struct worker *worker, convoy_context *context) {
    *worker = (struct worker){
        .task = worker->task, .start = clock_seconds(), .result = *worker->task.item, .context = context};
    const int error = pthread_create(&worker->thread, NULL, perform, worker);
    if (error)
        item_note(&worker->result,
                  FAIL(CONVOY_OUT_OF_MEMORY, "could not start a thread: %s", strerror(error)));
    else
        context->references++;
    return worker->is_busy = !error;
}

bool worker_collect(struct worker *worker, double seconds) {
    enum { NANOSECONDS = 1000000000 };
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    const long end = now.tv_nsec + (long)(seconds * NANOSECONDS);
    const struct timespec deadline = {now.tv_sec + end / NANOSECONDS, end % NANOSECONDS};
    if (pthread_timedjoin_np(worker->thread, NULL, &deadline) != 0) return false;
    convoy_context_destroy(worker->context);
    worker->is_busy = false;
    return true;
}

#include "cli/tune/worker.h"

#include <pthread.h>

#include "api/handles.h"
#include "base/condition.h"
#include "base/memory.h"

struct worker {
    convoy_context *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    enum { WORKER_IDLE, WORKER_BUSY, WORKER_DONE, WORKER_DISMISSED } state;
    struct task task; /* this and the result belong to the thread while it is busy */
    struct task_result result;
};

static void *serve(void *data) {
    struct worker *worker = data;
    (void)pthread_mutex_lock(&worker->lock);
    while (worker->state != WORKER_DISMISSED) {
        if (worker->state != WORKER_BUSY) {
            (void)pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        (void)pthread_mutex_unlock(&worker->lock);
        worker->result = task_perform(&worker->context->finder, &worker->task);
        (void)pthread_mutex_lock(&worker->lock);
        worker->state = WORKER_DONE;
        (void)pthread_cond_broadcast(&worker->changed);
    }
    (void)pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void destroy(struct worker *worker) {
    (void)pthread_cond_destroy(&worker->changed);
    (void)pthread_mutex_destroy(&worker->lock);
    convoy_context_destroy(worker->context);
    memory_free(worker);
}

convoy_status worker_start(convoy_context *context, struct worker **worker) {
    struct worker *made = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    made->context = context;
    context->references++;
    (void)pthread_mutex_init(&made->lock, NULL);
    condition_init(&made->changed);
    const int error = pthread_create(&made->thread, NULL, serve, made);
    if (error) {
        destroy(made);
        return FAIL(CONVOY_OUT_OF_MEMORY, "could not start a thread: %s", strerror(error));
    }
    *worker = made;
    return CONVOY_OK;
}

void worker_assign(struct worker *worker, const struct task *task) {
    (void)pthread_mutex_lock(&worker->lock);
    worker->task = *task;
    worker->state = WORKER_BUSY;
    (void)pthread_cond_broadcast(&worker->changed);
    (void)pthread_mutex_unlock(&worker->lock);
}

bool worker_collect(struct worker *worker, double seconds, struct task_result *result) {
    (void)pthread_mutex_lock(&worker->lock);
    if (worker->state != WORKER_DONE) condition_wait(&worker->changed, &worker->lock, seconds);
    const bool is_done = worker->state == WORKER_DONE;
    if (is_done) {
        *result = worker->result;
        worker->state = WORKER_IDLE;
    }
    (void)pthread_mutex_unlock(&worker->lock);
    return is_done;
}

bool worker_stop(struct worker *worker) {
    if (!worker) return true;
    (void)pthread_mutex_lock(&worker->lock);
    const bool is_busy = worker->state == WORKER_BUSY;
    if (!is_busy) worker->state = WORKER_DISMISSED;
    (void)pthread_cond_broadcast(&worker->changed);
    (void)pthread_mutex_unlock(&worker->lock);
    if (is_busy) return false;
    (void)pthread_join(worker->thread, NULL);
    destroy(worker);
    return true;
}

#include "cli/tune/task.h"

#include <stdio.h>

#include "base/clock.h"
#include "context/gpu/stream.h"

static convoy_status plan(const struct finder *finder, struct task *task) {
    struct query query = task->query;
    query.mode = task->kind == TASK_ESTIMATE ? CONVOY_FIND_FAST : CONVOY_FIND_FAST_HYBRID;
    struct choice *choice = NULL;
    const convoy_status status = finder_choose(finder, &query, &choice);
    if (status == CONVOY_OK) task->tuning.before = task->tuning.after = choice->ranking[0];
    choice_release(choice);
    return status;
}

static convoy_status check_device(const struct context *context) {
    struct gpu_stream stream = gpu_stream_open(context->gpu.session, NULL);
    (void)gpu_wait(&stream);
    return gpu_stream_close(&stream);
}

/* A search that cannot use its device may still succeed, with an estimate. */
void task_perform(const struct finder *finder, struct task *task) {
    const double start = clock_seconds();
    task_note(task, task->kind == TASK_TUNE ? finder_tune(finder, &task->query, task->seconds, &task->tuning)
                                            : plan(finder, task));
    const convoy_status of_device = task->kind == TASK_ESTIMATE ? CONVOY_OK : check_device(finder->context);
    task_note(task, of_device);
    task->has_lost_device = of_device != CONVOY_OK;
    task->seconds_taken = clock_seconds() - start;
}

void task_note(struct task *task, convoy_status status) {
    if (status == CONVOY_OK || task->has_failed) return;
    task->has_failed = true;
    (void)snprintf(task->error, sizeof task->error, "%s", error_text());
}

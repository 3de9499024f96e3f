#include "cli/tune/task.h"

#include <stdio.h>

#include "base/clock.h"
#include "context/gpu/stream.h"

static convoy_status plan(const struct finder *finder, struct query query, enum convoy_find_mode mode,
                          struct tuning *tuning) {
    query.mode = mode;
    struct choice *choice = NULL;
    const convoy_status status = finder_choose(finder, &query, &choice);
    if (status == CONVOY_OK) tuning->before = tuning->after = choice->ranking[0];
    choice_release(choice);
    return status;
}

static convoy_status check_device(const struct context *context) {
    struct gpu_stream stream = gpu_stream_open(context->gpu.session, NULL);
    (void)gpu_wait(&stream);
    return gpu_stream_close(&stream);
}

/* A search that cannot use its device may still succeed, with an estimate. */
struct task_result task_perform(const struct finder *finder, const struct task *task) {
    const double start = clock_seconds();
    struct task_result result = {0};
    const enum convoy_find_mode mode =
        task->kind == TASK_ESTIMATE ? CONVOY_FIND_FAST : CONVOY_FIND_FAST_HYBRID;
    const convoy_status status = task->kind == TASK_TUNE
                                     ? finder_tune(finder, &task->query, task->seconds, &result.tuning)
                                     : plan(finder, task->query, mode, &result.tuning);
    if (status != CONVOY_OK) result = task_failure(status);
    const convoy_status of_device = task->kind == TASK_ESTIMATE ? CONVOY_OK : check_device(finder->context);
    if (status == CONVOY_OK && of_device != CONVOY_OK) result = task_failure(of_device);
    result.has_lost_device = of_device != CONVOY_OK;
    result.seconds = clock_seconds() - start;
    return result;
}

struct task_result task_failure(convoy_status status) {
    struct task_result result = {.status = status};
    (void)snprintf(result.error, sizeof result.error, "%s", error_text());
    return result;
}

/* A thread that performs tasks, one at a time. A search cannot be broken off, so this leaves the main thread
 * free to show progress, to answer signals and the other ranks, and to keep the budget. */
#ifndef CONVOY_CLI_TUNE_WORKER_H
#define CONVOY_CLI_TUNE_WORKER_H

#include "cli/tune/task.h"

struct worker;

convoy_status worker_start(convoy_context *context, struct worker **worker);

/* The worker is idle. */
void worker_assign(struct worker *worker, const struct task *task);

/* Waits up to `seconds` for the task's result. The worker is idle once this has returned true. */
bool worker_collect(struct worker *worker, double seconds, struct task_result *result);

/* Returns false if the thread is in the midst of a task. It then runs on, with a hold on the context, and the
 * process must end without running its exit handlers. Null is fine. */
bool worker_stop(struct worker *worker);

#endif

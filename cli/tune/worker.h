/* Performing a task on a thread of its own. A search cannot be broken off, so this leaves the main thread
 * free to show progress, to answer signals and the other ranks, and to keep the budget. */
#ifndef CONVOY_CLI_TUNE_WORKER_H
#define CONVOY_CLI_TUNE_WORKER_H

#include <pthread.h>

#include "cli/tune/schedule.h"

/* Start from zeros. While it is busy, its result belongs to its thread, and it has a hold on the
 * context. If it is never collected it must stay where it is, and the process must end without running its
 * exit handlers. */
struct worker {
    bool is_busy;
    struct task task;
    double start;       /* on the clock */
    struct item result; /* the task's item as it becomes; the schedule's own is left as it was */
    bool has_lost_device;
    convoy_context *context;
    pthread_t thread;
};

/* Begins the worker's task. If there is no thread to be had, the task fails and this returns false. */
bool worker_start(struct worker *worker, convoy_context *context);

/* Waits up to `seconds`, less than one, for the result. The worker is idle once this has returned true. */
bool worker_collect(struct worker *worker, double seconds);

#endif

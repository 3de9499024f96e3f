/* Those who perform tasks: this process's worker and, under --mpi, the other ranks. Only this process reads
 * and writes the find-db. A task takes its records along, and its result brings the new ones back. */
#ifndef CONVOY_CLI_TUNE_CREW_H
#define CONVOY_CLI_TUNE_CREW_H

#include "cli/tune/network.h"

struct crew {
    convoy_context *context;
    struct network *network; /* null without --mpi */
    struct worker *worker;
    struct member *members; /* by rank */
    int count;
    int fit, busy;    /* of those: that take part, and that have a task */
    double last_look; /* for silent ranks, on the clock */
};

/* Waits for every rank's greeting, and warns of those that cannot take part. crew_close follows even a
 * failure, and returns as worker_stop does. */
convoy_status crew_open(convoy_context *context, struct network *network, struct crew *crew);
bool crew_close(struct crew *crew);

/* Not all that are fit are busy. */
void crew_assign(struct crew *crew, const struct task *task);

enum crew_event {
    CREW_NOTHING,
    CREW_RESULT,
    CREW_LOSS,     /* the task's rank has fallen silent, and takes no further part */
    CREW_BREAKDOWN /* likewise, but its device has died, and there is a result that says how */
};

/* Waits a moment for an event. One member always stays fit, even with a dead device, so that each task that
 * is left gets its error. */
enum crew_event crew_collect(struct crew *crew, struct task *task, struct task_result *result);

#endif

/* One run of convoy tune: hands tasks to the worker until none is left, or the budget or a signal ends it. */
#ifndef CONVOY_CLI_TUNE_SESSION_H
#define CONVOY_CLI_TUNE_SESSION_H

#include "cli/job.h"
#include "cli/tune/schedule.h"
#include "cli/tune/worker.h"

enum ending { ENDING_COMPLETE, ENDING_BUDGET, ENDING_SIGNAL, ENDING_UNSTORED, ENDING_LOST_RANK, ENDING_BUSY };

/* Set the first member and zero the rest. */
struct session {
    struct cluster *cluster; /* null without --mpi */
    struct job *job;         /* only on rank 0 */
    convoy_context *context;
    struct timing_conditions conditions;
    struct worker worker;
    struct schedule schedule; /* an item for each entry of the job's workload */
    int ranks;                /* that shared the work at the end */
    double end, grace;        /* of the budget: on the clock, and by how long a task may overrun it */
    double seconds;           /* that the run took */
    double progress_due;      /* on the clock */
    enum stage stage_shown;   /* in the last line of progress */
    enum ending ending;
    int signal; /* that ended it, or 0 */
};

/* Tells of each problem that fails. Fails itself only if it cannot begin. The caller frees the schedule's
 * items. */
convoy_status session_run(struct session *session, struct job *job);

/* In place of that, on every rank but the first: tunes the shares that it is dealt, until it is dismissed. */
void session_assist(struct session *session, const struct options *options);

/* These two are only for rank 0. */
const struct workload_entry *session_entry(const struct session *session, const struct item *item);
struct phrase session_describe(const struct session *session, const struct item *item);

#endif

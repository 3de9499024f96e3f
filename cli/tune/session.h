/* One run of convoy tune: hands tasks to the workers until none is left, or the budget or a signal ends it.
 */
#ifndef CONVOY_CLI_TUNE_SESSION_H
#define CONVOY_CLI_TUNE_SESSION_H

#include "cli/job.h"
#include "cli/tune/schedule.h"

enum ending { ENDING_COMPLETE, ENDING_BUDGET, ENDING_SIGNAL, ENDING_UNSTORED };

/* Set the first two members and zero the rest. */
struct session {
    struct job *job;
    struct network *network;  /* null without --mpi */
    struct schedule schedule; /* an item for each entry of the job's workload */
    double start, seconds;    /* on the clock, and how long the run took */
    enum ending ending;
    int signal;      /* that ended it, or 0 */
    bool is_working; /* a thread still is, so the process must end without its exit handlers */
};

/* Tells of each problem that fails. Fails itself only if it cannot begin. The caller destroys the schedule.
 */
convoy_status session_run(struct session *session);

/* Of the budget; infinite without one. */
double session_seconds_left(const struct session *session);

struct phrase session_describe_item(const struct session *session, size_t index);

#endif

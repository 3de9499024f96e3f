/* convoy tune: the hardest search, ahead of time, where it pays most. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/tune/cluster.h"
#include "cli/tune/report/report.h"
#include "cli/tune/summary.h"
#include "frontend/output_file.h"
#include "frontend/terminal.h"

static convoy_status tune_problems(struct job *job) {
    struct session *session = job->data;
    convoy_status status = session_run(session, job);
    if (status == CONVOY_OK) status = summary_print(session);
    if (status == CONVOY_OK && job->options->report && job->workload.count > 0)
        status = report_write(job->options->report, session);
    memory_free(session->schedule.items);
    return status;
}

static enum exit_status lead(const struct options *options, struct session *session) {
    if (output_db_check(options->db) != CONVOY_OK ||
        (options->report && report_check(options->report) != CONVOY_OK))
        return command_fail();
    const enum exit_status status = job_run(options, true, tune_problems, session);
    return session->ending == ENDING_BUSY ? EXIT_FAILED : status;
}

static enum exit_status start(const struct options *given) {
    struct options own = *given;
    own.context.user_db = given->db;
    own.context.find_enforce = CONVOY_ENFORCE_NONE;
    const struct options *options = &own;

    /* mpirun gives its ranks a terminal even when its own output goes to a file. */
    if (options->mpi) (void)setenv("NO_COLOR", "1", 1);
    struct cluster cluster = {0};
    const convoy_status of_cluster = options->mpi ? cluster_open(&cluster) : CONVOY_OK;
    if (of_cluster != CONVOY_OK) return command_refuse(of_cluster);
    struct session session = {.cluster = options->mpi ? &cluster : NULL};
    enum exit_status status = EXIT_DONE;
    if (cluster.ranks.rank == 0)
        status = lead(options, &session);
    else
        session_assist(&session, options);
    /* After a signal the other ranks are dead or soon will be, since mpirun ends a job that has lost one. */
    if (options->mpi && !session.signal) cluster_close(&cluster);
    if (!session.signal && !session.worker.is_busy) return status;

    /* Dying of the signal tells a shell to stop its script too. The handler is gone, having run once. */
    const bool is_written = terminal_flush();
    if (session.signal) (void)raise(session.signal);
    _exit(is_written ? (int)status : EXIT_FAILED);
}

const struct command tune_command = {
    .name = "tune",
    .summary = "try every configuration of every solver, and store the winners",
    .description = "Searches as hard as Convoy can, and stores the winners in the find-db, where later\n"
                   "runs find them. Problems are tuned in falling order of count times time, until the\n"
                   "budget is spent. If it is interrupted or killed, it keeps what it has finished, and\n"
                   "the next run goes on from there.\n\n"
                   "  CONVOY_LOG_COMMANDS=train.log ./train\n"
                   "  convoy tune --budget 10m --report tuning.html train.log\n"
                   "  mpirun -n 8 convoy tune --mpi --db site.sqlite train.log\n",
    .option_groups = OPTIONS_INPUT | OPTIONS_DEVICE | OPTIONS_TUNING,
    .run = start,
};

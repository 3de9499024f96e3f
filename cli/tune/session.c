#include "cli/tune/session.h"

#include <math.h>
#include <signal.h>

#include "api/handles.h"
#include "api/plan.h"
#include "base/clock.h"
#include "base/memory.h"
#include "cli/tune/crew.h"
#include "cli/tune/progress.h"
#include "frontend/terminal.h"

/* A task that overruns the budget by this many seconds, and by this part of it, is given up. */
#define GRACE_SECONDS 1.0
#define GRACE_PART 0.02

/* ---- Ending early ---- */

static atomic_int caught_signal;

static void note_signal(int number) { caught_signal = number; }

/* A second signal of the same kind kills the process. */
static void catch_signals(void) {
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    (void)sigaction(SIGINT, &action, NULL);
    (void)sigaction(SIGTERM, &action, NULL);
}

double session_seconds_left(const struct session *session) {
    const double budget = session->job->options->budget;
    return budget > 0 ? session->start + budget - clock_seconds() : INFINITY;
}

static bool goes_on(const struct session *session) {
    const double grace = fmax(GRACE_SECONDS, GRACE_PART * session->job->options->budget);
    return !caught_signal && session->ending != ENDING_UNSTORED && session_seconds_left(session) > -grace;
}

/* ---- Tasks ---- */

struct phrase session_describe_item(const struct session *session, size_t index) {
    const struct workload_entry *entry = &session->job->workload.entries[index];
    return describe_layer(&entry->layer, entry->constant_filter);
}

static convoy_status write_query(const struct session *session, struct task *task) {
    const struct job *job = session->job;
    const struct workload_entry *entry = &job->workload.entries[task->item];
    convoy_plan_options options = job_plan_options(job, entry);
    options.find_mode = CONVOY_FIND_FAST_HYBRID;
    convoy_plan unused;
    return handle_prepare(job->context, &entry->layer, &options, &unused, &task->query);
}

/* Elsewhere a fault of the find-db costs a warning. Here it would waste the whole run. */
static bool was_lost(const struct finder *finder, const struct task *task) {
    const struct find_db *db = &finder->db;
    const bool is_suspect = db->file_count == 0 || !db->files[0].is_user || db->files[0].warned;
    return is_suspect && !finder_is_tuned(finder, &task->query);
}

static void finish(struct session *session, const struct task *task, struct task_result result) {
    struct job *job = session->job;
    const bool has_record =
        result.status == CONVOY_OK && task->kind == TASK_TUNE && !standing_is_guess(&result.tuning.after);
    if (has_record && was_lost(&job->context->finder, task)) {
        session->ending = ENDING_UNSTORED;
        result = task_failure(
            FAIL(CONVOY_UNSUPPORTED, "its result could not be stored; give --db a file that can be written"));
    }
    schedule_finish(&session->schedule, task, &result);
    if (result.status != CONVOY_OK) job_fail(job, &job->workload.entries[task->item], NULL, result.error);
}

/* Gives an item the time that the find-db or the estimate has for it. */
static void estimate(struct session *session, size_t index) {
    const struct finder *finder = &session->job->context->finder;
    struct task task = {TASK_ESTIMATE, .item = index};
    const convoy_status status = write_query(session, &task);
    if (status == CONVOY_OK && task.query.problem.batch == 0) {
        session->schedule.items[index].stage = STAGE_UNTIMED;
        return;
    }
    struct task_result result = status == CONVOY_OK ? task_perform(finder, &task) : task_failure(status);
    result.tuning.was_tuned = result.status == CONVOY_OK && !standing_is_guess(&result.tuning.after) &&
                              finder_is_tuned(finder, &task.query);
    finish(session, &task, result);
}

static void work(struct session *session, struct crew *crew) {
    struct progress progress = {.session = session};
    for (size_t i = 0; i < session->schedule.count && goes_on(session); i++) {
        progress_show(&progress, &(struct task){TASK_ESTIMATE, .item = i});
        estimate(session, i);
    }
    struct task latest = {0};
    for (enum crew_event event = CREW_RESULT; goes_on(session);) {
        struct task task;
        while (event != CREW_NOTHING && crew->busy < crew->fit &&
               schedule_next(&session->schedule, session_seconds_left(session), &task)) {
            crew_assign(crew, &task);
            latest = task;
        }
        if (crew->busy == 0) break;
        progress_show(&progress, &latest);
        struct task_result result;
        event = crew_collect(crew, &task, &result);
        session->schedule.workers = crew->fit;
        if (event == CREW_LOSS) schedule_give_back(&session->schedule, &task);
        const bool is_culprit =
            event == CREW_BREAKDOWN && !schedule_give_back_suspect(&session->schedule, &task);
        if (event == CREW_RESULT || is_culprit) finish(session, &task, result);
    }
    terminal_end_progress();
}

convoy_status session_run(struct session *session) {
    const struct workload *workload = &session->job->workload;
    struct schedule *schedule = &session->schedule;
    *schedule = (struct schedule){memory_allocate(workload->count, sizeof *schedule->items), workload->count,
                                  .workers = 1};
    if (!schedule->items) return CONVOY_OUT_OF_MEMORY;
    for (size_t i = 0; i < workload->count; i++) schedule->items[i].count = workload->entries[i].count;
    struct crew crew;
    const convoy_status status = crew_open(session->job->context, session->network, &crew);
    if (status == CONVOY_OK) {
        schedule->workers = crew.fit;
        catch_signals();
        session->start = clock_seconds();
        work(session, &crew);
        session->seconds = clock_seconds() - session->start;
    }
    session->is_working = !crew_close(&crew);
    session->signal = caught_signal;
    if (session->ending == ENDING_COMPLETE && schedule_totals(schedule).unreached > 0)
        session->ending = session->signal ? ENDING_SIGNAL : ENDING_BUDGET;
    return status;
}

#include "cli/tune/session.h"

#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "api/handles.h"
#include "api/plan.h"
#include "base/clock.h"
#include "base/memory.h"
#include "cli/tune/cluster.h"
#include "frontend/output_file.h"
#include "frontend/terminal.h"

/* A task that overruns the budget by this many seconds, and by this part of it, is given up. */
#define GRACE_SECONDS 1.0
#define GRACE_PART 0.02

/* That one race waits for other load to pass. */
#define PATIENCE_SECONDS 120.0

/* Between two looks at the signals and the other ranks. They are seldom during a task, since this thread may
 * share a core with what is being timed. */
#define BUSY_TICK_SECONDS 0.1
enum { IDLE_TICK_MICROSECONDS = 2000 };

/* Between two lines of progress: on a terminal, and elsewhere, as in a batch job's log. */
#define REDRAW_SECONDS 0.1
#define LINE_SECONDS 10.0

/* ---- Ending early ---- */

static atomic_int caught_signal;

static void note_signal(int number) { caught_signal = number; }

/* A second signal of the same kind kills the process. */
static void catch_signals(void) {
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    (void)sigaction(SIGINT, &action, NULL);
    (void)sigaction(SIGTERM, &action, NULL);
}

static void set_budget(struct session *session, double seconds) {
    session->end = clock_seconds() + seconds;
    session->grace = fmax(GRACE_SECONDS, GRACE_PART * seconds);
}

/* Infinite without a budget. */
static double budget_left(const struct session *session) { return session->end - clock_seconds(); }

static bool goes_on(const struct session *session) {
    return !caught_signal && session->ending != ENDING_UNSTORED && session->ending != ENDING_BUSY &&
           budget_left(session) > -session->grace;
}

/* ---- Progress ---- */

/* The guess counts down during a task. */
static double guess_seconds_left(const struct session *session, double now) {
    const double needed = schedule_seconds_needed(&session->schedule) - (now - session->worker.start);
    return round(fmax(1, fmin(needed, budget_left(session))));
}

/* `item` is being worked on. Cheap unless a line is due. */
static void show_progress(struct session *session, const struct item *item) {
    static const char *const verbs[] = {
        [STAGE_UNSEEN] = "estimating", [STAGE_ESTIMATED] = "surveying", [STAGE_SURVEYED] = "tuning"};
    const bool redraws = terminal_shows_progress();
    const double now = clock_seconds();
    if (!redraws && item->stage == STAGE_UNSEEN) return;
    if (now < session->progress_due && item->stage <= session->stage_shown) return;
    session->progress_due = now + (redraws ? REDRAW_SECONDS : LINE_SECONDS);
    session->stage_shown = item->stage;

    const struct schedule *schedule = &session->schedule;
    size_t done = 0, all = 0;
    for (const struct item *each = schedule->items; each < schedule->items + schedule->count; each++) {
        all += each->rank == schedule->rank;
        done += each->rank == schedule->rank && each->stage > item->stage;
    }
    struct phrase line = phrase_of("[%zu/%zu] ", done, all);
    if (item->stage != STAGE_UNSEEN)
        phrase_append(&line, "about %s left, ", phrase_duration(guess_seconds_left(session, now)).text);
    phrase_append(&line, "%s %s", verbs[item->stage], session_describe(session, item).text);
    if (redraws)
        terminal_progress("%s", line.text);
    else
        terminal_print(stderr, STYLE_PLAIN, "%s\n", line.text);
}

/* ---- Tasks ---- */

const struct workload_entry *session_entry(const struct session *session, const struct item *item) {
    return &session->job->workload.entries[item - session->schedule.items];
}

struct phrase session_describe(const struct session *session, const struct item *item) {
    const struct workload_entry *entry = session_entry(session, item);
    return describe_layer(&entry->layer, entry->constant_filter);
}

/* Whether the item has been tuned and its record is not there. Elsewhere a fault of the find-db costs a
 * warning. Here it would waste the run, so it fails the item. */
static bool fails_to_store(const struct session *session, struct item *item) {
    const struct finder *finder = &session->context->finder;
    const struct find_db *db = &finder->db;
    const bool is_suspect = db->file_count == 0 || !db->files[0].is_user || db->files[0].warned;
    if (item->stage != STAGE_TUNED || !is_suspect || finder_is_tuned(finder, &item->query)) return false;
    item_note(item, FAIL(CONVOY_UNSUPPORTED,
                         "its result could not be stored; give --db a file that can be written"));
    return true;
}

static void tell_if_failed(const struct session *session, const struct item *item) {
    if (session->job && item->stage == STAGE_FAILED)
        job_fail(session->job, session_entry(session, item), item->error);
}

/* A rank that cannot go on leaves the rest of its share for the next deal. Rank 0 is the last resort. */
static bool drops_out(struct session *session, const char *what, const char *cause) {
    struct cluster *cluster = session->cluster;
    if (!cluster || (session->job && cluster->sharers == 1)) return false;
    terminal_warning("rank %d %s; going on without it: %s", cluster->ranks.rank, what, cause);
    cluster->is_fit = false;
    return true;
}

/* A task under which a device died may be the cause, and would go on to kill every other. So it is dealt
 * again only once. */
static void take_result(struct session *session) {
    struct worker *worker = &session->worker;
    struct item *item = worker->task.item, *result = &worker->result;
    if (session->conditions.has_given_up) {
        if (session->job || !drops_out(session, "is on a busy machine", "its times would be wrong"))
            session->ending = ENDING_BUSY;
        return;
    }
    if (fails_to_store(session, result)) {
        if (!session->job && drops_out(session, "has no find-db", result->error)) return;
        session->ending = ENDING_UNSTORED;
    }
    if (worker->has_lost_device && drops_out(session, "has lost its device", result->error) &&
        !item->is_suspect)
        item->is_suspect = true;
    else
        *item = *result;
    tell_if_failed(session, item);
}

/* Gives an item its query, and the time that the find-db or the estimate has for it. */
static void estimate(const struct session *session, struct item *item) {
    const struct workload_entry *entry = session_entry(session, item);
    convoy_plan_options options = job_plan_options(session->job, entry);
    options.find_mode = CONVOY_FIND_FAST_HYBRID;
    convoy_plan unused;
    item_note(item, handle_prepare(session->context, &entry->layer, &options, &unused, &item->query));
    if (item->stage != STAGE_FAILED) (void)item_advance(item, &session->context->finder, 0);
    tell_if_failed(session, item);
}

/* Performs this rank's share, and then waits for the others'. */
static void work(struct session *session) {
    struct cluster *cluster = session->cluster;
    struct worker *worker = &session->worker;
    session->conditions.model_bytes = schedule_model_bytes(&session->schedule);
    session->conditions.patience_seconds = PATIENCE_SECONDS;
    if (session->context) session->context->finder.settings.conditions = &session->conditions;
    while (!caught_signal) {
        while (!worker->is_busy && goes_on(session) && (!cluster || cluster->is_fit) &&
               schedule_next(&session->schedule, budget_left(session), &worker->task))
            if (!worker_start(worker, session->context)) take_result(session);
        const bool is_busy = worker->is_busy && goes_on(session);
        if (!(cluster ? cluster_is_busy(cluster, is_busy) : is_busy)) break;
        if (!is_busy) {
            (void)usleep(IDLE_TICK_MICROSECONDS);
            continue;
        }
        if (session->job) show_progress(session, worker->task.item);
        if (worker_collect(worker, BUSY_TICK_SECONDS)) take_result(session);
    }
}

/* ---- Rank 0 ---- */

/* Makes an item of another rank's share its own again, whether or not its result has come. */
static void take_back(struct session *session, struct item *item) {
    if (item->rank == 0) return;
    item->rank = 0;
    if (fails_to_store(session, item)) session->ending = ENDING_UNSTORED;
    tell_if_failed(session, item);
}

/* One deal is all, unless a rank drops out. */
static void lead(struct session *session) {
    struct cluster *cluster = session->cluster;
    struct schedule *schedule = &session->schedule;
    double seconds_left = budget_left(session);
    while (goes_on(session) && cluster_deal(cluster, session->context, schedule, &seconds_left)) {
        session->ranks = cluster->sharers;
        work(session);
        if (!caught_signal) cluster_gather(cluster, session->context, schedule);
        for (size_t i = 0; i < schedule->count; i++) take_back(session, &schedule->items[i]);
        seconds_left = budget_left(session);
        if (!schedule_next(schedule, seconds_left, &(struct task){0})) break;
    }
    if (session->ranks > 1 && (caught_signal || cluster->has_failed))
        terminal_warning("what the other ranks have tuned is in their find-dbs, but is not shown here");
    if (cluster->has_failed && session->ending == ENDING_COMPLETE) session->ending = ENDING_LOST_RANK;
}

convoy_status session_run(struct session *session, struct job *job) {
    const struct workload *workload = &job->workload;
    struct schedule *schedule = &session->schedule;
    session->job = job;
    session->context = job->context;
    session->ranks = 1;
    *schedule = (struct schedule){memory_allocate(workload->count, sizeof *schedule->items),
                                  .count = workload->count};
    if (!schedule->items) return CONVOY_OUT_OF_MEMORY;
    for (size_t i = 0; i < workload->count; i++) schedule->items[i].count = workload->entries[i].count;

    catch_signals();
    const double start = clock_seconds();
    set_budget(session, job->options->budget > 0 ? job->options->budget : INFINITY);
    for (size_t i = 0; i < schedule->count && goes_on(session); i++) {
        show_progress(session, &schedule->items[i]);
        estimate(session, &schedule->items[i]);
    }
    (session->cluster ? lead : work)(session);
    terminal_end_progress();
    session->seconds = clock_seconds() - start;

    session->signal = caught_signal;
    if (session->ending == ENDING_COMPLETE && schedule_totals(schedule).unreached > 0)
        session->ending = session->signal ? ENDING_SIGNAL : ENDING_BUDGET;
    return CONVOY_OK;
}

/* ---- The other ranks ---- */

void session_assist(struct session *session, const struct options *options) {
    struct cluster *cluster = session->cluster;
    struct schedule *schedule = &session->schedule;
    cluster->is_fit = output_db_check(options->db) == CONVOY_OK &&
                      convoy_context_create(&options->context, &session->context) == CONVOY_OK;
    const struct phrase fault = options_reword(error_text());
    bool is_fault_told = cluster->is_fit; /* only once there is work, since rank 0 may fail alike */
    for (double seconds_left = 0; cluster_deal(cluster, session->context, schedule, &seconds_left);) {
        if (!is_fault_told) terminal_warning("rank %d takes no part: %s", cluster->ranks.rank, fault.text);
        is_fault_told = true;
        set_budget(session, seconds_left);
        /* This rank's find-db may lack the answer so far, which the gain is measured against. */
        for (struct item *item = schedule->items; item < schedule->items + schedule->count; item++)
            if (item->stage == STAGE_SURVEYED) item->stage = STAGE_ESTIMATED;
        work(session);
        cluster_gather(cluster, session->context, schedule);
    }
    convoy_context_destroy(session->context);
    memory_free(schedule->items);
}

#include "cli/tune/progress.h"

#include <math.h>

#include "base/clock.h"
#include "frontend/terminal.h"

#define REDRAW_SECONDS 0.1
#define LINE_SECONDS 10.0

/* Of this rank's share, whose size goes to `all`. */
static size_t count_done(const struct schedule *schedule, enum task_kind kind, size_t *all) {
    static const enum stage goals[] = {
        [TASK_ESTIMATE] = STAGE_ESTIMATED, [TASK_SURVEY] = STAGE_SURVEYED, [TASK_TUNE] = STAGE_TUNED};
    size_t done = 0;
    for (const struct item *item = schedule->items; item < schedule->items + schedule->count; item++) {
        *all += item->rank == schedule->rank;
        done += item->rank == schedule->rank && item->stage >= goals[kind];
    }
    return done;
}

/* The guess counts down between the ends of tasks. */
static double seconds_left(const struct progress *progress, double now) {
    const double needed = progress->needed - (now - progress->needed_at);
    return fmax(1, fmin(needed, session_seconds_left(progress->session)));
}

void progress_show(struct progress *progress, const struct task *task) {
    static const char *const verbs[] = {
        [TASK_ESTIMATE] = "estimating", [TASK_SURVEY] = "surveying", [TASK_TUNE] = "tuning"};
    const bool redraws = terminal_shows_progress();
    const double now = clock_seconds();
    if (!redraws && task->kind == TASK_ESTIMATE) return;
    if (now < progress->due && task->kind <= progress->kind) return;
    progress->due = now + (redraws ? REDRAW_SECONDS : LINE_SECONDS);

    const struct schedule *schedule = &progress->session->schedule;
    size_t all = 0;
    const size_t done = count_done(schedule, task->kind, &all);
    if (done != progress->done || task->kind != progress->kind) {
        progress->needed = schedule_seconds_needed(schedule);
        progress->needed_at = now;
    }
    progress->done = done;
    progress->kind = task->kind;

    struct phrase line = phrase_of("[%zu/%zu] ", done, all);
    if (task->kind != TASK_ESTIMATE)
        phrase_append(&line, "about %s left, ", phrase_duration(round(seconds_left(progress, now))).text);
    phrase_append(&line, "%s %s", verbs[task->kind],
                  session_describe_item(progress->session, task->item).text);
    if (redraws)
        terminal_progress("%s", line.text);
    else
        terminal_print(stderr, STYLE_PLAIN, "%s\n", line.text);
}

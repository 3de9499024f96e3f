#include "cli/tune/progress.h"

#include <math.h>

#include "base/clock.h"
#include "frontend/terminal.h"

#define REDRAW_SECONDS 0.1
#define LINE_SECONDS 10.0

/* The guess counts down during a task. */
static double seconds_left(const struct session *session, double now) {
    const double needed = schedule_seconds_needed(&session->schedule) - (now - session->worker.start);
    return round(fmax(1, fmin(needed, session_seconds_left(session))));
}

void progress_show(struct progress *progress, const struct item *item) {
    static const char *const verbs[] = {
        [STAGE_UNSEEN] = "estimating", [STAGE_ESTIMATED] = "surveying", [STAGE_SURVEYED] = "tuning"};
    const bool redraws = terminal_shows_progress();
    const double now = clock_seconds();
    if (!redraws && item->stage == STAGE_UNSEEN) return;
    if (now < progress->due && item->stage <= progress->stage) return;
    progress->due = now + (redraws ? REDRAW_SECONDS : LINE_SECONDS);
    progress->stage = item->stage;

    const struct session *session = progress->session;
    const struct schedule *schedule = &session->schedule;
    size_t done = 0, all = 0;
    for (const struct item *each = schedule->items; each < schedule->items + schedule->count; each++) {
        all += each->rank == schedule->rank;
        done += each->rank == schedule->rank && each->stage > item->stage;
    }
    struct phrase line = phrase_of("[%zu/%zu] ", done, all);
    if (item->stage != STAGE_UNSEEN)
        phrase_append(&line, "about %s left, ", phrase_duration(seconds_left(session, now)).text);
    phrase_append(&line, "%s %s", verbs[item->stage], session_describe(session, item).text);
    if (redraws)
        terminal_progress("%s", line.text);
    else
        terminal_print(stderr, STYLE_PLAIN, "%s\n", line.text);
}

#include "find/timing/conditions.h"

#include <math.h>
#include <sched.h>
#include <time.h>

#include "context/load.h"

/* More than most last-level caches. Those that are larger are hardly faster than memory. */
#define AMPLE_BALLAST_BYTES (40.0 * (1 << 20))

size_t conditions_ballast_bytes(const struct timing_conditions *conditions, const struct context *context) {
    const double own_caches = context->gpu.session ? 0 : (double)context->cpu.l2_bytes * context->threads;
    return (size_t)fmin(conditions->model_bytes, fmax(AMPLE_BALLAST_BYTES, 2 * own_caches));
}

/* ---- Other load ---- */

/* Of a run's time, for which its threads may wait for their cores. An idle system's own work takes a few
 * percent, from all rivals alike, and a process that shares a core takes half. */
#define QUIET_WAITING 0.15

/* A run that is this close to its best was not held up, whatever else happened. */
#define HARMLESS_DELAY 1.03

/* A sleeper gets its core back at once, and keeps it for a while. */
#define PAUSE_SECONDS 0.02
#define LONGEST_PAUSE_SECONDS 0.5
#define SECONDS_BEFORE_WARNING 3.0

/* With more threads than cores they take them from each other, in use as in tuning. */
static bool has_a_core_for_each_thread(const struct context *context) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) >= context->threads ||
           team_default_threads() >= context->threads;
}

/* A GPU has a clock of its own, which the host's load does not touch. */
struct watch watch_open(struct timing_conditions *conditions, const struct context *context) {
    const bool is_watched = conditions && !context->gpu.session && has_a_core_for_each_thread(context);
    return (struct watch){is_watched ? conditions : NULL, .context = context};
}

void watch_prepare(struct watch *watch) {
    if (watch->conditions) watch->waited_seconds = load_waited_seconds();
}

void watch_begin(struct watch *watch) {
    if (watch->conditions) watch->preemptions = load_preemptions();
}

static void wait_after(struct watch *watch, double run_seconds) {
    struct timing_conditions *conditions = watch->conditions;
    const double pause = fmin(PAUSE_SECONDS * watch->streak++, LONGEST_PAUSE_SECONDS);
    (void)nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * pause)}, NULL);
    watch->lost_seconds += run_seconds + pause;
    conditions->lost_microseconds += (int_fast64_t)(1e6 * (run_seconds + pause));
    if (watch->lost_seconds > SECONDS_BEFORE_WARNING && watch->streak > 1 &&
        !atomic_exchange(&conditions->has_warned, true))
        log_message(&watch->context->log, CONVOY_LOG_WARNING,
                    "the machine is busy, so tuning waits, and times again what was disturbed");
    if (watch_has_given_up(watch)) conditions->has_given_up = true;
}

bool watch_rejects(struct watch *watch, double seconds, double best_seconds) {
    if (!watch->conditions || watch_has_given_up(watch)) return false;
    const bool is_harmless = isfinite(best_seconds) && seconds <= HARMLESS_DELAY * best_seconds;
    if (is_harmless || load_preemptions() == watch->preemptions ||
        load_waited_seconds() - watch->waited_seconds <= QUIET_WAITING * seconds) {
        watch->streak = 0;
        return false;
    }
    wait_after(watch, seconds);
    return !watch_has_given_up(watch);
}

/* The conditions that tuning times under: caches as cold as a model leaves them, and no other load. */
#ifndef CONVOY_FIND_TIMING_CONDITIONS_H
#define CONVOY_FIND_TIMING_CONDITIONS_H

#include "context/context.h"

/* Set the first two members and zero the rest. */
struct timing_conditions {
    double model_bytes;      /* that a model touches between two calls of one layer; may be infinite */
    double patience_seconds; /* that one race may lose to other load */
    atomic_bool has_warned, has_given_up;
    atomic_int_fast64_t lost_microseconds; /* by all races */
};

/* Of memory whose reading pushes out of the caches all that the model would. */
size_t conditions_ballast_bytes(const struct timing_conditions *conditions, const struct context *context);

/* Tells the runs of one race that other load has disturbed. Start with watch_open. */
struct watch {
    struct timing_conditions *conditions; /* null if nothing is watched */
    const struct context *context;
    double waited_seconds; /* at watch_prepare */
    int64_t preemptions;   /* at watch_begin */
    int streak;            /* of disturbed runs */
    double lost_seconds;
};

struct watch watch_open(struct timing_conditions *conditions, const struct context *context);

/* Both come before each run. The first would disturb the caches, so they are set up between the two. */
void watch_prepare(struct watch *watch);
void watch_begin(struct watch *watch);

/* Whether the run that has just taken `seconds` must be made again, which this may first wait for.
 * `best_seconds` is what it has taken before, or infinite. Once the patience is spent the answer is no, and
 * the race is void. */
bool watch_rejects(struct watch *watch, double seconds, double best_seconds);

static inline bool watch_has_given_up(const struct watch *watch) {
    return watch->conditions && watch->lost_seconds > watch->conditions->patience_seconds;
}

#endif

/* What a tuning run knows of each problem, and which comes next. It reads no clock and performs nothing.
 *
 * First every problem is surveyed, which is cheap and gives it an answer and a time. Then problems are tuned
 * in falling order of count times time, each with its share of the time that is left. */
#ifndef CONVOY_CLI_TUNE_SCHEDULE_H
#define CONVOY_CLI_TUNE_SCHEDULE_H

#include "cli/tune/task.h"

enum stage {
    STAGE_UNSEEN,
    STAGE_ESTIMATED,
    STAGE_SURVEYED,
    STAGE_TUNED,
    STAGE_WAS_TUNED, /* before this run */
    STAGE_UNTIMED,   /* find times no such problem, as when the batch is empty */
    STAGE_FAILED,
    STAGES
};

struct item {
    int64_t count; /* of calls */
    enum stage stage;
    struct query query;                    /* of its last task, and so of the next */
    bool is_taken;                         /* by a task under way */
    bool is_suspect;                       /* a device has died during one of its tasks */
    struct ranked_candidate before, after; /* the same until it is tuned; zeros while it has no time */
    double seconds;                        /* spent on it */
    char *error;                           /* after a failure, unless memory ran out */
};

/* Set the first three members and each item's count, and zero the rest. */
struct schedule {
    struct item *items;
    size_t count;
    int workers;

    double tuning_spent, tuning_least; /* over the items tuned so far, to tell the pace */
};

/* Takes an item, and fills in its task. False if none is waiting that fits in
 * `seconds_left`, which is infinite without a budget. */
bool schedule_next(struct schedule *schedule, double seconds_left, struct task *task);

void schedule_finish(struct schedule *schedule, const struct task *task, const struct task_result *result);

/* For a task whose worker is lost. */
void schedule_give_back(struct schedule *schedule, const struct task *task);

/* For a task during which its worker's device died. It may be the cause, and would then go on to kill every
 * other. So an item is given back once, and the next time this returns false. */
bool schedule_give_back_suspect(struct schedule *schedule, const struct task *task);

/* A guess at the time that all the remaining work would take. */
double schedule_seconds_needed(const struct schedule *schedule);

void schedule_destroy(struct schedule *schedule);

struct totals {
    size_t in_stage[STAGES];
    size_t unreached;         /* that a later run would work on */
    int64_t calls;            /* of the problems that have a time */
    double before, after;     /* the seconds of all those calls */
    double unreached_seconds; /* the part of `after` */
    bool has_estimates;
};

struct totals schedule_totals(const struct schedule *schedule);

static inline bool item_is_unreached(const struct item *item) { return item->stage < STAGE_TUNED; }
static inline bool item_has_time(const struct item *item) { return item->after.seconds > 0; }

/* Whether its time is a guess, and no measurement of this very problem. */
bool standing_is_guess(const struct ranked_candidate *standing);

/* Tuning times `before` too, whatever its origin. */
static inline bool item_is_guess(const struct item *item) { return standing_is_guess(&item->after); }

#endif

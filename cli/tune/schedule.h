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

/* It is flat, so that it can go to another rank. */
struct item {
    int64_t count; /* of calls */
    enum stage stage;
    struct query query;                    /* of its last task, and so of the next */
    int rank;                              /* whose share it is in */
    bool is_suspect;                       /* a device has died during one of its tasks */
    struct ranked_candidate before, after; /* the same until it is tuned; zeros while it has no time */
    double seconds;                        /* spent on it */
    char error[ERROR_CAPACITY];            /* empty until it has failed */
};

/* Set the first two members and each item's count, and zero the rest. */
struct schedule {
    struct item *items;
    size_t count;
    int rank; /* this one, which takes only the items of its share */

    double tuning_spent, tuning_least; /* over the items tuned so far, to tell the pace */
};

/* Deals the waiting items round the ranks, the heaviest first, so that each gets a like share of the weight.
 * The rest are rank 0's. */
convoy_status schedule_deal(struct schedule *schedule, const int32_t *ranks, int count);

/* Whether an item is waiting that fits in `seconds_left`, which is infinite without a budget. If so it gives
 * the task, and the same again until that is finished. */
bool schedule_next(const struct schedule *schedule, double seconds_left, struct task *task);

void schedule_finish(struct schedule *schedule, const struct task *task);

/* A guess at the time that the rest of this rank's share would take. */
double schedule_seconds_needed(const struct schedule *schedule);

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
bool answer_is_guess(const struct ranked_candidate *answer);

/* Tuning times `before` too, whatever its origin. */
static inline bool item_is_guess(const struct item *item) { return answer_is_guess(&item->after); }

#endif

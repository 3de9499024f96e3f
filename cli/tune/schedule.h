/* Which problem of a tuning run comes next. It reads no clock and performs nothing.
 *
 * First every problem is surveyed, which is cheap and gives it an answer and a time. Then problems are tuned
 * in falling order of count times time, each with its share of the time that is left. */
#ifndef CONVOY_CLI_TUNE_SCHEDULE_H
#define CONVOY_CLI_TUNE_SCHEDULE_H

#include "cli/tune/item.h"

struct schedule {
    struct item *items;
    size_t count;
    int rank; /* this one, which takes only the items of its share */
};

/* Deals the waiting items round the ranks, the heaviest first, so that each gets a like share of the weight.
 * The rest are rank 0's. */
void schedule_deal(struct schedule *schedule, const int32_t *ranks, int count);

struct task {
    struct item *item;
    double seconds; /* that tuning may take; infinite without a budget */
};

/* Whether an item is waiting that fits in `seconds_left`, which is infinite without a budget. If so it gives
 * the task, and the same again until the item has advanced. */
bool schedule_next(const struct schedule *schedule, double seconds_left, struct task *task);

/* A guess at the time that the rest of this rank's share would take. */
double schedule_seconds_needed(const struct schedule *schedule);

/* A guess at the memory that one step of the model goes through: every filter, and the largest layer twice.
 */
double schedule_model_bytes(const struct schedule *schedule);

struct totals {
    size_t in_stage[STAGES];
    size_t unreached;         /* that a later run would work on */
    int64_t calls;            /* of the problems that have a time */
    double before, after;     /* the seconds of all those calls */
    double uncertainty;       /* of before / after: twice its standard error */
    double unreached_seconds; /* the part of `after` */
    bool has_estimates;
};

struct totals schedule_totals(const struct schedule *schedule);

#endif

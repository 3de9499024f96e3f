/* One piece of a tuning run's work. */
#ifndef CONVOY_CLI_TUNE_TASK_H
#define CONVOY_CLI_TUNE_TASK_H

#include "find/tune.h"

enum task_kind {
    TASK_ESTIMATE, /* plan without timing anything */
    TASK_SURVEY,   /* plan in the default mode */
    TASK_TUNE
};

enum { ERROR_CAPACITY = 512 };

/* Set the first four members and zero the rest, which are its result. */
struct task {
    enum task_kind kind;
    size_t item; /* its place in the schedule */
    struct query query;
    double seconds; /* that tuning may take; infinite without a budget */

    bool has_failed;
    char error[ERROR_CAPACITY];
    bool has_lost_device; /* it failed, and so would every later task there */
    struct tuning tuning; /* after mere planning, `before` and `after` are both the plan */
    double seconds_taken;
};

void task_perform(const struct finder *finder, struct task *task);

/* Keeps the first status that is a failure, with this thread's error text. */
void task_note(struct task *task, convoy_status status);

#endif

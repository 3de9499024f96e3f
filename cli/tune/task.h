/* One piece of a tuning run's work. */
#ifndef CONVOY_CLI_TUNE_TASK_H
#define CONVOY_CLI_TUNE_TASK_H

#include "find/tune.h"

enum task_kind {
    TASK_ESTIMATE, /* plan without timing anything */
    TASK_SURVEY,   /* plan in the default mode */
    TASK_TUNE
};

struct task {
    enum task_kind kind;
    size_t item; /* its place in the schedule */
    struct query query;
    double seconds; /* that tuning may take; infinite without a budget */
};

enum { ERROR_CAPACITY = 512 };

struct task_result {
    convoy_status status;
    char error[ERROR_CAPACITY];
    bool has_lost_device; /* it failed, and so would every later task there */
    struct tuning tuning; /* after mere planning, `before` and `after` are both the plan */
    double seconds;       /* that it took */
};

struct task_result task_perform(const struct finder *finder, const struct task *task);

/* The result of a task that failed with this thread's error text. */
struct task_result task_failure(convoy_status status);

#endif

/* The find modes on one workload, each from empty caches: what planning costs, and how fast its plans are. */
#ifndef CONVOY_BENCH_MODES_MODES_H
#define CONVOY_BENCH_MODES_MODES_H

#include "frontend/workload.h"

enum { MAX_METHODS = 10 };

/* One way to plan. Its user db is a new one, unless it names a file. */
struct method {
    const char *name;
    convoy_context_options options;
    double planning_seconds, loading_seconds; /* the second is the part that went on compiling */
    double step_seconds;                      /* one run of every call */
};

struct comparison {
    struct method methods[MAX_METHODS];
    int count;
    bool shows_losses;   /* prints each layer on which a method loses 0.5% of a step */
    double best_seconds; /* of a step, with the fastest of all methods' choices for each layer */
};

/* Fills in the seconds. */
convoy_status modes_compare(const struct workload *workload, struct comparison *comparison);

#endif

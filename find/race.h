/* Times plans against each other on trial data, and checks what each computes. */
#ifndef CONVOY_FIND_RACE_H
#define CONVOY_FIND_RACE_H

#include "find/check.h"

struct entrant {
    const struct plan *plan; /* loaded */
    struct check check;
    double seconds; /* of one run; it means nothing unless the check passed */
};

/* Entrants usually run a few times, whatever that costs. */
struct patience {
    double budget_seconds; /* close rivals go on until the race has taken this long */
    double once_seconds;   /* if even the fastest run takes this long, each entrant runs only once */
};

/* All plans are for one problem, whose batch is not empty. A failure means that there was no room for the
 * trial, and that nothing ran. */
convoy_status race_run(struct entrant *entrants, size_t count, int threads, struct patience patience);

#endif

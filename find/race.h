/* Times plans against each other on trial data, and checks what each computes. */
#ifndef CONVOY_FIND_RACE_H
#define CONVOY_FIND_RACE_H

#include "find/choice.h"

struct entrant {
    const struct plan *plan;       /* loaded */
    char failure[REASON_CAPACITY]; /* why it did not run or what it got wrong; empty if all went well */
    double seconds;                /* of one run; it means nothing after a failure */
};

/* Entrants usually run a few times, whatever that costs. */
struct patience {
    double budget_seconds; /* close rivals go on until the race has taken this long */
    double once_seconds;   /* if even the fastest run takes this long, each entrant runs only once */
};

/* All plans are for one problem, whose batch is not empty. CONVOY_OUT_OF_MEMORY means that there was no room
 * for the trial, and that nothing ran. After any other failure the GPU is of no use; if an entrant did that,
 * it is the only one with a failure. */
convoy_status race_run(struct entrant *entrants, size_t count, const struct context *context, void *stream,
                       struct patience patience);

#endif

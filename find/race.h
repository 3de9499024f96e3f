/* Times plans against each other on trial data, and checks what each computes. */
#ifndef CONVOY_FIND_RACE_H
#define CONVOY_FIND_RACE_H

#include "find/choice.h"

struct entrant {
    const struct plan *plan;       /* loaded */
    char failure[REASON_CAPACITY]; /* why it did not run or what it got wrong; empty if all went well */
    double seconds;                /* of one run; infinite if it never ran, and meaningless after a failure */
    bool is_in_doubt; /* it beat the first entrant, whose time may be no more than a burst of other load */
};

/* Close rivals usually run a few rounds. */
struct patience {
    int sure_rounds;       /* which the limit does not cut short, and which even a lone entrant gets */
    double limit_seconds;  /* after those, no run starts that would end later, but for the very first */
    double ample_seconds;  /* close rivals go on until the race has taken this long */
    bool trusts_favourite; /* so that it needs fewer rounds to win than to lose */
    bool has_photo_finish; /* close rivals get many rounds, and are ranked by all of them */
};

/* The first entrant is the favourite. All plans are for one problem, whose batch is not empty.
 * CONVOY_OUT_OF_MEMORY means that there was no room for the trial, and that nothing ran. After any other
 * failure the GPU is of no use; if an entrant did that, it is the only one with a failure. */
convoy_status race_run(struct entrant *entrants, size_t count, const struct context *context, void *stream,
                       struct patience patience);

#endif

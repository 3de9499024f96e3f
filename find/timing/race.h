/* Times candidates against each other on trial data, and checks what each computes. */
#ifndef CONVOY_FIND_TIMING_RACE_H
#define CONVOY_FIND_TIMING_RACE_H

#include "find/candidates/candidates.h"

struct entrant {
    struct candidate *candidate;
    struct plan *plan; /* loaded: the candidate's own, or one for a slice */
    double seconds;    /* of one run; infinite if it never ran, or failed */
    bool is_optional;  /* it can gain little, so it runs only where that is cheap */
};

struct stop_rules {
    int sure_rounds;       /* which the limit does not cut short, and which even a lone entrant gets */
    double limit_seconds;  /* after those, no run starts that would end later, but for the very first */
    double ample_seconds;  /* close rivals go on until the race has taken this long */
    bool trusts_favourite; /* so that its rivals get fewer rounds */
    bool ranks_paired;     /* close rivals get many rounds, and are compared within each */
};

struct race {
    struct candidates *candidates;
    struct entrant *entrants; /* the first is the favourite; all plans are for one problem, with a batch */
    size_t count;
    bool is_on_slice; /* afterwards: the times were scaled from a smaller problem */
    bool is_in_doubt; /* afterwards: the favourite lost, perhaps only to a burst of other load */
};

/* Rejects the candidates that fail to run or to pass the check. CONVOY_OUT_OF_MEMORY means that there was no
 * room for the trial, and that nothing ran. After any other failure the GPU is of no use. */
convoy_status race_run(struct race *race, struct stop_rules rules);

#endif

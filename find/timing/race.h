/* Times candidates against each other on trial data, and checks what each computes. */
#ifndef CONVOY_FIND_TIMING_RACE_H
#define CONVOY_FIND_TIMING_RACE_H

#include "find/candidates/candidates.h"
#include "find/timing/conditions.h"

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
    bool is_duel;          /* of two, who both run until their ratio is known well */
    struct timing_conditions *conditions; /* optional: a run that other load disturbs is made again */
    bool is_cold;                         /* with those: each run finds the caches as it would in a model */
};

/* How many times as fast one plan is as another. */
struct gain {
    double ratio;
    double error; /* the standard error of its logarithm */
};

struct race {
    struct candidates *candidates;
    struct entrant *entrants; /* the first is the favourite; all plans are for one problem, with a batch */
    size_t count;
    bool is_on_slice; /* afterwards: the times were scaled from a smaller problem */
    bool is_in_doubt; /* afterwards: the favourite lost, perhaps only to a burst of other load */
    struct gain gain; /* after a duel that both have finished: of the second over the first */
};

/* Rejects the candidates that fail to run or to pass the check. CONVOY_OUT_OF_MEMORY means that there was no
 * room for the trial, and that nothing ran. CONVOY_UNSUPPORTED means that the machine stayed busy, and that
 * the times are void. After any other failure the GPU is of no use. */
convoy_status race_run(struct race *race, struct stop_rules rules);

#endif

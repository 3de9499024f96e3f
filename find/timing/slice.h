/* A smaller problem that stands in for a large one in a race: fewer images, and then fewer planes or lines.
 */
#ifndef CONVOY_FIND_TIMING_SLICE_H
#define CONVOY_FIND_TIMING_SLICE_H

#include "find/timing/race.h"

struct slice_rules {
    double share;          /* of the whole, that is enough if the estimates call it like the whole */
    double budget_seconds; /* for setting up and a few rounds, which outranks that likeness */
    double most_runs;      /* of the whole, that a race with optional entrants may cost */
};

struct timing_rules {
    struct slice_rules slice;
    struct stop_rules stop; /* with no sure round, nothing runs if nothing would end within the limit */
};

/* As race_run, but on a slice if the rules call for one. The times are for the whole problem either way. */
convoy_status slice_race(struct race *race, struct timing_rules rules);

#endif

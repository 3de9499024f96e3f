/* A smaller problem that stands in for a large one in a race: fewer images, and then fewer planes or lines.
 */
#ifndef CONVOY_FIND_TIMING_SLICE_H
#define CONVOY_FIND_TIMING_SLICE_H

#include "find/timing/race.h"

struct slice_rules {
    double share;          /* of the whole, that is enough if the estimates call it like the whole */
    double budget_seconds; /* for setting up and a few rounds, which outranks that likeness */
};

/* Gives the entrants plans for a slice, or leaves them their own. Returns an estimate for setting up, and
 * running the fastest once. */
double slice_open(const struct race *race, struct slice_rules rules);

/* Gives them their own plans back. */
void slice_close(const struct race *race);

#endif

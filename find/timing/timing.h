/* One race, perhaps on a slice, and what it does to the times that there are. */
#ifndef CONVOY_FIND_TIMING_TIMING_H
#define CONVOY_FIND_TIMING_TIMING_H

#include "find/candidates/times.h"
#include "find/timing/slice.h"

struct timing_rules {
    struct slice_rules slice;
    struct stop_rules stop; /* with no sure round, nothing runs if nothing would end within the limit */
    bool is_decisive; /* so a win that is in doubt does not count, and leaves the candidate its estimate */
};

/* Adds the entrants' times to `times`, which are of one epoch afterwards. The best entrant of each earlier
 * epoch is its baseline: the times that are not taken again are scaled as the baseline's is. Adds to `timed`
 * the number of entrants that ran and had no time before. Fails as race_run does. */
convoy_status timing_run(struct race *race, const struct timing_rules *rules, struct times *times,
                         size_t *timed);

#endif

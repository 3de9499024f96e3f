/* A heat: one race among some of the candidates, perhaps on a slice, and what it does to their times. */
#ifndef CONVOY_FIND_HEAT_H
#define CONVOY_FIND_HEAT_H

#include "find/race.h"
#include "find/slice.h"

struct heat_rules {
    struct slice_rules slice;
    struct patience patience; /* with no sure round, nothing runs if nothing would end within the limit */
    bool is_decisive; /* so a win that is in doubt does not count, and leaves the candidate's estimate */
};

/* Races the candidates that are marked, which are loaded, and drops those that fail. If some had times, the
 * best from each occasion is a yardstick: that occasion's times that are not taken again are scaled as its
 * own is. Adds to `timed` the number that had no time before. Fails as race_run does. */
convoy_status heat_run(struct candidates *candidates, size_t favourite, const struct heat_rules *rules,
                       size_t *timed);

#endif

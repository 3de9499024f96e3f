/* The end of tuning: whether the winner of its races may replace the answer that there is. */
#ifndef CONVOY_FIND_TIMING_DUEL_H
#define CONVOY_FIND_TIMING_DUEL_H

#include "find/candidates/times.h"
#include "find/timing/race.h"

/* Puts first in `times` a rival that beats the incumbent again in a duel, by more than the noise, and that is
 * worth its build; or else the incumbent. Those that were ahead of it come just behind. The gain of a new
 * winner is measured in one more duel, since that of the duel which chose it would be too high. The incumbent
 * is loaded. Fails as race_run does. */
convoy_status duel_settle(struct candidates *candidates, struct candidate *incumbent,
                          struct timing_conditions *conditions, double seconds, struct times *times,
                          struct gain *gain);

#endif

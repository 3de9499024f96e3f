/* Times runners against each other. */
#ifndef CONVOY_BENCH_RACE_H
#define CONVOY_BENCH_RACE_H

#include "bench/implementation.h"
#include "find/timing/stage.h"

enum { MAX_LANES = 16, MAX_ROUNDS = 1001 };

/* A race goes on until it has had both, or MAX_ROUNDS. */
struct duration {
    int64_t rounds;
    double seconds;
};

struct lane {
    struct runner *runner;
    struct stage *stage; /* that its tensors are on */
    int64_t calls;       /* in each round; at least 1 */
    double seconds;      /* set by the race: the median over the rounds, for one call */
};

/* Makes a lane's calls, and gives the time of one. */
convoy_status lane_take_turn(const struct lane *lane, double *seconds);

/* Each round gives every lane its turn, so a change in the machine's speed meets them all alike. The runners
 * have been run before, and there are at most MAX_LANES. */
convoy_status race(struct lane *lanes, int count, struct duration duration);

#endif

/* Times runners against each other. */
#ifndef CONVOY_BENCH_RACE_H
#define CONVOY_BENCH_RACE_H

#include "bench/implementation.h"

enum { MAX_ROUNDS = 1001 };

/* A race goes on until it has had both, or MAX_ROUNDS. */
struct duration {
    int64_t rounds;
    double seconds;
};

/* Makes a runner's calls, and gives the time of one. */
convoy_status take_turn(struct runner *runner, double *seconds);

/* Sets the seconds of each outcome. Each round gives every runner its turn, so a change in the machine's
 * speed meets them all alike. They have been run before, and there are at most MAX_WAYS. */
convoy_status race(struct runner **runners, int count, struct duration duration);

/* Its index. Time it afresh, since the least of several noisy times is too low. */
int race_winner(struct runner **runners, int count);

#endif

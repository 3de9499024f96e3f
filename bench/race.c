#include "bench/race.h"

#include "base/clock.h"
#include "base/median.h"

static convoy_status take_turn(const struct lane *lane, double *seconds) {
    convoy_status status = CONVOY_OK;
    const double start = clock_seconds();
    for (int64_t i = 0; i < lane->calls && status == CONVOY_OK; i++) status = lane->runner->run(lane->runner);
    *seconds = (clock_seconds() - start) / (double)lane->calls;
    return status;
}

convoy_status race(struct lane *lanes, int count, struct duration duration) {
    double samples[MAX_LANES][MAX_ROUNDS];
    const double deadline = clock_seconds() + duration.seconds;
    int rounds = 0;
    do {
        for (int i = 0; i < count; i++) {
            const convoy_status status = take_turn(&lanes[i], &samples[i][rounds]);
            if (status != CONVOY_OK) return status;
        }
        rounds++;
    } while (rounds < MAX_ROUNDS && (rounds < duration.rounds || clock_seconds() < deadline));
    for (int i = 0; i < count; i++) lanes[i].seconds = median(samples[i], (size_t)rounds);
    return CONVOY_OK;
}

#include "bench/race.h"

#include "base/clock.h"
#include "base/median.h"

struct turn {
    const struct lane *lane;
    convoy_status status;
};

static void make_calls(void *data) {
    struct turn *turn = data;
    struct runner *runner = turn->lane->runner;
    for (int64_t i = 0; i < turn->lane->calls && turn->status == CONVOY_OK; i++)
        turn->status = runner->run(runner);
}

convoy_status lane_take_turn(const struct lane *lane, double *seconds) {
    struct turn turn = {lane, CONVOY_OK};
    *seconds = stage_time(lane->stage, make_calls, &turn) / (double)lane->calls;
    return turn.status == CONVOY_OK ? lane->stage->stream.status : turn.status;
}

convoy_status race(struct lane *lanes, int count, struct duration duration) {
    double samples[MAX_LANES][MAX_ROUNDS];
    const double deadline = clock_seconds() + duration.seconds;
    int rounds = 0;
    do {
        for (int i = 0; i < count; i++) {
            const convoy_status status = lane_take_turn(&lanes[i], &samples[i][rounds]);
            if (status != CONVOY_OK) return status;
        }
        rounds++;
    } while (rounds < MAX_ROUNDS && (rounds < duration.rounds || clock_seconds() < deadline));
    for (int i = 0; i < count; i++) lanes[i].seconds = median(samples[i], (size_t)rounds);
    return CONVOY_OK;
}

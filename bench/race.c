#include "bench/race.h"

#include "base/clock.h"
#include "base/median.h"

struct turn {
    struct runner *runner;
    convoy_status status;
};

static void make_calls(void *data) {
    struct turn *turn = data;
    for (int64_t i = 0; i < turn->runner->calls && turn->status == CONVOY_OK; i++)
        turn->status = turn->runner->implementation->run(turn->runner);
}

convoy_status take_turn(struct runner *runner, double *seconds) {
    struct turn turn = {runner, CONVOY_OK};
    *seconds = stage_time(&runner->task->stage, make_calls, &turn) / (double)runner->calls;
    return turn.status == CONVOY_OK ? runner->task->stage.stream.status : turn.status;
}

convoy_status race(struct runner **runners, int count, struct duration duration) {
    double samples[MAX_WAYS][MAX_ROUNDS];
    const double deadline = clock_seconds() + duration.seconds;
    int rounds = 0;
    do {
        for (int i = 0; i < count; i++) {
            const convoy_status status = take_turn(runners[i], &samples[i][rounds]);
            if (status != CONVOY_OK) return status;
        }
        rounds++;
    } while (rounds < MAX_ROUNDS && (rounds < duration.rounds || clock_seconds() < deadline));
    for (int i = 0; i < count; i++) runners[i]->outcome.seconds = median(samples[i], (size_t)rounds);
    return CONVOY_OK;
}

int race_winner(struct runner **runners, int count) {
    int winner = 0;
    for (int i = 1; i < count; i++)
        if (runners[i]->outcome.seconds < runners[winner]->outcome.seconds) winner = i;
    return winner;
}

#include "find/timing/duel.h"

#include <math.h>

#include "base/clock.h"

/* Where the tensors happen to lie moves a time by about this much, which no number of rounds would show. */
#define LEAST_GAIN 1.02

/* In standard errors. Of many problems, hardly one may win by luck. */
#define CERTAINTY 2.5

/* A build takes about half a second on each machine, which 10,000 calls must repay. And it binds the answer
 * to one shape. */
#define LEAST_GAIN_FOR_A_BUILD 1.05
#define LEAST_SAVING_FOR_A_BUILD 50e-6

#define JUST_BEHIND 1.001
#define AMPLE_SECONDS 2.0

enum { MOST_RIVALS = 2, SURE_ROUNDS = 6 };

struct contest {
    struct candidates *candidates;
    struct candidate *incumbent;
    struct timing_conditions *conditions;
    double end; /* on the clock */
};

/* The gain is 1 if either of the two has failed. */
static convoy_status fight(const struct contest *contest, struct candidate *rival, struct gain *gain) {
    struct entrant entrants[] = {{contest->incumbent, .plan = contest->incumbent->plan},
                                 {rival, .plan = rival->plan}};
    struct race race = {contest->candidates, entrants, .count = 2, .gain.ratio = 1};
    const double seconds = fmin((contest->end - clock_seconds()) / 2, AMPLE_SECONDS);
    const convoy_status status =
        race_run(&race, (struct stop_rules){SURE_ROUNDS, seconds, .is_duel = true,
                                            .conditions = contest->conditions, .is_cold = true});
    *gain = is_rejected(rival) || is_rejected(contest->incumbent) ? (struct gain){.ratio = 1} : race.gain;
    return status;
}

static bool is_worth_its_build(const struct times *times, const struct candidate_time *time) {
    const struct candidate_time *plain = times->items;
    while (plain < times->items + times->count &&
           (is_slow_to_build(plain->candidate) || is_rejected(plain->candidate)))
        plain++;
    return !is_slow_to_build(time->candidate) || plain == times->items + times->count ||
           (plain->seconds >= LEAST_GAIN_FOR_A_BUILD * time->seconds &&
            plain->seconds - time->seconds >= LEAST_SAVING_FOR_A_BUILD);
}

static bool is_proved(struct gain gain) { return log(gain.ratio) - CERTAINTY * gain.error > log(LEAST_GAIN); }

/* They keep their order, which serves a caller whose limits rule the winner out. */
static void put_first(struct times *times, const struct candidate_time *winner) {
    const struct candidate_time first = *winner;
    const size_t place = (size_t)(winner - times->items);
    const double next = place + 1 < times->count ? winner[1].seconds : INFINITY;
    const double step = (fmin(JUST_BEHIND * first.seconds, next) - first.seconds) / (double)(place + 1);
    for (size_t i = place; i > 0; i--) {
        times->items[i] = times->items[i - 1];
        times->items[i].seconds = first.seconds + step * (double)i;
    }
    times->items[0] = first;
}

convoy_status duel_settle(struct candidates *candidates, struct candidate *incumbent,
                          struct timing_conditions *conditions, double seconds, struct times *times,
                          struct gain *gain) {
    const struct contest contest = {candidates, incumbent, conditions, clock_seconds() + seconds};
    const struct candidate_time *held = times_find(times, incumbent);
    if (!held || is_rejected(incumbent)) return CONVOY_OK;
    int rivals = 0;
    for (const struct candidate_time *time = times->items; time < held && rivals < MOST_RIVALS; time++) {
        if (is_rejected(time->candidate) || LEAST_GAIN * time->seconds > held->seconds ||
            !is_worth_its_build(times, time) || !candidates_load(candidates, time->candidate))
            continue;
        if (rivals++ > 0 && clock_seconds() > contest.end) break;
        struct gain first;
        convoy_status status = fight(&contest, time->candidate, &first);
        if (status != CONVOY_OK) return status;
        if (!is_proved(first)) continue;
        status = fight(&contest, time->candidate, gain);
        /* The two duels had tensors of their own, so their difference shows what the rounds of one cannot. */
        gain->error = fmax(gain->error, fabs(log(gain->ratio / first.ratio)) / sqrt(2));
        if (status != CONVOY_OK) return status;
        if (gain->ratio > 1) {
            put_first(times, time);
            return CONVOY_OK;
        }
        *gain = (struct gain){.ratio = 1};
    }
    put_first(times, held);
    return CONVOY_OK;
}

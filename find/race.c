/* The entrants run in turn, round after round, so that a change in the machine's load falls on all of them.
 * An entrant's time is its best round: other load can slow a run but never speed it up, so one quiet moment
 * for each is enough. The first round warms up, and is the one that is checked. */
#include "find/race.h"

#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/memory.h"
#include "find/trial.h"

enum { USUAL_ROUNDS = 3, MAX_ROUNDS = 12, MAX_REPEATS = 1000 };

/* A shorter run is repeated, so that the clock's cost and resolution do not count. */
#define SHORT_RUN_SECONDS 50e-6

/* A longer run is hardly swayed by cold caches or a moment's load. */
#define LONG_RUN_SECONDS 0.1

/* How far behind the leader a clear loser is after each round, both as a ratio and in seconds. Early on the
 * gap must be more than losing a core for a few time slices would explain. */
static const struct margin {
    double ratio, seconds;
} margins[] = {{3.0, 50e-3}, {2.0, 10e-3}, {1.5, 0}, {1.3, 0}, {1.15, 0}};

struct lane {
    struct entrant *entrant;
    const void *filter; /* as the plan reads it */
    void *allocation;   /* null if the filter is the trial's or an earlier lane's */
    bool running;
};

struct track {
    struct trial trial;
    struct reference reference;
    struct lane *lanes;
    size_t count;
};

/* Entrants with one packed id share the filter of the first of them. */
static size_t filter_owner(const struct entrant *entrants, size_t index) {
    size_t owner = 0;
    while (entrants[owner].plan->packed_id != entrants[index].plan->packed_id) owner++;
    return owner;
}

static double packed_bytes(const struct entrant *entrants, size_t count) {
    double bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (entrants[i].plan->problem.constant_filter && filter_owner(entrants, i) == i)
            bytes += (double)entrants[i].plan->packed_size;
    return bytes;
}

static size_t largest_workspace(const struct entrant *entrants, size_t count) {
    size_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t size = plan_workspace_size(entrants[i].plan);
        if (size > largest) largest = size;
    }
    return largest;
}

static convoy_status provide_filter(struct track *track, struct lane *lane, const struct lane *owner) {
    const struct operands *operands = &track->trial.operands;
    const struct plan *plan = lane->entrant->plan;
    if (!plan->problem.constant_filter || owner != lane) {
        lane->filter = plan->problem.constant_filter ? owner->filter : operands->w;
        return CONVOY_OK;
    }
    lane->filter = lane->allocation = memory_allocate_buffer(plan->packed_size);
    if (!lane->allocation) return CONVOY_OUT_OF_MEMORY;
    plan->functions->pack(plan, operands->w, lane->allocation, &operands->team);
    return CONVOY_OK;
}

/* track_close frees the track even if this fails. */
static convoy_status track_open(struct track *track, struct entrant *entrants, size_t count, int threads) {
    const struct problem *problem = &entrants[0].plan->problem;
    const size_t workspace_size = largest_workspace(entrants, count);
    convoy_status status = trial_check_room(problem, (double)workspace_size + packed_bytes(entrants, count));
    if (status == CONVOY_OK) status = trial_create(problem, &track->trial);
    if (status != CONVOY_OK) return status;
    track->lanes = memory_allocate(count, sizeof *track->lanes);
    if (!track->lanes) return CONVOY_OUT_OF_MEMORY;
    track->count = count;

    struct operands *operands = &track->trial.operands;
    operands->team = (struct team){.threads = threads};
    for (size_t i = 0; i < count; i++) {
        track->lanes[i].entrant = &entrants[i];
        status = provide_filter(track, &track->lanes[i], &track->lanes[filter_owner(entrants, i)]);
        if (status != CONVOY_OK) return status;
    }
    operands->workspace = memory_allocate_buffer(workspace_size);
    if (!operands->workspace) return CONVOY_OUT_OF_MEMORY;
    memset(operands->workspace, 0xFF, workspace_size); /* so that no entrant pays for the page faults */
    reference_compute(problem, operands, &track->reference);
    return CONVOY_OK;
}

static void track_close(struct track *track) {
    for (size_t i = 0; i < track->count; i++) memory_free(track->lanes[i].allocation);
    memory_free(track->lanes);
    memory_free(track->trial.operands.workspace);
    trial_destroy(&track->trial);
}

/* Never 0, even on a coarse clock. */
static double time_runs(const struct track *track, const struct lane *lane, int repeats) {
    struct operands operands = track->trial.operands;
    operands.w = lane->filter;
    const double start = clock_seconds();
    for (int i = 0; i < repeats; i++) plan_run(lane->entrant->plan, &operands);
    return fmax((clock_seconds() - start) / repeats, 1e-9);
}

static void run_first_round(struct track *track) {
    for (struct lane *lane = track->lanes; lane < track->lanes + track->count; lane++) {
        reference_spoil(&track->reference, &track->trial.operands);
        lane->entrant->seconds = time_runs(track, lane, 1);
        lane->entrant->check = reference_compare(&track->reference, &track->trial.operands);
        lane->running = lane->entrant->check.passed;
    }
}

static void run_round(const struct track *track) {
    for (const struct lane *lane = track->lanes; lane < track->lanes + track->count; lane++) {
        if (!lane->running) continue;
        const double best = lane->entrant->seconds;
        const int repeats = (int)fmin(ceil(SHORT_RUN_SECONDS / best), MAX_REPEATS);
        lane->entrant->seconds = fmin(best, time_runs(track, lane, repeats));
    }
}

/* Infinite if nobody is running. */
static double leading_seconds(const struct track *track) {
    double seconds = INFINITY;
    for (size_t i = 0; i < track->count; i++)
        if (track->lanes[i].running) seconds = fmin(seconds, track->lanes[i].entrant->seconds);
    return seconds;
}

/* Returns how many are still running. */
static size_t drop_losers(struct track *track, int rounds) {
    const struct margin *margin = &margins[min64(rounds, COUNT_OF(margins)) - 1];
    const double leader = leading_seconds(track);
    size_t running = 0;
    for (struct lane *lane = track->lanes; lane < track->lanes + track->count; lane++) {
        if (lane->entrant->seconds > fmax(leader * margin->ratio, leader + margin->seconds))
            lane->running = false;
        running += lane->running;
    }
    return running;
}

static void run_rounds(struct track *track, struct patience patience) {
    const double deadline = clock_seconds() + patience.budget_seconds;
    run_first_round(track);
    if (leading_seconds(track) >= patience.once_seconds) return;
    for (int rounds = 1; rounds < MAX_ROUNDS; rounds++) {
        const bool contested = drop_losers(track, rounds) > 1;
        /* Even a lone entrant needs a fair time, since a later search will compare others with it. */
        const bool unsettled = contested || leading_seconds(track) < LONG_RUN_SECONDS;
        if (rounds < USUAL_ROUNDS ? !unsettled : !contested || clock_seconds() > deadline) return;
        run_round(track);
    }
}

convoy_status race_run(struct entrant *entrants, size_t count, int threads, struct patience patience) {
    struct track track = {0};
    const convoy_status status = track_open(&track, entrants, count, threads);
    if (status == CONVOY_OK) run_rounds(&track, patience);
    track_close(&track);
    return status;
}

/* The entrants run in turn, round after round, so that a change in the machine's load falls on all of them.
 * An entrant's time is its best round: other load can slow a run but never speed it up, so one quiet moment
 * for each is enough. The first round warms up, and is the one that is checked. */
#include "find/race.h"

#include <math.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/memory.h"
#include "context/gpu/stream.h"
#include "find/stage.h"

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
    struct lane *owner; /* of its packed filter, which may be itself */
    void *packed_w;     /* in an owner */
    bool is_packed, running;
};

struct track {
    struct stage stage;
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

/* track_close frees the track even if this fails. */
static convoy_status track_open(struct track *track, struct entrant *entrants, size_t count,
                                const struct context *context, void *stream) {
    const struct problem *problem = &entrants[0].plan->problem;
    const size_t workspace_size = largest_workspace(entrants, count);
    struct stage *stage = &track->stage;
    const convoy_status status =
        stage_open(stage, context, stream, problem, (double)workspace_size + packed_bytes(entrants, count));
    if (status != CONVOY_OK) return status;
    track->lanes = memory_allocate(count, sizeof *track->lanes);
    if (!track->lanes) return CONVOY_OUT_OF_MEMORY;
    track->count = count;

    stage->placed.operands.workspace = stage_allocate(stage, workspace_size);
    for (size_t i = 0; i < count; i++) {
        struct lane *lane = &track->lanes[i];
        *lane = (struct lane){&entrants[i], &track->lanes[filter_owner(entrants, i)], .running = true};
        if (problem->constant_filter && lane->owner == lane)
            lane->packed_w = stage_allocate(stage, entrants[i].plan->packed_size);
    }
    return stage->stream.status;
}

static void track_close(struct track *track) {
    for (size_t i = 0; i < track->count; i++) stage_release(&track->stage, track->lanes[i].packed_w);
    memory_free(track->lanes);
    stage_release(&track->stage, track->stage.placed.operands.workspace);
    stage_close(&track->stage);
}

/* Blames a lane for any failure of the work that it has just queued, and returns whether there was none. If
 * the device is lost, the race is over for all. */
static bool survives(struct track *track, struct lane *lane) {
    struct gpu_stream *stream = &track->stage.stream;
    if (gpu_wait(stream) == CONVOY_OK) return true;
    lane->running = false;
    if (!gpu_recover(stream))
        for (struct lane *each = track->lanes; each < track->lanes + track->count; each++) {
            each->running = false;
            each->entrant->failure[0] = '\0';
        }
    (void)snprintf(lane->entrant->failure, sizeof lane->entrant->failure, "%s", error_text());
    return false;
}

static void pack_filters(struct track *track) {
    const struct operands *operands = &track->stage.placed.operands;
    for (struct lane *lane = track->lanes; lane < track->lanes + track->count; lane++) {
        const struct plan *plan = lane->entrant->plan;
        if (!lane->running || !plan->problem.constant_filter || lane->owner->is_packed) continue;
        plan->functions->pack(plan, operands->w, lane->owner->packed_w, &operands->team);
        lane->owner->is_packed = survives(track, lane);
    }
}

struct runs {
    const struct plan *plan;
    struct operands operands;
    int count;
};

static void do_runs(void *data) {
    const struct runs *runs = data;
    for (int i = 0; i < runs->count; i++) plan_run(runs->plan, &runs->operands);
}

/* Never 0, even on a coarse clock. */
static double time_runs(struct track *track, const struct lane *lane, int repeats) {
    struct runs runs = {lane->entrant->plan, track->stage.placed.operands, repeats};
    if (runs.plan->problem.constant_filter) runs.operands.w = lane->owner->packed_w;
    return fmax(stage_time(&track->stage, do_runs, &runs) / repeats, 1e-9);
}

/* A GPU's first run of a kernel can take far longer than the rest, as when cuBLAS loads its own. */
static void run_first_round(struct track *track) {
    for (struct lane *lane = track->lanes; lane < track->lanes + track->count; lane++) {
        if (!lane->running) continue;
        struct entrant *entrant = lane->entrant;
        stage_spoil(&track->stage);
        entrant->seconds = time_runs(track, lane, 1);
        const struct check check = stage_check(&track->stage);
        if (check.passed && track->stage.stream.session) entrant->seconds = time_runs(track, lane, 1);
        if (!survives(track, lane) || check.passed) continue;
        lane->running = false;
        (void)snprintf(entrant->failure, sizeof entrant->failure,
                       "its result is wrong, with a relative error of %.2g", check.error);
    }
}

static void run_round(struct track *track) {
    for (struct lane *lane = track->lanes; lane < track->lanes + track->count; lane++) {
        if (!lane->running) continue;
        const double best = lane->entrant->seconds;
        const int repeats = (int)fmin(ceil(SHORT_RUN_SECONDS / best), MAX_REPEATS);
        const double seconds = time_runs(track, lane, repeats);
        if (survives(track, lane)) lane->entrant->seconds = fmin(best, seconds);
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

convoy_status race_run(struct entrant *entrants, size_t count, const struct context *context, void *stream,
                       struct patience patience) {
    struct track track = {0};
    convoy_status status = track_open(&track, entrants, count, context, stream);
    if (status == CONVOY_OK) {
        pack_filters(&track);
        run_rounds(&track, patience);
        status = track.stage.stream.status == CONVOY_OK ? CONVOY_OK : CONVOY_DEVICE_FAILURE;
    }
    track_close(&track);
    return status;
}

/* The entrants run in turn, round after round, so that a change in the machine's load falls on all of them.
 * An entrant's time is its best round: other load can slow a run but never speed it up, so one quiet moment
 * for each is enough. The first round warms up, and is the one that is checked.
 *
 * Load can still fall on every run of one entrant, if it has few. So the favourite loses only by a time that
 * a second run bears out, and load can at worst leave the choice to the estimates.
 *
 * Best rounds cannot tell apart rivals within a few percent, since one lucky moment decides. Paired ranking
 * takes many rounds, and goes by how the rivals compare within each. */
#include "find/timing/race.h"

#include <math.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/median.h"
#include "base/memory.h"
#include "context/gpu/stream.h"
#include "find/timing/stage.h"

enum { USUAL_ROUNDS = 3, CONVINCING_ROUNDS = 6, CLOSE_ROUNDS = 16, PAIRED_ROUNDS = 64, MAX_REPEATS = 1000 };

/* A shorter run is repeated, so that the clock's cost and resolution do not count. */
#define SHORT_RUN_SECONDS 50e-6

/* An idle GPU's clock also counts the host's launch, so a shorter run is queued behind an untimed one. */
#define LEAD_IN_SECONDS 1e-3

/* A longer run is hardly swayed by cold caches or a moment's load. */
#define LONG_RUN_SECONDS 0.1

/* How far behind the leader a clear loser is after each round, both as a ratio and in seconds. Early on the
 * gap must be more than losing a core for a few time slices would explain. */
static const struct margin {
    double ratio, seconds;
} margins[] = {{3.0, 50e-3}, {2.0, 10e-3}, {1.5, 0}, {1.3, 0}, {1.15, 0}, {1.15, 0}, {1.15, 0}, {1.08, 0}};

/* The favourite has had the coldest caches, so one that is this far behind even that run will hardly catch
 * up. */
#define TRUSTED_LEAD 1.15

/* A duel ends once its gain is known to this part, which fewer rounds cannot vouch for. */
#define DUEL_ERROR 0.004
enum { CONCLUSIVE_ROUNDS = 12 };

struct lane {
    struct entrant *entrant;
    struct lane *owner; /* of its packed filter, which may be itself */
    void *packed_w;     /* in an owner */
    bool is_packed, running;
    int rounds;
    double second_best;
    double times[PAIRED_ROUNDS]; /* by round, from the second */
};

struct track {
    struct candidates *candidates;
    struct stop_rules rules;
    double start;
    struct stage stage;
    struct lane *lanes, *end;
    struct watch watch;
    void *ballast; /* in a cold race */
    size_t ballast_bytes;
};

/* ---- Setting up ---- */

/* Entrants with one packed id share a filter. track_close frees the track even if this fails. */
static convoy_status track_open(struct track *track, const struct race *race) {
    const struct problem *problem = &race->entrants->plan->problem;
    size_t workspace_size = 0;
    double packed_bytes = 0;
    for (size_t i = 0; i < race->count; i++) {
        const struct plan *plan = race->entrants[i].plan;
        struct lane *lane = track->end++;
        *lane = (struct lane){&race->entrants[i], track->lanes, .running = true, .second_best = INFINITY};
        lane->entrant->seconds = INFINITY;
        while (lane->owner->entrant->plan->packed_id != plan->packed_id) lane->owner++;
        if (problem->constant_filter && lane->owner == lane) packed_bytes += (double)plan->packed_size;
        if (plan_workspace_size(plan) > workspace_size) workspace_size = plan_workspace_size(plan);
    }
    if (track->rules.is_cold)
        track->ballast_bytes = conditions_ballast_bytes(track->rules.conditions, &race->candidates->context);
    struct stage *stage = &track->stage;
    const convoy_status status =
        stage_open(stage, &race->candidates->context, race->candidates->query->stream, problem,
                   (double)(workspace_size + track->ballast_bytes) + packed_bytes);
    if (status != CONVOY_OK) return status;
    stage->placed.operands.workspace = stage_allocate(stage, workspace_size);
    if (track->ballast_bytes > 0) track->ballast = stage_allocate(stage, track->ballast_bytes);
    for (struct lane *lane = track->lanes; lane < track->end; lane++)
        if (problem->constant_filter && lane->owner == lane)
            lane->packed_w = stage_allocate(stage, lane->entrant->plan->packed_size);
    return stage->stream.status;
}

static void track_close(struct track *track) {
    for (struct lane *lane = track->lanes; lane < track->end; lane++)
        stage_release(&track->stage, lane->packed_w);
    stage_release(&track->stage, track->stage.placed.operands.workspace);
    stage_release(&track->stage, track->ballast);
    stage_close(&track->stage);
}

/* ---- One run ---- */

static void reject(struct track *track, struct lane *lane, const char *reason) {
    candidates_reject(track->candidates, lane->entrant->candidate, /*is_fault=*/true, reason);
    lane->entrant->seconds = INFINITY;
    lane->running = false;
}

/* Blames a lane for any failure of the work that it has just queued, and returns whether there was none. If
 * the device is lost, the race is over for all. */
static bool survives(struct track *track, struct lane *lane) {
    if (gpu_wait(&track->stage.stream) == CONVOY_OK) return true;
    if (gpu_recover(&track->stage.stream)) {
        reject(track, lane, error_text());
        return false;
    }
    const struct recipe_text *text = &lane->entrant->candidate->text;
    error_set("the device was lost in a trial of %s (%s): %s", text->solver, text->configuration,
              error_text());
    for (lane = track->lanes; lane < track->end; lane++) lane->running = false;
    return false;
}

static bool has_filter(struct track *track, struct lane *lane) {
    const struct operands *operands = &track->stage.placed.operands;
    const struct plan *plan = lane->entrant->plan;
    if (!plan->problem.constant_filter || lane->owner->is_packed) return true;
    plan->functions->pack(plan, operands->w, lane->owner->packed_w, &operands->team);
    return lane->owner->is_packed = survives(track, lane);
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
    struct stage *stage = &track->stage;
    double seconds = 0;
    do {
        if (stage->stream.session && lane->entrant->seconds < LEAD_IN_SECONDS)
            plan_run(runs.plan, &runs.operands);
        watch_prepare(&track->watch);
        if (track->ballast) stage_chill(stage, track->ballast, track->ballast_bytes);
        watch_begin(&track->watch);
        if (track->ballast)
            stage_warm(stage, track->ballast, track->ballast_bytes, plan_workspace_size(runs.plan));
        seconds = stage_time(stage, do_runs, &runs);
    } while (watch_rejects(&track->watch, seconds, repeats * lane->entrant->seconds));
    return fmax(seconds / repeats, 1e-9);
}

/* A GPU's first run of a kernel can take far longer than the rest, as when cuBLAS loads its own. */
static void run_first(struct track *track, struct lane *lane) {
    if (!has_filter(track, lane)) return;
    struct entrant *entrant = lane->entrant;
    stage_spoil(&track->stage);
    entrant->seconds = time_runs(track, lane, 1);
    const struct check check = stage_check(&track->stage, entrant->plan->error_bound);
    if (check.passed && track->stage.stream.session) entrant->seconds = time_runs(track, lane, 1);
    if (!survives(track, lane) || check.passed) return;
    char reason[REASON_CAPACITY];
    (void)snprintf(reason, sizeof reason, "its result is wrong, with a relative error of %.2g", check.error);
    reject(track, lane, reason);
}

static void run_again(struct track *track, struct lane *lane) {
    const double best = lane->entrant->seconds;
    const int repeats = track->ballast ? 1 : (int)fmin(ceil(SHORT_RUN_SECONDS / best), MAX_REPEATS);
    const double seconds = time_runs(track, lane, repeats);
    if (!survives(track, lane)) return;
    lane->times[lane->rounds - 1] = seconds;
    lane->second_best = fmin(lane->second_best, fmax(best, seconds));
    lane->entrant->seconds = fmin(best, seconds);
}

/* ---- The rounds ---- */

/* Infinite if nobody has a time. */
static double leading_seconds(const struct track *track) {
    double seconds = INFINITY;
    for (const struct lane *lane = track->lanes; lane < track->end; lane++)
        seconds = fmin(seconds, lane->entrant->seconds);
    return seconds;
}

static double elapsed(const struct track *track) {
    return clock_seconds() - track->start - track->watch.lost_seconds;
}

static bool may_run(const struct track *track, const struct lane *lane) {
    const double leader = leading_seconds(track);
    if (watch_has_given_up(&track->watch)) return false;
    if (lane->rounds < track->rules.sure_rounds || isinf(leader)) return true;
    return elapsed(track) + (lane->rounds ? lane->entrant->seconds : leader) <= track->rules.limit_seconds;
}

/* False if the limit cut it short. */
static bool run_round(struct track *track) {
    for (struct lane *lane = track->lanes; lane < track->end; lane++) {
        if (!lane->running) continue;
        if (!may_run(track, lane)) return false;
        (lane->rounds == 0 ? run_first : run_again)(track, lane);
        lane->rounds++;
    }
    return true;
}

/* A lane's usual time over that of the fastest in the same round. */
static double usual_ratio(const struct track *track, const struct lane *lane, int count) {
    double ratios[PAIRED_ROUNDS];
    for (int round = 0; round < count; round++) {
        ratios[round] = 1;
        for (const struct lane *rival = track->lanes; rival < track->end; rival++)
            if (rival->running) ratios[round] = fmax(ratios[round], lane->times[round] / rival->times[round]);
    }
    return median(ratios, (size_t)count);
}

/* Spaces the times of those that still run as their usual ratios do, behind the best time of the race. */
static void rank_paired(struct track *track, int whole_rounds) {
    const double best = leading_seconds(track);
    double least = INFINITY;
    for (struct lane *lane = track->lanes; lane < track->end; lane++) {
        if (!lane->running) continue;
        lane->entrant->seconds = usual_ratio(track, lane, whole_rounds - 1);
        least = fmin(least, lane->entrant->seconds);
    }
    for (struct lane *lane = track->lanes; lane < track->end; lane++)
        if (lane->running) lane->entrant->seconds *= best / least;
}

/* Whether the favourite is behind by a time that no other run of it bears out. The further behind it is, the
 * less closely the two need agree. A trusted one must also be behind two runs of a rival. */
static bool is_in_doubt(const struct track *track) {
    const struct lane *favourite = track->lanes;
    const double best = favourite->entrant->seconds, leader = leading_seconds(track);
    if (isinf(best) || best <= leader) return false;
    bool is_beaten_twice = false;
    for (const struct lane *lane = track->lanes + 1; lane < track->end; lane++)
        is_beaten_twice |= lane->second_best < best;
    if (track->rules.trusts_favourite && !is_beaten_twice) return true;
    return favourite->rounds < CONVINCING_ROUNDS &&
           favourite->second_best > best * fmin(fmax(sqrt(best / leader), 1.1), 1.4);
}

/* Returns how many are still running. */
static size_t drop_losers(struct track *track, int rounds) {
    const struct margin *margin = &margins[min64(rounds, COUNT_OF(margins)) - 1];
    const double leader = leading_seconds(track);
    double bar = fmax(leader * margin->ratio, leader + margin->seconds);
    if (track->rules.trusts_favourite) bar = fmin(bar, TRUSTED_LEAD * track->lanes->entrant->seconds);
    size_t running = 0;
    for (struct lane *lane = track->lanes; lane < track->end; lane++) {
        if (lane->entrant->seconds > bar && !(lane == track->lanes && is_in_doubt(track)))
            lane->running = false;
        running += lane->running;
    }
    return running;
}

static bool wants_another_round(struct track *track, int rounds) {
    const struct stop_rules *rules = &track->rules;
    /* Even a lone entrant needs a warm time, since its record may be scaled or compared. */
    if (drop_losers(track, rounds) <= 1)
        return rounds < max64(rules->sure_rounds, 2) && leading_seconds(track) < LONG_RUN_SECONDS;
    const int most = rules->ranks_paired ? PAIRED_ROUNDS : CLOSE_ROUNDS;
    return rounds < USUAL_ROUNDS - rules->trusts_favourite ||
           (rounds < CONVINCING_ROUNDS && is_in_doubt(track)) ||
           (rounds < most && elapsed(track) < rules->ample_seconds);
}

/* The first round is left out, having met memory that was new. */
static struct gain gain_in_duel(const struct track *track, int rounds) {
    double leads[PAIRED_ROUNDS];
    const size_t count = (size_t)rounds - 1;
    for (size_t i = 0; i < count; i++) leads[i] = log(track->lanes[0].times[i] / track->lanes[1].times[i]);
    const double ratio = exp(median(leads, count));
    return (struct gain){ratio, median_error(leads, count)};
}

static void run_duel(struct track *track, struct gain *gain) {
    for (int rounds = 1; run_round(track) && track->lanes[0].running && track->lanes[1].running; rounds++) {
        if (rounds < track->rules.sure_rounds) continue;
        *gain = gain_in_duel(track, rounds);
        if (rounds == PAIRED_ROUNDS || (rounds >= CONCLUSIVE_ROUNDS && gain->error < DUEL_ERROR)) return;
    }
}

static void run_rounds(struct track *track) {
    for (int rounds = 0;;) {
        const bool is_whole = run_round(track);
        rounds += is_whole;
        if (track->rules.ranks_paired && rounds >= CONVINCING_ROUNDS) rank_paired(track, rounds);
        if (!is_whole || !wants_another_round(track, rounds)) return;
    }
}

convoy_status race_run(struct race *race, struct stop_rules rules) {
    struct track track = {race->candidates, rules, .start = clock_seconds(),
                          .watch = watch_open(rules.conditions, &race->candidates->context)};
    track.lanes = track.end = memory_allocate(race->count, sizeof *track.lanes);
    if (!track.lanes) return CONVOY_OUT_OF_MEMORY;
    convoy_status status = track_open(&track, race);
    if (status == CONVOY_OK) {
        if (rules.is_duel)
            run_duel(&track, &race->gain);
        else
            run_rounds(&track);
        race->is_in_doubt = is_in_doubt(&track);
        if (watch_has_given_up(&track.watch))
            status =
                FAIL(CONVOY_UNSUPPORTED, "the machine has been busy for %.0f s", track.watch.lost_seconds);
        if (track.stage.stream.status != CONVOY_OK) status = CONVOY_DEVICE_FAILURE;
    }
    track_close(&track);
    memory_free(track.lanes);
    return status;
}

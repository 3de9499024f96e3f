#include "graph/plan/race.h"

#include <float.h>
#include <math.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"
#include "find/lock.h"
#include "find/policy.h"
#include "find/records/chains.h"
#include "find/verify/random.h"

#define REACH 1.2 /* of the best estimate, within which a reduced search races a way */

enum { LEAST_ROUNDS = 2, MOST_ROUNDS = 3, NOISE_ELEMENTS = 4099 };

struct contest {
    const struct graph_plan *plan;
    const struct graph_step *steps;
    int count;
    struct strips *strips[CHAININGS];
    double estimates[CHAININGS]; /* infinite for a way that the steps cannot take */
};

static enum chaining fastest(const struct contest *contest, const double seconds[CHAININGS]) {
    enum chaining best = CHAIN_APART;
    for (enum chaining way = 1; way < CHAININGS; way++)
        if (contest->strips[way] && seconds[way] < seconds[best]) best = way;
    return best;
}

/* ---- Timing, on memory of its own ---- */

struct trial {
    struct storage *storages;
    char *memory; /* starts with the scratch */
};

static void fill_with_noise(enum convoy_dtype type, char *memory, size_t size) {
    const size_t each = dtype_size(type),
                 period = (size_t)min64(NOISE_ELEMENTS * (int64_t)each, (int64_t)size);
    uint64_t state = size;
    for (size_t i = 0; i < period / each; i++)
        element_store(type, memory, (int64_t)i, (double)(int32_t)splitmix_next(&state) * 0x1p-31);
    for (size_t at = period; at < size; at += period)
        memcpy(memory + at, memory, (size_t)min64((int64_t)period, (int64_t)(size - at)));
}

static size_t scratch_size_of(const struct contest *contest) {
    int64_t size = 0;
    for (int i = 0; i < contest->count; i++)
        if (step_convolution(&contest->steps[i]))
            size = max64(size, (int64_t)plan_workspace_size(contest->steps[i].convolution->choice->plan));
    for (enum chaining way = 1; way < CHAININGS; way++)
        if (contest->strips[way]) size = max64(size, (int64_t)strips_scratch_size(contest->strips[way]));
    return (size_t)round_up(size, CACHE_LINE);
}

/* Gives each storage that the steps touch, but for constants, a place after the scratch. Without memory it
 * only measures. Returns the bytes of all. */
static size_t place_storages(const struct contest *contest, const struct trial *trial) {
    memset(trial->storages, 0, ((size_t)contest->plan->last_storage + 1) * sizeof *trial->storages);
    size_t size = scratch_size_of(contest);
    for (const struct graph_step *step = contest->steps; step < contest->steps + contest->count; step++)
        for (const struct array *array = step->arrays; array < step->arrays + SLOTS; array++) {
            struct storage *storage = &trial->storages[array->storage];
            if (!array->storage || storage->size > 0) continue;
            *storage = contest->plan->storages[array->storage];
            if (storage->place == IN_CONSTANT) continue;
            *storage = (struct storage){IN_WORKSPACE, storage->size, .start = (ptrdiff_t)size};
            if (trial->memory) fill_with_noise(array->type, trial->memory + size, storage->size);
            size += (size_t)round_up((int64_t)storage->size, CACHE_LINE);
        }
    return size;
}

static double time_way(const struct contest *contest, const struct trial *trial, enum chaining way) {
    const struct context *context = contest->plan->context;
    const struct sweep sweep = {trial->storages, context->cpu.kernels, context_team(context),
                                .workspace = trial->memory};
    const double start = clock_seconds();
    if (contest->strips[way]) strips_run(contest->strips[way], &sweep, trial->memory);
    for (int i = 0; way == CHAIN_APART && i < contest->count; i++)
        step_run(&contest->steps[i], &sweep, trial->memory);
    return fmax(clock_seconds() - start, 1e-9);
}

/* The ways take turns, and each keeps its best time. Returns false if the budget or the memory is too small,
 * or if no two ways are close. */
static bool time_ways(const struct finder *finder, const struct contest *contest,
                      const struct search_rules *rules, double seconds[CHAININGS]) {
    const double reach = rules->effort == EFFORT_REDUCED
                             ? REACH * contest->estimates[fastest(contest, contest->estimates)]
                             : DBL_MAX;
    double round_seconds = 0;
    int entrants = 0;
    for (enum chaining way = 0; way < CHAININGS; way++) {
        entrants += contest->estimates[way] <= reach;
        if (contest->estimates[way] <= reach) round_seconds += contest->estimates[way];
    }
    const int rounds = (int)fmin(MOST_ROUNDS, rules->budget_seconds / round_seconds);
    if (entrants < 2 || rounds < LEAST_ROUNDS) return false;

    struct trial trial = {
        .storages = memory_allocate((size_t)contest->plan->last_storage + 1, sizeof *trial.storages)};
    if (trial.storages) trial.memory = memory_allocate_buffer(place_storages(contest, &trial));
    const bool has_memory = trial.memory != NULL;
    if (has_memory) {
        struct claim turn;
        claim_take(&turn, finder, NULL);
        (void)place_storages(contest, &trial);
        for (int round = 0; round < rounds; round++)
            for (enum chaining way = 0; way < CHAININGS; way++)
                if (contest->estimates[way] <= reach)
                    seconds[way] = fmin(seconds[way], time_way(contest, &trial, way));
        claim_drop(&turn);
        finder->context->counters->searches++;
        finder->context->counters->timed += (uint64_t)entrants;
    }
    memory_free(trial.memory);
    memory_free(trial.storages);
    return has_memory;
}

/* ---- Choosing ---- */

/* Of all that makes the chain what it is, at any size of image. */
static uint64_t signature_of(const struct contest *contest, unsigned kept) {
    uint64_t hash = hash_integer(HASH_START, kept);
    for (const struct graph_step *step = contest->steps; step < contest->steps + contest->count; step++) {
        const struct array *result = &step->arrays[SLOT_RESULT];
        hash = hash_integer(hash_integer(hash_text(hash, step->kind->name), result->type),
                            result->extents.of[INNER]);
        if (!step_convolution(step)) continue;
        const struct query *query = &step->convolution->query;
        const struct axis *axis = &query->problem.axes[convolution_row_axis(step)];
        const int64_t facts[] = {query->problem.groups,
                                 query->problem.activation,
                                 query->flags.allow_winograd,
                                 axis->taps,
                                 axis->stride,
                                 axis->dilation};
        hash = hash_bytes(hash, facts, sizeof facts);
    }
    return hash;
}

static enum chaining choose(const struct finder *finder, const struct contest *contest, unsigned kept) {
    const struct convolution *first = NULL;
    bool is_searched = false;
    for (int i = contest->count - 1; i >= 0; i--) {
        if (!step_convolution(&contest->steps[i])) continue;
        first = contest->steps[i].convolution;
        is_searched |= first->choice->ranking->origin == CONVOY_ORIGIN_SEARCHED;
    }
    if (!first) return fastest(contest, contest->estimates);
    const struct policy policy = policy_of(&first->query, &finder->settings);
    const struct chain_key key = {&finder->db, finder->context, &first->query.problem,
                                  signature_of(contest, kept)};
    double seconds[CHAININGS] = {INFINITY, INFINITY, INFINITY};
    if (policy.cleans) chain_forget(&key);
    if (policy.reads_records && chain_recall(&key, policy.search.effort, policy.borrows, seconds))
        return fastest(contest, seconds);
    const bool may_time = policy.times && (is_searched || policy.search.effort == EFFORT_TUNED);
    if (!may_time || !time_ways(finder, contest, &policy.search, seconds))
        return fastest(contest, contest->estimates);
    for (enum chaining way = 0; way < CHAININGS; way++)
        if (isfinite(seconds[way]))
            log_message(
                &finder->context->log, CONVOY_LOG_DEBUG,
                "the chain from node %d, in strips of %d rows, takes %.4g ms; the estimate was %.4g ms",
                contest->steps->nodes.numbers[0],
                contest->strips[way] ? (int)contest->strips[way]->height : 0, 1e3 * seconds[way],
                1e3 * contest->estimates[way]);
    chain_store(&key, policy.search.effort, seconds);
    return fastest(contest, seconds);
}

convoy_status race_chain(const struct finder *finder, const struct query *rules,
                         const struct graph_plan *plan, int first, int count, unsigned kept,
                         struct strips **winner) {
    const int64_t cache = plan->context->cpu.l2_bytes;
    const int64_t bytes[CHAININGS] = {[CHAIN_SHORT_STRIPS] = cache * 3 / 4, [CHAIN_LONG_STRIPS] = 4 * cache};
    struct context context = *plan->context;
    context.flags = rules->flags;
    struct contest contest = {plan, plan->steps + first, .count = count};
    for (int i = 0; i < count; i++)
        contest.estimates[CHAIN_APART] += step_seconds(&context, &contest.steps[i]);
    convoy_status status = CONVOY_OK;
    for (enum chaining way = 1; way < CHAININGS && status == CONVOY_OK; way++) {
        status = strips_create(&context, contest.steps, count, kept, bytes[way], &contest.strips[way]);
        const struct strips *strips = contest.strips[way], *shorter = contest.strips[way - 1];
        const bool is_new = strips && !(shorter && shorter->height == strips->height);
        contest.estimates[way] = is_new ? strips->seconds : INFINITY;
    }
    const enum chaining best = status == CONVOY_OK ? choose(finder, &contest, kept) : CHAIN_APART;
    for (enum chaining way = 0; way < CHAININGS; way++)
        if (way != best) strips_destroy(contest.strips[way]);
    *winner = contest.strips[best];
    return status;
}

#include "bench/match.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "problem/activation.h"
#include "problem/types.h"
#include "problem/view.h"
#include "solvers/cpu/engine/common.h"

/* A turn lasts about this long at least, so that reading the clock does not count; nor, on a GPU, the wait
 * for the first launch. */
static const double TURN_SECONDS = 200e-6, GPU_TURN_SECONDS = 2e-3;

/* cuDNN ranks its ways, and the last can take seconds. So none is tried after hopeless ones have taken this
 * long. */
static const double GPU_MOST_WASTED_SECONDS = 0.25;

/* A task, and the random tensors that it points to. */
struct arena {
    struct task task;
    struct problem problem;
    struct stage stage;
};

/* Without VNNI, oneDNN adds pairs of products in 16 bits, and halves the filter if x is signed. So that it
 * can be checked, the weights are even and within 7 bits. Nor is it given zero points, which cost it more. */
static void suit_integers_to_rival(struct arena *arena) {
    struct operands *operands = &arena->stage.placed.operands;
    const struct view filter = view_of(&arena->problem, TENSOR_W);
    const enum convoy_dtype type = arena->problem.types[TENSOR_W];
    for (int64_t i = view_elements(&filter) - 1; i >= 0; i--) {
        const int64_t at = view_offset(&filter, i);
        element_store(type, (void *)operands->w, at, 2 * trunc(element_load(type, operands->w, at) / 4));
    }
    operands->source_zero = operands->result_zero = 0;
    reference_compute(&arena->problem, operands, &arena->stage.reference);
}

static convoy_status arena_create(const struct match *match, const convoy_problem *layer,
                                  int64_t batch_factor, struct arena *arena) {
    struct task *task = &arena->task;
    *task = (struct task){
        .layer = *layer, .time_packing = match->time_packing, .allow_tf32 = match->context.flags.allow_tf32};
    task->layer.batch = saturating_multiply(layer->batch, batch_factor);
    convoy_status status = problem_from_public(&task->layer, &arena->problem);
    if (status == CONVOY_OK) status = stage_open(&arena->stage, &match->context, NULL, &arena->problem, 0);
    if (status != CONVOY_OK) return status;
    if (match->context.gpu.session) task->stream = &arena->stage.stream;
    if (!task->stream && problem_is_integer(&arena->problem)) suit_integers_to_rival(arena);
    task->tensors = trial_args(&arena->stage.placed, &task->layer);
    return CONVOY_OK;
}

/* A runner that has given a right result. */
struct entry {
    struct runner *runner;
    struct stage *stage;
    struct outcome outcome; /* with the time of that one run */
};

/* Gives CONVOY_UNSUPPORTED for a way that is to be passed over. */
static convoy_status qualify(const struct contestant *contestant, struct entry *entry) {
    struct runner *runner = entry->runner;
    stage_spoil(entry->stage);
    convoy_status status =
        lane_take_turn(&(struct lane){runner, entry->stage, 1, 0}, &entry->outcome.seconds);
    if (status == CONVOY_OK && runner->deliver) status = runner->deliver(runner);
    if (status != CONVOY_OK) return status;

    const struct check check =
        stage_check(entry->stage, contestant->keeps_the_promise ? PROMISED_BOUND : INFINITY);
    if (entry->stage->stream.status != CONVOY_OK) return entry->stage->stream.status;
    const bool is_tolerant = contestant->tolerated_error > 0;
    if (!(is_tolerant ? check.error <= contestant->tolerated_error : check.passed))
        return FAIL(is_tolerant ? CONVOY_UNSUPPORTED : CONVOY_DEVICE_FAILURE,
                    "%s gave a wrong result, with a relative error of %.2g", runner->method, check.error);
    entry->outcome.error = check.error;
    entry->outcome.workspace_size = runner->workspace_size;
    memcpy(entry->outcome.method, runner->method, sizeof runner->method);
    return CONVOY_OK;
}

/* On the CPU all lanes make as many calls in a turn as the fastest needs, so that none has the warmer cache.
 * A GPU's ways differ far more in speed, so there each makes its own number. */
static struct lane lane_of(const struct entry *entry, double fastest_seconds, int64_t factor) {
    const bool on_gpu = entry->stage->stream.session != NULL;
    const int64_t calls = on_gpu ? (int64_t)ceil(GPU_TURN_SECONDS / fmax(entry->outcome.seconds, 1e-7))
                                 : (int64_t)ceil(TURN_SECONDS / fmax(fastest_seconds, 1e-7)) * factor;
    return (struct lane){entry->runner, entry->stage, calls, 0};
}

/* Moves the fastest entry to the front. */
static convoy_status hold_heat(struct entry *entries, int count, struct duration duration) {
    struct lane lanes[MAX_LANES];
    for (int i = 0; i < count; i++) lanes[i] = lane_of(&entries[i], entries[0].outcome.seconds, 1);
    const convoy_status status = race(lanes, count, duration);
    int fastest = 0;
    for (int i = 1; i < count; i++)
        if (lanes[i].seconds < lanes[fastest].seconds) fastest = i;
    const struct entry first = entries[0];
    entries[0] = entries[fastest];
    entries[fastest] = first;
    return status;
}

/* Drops the ways whose one run was so much longer than another's that no cold cache explains it, and adds
 * their times to `wasted`. On a GPU that run was not the first. */
static int drop_hopeless(struct entry *entries, int count, double *wasted) {
    double best = INFINITY;
    for (int i = 0; i < count; i++) best = fmin(best, entries[i].outcome.seconds);
    const double bar = count > 0 && entries->stage->stream.session ? 1.5 * best + 50e-6 : 4 * best + 0.5;
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (entries[i].outcome.seconds <= bar) {
            entries[kept++] = entries[i];
            continue;
        }
        *wasted += entries[i].outcome.prepare_seconds + entries[i].outcome.seconds;
        entries[i].runner->destroy(entries[i].runner);
    }
    return kept;
}

/* The contestant's fastest way. It is timed afresh in the final, since the least of several noisy times is
 * too low. Gives CONVOY_UNSUPPORTED if there is no way, and then `best` says why. */
static convoy_status enter(struct contestant *contestant, struct arena *arena, struct duration duration,
                           struct entry *best) {
    assert(contestant->ways <= MAX_LANES);
    struct entry entries[MAX_LANES] = {0};
    int count = 0;
    const char *excuse = "no implementation";
    convoy_status status = CONVOY_OK;
    double wasted = 0;
    for (int way = 0; way < contestant->ways && status == CONVOY_OK; way++) {
        count = drop_hopeless(entries, count, &wasted);
        if (arena->task.stream && wasted > GPU_MOST_WASTED_SECONDS) break;
        struct entry *entry = &entries[count];
        *entry = (struct entry){.stage = &arena->stage};
        const double start = clock_seconds();
        status = contestant->prepare(contestant, &arena->task, way, &entry->runner);
        entry->outcome.prepare_seconds = clock_seconds() - start;
        if (status == CONVOY_UNSUPPORTED) {
            status = CONVOY_OK;
        } else if (status == CONVOY_OK && entry->runner->is_reference) {
            entry->runner->destroy(entry->runner);
            excuse = "only reference code";
        } else if (status == CONVOY_OK) {
            status = qualify(contestant, &entries[count++]);
            if (status != CONVOY_UNSUPPORTED) continue;
            entries[--count].runner->destroy(entry->runner);
            excuse = "only wrong results";
            status = CONVOY_OK;
        }
    }
    if (status == CONVOY_OK && count == 0) {
        best->outcome = (struct outcome){.seconds = NAN, .prepare_seconds = NAN, .error = NAN};
        (void)snprintf(best->outcome.method, sizeof best->outcome.method, "%s", excuse);
        status = CONVOY_UNSUPPORTED;
    }
    if (status == CONVOY_OK) count = drop_hopeless(entries, count, &wasted);
    if (status == CONVOY_OK && count > 1) status = hold_heat(entries, count, duration);

    for (int i = status == CONVOY_OK ? 1 : 0; i < count; i++) entries[i].runner->destroy(entries[i].runner);
    if (status != CONVOY_OK) return FAIL(status, "%s: %s", contestant->name, error_text());
    *best = entries[0];
    return CONVOY_OK;
}

static convoy_status hold_final(const struct match *match, const struct entry entries[SIDES],
                                struct outcome outcomes[SIDES]) {
    const double factor = (double)match->batch_factor;
    const double fastest = fmin(entries[SUBJECT].outcome.seconds, entries[RIVAL].outcome.seconds * factor);
    struct lane lanes[SIDES] = {[SUBJECT] = lane_of(&entries[SUBJECT], fastest, 1)};
    if (entries[RIVAL].runner) lanes[RIVAL] = lane_of(&entries[RIVAL], fastest, match->batch_factor);
    const convoy_status status = race(lanes, entries[RIVAL].runner ? SIDES : 1, match->duration);
    for (enum side side = 0; side < SIDES; side++) {
        outcomes[side] = entries[side].outcome;
        if (entries[side].runner)
            outcomes[side].seconds = lanes[side].seconds / (side == SUBJECT ? factor : 1);
    }
    return status;
}

static convoy_status play_series(const struct match *match, int series, struct arena *arenas[SIDES],
                                 struct outcome outcomes[SIDES]) {
    struct entry entries[SIDES] = {0};
    convoy_status status = CONVOY_OK;
    for (enum side side = 0; side < SIDES && status == CONVOY_OK; side++)
        status = enter(match->contestants[series][side], arenas[side], match->duration, &entries[side]);
    const bool is_unopposed = status == CONVOY_UNSUPPORTED && isnan(entries[RIVAL].outcome.seconds);
    if (status == CONVOY_OK || is_unopposed) status = hold_final(match, entries, outcomes);
    for (enum side side = 0; side < SIDES; side++)
        if (entries[side].runner) entries[side].runner->destroy(entries[side].runner);
    return status;
}

convoy_status match_play(const struct match *match, const convoy_problem *layer,
                         struct layer_result *result) {
    if (layer->batch == 0) return FAIL(CONVOY_INVALID, "the batch is empty, so there is nothing to time");
    if (types_check_pass(layer) != CONVOY_OK) return CONVOY_UNSUPPORTED;
    if ((layer->has_scale && !dtype_is_byte(layer->dtype)) || layer->has_residual)
        return FAIL(CONVOY_UNSUPPORTED, "the line has a %s, but only plain convolutions are timed",
                    layer->has_residual ? "residual" : "scale");
    if (layer->activation != CONVOY_IDENTITY)
        return FAIL(CONVOY_UNSUPPORTED,
                    "the line has the activation %s, but only plain convolutions are timed",
                    name_of(activation_names, layer->activation));
    struct arena given = {0};
    struct arena larger = {0};
    struct arena *arenas[SIDES] = {&given, &given};
    convoy_status status = arena_create(match, layer, 1, &given);
    if (status == CONVOY_OK && match->batch_factor > 1) {
        status = arena_create(match, layer, match->batch_factor, &larger);
        arenas[SUBJECT] = &larger;
    }
    result->is_depthwise = given.problem.groups > 1 && given.problem.in_channels == 1;
    result->flops = 2 * problem_products(&given.problem);
    result->bytes = cpu_tensor_bytes(&given.problem);
    for (int series = 0; series < match->series_count && status == CONVOY_OK; series++)
        status = play_series(match, series, arenas, result->outcomes[series]);
    stage_close(&larger.stage);
    stage_close(&given.stage);
    return status;
}

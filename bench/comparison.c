#include "bench/comparison.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "problem/activation.h"
#include "problem/types.h"
#include "problem/view.h"
#include "solvers/cpu/common.h"

/* A turn lasts about this long at least, so that reading the clock does not count; nor, on a GPU, the wait
 * for the first launch. */
static const double TURN_SECONDS = 200e-6, GPU_TURN_SECONDS = 2e-3;

/* cuDNN ranks its ways, and the last can take seconds. So none is tried after hopeless ones have taken this
 * long. */
static const double GPU_MOST_WASTED_SECONDS = 0.25;

/* A task, and the random tensors that it points to. */
struct instance {
    struct task task;
    struct problem problem;
    struct stage stage;
};

/* Without VNNI, oneDNN adds pairs of products in 16 bits, and halves the filter if x is signed. So that it
 * can be checked, the weights are even and within 7 bits. Nor is it given zero points, which cost it more. */
static void suit_integers_to_rival(struct instance *instance) {
    struct operands *operands = &instance->stage.placed.operands;
    const struct view filter = view_of(&instance->problem, TENSOR_W);
    const enum convoy_dtype type = instance->problem.types[TENSOR_W];
    for (int64_t i = view_elements(&filter) - 1; i >= 0; i--) {
        const int64_t at = view_offset(&filter, i);
        element_store(type, (void *)operands->w, at, 2 * trunc(element_load(type, operands->w, at) / 4));
    }
    operands->source_zero = operands->result_zero = 0;
    reference_compute(&instance->problem, operands, &instance->stage.reference);
}

static convoy_status instance_create(const struct comparison *comparison, const convoy_problem *layer,
                                     int64_t batch_factor, struct instance *instance) {
    struct task *task = &instance->task;
    *task = (struct task){.layer = *layer,
                          .time_packing = comparison->time_packing,
                          .allow_tf32 = comparison->context.flags.allow_tf32};
    task->layer.batch = saturating_multiply(layer->batch, batch_factor);
    convoy_status status = problem_from_public(&task->layer, &instance->problem);
    if (status == CONVOY_OK)
        status = stage_open(&instance->stage, &comparison->context, NULL, &instance->problem, 0);
    if (status != CONVOY_OK) return status;
    if (comparison->context.gpu.session) task->stream = &instance->stage.stream;
    if (!task->stream && problem_is_integer(&instance->problem)) suit_integers_to_rival(instance);
    task->tensors = trial_args(&instance->stage.placed, &task->layer);
    return CONVOY_OK;
}

/* A runner that has given a right result. */
struct entry {
    struct runner *runner;
    struct stage *stage;
    struct outcome outcome; /* with the time of that one run */
};

/* Gives CONVOY_UNSUPPORTED for a way that is to be passed over. */
static convoy_status qualify(const struct implementation *implementation, struct entry *entry) {
    struct runner *runner = entry->runner;
    stage_spoil(entry->stage);
    convoy_status status =
        lane_take_turn(&(struct lane){runner, entry->stage, 1, 0}, &entry->outcome.seconds);
    if (status == CONVOY_OK && runner->deliver) status = runner->deliver(runner);
    if (status != CONVOY_OK) return status;

    const struct check check =
        stage_check(entry->stage, implementation->keeps_the_promise ? PROMISED_BOUND : INFINITY);
    if (entry->stage->stream.status != CONVOY_OK) return entry->stage->stream.status;
    const bool is_tolerant = implementation->tolerated_error > 0;
    if (!(is_tolerant ? check.error <= implementation->tolerated_error : check.passed))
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
static convoy_status pick_fastest(struct entry *entries, int count, struct duration duration) {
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

/* The implementation's fastest way. It is timed afresh beside the other side, since the least of several
 * noisy times is too low. Gives CONVOY_UNSUPPORTED if there is no way, and then `best` says why. */
static convoy_status enter(struct implementation *implementation, struct instance *instance,
                           struct duration duration, struct entry *best) {
    assert(implementation->ways <= MAX_LANES);
    struct entry entries[MAX_LANES] = {0};
    int count = 0;
    const char *reason = "no implementation";
    convoy_status status = CONVOY_OK;
    double wasted = 0;
    for (int way = 0; way < implementation->ways && status == CONVOY_OK; way++) {
        count = drop_hopeless(entries, count, &wasted);
        if (instance->task.stream && wasted > GPU_MOST_WASTED_SECONDS) break;
        struct entry *entry = &entries[count];
        *entry = (struct entry){.stage = &instance->stage};
        const double start = clock_seconds();
        status = implementation->prepare(implementation, &instance->task, way, &entry->runner);
        entry->outcome.prepare_seconds = clock_seconds() - start;
        if (status == CONVOY_UNSUPPORTED) {
            status = CONVOY_OK;
        } else if (status == CONVOY_OK && entry->runner->is_reference) {
            entry->runner->destroy(entry->runner);
            reason = "only reference code";
        } else if (status == CONVOY_OK) {
            status = qualify(implementation, &entries[count++]);
            if (status != CONVOY_UNSUPPORTED) continue;
            entries[--count].runner->destroy(entry->runner);
            reason = "only wrong results";
            status = CONVOY_OK;
        }
    }
    if (status == CONVOY_OK && count == 0) {
        best->outcome = (struct outcome){.seconds = NAN, .prepare_seconds = NAN, .error = NAN};
        (void)snprintf(best->outcome.method, sizeof best->outcome.method, "%s", reason);
        status = CONVOY_UNSUPPORTED;
    }
    if (status == CONVOY_OK) count = drop_hopeless(entries, count, &wasted);
    if (status == CONVOY_OK && count > 1) status = pick_fastest(entries, count, duration);

    for (int i = status == CONVOY_OK ? 1 : 0; i < count; i++) entries[i].runner->destroy(entries[i].runner);
    if (status != CONVOY_OK) return FAIL(status, "%s: %s", implementation->name, error_text());
    *best = entries[0];
    return CONVOY_OK;
}

static convoy_status time_sides(const struct comparison *comparison, const struct entry entries[SIDES],
                                struct outcome outcomes[SIDES]) {
    const double factor = (double)comparison->batch_factor;
    const double fastest = fmin(entries[SUBJECT].outcome.seconds, entries[RIVAL].outcome.seconds * factor);
    struct lane lanes[SIDES] = {[SUBJECT] = lane_of(&entries[SUBJECT], fastest, 1)};
    if (entries[RIVAL].runner) lanes[RIVAL] = lane_of(&entries[RIVAL], fastest, comparison->batch_factor);
    const convoy_status status = race(lanes, entries[RIVAL].runner ? SIDES : 1, comparison->duration);
    for (enum side side = 0; side < SIDES; side++) {
        outcomes[side] = entries[side].outcome;
        if (entries[side].runner)
            outcomes[side].seconds = lanes[side].seconds / (side == SUBJECT ? factor : 1);
    }
    return status;
}

static convoy_status run_series(const struct comparison *comparison, int series,
                                struct instance *instances[SIDES], struct outcome outcomes[SIDES]) {
    struct entry entries[SIDES] = {0};
    convoy_status status = CONVOY_OK;
    for (enum side side = 0; side < SIDES && status == CONVOY_OK; side++)
        status = enter(comparison->implementations[series][side], instances[side], comparison->duration,
                       &entries[side]);
    const bool is_unopposed = status == CONVOY_UNSUPPORTED && isnan(entries[RIVAL].outcome.seconds);
    if (status == CONVOY_OK || is_unopposed) status = time_sides(comparison, entries, outcomes);
    for (enum side side = 0; side < SIDES; side++)
        if (entries[side].runner) entries[side].runner->destroy(entries[side].runner);
    return status;
}

convoy_status comparison_run(const struct comparison *comparison, const convoy_problem *layer,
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
    struct instance given = {0};
    struct instance larger = {0};
    struct instance *instances[SIDES] = {&given, &given};
    convoy_status status = instance_create(comparison, layer, 1, &given);
    if (status == CONVOY_OK && comparison->batch_factor > 1) {
        status = instance_create(comparison, layer, comparison->batch_factor, &larger);
        instances[SUBJECT] = &larger;
    }
    result->is_depthwise = given.problem.groups > 1 && given.problem.in_channels == 1;
    result->flops = 2 * problem_products(&given.problem);
    result->bytes = cpu_tensor_bytes(&given.problem);
    for (int series = 0; series < comparison->series_count && status == CONVOY_OK; series++)
        status = run_series(comparison, series, instances, result->outcomes[series]);
    stage_close(&larger.stage);
    stage_close(&given.stage);
    return status;
}

#include "bench/comparison.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

#include "base/arithmetic.h"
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

/* Without VNNI, oneDNN adds pairs of products in 16 bits, and halves the filter if x is signed. So that it
 * can be checked, the weights are even and within 7 bits. Nor is it given zero points, which cost it more. */
static void suit_integers_to_rival(struct task *task) {
    struct operands *operands = &task->stage.placed.operands;
    const struct view filter = view_of(&task->problem, TENSOR_W);
    const enum convoy_dtype type = task->problem.types[TENSOR_W];
    for (int64_t i = view_elements(&filter) - 1; i >= 0; i--) {
        const int64_t at = view_offset(&filter, i);
        element_store(type, (void *)operands->w, at, 2 * trunc(element_load(type, operands->w, at) / 4));
    }
    operands->source_zero = operands->result_zero = 0;
    task->tensors = trial_args(&task->stage.placed, &task->layer);
    reference_compute(&task->problem, operands, &task->stage.reference);
}

static convoy_status open_task(const struct comparison *comparison, const convoy_problem *layer,
                               int64_t batch_factor, struct task *task) {
    *task = (struct task){*layer, .time_packing = comparison->options->time_packing};
    task->layer.batch = saturating_multiply(layer->batch, batch_factor);
    const convoy_status status = task_open(task, &comparison->context);
    if (status == CONVOY_OK && !task->stream && problem_is_integer(&task->problem))
        suit_integers_to_rival(task);
    return status;
}

/* Runs it once and checks the result. Gives CONVOY_UNSUPPORTED for a way that is to be passed over. */
static convoy_status qualify(struct runner *runner) {
    if (runner->is_reference) return CONVOY_UNSUPPORTED;
    const struct implementation *implementation = runner->implementation;
    struct stage *stage = &runner->task->stage;
    stage_spoil(stage);
    convoy_status status = take_turn(runner, &runner->first_seconds);
    if (status == CONVOY_OK && implementation->deliver) status = implementation->deliver(runner);
    if (status != CONVOY_OK) return status;

    const struct check check =
        stage_check(stage, implementation->keeps_the_promise ? PROMISED_BOUND : INFINITY);
    if (stage->stream.status != CONVOY_OK) return stage->stream.status;
    runner->outcome.error = check.error;
    const bool is_tolerant = implementation->tolerated_error > 0;
    if (is_tolerant ? check.error <= implementation->tolerated_error : check.passed) return CONVOY_OK;
    return FAIL(is_tolerant ? CONVOY_UNSUPPORTED : CONVOY_DEVICE_FAILURE,
                "%s gave a wrong result, with a relative error of %.2g", runner->outcome.method, check.error);
}

/* On the CPU all runners make as many calls in a turn as the fastest needs, so that none has the warmer
 * cache. A GPU's ways differ far more in speed, so there each makes its own number. */
static void set_calls(struct runner *runner, double fastest_seconds, int64_t factor) {
    runner->calls = runner->task->stream ? (int64_t)ceil(GPU_TURN_SECONDS / fmax(runner->first_seconds, 1e-7))
                                         : (int64_t)ceil(TURN_SECONDS / fmax(fastest_seconds, 1e-7)) * factor;
}

/* Drops the ways whose one run was so much longer than another's that no cold cache explains it, and adds
 * their times to `wasted`. On a GPU that run was not the first. */
static int drop_hopeless(struct runner **runners, int count, double *wasted) {
    double best = INFINITY;
    for (int i = 0; i < count; i++) best = fmin(best, runners[i]->first_seconds);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (runners[i]->first_seconds <= (runners[i]->task->stream ? 1.5 * best + 50e-6 : 4 * best + 0.5)) {
            runners[kept++] = runners[i];
            continue;
        }
        *wasted += runners[i]->outcome.prepare_seconds + runners[i]->first_seconds;
        runner_destroy(runners[i]);
    }
    return kept;
}

/* Gives the implementation's fastest way that is right. If it has none, `absence` may get a reason. */
static convoy_status enter(const struct implementation *implementation, struct task *task,
                           struct duration duration, struct runner **best, const char **absence) {
    assert(implementation->ways <= MAX_WAYS);
    struct runner *runners[MAX_WAYS];
    int count = 0;
    convoy_status status = CONVOY_OK;
    double wasted = 0;
    for (int way = 0; way < implementation->ways && status == CONVOY_OK; way++) {
        if (task->stream && wasted > GPU_MOST_WASTED_SECONDS) break;
        struct runner *runner = NULL;
        status = runner_create(implementation, task, way, &runner);
        if (status == CONVOY_OK) {
            *absence = runner->is_reference ? "only reference code" : "only wrong results";
            status = qualify(runner);
        }
        if (status == CONVOY_OK)
            runners[count++] = runner;
        else
            runner_destroy(runner);
        if (status == CONVOY_UNSUPPORTED) status = CONVOY_OK;
        count = drop_hopeless(runners, count, &wasted);
    }
    for (int i = 0; i < count; i++) set_calls(runners[i], runners[0]->first_seconds, 1);
    if (status == CONVOY_OK && count > 1) status = race(runners, count, duration);
    if (count > 0) *best = runners[race_winner(runners, count)];
    for (int i = 0; i < count; i++)
        if (runners[i] != *best) runner_destroy(runners[i]);
    return status == CONVOY_OK ? status : FAIL(status, "%s: %s", implementation->name, error_text());
}

static convoy_status time_sides(const struct options *options, struct runner *runners[SIDES],
                                struct outcome outcomes[SIDES]) {
    const double factor = (double)options->batch_factor;
    struct runner *subject = runners[SUBJECT], *rival = runners[RIVAL];
    const double fastest = fmin(subject->first_seconds, rival ? rival->first_seconds * factor : INFINITY);
    set_calls(subject, fastest, 1);
    if (rival) set_calls(rival, fastest, options->batch_factor);
    const convoy_status status = race(runners, rival ? SIDES : 1, options->duration);
    outcomes[SUBJECT] = subject->outcome;
    outcomes[SUBJECT].seconds /= factor;
    if (rival) outcomes[RIVAL] = rival->outcome;
    return status;
}

static convoy_status run_series(const struct comparison *comparison, int series, struct task *tasks[SIDES],
                                struct outcome outcomes[SIDES]) {
    struct implementation *const *sides = comparison->implementations[series];
    struct runner *runners[SIDES] = {0};
    convoy_status status = CONVOY_OK;
    for (enum side side = 0; side < SIDES && status == CONVOY_OK; side++) {
        const char *absence = "no implementation";
        if (side == SUBJECT || sides[RIVAL])
            status = enter(sides[side], tasks[side], comparison->options->duration, &runners[side], &absence);
        outcomes[side] = (struct outcome){.seconds = NAN, .prepare_seconds = NAN, .error = NAN};
        (void)snprintf(outcomes[side].method, sizeof outcomes[side].method, "%s", absence);
        if (status == CONVOY_OK && !runners[SUBJECT])
            status = FAIL(CONVOY_UNSUPPORTED, "%s: %s", sides[SUBJECT]->name, error_text());
    }
    if (status == CONVOY_OK) status = time_sides(comparison->options, runners, outcomes);
    for (enum side side = 0; side < SIDES; side++) runner_destroy(runners[side]);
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
    struct task given = {0};
    struct task larger = {0};
    struct task *tasks[SIDES] = {&given, &given};
    convoy_status status = open_task(comparison, layer, 1, &given);
    if (status == CONVOY_OK && comparison->options->batch_factor > 1) {
        status = open_task(comparison, layer, comparison->options->batch_factor, &larger);
        tasks[SUBJECT] = &larger;
    }
    result->is_depthwise = given.problem.groups > 1 && given.problem.in_channels == 1;
    result->flops = 2 * problem_products(&given.problem);
    result->bytes = cpu_tensor_bytes(&given.problem);
    for (int series = 0; series < comparison->series_count && status == CONVOY_OK; series++)
        status = run_series(comparison, series, tasks, result->outcomes[series]);
    stage_close(&larger.stage);
    stage_close(&given.stage);
    return status;
}

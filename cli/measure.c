#include "cli/measure.h"

#include "api/handles.h"
#include "base/median.h"
#include "find/timing/stage.h"

enum { MOST_RUNS = 15 };

/* Runs are repeated until they have taken this long. */
#define ENOUGH_SECONDS 0.05

/* Beside a run this long, the cost of cold caches and sleeping threads is small. */
#define LONG_RUN_SECONDS 0.5

struct subject {
    const convoy_plan *plan;
    convoy_args args;
    struct stage stage;
};

static bool is_sound(const struct subject *subject) { return subject->stage.stream.status == CONVOY_OK; }

static void run_once(void *data) {
    struct subject *subject = data;
    subject->stage.stream.status = convoy_plan_run(subject->plan, &subject->args);
}

static double time_warm_runs(struct subject *subject) {
    double samples[MOST_RUNS];
    size_t count = 0;
    double spent = 0;
    do {
        samples[count] = stage_time(&subject->stage, run_once, subject);
        spent += samples[count++];
    } while (count < MOST_RUNS && spent < ENOUGH_SECONDS && is_sound(subject));
    return median(samples, count);
}

/* Gives the subject a workspace and, if the plan takes one, a packed filter in place of the plain one. */
static void prepare_buffers(struct subject *subject, void **packed) {
    convoy_args *args = &subject->args;
    args->workspace_size = convoy_plan_workspace_size(subject->plan);
    args->workspace = stage_allocate(&subject->stage, args->workspace_size);
    const size_t packed_size = convoy_plan_packed_filter_size(subject->plan);
    if (packed_size > 0) args->packed_w = *packed = stage_allocate(&subject->stage, packed_size);
    if (packed_size == 0 || !is_sound(subject)) return;
    subject->stage.stream.status = convoy_plan_pack_filter(subject->plan, args->w, *packed, NULL);
    args->w = NULL;
}

convoy_status measure_plan(const convoy_plan *plan, const convoy_problem *layer,
                           struct measurement *measurement) {
    struct problem problem;
    convoy_status status = problem_from_public(layer, &problem);
    if (status != CONVOY_OK) return status;
    struct context context = plan->context->context;
    context.flags = plan->flags;
    const double buffers =
        (double)convoy_plan_workspace_size(plan) + (double)convoy_plan_packed_filter_size(plan);

    struct subject subject = {.plan = plan};
    struct stage *stage = &subject.stage;
    void *packed = NULL;
    if (stage_open(stage, &context, NULL, &problem, buffers) == CONVOY_OK) {
        subject.args = trial_args(&stage->placed, layer);
        prepare_buffers(&subject, &packed);
    }
    if (is_sound(&subject)) measurement->seconds = stage_time(stage, run_once, &subject);
    /* A new stage's result is all NaN, so an element that was skipped, or added to, fails here. */
    if (is_sound(&subject)) measurement->check = stage_check(stage, plan->choice->plan->error_bound);
    if (is_sound(&subject) && measurement->seconds < LONG_RUN_SECONDS && !context.gpu.stand_in)
        measurement->seconds = time_warm_runs(&subject);
    status = stage->stream.status;
    stage_release(stage, packed);
    stage_release(stage, subject.args.workspace);
    stage_close(stage);
    return status;
}

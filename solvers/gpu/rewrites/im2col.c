/* Two rewrites that fold taps into the channels of x. Folding them all leaves a plain matrix product. Folding
 * those along the width gives a layer with few channels whole runs of them, for a much smaller copy. */
#include "base/arithmetic.h"
#include "solvers/gpu/rewrites/staging.h"

/* A bound on the threads that fold one image. */
static int64_t items_of_image(const struct problem *problem) {
    int64_t items =
        ceil_div(problem->in_channels * problem_taps(problem), run_length(problem_sum_type(problem)));
    for (const struct axis *axis = problem->axes; axis < problem->axes + AXES; axis++)
        items = saturating_multiply(items, max64(round_up(axis->in, axis->stride), axis->out));
    return items;
}

static struct gpu_staging staging_of(const struct problem *problem, int first_folded_axis) {
    struct gpu_staging staging = {*problem,
                                  {[TENSOR_X] = true, [TENSOR_W] = true},
                                  first_folded_axis,
                                  MAX_COUNT / items_of_image(problem)};
    for (int a = first_folded_axis; a < AXES; a++) {
        staging.child.in_channels *= problem->axes[a].taps;
        staging.child.axes[a] = (struct axis){problem->axes[a].out, problem->axes[a].out, 1, 1, 1, 0};
    }
    staging.child.in_channels = round_up(staging.child.in_channels, run_length(element_type(problem)));
    gpu_staging_complete(&staging);
    return staging;
}

static const char *unsuited(const struct context *context, const struct problem *problem) {
    const char *reason = gpu_unsuited_walk(context, problem);
    if (reason) return reason;
    if (problem->groups != 1) return "needs a single group";
    return items_of_image(problem) > MAX_COUNT ? "an image is too large to fold" : NULL;
}

static void principal_child(const struct problem *problem, const struct configuration *configuration,
                            struct problem *child) {
    *child = staging_of(problem, configuration->parameters[0]).child;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    return gpu_staging_plan(request, staging_of(request->problem, request->configuration->parameters[0]),
                            result);
}

static const char *im2col_applicable(const struct context *context, const struct problem *problem) {
    const char *reason = unsuited(context, problem);
    if (reason) return reason;
    return problem_is_pointwise(problem) ? "the problem is a matrix product already" : NULL;
}

const struct solver gpu_im2col_solver = {
    .name = "gpu.im2col",
    .summary = "writes out the patches of x, or adds them up, around a 1x1 problem",
    .revision = 1,
    .error_bound = PROMISED_BOUND,
    .configurations = (const struct configuration[]){{"default", false, {DEPTH}}, {NULL, false, {0}}},
    .applicable = im2col_applicable,
    .principal_child = principal_child,
    .plan = make_plan,
};

static const char *few_channels_applicable(const struct context *context, const struct problem *problem) {
    const char *reason = unsuited(context, problem);
    if (reason) return reason;
    if (problem->in_channels >= 8) return "needs fewer than 8 input channels";
    const int64_t taps = problem->axes[WIDTH].taps;
    return taps > 1 && taps < problem_taps(problem) ? NULL : "needs taps along the width and another axis";
}

const struct solver gpu_few_channels_solver = {
    .name = "gpu.few_channels",
    .summary = "folds the taps along the width into the few channels of x",
    .revision = 1,
    .error_bound = PROMISED_BOUND,
    .configurations = (const struct configuration[]){{"default", false, {WIDTH}}, {NULL, false, {0}}},
    .applicable = few_channels_applicable,
    .principal_child = principal_child,
    .plan = make_plan,
};

/* Any layout on a GPU, by way of channels-last tensors whose channels come in whole, aligned runs. */
#include "base/arithmetic.h"
#include "solvers/gpu/rewrites/staging.h"

/* With a single channel in a group, a run goes through the groups. */
static bool would_gain(const struct problem *problem, enum tensor tensor) {
    const struct view view = view_of(problem, tensor);
    const int axis = view.extent[CHANNEL_AXIS] == 1 ? GROUP_AXIS : CHANNEL_AXIS;
    struct problem dense = *problem;
    problem_set_layout(&dense, tensor, CONVOY_CHANNELS_LAST);
    return view.stride[CHANNEL_AXIS] != 1 ||
           (tensor_has_runs(&dense, tensor, axis) && !tensor_has_runs(problem, tensor, axis));
}

/* Only the channels that are summed over are padded, so the result and its epilogue stay as they are. */
static struct gpu_staging staging_of(const struct problem *problem) {
    struct gpu_staging staging = {.child = *problem, .first_folded_axis = AXES};
    const enum convoy_dtype element = element_type(problem);
    for (enum tensor tensor = TENSOR_X; tensor <= TENSOR_Y; tensor += TENSOR_Y - TENSOR_X)
        staging.stages[tensor] = would_gain(problem, tensor) ||
                                 (tensor != problem_result(problem) && problem->types[tensor] != element);
    int64_t *summed =
        problem->pass == CONVOY_FORWARD ? &staging.child.in_channels : &staging.child.out_channels;
    if (problem->pass != CONVOY_BACKWARD_FILTER && *summed > 1 && *summed % run_length(element) != 0) {
        *summed = round_up(*summed, run_length(element));
        staging.stages[problem_source(problem)] = staging.stages[TENSOR_W] = true;
    }
    gpu_staging_complete(&staging);
    return staging;
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = gpu_unsuited(context, problem);
    if (reason) return reason;
    const struct gpu_staging staging = staging_of(problem);
    return staging.stages[TENSOR_X] || staging.stages[TENSOR_Y] ? NULL : "x and y are channels-last already";
}

static void principal_child(const struct problem *problem, const struct configuration *configuration,
                            struct problem *child) {
    (void)configuration;
    *child = staging_of(problem).child;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    return gpu_staging_plan(request, staging_of(request->problem), result);
}

const struct solver gpu_layout_solver = {
    .name = "gpu.layout",
    .summary = "copies x and y to and from channels-last, with channels in whole runs of 16 bytes",
    .revision = 1,
    .error_bound = PROMISED_BOUND,
    .configurations = default_configuration,
    .applicable = applicable,
    .principal_child = principal_child,
    .plan = make_plan,
};

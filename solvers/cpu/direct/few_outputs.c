/* Direct convolution for groups with too few output channels to fill a vector, such as a network's last layer
 * or the data gradient of its first. Vectors run along the input channels instead. */
#include "solvers/cpu/direct/direct.h"
#include "solvers/cpu/engine/common.h"

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited_channels_last(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    if (problem->out_channels >= context->cpu.kernels->lanes)
        return "a group's output channels fill a vector";
    if (problem->in_channels <= problem->out_channels) return "needs more input than output channels";
    return NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **plan) {
    static const struct plan_functions functions = {.pack = direct_pack, .run = direct_run};
    const struct problem *problem = request->problem;
    const struct cpu_kernels *kernels = request->context->cpu.kernels;
    const double vectors = (double)ceil_div(problem->in_channels, kernels->lanes);
    const double per_vector = problem->out_channels == 1 ? 1.0 : 0.6 * (double)problem->out_channels;
    const struct direct_method method = {
        .kernel = kernels->dot,
        .panels = {kernels, 1, 1, WORD_F32},
        .sums_in_lanes = true,
        .chunk_steps = 2048,
        .slab_width = 16,
        .block_rows = 240,
        .cycles_per_step =
            (double)problem->groups * (vectors * per_vector + 1) / (double)problem->in_channels,
        .cycles_per_sum = (double)(problem->groups * (4 + 3 * problem->out_channels)),
    };
    const convoy_status status = direct_plan_create(request, &functions, &method, plan);
    if (status == CONVOY_OK) panels_describe(&method.panels, request->context, *plan);
    return status;
}

const struct solver cpu_few_outputs_solver = {
    .name = "cpu.few_outputs",
    .summary = "dot products, for fewer output channels than a vector holds",
    .revision = 1,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = default_configuration,
    .applicable = applicable,
    .plan = make_plan,
};

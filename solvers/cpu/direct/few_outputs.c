/* Direct convolution for groups with too few output channels to fill a vector, such as a network's last layer
 * or the data gradient of its first, or a filter that decimates sound. Vectors run along the sum instead. */
#include "solvers/cpu/direct/direct.h"

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited_channels_last(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    if (problem->out_channels >= context->cpu.kernels->lanes)
        return "a group's output channels fill a vector";
    const int64_t taps =
        problem->groups == 1 && problem->axes[WIDTH].dilation == 1 ? problem->axes[WIDTH].taps : 1;
    if (taps * problem->in_channels <= problem->out_channels)
        return "needs more inputs side by side than output channels";
    return NULL;
}

/* Each vector of x takes a cycle to load, however few columns it meets. */
static convoy_status make_plan(const struct request *request, struct plan **plan) {
    const struct problem *problem = request->problem;
    const struct gemm_family *family = cpu_family(&request->context->cpu, FAMILY_dot);
    const int64_t lanes = request->context->cpu.kernels->lanes;
    const double per_vector =
        fmax(cpu_product_cycles(request->context, family, problem->out_channels) * (double)lanes, 1);
    const int64_t run = direct_joined_taps(problem, problem->in_channels) * problem->in_channels;
    const double per_run = (double)ceil_div(run, lanes) * per_vector + 2 * TAP_STEPS;
    const struct direct_design design = {
        .family = family,
        .chunk_steps = 2048,
        .slab_width = 16,
        .block_rows = MAX_BLOCK_ROWS,
        .cycles_per_step = (double)problem->groups * per_run / (double)run,
        .cycles_per_sum = (double)problem->groups * (DOT_ROW + DOT_SUM * (double)problem->out_channels),
    };
    return direct_plan(request, &design, plan);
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

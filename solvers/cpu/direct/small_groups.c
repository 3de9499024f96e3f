/* Direct convolution for groups so small that a vector holds several. With groups of one it is a depthwise
 * convolution that takes any stride and dilation. */
#include "solvers/cpu/direct/direct.h"
#include "solvers/cpu/engine/lane_filter.h"

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited_channels_last(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    if (problem->groups == 1) return "needs several groups";
    if (problem->in_channels != problem->out_channels) return "needs as many output as input channels";
    if (context->cpu.kernels->lanes % problem->in_channels != 0) return "needs groups that divide a vector";
    return NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **plan) {
    static const struct plan_functions functions = {.pack = lane_filter_pack, .run = gemm_run};
    const struct problem *problem = request->problem;
    const struct gemm_family *family = cpu_family(&request->context->cpu, FAMILY_grouped);
    const double vectors = (double)ceil_div(problem->groups * problem->in_channels, family->granule);
    const double conflicts = cpu_conflict_cycles(request->context, problem) / (double)problem->in_channels;
    const struct direct_design design = {
        .family = family,
        .chunk_steps = 512,
        .slab_width = 512,
        .block_rows = MAX_BLOCK_ROWS,
        .cycles_per_step =
            vectors * ((problem->in_channels == 1 ? GROUPED_LONE_STEP : family->cycles) + conflicts),
        .cycles_per_sum = vectors * (GROUPED_STORE + (double)problem->in_channels),
    };
    const convoy_status status = direct_plan(request, &design, plan);
    if (status != CONVOY_OK) return status;
    (*plan)->functions = &functions;
    lane_filter_describe(request->context, *plan);
    return CONVOY_OK;
}

const struct solver cpu_small_groups_solver = {
    .name = "cpu.small_groups",
    .summary = "several groups in each vector",
    .revision = 1,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = default_configuration,
    .applicable = applicable,
    .plan = make_plan,
};

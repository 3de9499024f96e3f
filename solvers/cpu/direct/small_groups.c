/* Direct convolution for groups so small that a vector holds several. With groups of one it is a depthwise
 * convolution that takes any stride and dilation. */
#include "solvers/cpu/direct/direct.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/engine/lane_filter.h"

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited_channels_last(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    if (problem->groups == 1) return "needs several groups";
    if (problem->in_channels != problem->out_channels) return "needs as many output as input channels";
    if (context->cpu.kernels->lanes % problem->in_channels != 0) return "needs groups that divide a vector";
    return NULL;
}

static void pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    (void)team;
    lane_filter_pack(((const struct direct_plan *)plan)->method.panels.kernels, &plan->problem, w, packed);
}

static convoy_status make_plan(const struct request *request, struct plan **plan) {
    static const struct plan_functions functions = {.pack = pack, .run = direct_run};
    const struct problem *problem = request->problem;
    const struct cpu_kernels *kernels = request->context->cpu.kernels;
    const double vectors = (double)ceil_div(problem->groups * problem->in_channels, kernels->lanes);
    const double conflicts = cpu_conflict_cycles(request->context, problem) / (double)problem->in_channels;
    const struct direct_method method = {
        .kernel = kernels->grouped,
        .panels = {kernels, kernels->lanes, kernels->lanes, WORD_F32},
        .across_groups = true,
        .chunk_steps = 512,
        .slab_width = 512,
        .block_rows = 240,
        .cycles_per_step = vectors * ((problem->in_channels == 1 ? 1.3 : 0.6) + conflicts),
        .cycles_per_sum = vectors * (double)(2 + problem->in_channels),
    };
    const convoy_status status = direct_plan_create(request, &functions, &method, plan);
    if (status == CONVOY_OK) lane_filter_describe(request->context, *plan);
    return status;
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

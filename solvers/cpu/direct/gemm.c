/* Implicit GEMM: any forward problem in channels-last, with a 1x1 filter as its simplest case. */
#include "solvers/cpu/direct/direct.h"
#include "solvers/cpu/engine/common.h"

enum parameter { CHUNK_STEPS, BLOCK_ROWS, PACKS_LATE };

/* A chunk is one running sum, so a longer one would cost accuracy. */
static const struct configuration configurations[] = {
    {"default", false, {512, 96, false}},
    {"late-packing", false, {256, 240, true}},
    {"short-chunks", true, {256, 240, false}},
    {"short-blocks", true, {512, 48, false}},
    {NULL, false, {0}},
};

static const char *applicable(const struct context *context, const struct problem *problem) {
    return cpu_unsuited_channels_last(context, problem, CONVOY_FORWARD);
}

static convoy_status make_plan(const struct request *request, struct plan **plan) {
    static const struct plan_functions packed_first = {.pack = direct_pack, .run = direct_run};
    static const struct plan_functions packed_late = {.run = direct_run};
    const struct problem *problem = request->problem;
    const struct cpu_kernels *kernels = request->context->cpu.kernels;
    const int *parameters = request->configuration->parameters;
    const bool late = parameters[PACKS_LATE];
    if (late && problem->constant_filter) return decline(request, "a constant filter is packed beforehand");

    const double vectors = (double)(problem->groups * ceil_div(problem->out_channels, kernels->lanes));
    const double taps_overhead =
        1 + 1.0 / (double)(problem->in_channels *
                           (direct_joins_taps(problem, WORD_F32) ? problem->axes[WIDTH].taps : 1));
    const struct direct_method method = {
        .kernel = kernels->gemm,
        .panels = panels_for_gemm(kernels),
        .packs_late = late,
        .chunk_steps = late ? min64(LATE_PACK_FLOATS / kernels->gemm_columns, parameters[CHUNK_STEPS])
                            : parameters[CHUNK_STEPS],
        .slab_width = GEMM_SLAB_WIDTH,
        .block_rows = parameters[BLOCK_ROWS],
        .cycles_per_step =
            (double)problem->groups * cpu_gemm_cycles(kernels, problem->out_channels) * taps_overhead,
        .cycles_per_sum = 1.5 * vectors,
    };
    const convoy_status status =
        direct_plan_create(request, late ? &packed_late : &packed_first, &method, plan);
    if (status == CONVOY_OK && !late) panels_describe(&method.panels, request->context, *plan);
    return status;
}

const struct solver cpu_gemm_solver = {
    .name = "cpu.gemm",
    .summary = "implicit GEMM, for any filter",
    .revision = 1,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

/* Implicit GEMM: any forward problem in channels-last, with a 1x1 filter as its simplest case. */
#include "solvers/cpu/direct/direct.h"

enum parameter { CHUNK_STEPS, BLOCK_ROWS, PACKS_LATE };

/* A chunk is one running sum, so a longer one would cost accuracy. */
static const struct configuration configurations[] = {
    {"default", false, {512, 96, false}},
    {"late-packing", false, {256, 240, true}},
    {"short-chunks", true, {256, 240, false}},
    {"short-blocks", true, {512, 48, false}},
    FAMILY_CONFIGURATIONS("", 256, 120, false) /* and then the end: */
    {NULL, false, {0}},
};

static const char *applicable(const struct context *context, const struct problem *problem) {
    return cpu_unsuited_channels_last(context, problem, CONVOY_FORWARD);
}

static convoy_status make_plan(const struct request *request, struct plan **plan) {
    const int *parameters = request->configuration->parameters;
    const struct gemm_family *family = gemm_family_for(request, CONVOY_F32);
    if (!family) return decline(request, no_such_family);
    struct direct_design design =
        direct_design_of(request, family, parameters[CHUNK_STEPS], parameters[BLOCK_ROWS]);
    if (parameters[PACKS_LATE]) {
        if (request->problem->constant_filter)
            return decline(request, "a constant filter is packed beforehand");
        design.packs_late = true;
        design.chunk_steps = min64(LATE_PACK_WORDS / family->tile_columns, design.chunk_steps);
    }
    return direct_plan(request, &design, plan);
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

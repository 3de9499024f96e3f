/* Implicit GEMM: any forward problem in channels-last, with a 1x1 filter as its simplest case. The family
 * follows from the types: f32, or the processor's dot products on bf16, i16 or bytes. */
#include "solvers/cpu/direct/direct.h"

enum parameter { CHUNK_STEPS, BLOCK_ROWS, PACKS_LATE };

/* A result in bf16 has no room for the sums of earlier chunks, so its one chunk is about as long as the bound
 * allows. */
enum { STEPS_TO_BF16 = 768 };

/* A chunk is one running sum, so a longer one would cost accuracy. */
static const struct configuration configurations[] = {
    {"default", false, {512, 96, false}},
    {"late-packing", false, {256, 240, true}},
    {"short-chunks", true, {256, 240, false}},
    {"short-blocks", true, {512, 48, false}},
    FAMILY_CONFIGURATIONS("", 512, 96, false) /* and then the end: */
    {NULL, false, {0}},
};

/* Of the families that may take the problem, or 0. */
static enum convoy_dtype x_type_of(const struct problem *problem) {
    const enum convoy_dtype *types = problem->types;
    if (types[TENSOR_X] == CONVOY_BF16 && types[TENSOR_W] == CONVOY_BF16) return CONVOY_BF16;
    if ((types[TENSOR_X] == CONVOY_U8 || types[TENSOR_X] == DTYPE_COPIED_U8) && types[TENSOR_W] == CONVOY_I8)
        return CONVOY_U8;
    return types[TENSOR_X] == DTYPE_I16 || types[TENSOR_X] == CONVOY_F32 ? types[TENSOR_X] : 0;
}

static const char *bf16_result_unsuited(const struct problem *problem) {
    if (problem->activation > CONVOY_RELU) return "fuses no activation but ReLU into a result in bf16";
    const struct chunking chunks =
        chunking_of(problem_taps(problem), problem->in_channels / 2, STEPS_TO_BF16, 1);
    return chunks.count > 1 ? "the sum has too many terms or taps to go straight to bf16" : NULL;
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (problem->types[TENSOR_X] == CONVOY_F32)
        return cpu_unsuited_channels_last(context, problem, CONVOY_FORWARD);
    const char *reason = cpu_unsuited_pass(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    const enum convoy_dtype type = x_type_of(problem);
    if (!type) return "needs x in f32, or u8 and a filter in i8, or both in bf16";
    if (!gemm_has_family(context, type)) return "the processor has no dot product for this type";
    if (problem->x.channel != 1 || problem->y.channel != 1) return "needs channels-last x and y";
    /* A copy has room after its end, and whatever a word takes from there meets a weight of 0. */
    const bool is_copy = type == DTYPE_I16 || problem->types[TENSOR_X] == DTYPE_COPIED_U8;
    if (!is_copy && (size_t)problem->in_channels * dtype_size(type) % sizeof(float) != 0)
        return "a group's input channels do not fill whole words";
    if (problem->types[TENSOR_Y] == CONVOY_BF16) return bf16_result_unsuited(problem);
    return problem->has_w_zero ? "takes no zero points of the filter" : NULL;
}

/* In bf16 a chunk has as many terms as in f32, for the same accuracy. */
static int64_t chunk_steps_of(const struct request *request, const struct gemm_family *family) {
    const int *parameters = request->configuration->parameters;
    if (request->problem->types[TENSOR_Y] == CONVOY_BF16) return STEPS_TO_BF16;
    if (parameters[PACKS_LATE]) return min64(LATE_PACK_WORDS / family->tile_columns, parameters[CHUNK_STEPS]);
    return parameters[CHUNK_STEPS] / (family->x_type == CONVOY_BF16 ? 2 : 1);
}

/* For one row and one group. Taps that follow one another in x are joined. */
static double step_cycles(const struct problem *problem, const struct gemm_family *family) {
    const struct axis *width = &problem->axes[WIDTH];
    const int64_t terms = round_up(problem->in_channels, family->group);
    const int64_t joined =
        problem->groups == 1 && width->dilation * problem->x.axis[WIDTH] == terms ? width->taps : 1;
    const double tap_steps = (double)(joined * terms) / (double)family_terms(family);
    return cpu_product_cycles(family, problem->out_channels) * (1 + TAP_STEPS / tap_steps) +
           (direct_needs_padding(problem, family) ? GATHERED_ELEMENT : 0);
}

static convoy_status make_plan(const struct request *request, struct plan **plan) {
    const struct problem *problem = request->problem;
    const int *parameters = request->configuration->parameters;
    const struct gemm_family *family = gemm_family_for(request, x_type_of(problem));
    if (!family) return decline(request, no_such_family);
    if (parameters[PACKS_LATE] && problem->constant_filter)
        return decline(request, "a constant filter is packed beforehand");
    if (parameters[PACKS_LATE] && family->fold) return decline(request, "packs only f32 late");
    const int64_t vectors = problem->groups * ceil_div(problem->out_channels, family->granule);
    const struct direct_design design = {
        .family = family,
        .chunk_steps = chunk_steps_of(request, family),
        .slab_width = SLAB_WIDTH - SLAB_WIDTH % family->tile_columns,
        .block_rows = parameters[BLOCK_ROWS],
        .cycles_per_step = (double)problem->groups * step_cycles(problem, family),
        .cycles_per_sum = (double)vectors * (gemm_requantizes(problem) ? REQUANTIZED_VECTOR : STORED_VECTOR),
        .packs_late = parameters[PACKS_LATE],
    };
    return direct_plan(request, &design, plan);
}

const struct solver cpu_gemm_solver = {
    .name = "cpu.gemm",
    .summary = "implicit GEMM, for any filter, in f32 or with dot products of bf16 or integers",
    .revision = 1,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

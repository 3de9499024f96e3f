/* Implicit GEMM with the processor's dot products on bf16, i16 or bytes, which take two or four input
 * channels in each step. */
#include "solvers/cpu/direct/direct.h"

enum parameter { BLOCK_ROWS, TAKES_PATCHES };

/* The most steps of one running sum. In bf16 that is as many terms as f32 has, for the same accuracy. A
 * result in bf16 has no room for the sums of earlier chunks, and gets about as many as the bound allows. */
enum { INTEGER_STEPS = 512, BF16_STEPS = 256, BF16_STEPS_TO_BF16 = 768 };

static const struct configuration configurations[] = {
    {"default", false, {96}},
    {"patches", false, {MAX_BLOCK_ROWS, true}},
    FAMILY_CONFIGURATIONS("", 96) /* and then the end: */
    {NULL, false, {0}},
};

/* Of the families that may take the problem, or 0. */
static enum convoy_dtype x_type_of(const struct problem *problem) {
    const enum convoy_dtype *types = problem->types;
    if (types[TENSOR_X] == CONVOY_BF16 && types[TENSOR_W] == CONVOY_BF16) return CONVOY_BF16;
    if ((types[TENSOR_X] == CONVOY_U8 || types[TENSOR_X] == DTYPE_COPIED_U8) && types[TENSOR_W] == CONVOY_I8)
        return CONVOY_U8;
    return types[TENSOR_X] == DTYPE_I16 ? DTYPE_I16 : 0;
}

static int64_t most_steps(const struct problem *problem) {
    if (x_type_of(problem) != CONVOY_BF16) return INTEGER_STEPS;
    return problem->types[TENSOR_Y] == CONVOY_BF16 ? BF16_STEPS_TO_BF16 : BF16_STEPS;
}

/* A copy has room after its end, and whatever a word takes from there meets a weight of 0. */
static bool reads_whole_words(const struct problem *problem) {
    const enum convoy_dtype type = problem->types[TENSOR_X];
    return type == DTYPE_I16 || type == DTYPE_COPIED_U8 ||
           (size_t)problem->in_channels * dtype_size(type) % sizeof(float) == 0;
}

/* As a network's first layer does. */
static bool suits_patches(const struct problem *problem) {
    const int64_t bytes = problem->in_channels * (int64_t)dtype_size(problem->types[TENSOR_X]);
    return problem->groups == 1 && bytes % (int64_t)sizeof(float) != 0 &&
           bytes <= most_steps(problem) * (int64_t)sizeof(float) / problem_taps(problem);
}

static const char *bf16_result_unsuited(const struct problem *problem) {
    if (problem->activation > CONVOY_RELU6) return "fuses no activation but the ReLUs into a result in bf16";
    if (suits_patches(problem)) return NULL;
    const struct chunking chunks =
        chunking_of(problem_taps(problem), problem->in_channels / 2, most_steps(problem), 1);
    return chunks.count > 1 ? "the sum has too many terms or taps to go straight to bf16" : NULL;
}

static const char part_of_a_word[] = "a group's input channels do not fill whole words";

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited_pass(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    const enum convoy_dtype type = x_type_of(problem);
    if (!type) return "needs u8 and a filter in i8, or both in bf16";
    if (!gemm_has_family(context, type)) return "the processor has no dot product for this type";
    if (problem->x.channel != 1 || problem->y.channel != 1) return "needs channels-last x and y";
    if (!reads_whole_words(problem) && !suits_patches(problem)) return part_of_a_word;
    if (problem->types[TENSOR_Y] == CONVOY_BF16) return bf16_result_unsuited(problem);
    return problem->has_w_zero ? "takes no zero points of the filter" : NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **plan) {
    const struct gemm_family *family = gemm_family_for(request, x_type_of(request->problem));
    if (!family) return decline(request, no_such_family);
    const struct problem *problem = request->problem;
    const int *parameters = request->configuration->parameters;
    struct direct_design design =
        direct_design_of(request, family, most_steps(problem), parameters[BLOCK_ROWS]);
    design.takes_patches = parameters[TAKES_PATCHES];
    if (design.takes_patches && !suits_patches(problem))
        return decline(request, "patches are for one group of few channels, which fill no whole words");
    if (!design.takes_patches && !reads_whole_words(problem)) return decline(request, part_of_a_word);
    if (design.takes_patches) {
        const struct axis *width = &problem->axes[WIDTH];
        design.cycles_per_step = cpu_product_cycles(request->context, family, problem->out_channels);
        design.cycles_per_sum +=
            GATHERED_PATCH + (double)problem_taps(problem) /
                                 (double)direct_joined_taps(problem, problem->in_channels) *
                                 (GATHERED_ROW + PATCH_ENDS * (double)width->taps / (double)width->out);
    }
    return direct_plan(request, &design, plan);
}

const struct solver cpu_word_gemm_solver = {
    .name = "cpu.word_gemm",
    .summary = "implicit GEMM with dot products of bf16 or integers",
    .revision = 1,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

/* Implicit GEMM with the processor's dot products on bf16, i16 or bytes, which take two or four input
 * channels in each step.
 *
 * Bytes come with their zero point. What that adds to a sum depends on which taps fall inside x, so the
 * packed filter ends with the sum of each tap's weights: [group][tap][out channel], in i32. */
#include <string.h>

#include "solvers/cpu/direct/direct.h"
#include "solvers/cpu/engine/common.h"

enum { SLAB_WIDTH = DIRECT_MOST_BIASED, ONES = 256 };

/* The most steps of one running sum. In bf16 that is as many terms as f32 has, for the same accuracy. A
 * result in bf16 has no room for the sums of earlier chunks, and gets about as many as the bound allows. */
enum { INTEGER_STEPS = 512, BF16_STEPS = 256, BF16_STEPS_TO_BF16 = 768 };

/* WORD_F32 for none. */
static enum word word_of(const struct problem *problem) {
    const enum convoy_dtype *types = problem->types;
    if (types[TENSOR_X] == CONVOY_BF16 && types[TENSOR_W] == CONVOY_BF16) return WORD_BF16;
    if ((types[TENSOR_X] == CONVOY_U8 || types[TENSOR_X] == DTYPE_COPIED_U8) && types[TENSOR_W] == CONVOY_I8)
        return WORD_BYTES;
    return types[TENSOR_X] == DTYPE_I16 ? WORD_I16 : WORD_F32;
}

static bool needs_requantizing(const struct problem *problem) {
    return word_of(problem) == WORD_BYTES &&
           (problem->types[TENSOR_Y] != CONVOY_I32 || problem_has_epilogue(problem));
}

static int64_t tap_sums_offset(const struct direct_plan *plan, int64_t group, int64_t tap) {
    const struct problem *problem = &plan->base.problem;
    return problem->groups * panels_group_stride(&plan->method.panels, problem) +
           (group * problem_taps(problem) + tap) * problem->out_channels;
}

struct packing {
    const struct direct_plan *plan;
    float *packed;
};

static void sum_tap(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct packing *job = data;
    const struct problem *problem = &job->plan->base.problem;
    const struct panels *panels = &job->plan->method.panels;
    const int64_t group = item / problem_taps(problem);
    const int64_t tap = item % problem_taps(problem);
    const int64_t depth = panels_depth(panels, problem);
    uint32_t ones[ONES];
    memset(ones, 1, sizeof ones);
    float *sums = job->packed + tap_sums_offset(job->plan, group, tap);
    for (int64_t done = 0; done < depth; done += ONES)
        job->plan->method.kernel(
            &(struct product){.x = ones,
                              .x_rows = &(ptrdiff_t){0},
                              .y = sums,
                              .y_rows = &(ptrdiff_t){0},
                              .rows = 1,
                              .columns = problem->out_channels,
                              .taps = &(struct tap){0, tap * depth + done},
                              .tap_count = 1,
                              .depth = min64(depth - done, ONES),
                              .w = job->packed + group * panels_group_stride(panels, problem),
                              .panel_stride = panels_stride(panels, problem),
                              .epilogue.addend = done > 0 ? sums : NULL});
}

static void pack(const struct plan *base, const void *w, void *packed, const struct team *team) {
    const struct direct_plan *plan = (const struct direct_plan *)base;
    direct_pack(base, w, packed, team);
    if (plan->method.panels.word == WORD_BYTES)
        team_run(team, base->problem.groups * problem_taps(&base->problem), sum_tap,
                 &(struct packing){plan, packed});
}

static void cancel_zero_point(const struct direct_plan *plan, const struct operands *operands, int64_t group,
                              struct range columns, const struct tap *taps, int64_t tap_count,
                              uint32_t *bias) {
    const int64_t depth = panels_depth(&plan->method.panels, &plan->base.problem);
    memset(bias, 0, (size_t)range_count(columns) * sizeof *bias);
    for (const struct tap *tap = taps; tap < taps + tap_count; tap++) {
        const char *sums = (const char *)((const float *)operands->w +
                                          tap_sums_offset(plan, group, tap->w / depth) + columns.begin);
        for (int64_t k = 0; k < range_count(columns); k++) {
            uint32_t sum = 0;
            memcpy(&sum, sums + k * (int64_t)sizeof sum, sizeof sum);
            bias[k] -= sum;
        }
    }
    for (int64_t k = 0; k < range_count(columns); k++) bias[k] *= (uint32_t)operands->source_zero;
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct direct_plan *plan = (const struct direct_plan *)base;
    const struct operands widened = cpu_widen_bias(plan->method.panels.kernels, &base->problem, operands, 0);
    direct_run(base, &widened);
}

static int64_t most_steps(const struct problem *problem) {
    if (word_of(problem) != WORD_BF16) return INTEGER_STEPS;
    return problem->types[TENSOR_Y] == CONVOY_BF16 ? BF16_STEPS_TO_BF16 : BF16_STEPS;
}

static const char *bf16_result_unsuited(const struct problem *problem) {
    if (problem->activation > CONVOY_RELU) return "fuses no activation but ReLU into a result in bf16";
    const struct chunking chunks =
        chunking_of(problem_taps(problem), problem->in_channels / 2, most_steps(problem));
    return chunks.count > 1 ? "the sum has too many terms or taps to go straight to bf16" : NULL;
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited_pass(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    const enum word word = word_of(problem);
    if (word == WORD_F32) return "needs u8 and a filter in i8, or both in bf16";
    if (!context->cpu.kernels->word_gemm[word]) return "the processor has no dot product for this type";
    if (problem->x.channel != 1 || problem->y.channel != 1) return "needs channels-last x and y";
    /* A copy has room after its end, and whatever a word takes from there meets a weight of 0. */
    const bool is_copy = word == WORD_I16 || problem->types[TENSOR_X] == DTYPE_COPIED_U8;
    if (!is_copy && problem->in_channels % word_terms(word) != 0)
        return "a group's input channels do not fill whole words";
    if (problem->types[TENSOR_Y] == CONVOY_BF16) return bf16_result_unsuited(problem);
    return problem->has_w_zero ? "takes no zero points of the filter" : NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **plan) {
    static const struct plan_functions functions = {.pack = pack, .run = run};
    const struct problem *problem = request->problem;
    const struct cpu_kernels *kernels = request->context->cpu.kernels;
    const enum word word = word_of(problem);
    struct direct_method method = {
        .kernel = kernels->word_gemm[word],
        .panels = panels_for_words(kernels, word),
        .cancel_zero_point = word == WORD_BYTES ? cancel_zero_point : NULL,
        .requantize = needs_requantizing(problem) ? kernels->requantize : NULL,
        .chunk_steps = most_steps(problem),
        .slab_width = SLAB_WIDTH,
        .block_rows = 96,
        .cycles_per_sum = (needs_requantizing(problem) ? 6 : 1.5) *
                          (double)(problem->groups * ceil_div(problem->out_channels, kernels->lanes)),
    };
    const int64_t joined = direct_joins_taps(problem, word) ? problem->axes[WIDTH].taps : 1;
    method.cycles_per_step = (double)problem->groups * cpu_gemm_cycles(kernels, problem->out_channels) *
                             cpu_word_cycles(word) *
                             (1 + 1.0 / (double)(panels_depth(&method.panels, problem) * joined));
    const convoy_status status = direct_plan_create(request, &functions, &method, plan);
    if (status != CONVOY_OK) return status;
    (*plan)->scratch_size = cpu_bias_size(problem);
    panels_describe(&method.panels, request->context, *plan);
    if (word == WORD_BYTES)
        (*plan)->packed_size =
            (size_t)tap_sums_offset((const struct direct_plan *)*plan, problem->groups, 0) * sizeof(float);
    return CONVOY_OK;
}

const struct solver cpu_word_gemm_solver = {
    .name = "cpu.word_gemm",
    .summary = "implicit GEMM with dot products of bf16 or integers",
    .revision = 1,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = default_configuration,
    .applicable = applicable,
    .plan = make_plan,
};

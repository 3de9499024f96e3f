/* The filter gradient for a handful of input channels, as in a network's first layer: the patches of a
 * segment of an output line, times its rows of dy. The patches overlap in their copy, so it is far smaller
 * than cpu.gemm_gradient's. x may have any layout. */
#include "solvers/cpu/direct/patches.h"

enum parameter { SEGMENT_PIXELS };

static const struct configuration configurations[] = {
    {"default", false, {128}}, {"short-segments", true, {64}}, {NULL, false, {0}}};

static void multiply(struct gemm_task *task) {
    const struct problem *problem = task->problem;
    const struct range pixels = gemm_block_rows(task->plan, task->block);
    const struct pixel first = problem_out_pixel(problem, pixels.begin);
    const float *y = (const float *)task->operands->y + pixel_offset(&problem->y, first);
    (void)patches_copy_line(task, first, range_count(pixels), (void *)task->scratch);
    gemm_accumulate(task, 0, (struct gemm_side){(void *)task->scratch, patch_step(problem)},
                    (struct gemm_side){y, problem->y.axis[WIDTH]}, range_count(pixels));
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    return patches_unsuited(context, problem, CONVOY_BACKWARD_FILTER);
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.run = gemm_run};
    static const struct gemm_method method = {.scratch_size = patches_size, .multiply = multiply};
    const struct problem *problem = request->problem;
    struct gemm_plan *plan = patches_start(request, &functions, &method, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->line_rows = problem->axes[WIDTH].out;
    plan->lines = problem_out_pixels(problem) / plan->line_rows;
    plan->block_rows = request->configuration->parameters[SEGMENT_PIXELS];

    const double product = cpu_outer_cycles(plan->family, patch_length(problem), problem->out_channels);
    const double lines = (double)(problem->axes[DEPTH].taps * problem->axes[HEIGHT].taps);
    const double cycles =
        (double)problem_out_pixels(problem) * (product + patch_cycles(problem)) +
        (double)gemm_block_count(plan) * (OUTER_STEPS * product + PATCH_LINE * lines + OUTER_CALL);
    const convoy_status status = gemm_share_sum(plan, request, SUMS_BY_PATCH, cycles);
    gemm_estimate(plan, request->context, cycles);
    return status;
}

const struct solver cpu_few_channels_gradient_solver = {
    .name = "cpu.few_channels_gradient",
    .summary = "the filter gradient from whole patches, for up to 8 input channels",
    .revision = 1,
    .error_bound = DIRECT_BOUND(GRADIENT_CHAIN),
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

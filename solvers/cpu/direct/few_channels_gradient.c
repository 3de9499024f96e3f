/* The filter gradient for a handful of input channels, as in a network's first layer: the patches of a
 * segment of an output line, times its rows of dy. x may have any layout.
 *
 * The segment's inputs are copied as [column][depth tap][height tap][channel], with zeros for padding. Each
 * patch is then contiguous, and neighbours overlap as they do in x, so the copy is far smaller than
 * cpu.gemm_gradient's. */
#include "solvers/cpu/engine/box.h"
#include "solvers/cpu/engine/gemm.h"

enum parameter { SEGMENT_PIXELS };
enum { MAX_CHANNELS = 8, MAX_STRIDE = 64, MAX_PATCH_LENGTH = 512 };

static const struct configuration configurations[] = {
    {"default", false, {128}}, {"short-segments", true, {64}}, {NULL, false, {0}}};

static int64_t column_floats(const struct problem *problem) {
    return problem->axes[DEPTH].taps * problem->axes[HEIGHT].taps * problem->in_channels;
}

static int64_t patch_length(const struct problem *problem) {
    return problem->axes[WIDTH].taps * column_floats(problem);
}

/* The floats from one patch to the next. */
static int64_t patch_step(const struct problem *problem) {
    return problem->axes[WIDTH].stride * column_floats(problem);
}

static size_t patches_size(const struct gemm_plan *plan) {
    return cpu_scratch_size(plan->block_rows * patch_step(plan->problem) + patch_length(plan->problem));
}

/* Of `count` outputs of one line, from `pixel` on. */
static void copy_patches(const struct gemm_task *task, struct pixel pixel, int64_t count) {
    const struct problem *problem = task->problem;
    const struct axis *axes = problem->axes;
    struct box box = {CONVOY_F32, CONVOY_F32, .pads = true};
    box.axes[AXES] =
        box_part((struct range){0, problem->in_channels}, problem->in_channels, problem->x.channel, 1);
    int64_t step = problem->in_channels;
    for (int a = HEIGHT; a >= DEPTH; step *= axes[a--].taps)
        box.axes[a] = (struct box_axis){axes[a].taps,       axis_input(&axes[a], pixel.at[a], 0),
                                        axes[a].dilation,   axes[a].in,
                                        problem->x.axis[a], step};
    const struct range columns = {axis_input(&axes[WIDTH], pixel.at[WIDTH], 0),
                                  axis_input(&axes[WIDTH], pixel.at[WIDTH] + count - 1, axes[WIDTH].taps)};
    box.axes[WIDTH] = box_part(columns, axes[WIDTH].in, problem->x.axis[WIDTH], step);
    box_load(task->plan->base.microkernels, NULL, &box,
             (const float *)task->operands->x + pixel.image * problem->x.batch, task->scratch);
}

static void multiply(struct gemm_task *task) {
    const struct problem *problem = task->problem;
    const struct range pixels = gemm_block_rows(task->plan, task->block);
    const struct pixel first = problem_out_pixel(problem, pixels.begin);
    const float *y = (const float *)task->operands->y + pixel_offset(&problem->y, first);
    copy_patches(task, first, range_count(pixels));
    gemm_accumulate(task, 0, (struct gemm_side){(void *)task->scratch, patch_step(problem)},
                    (struct gemm_side){y, problem->y.axis[WIDTH]}, range_count(pixels));
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited(context, problem, CONVOY_BACKWARD_FILTER);
    if (reason) return reason;
    if (problem->y.channel != 1) return "needs channels-last y";
    if (problem->groups != 1) return "needs a single group";
    if (problem->in_channels > MAX_CHANNELS) return "needs at most 8 input channels";
    if (problem->axes[WIDTH].dilation != 1) return "needs no dilation along the width";
    if (problem->axes[WIDTH].stride > MAX_STRIDE) return "the stride along the width is too long";
    if (patch_length(problem) > MAX_PATCH_LENGTH) return "the filter is too large";
    return NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.run = gemm_run};
    static const struct gemm_method method = {.scratch_size = patches_size, .multiply = multiply};
    const struct problem *problem = request->problem;
    struct gemm_plan *plan = gemm_start(request, sizeof *plan, &functions, &method,
                                        cpu_family(&request->context->cpu, FAMILY_f32), result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->chunks = chunking_of(1, patch_length(problem), MAX_PATCH_LENGTH, 1);
    plan->slabs = slabbing_of(1, problem->out_channels, problem->out_channels);
    plan->line_rows = problem->axes[WIDTH].out;
    plan->lines = problem_out_pixels(problem) / plan->line_rows;
    plan->block_rows = request->configuration->parameters[SEGMENT_PIXELS];

    const double product =
        cpu_outer_cycles(request->context, plan->family, patch_length(problem), problem->out_channels);
    const int64_t pieces = patch_step(problem) / (problem->x.channel == 1 ? problem->in_channels : 1);
    const double lines = (double)(problem->axes[DEPTH].taps * problem->axes[HEIGHT].taps);
    const double cycles =
        (double)problem_out_pixels(problem) * (product + PATCH_PIECE * (double)pieces) +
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

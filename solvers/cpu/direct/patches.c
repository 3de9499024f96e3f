#include "solvers/cpu/direct/patches.h"

#include "solvers/cpu/engine/box.h"

/* A patch is one running sum, so a longer one would cost accuracy. */
enum { MAX_CHANNELS = 8, MAX_STRIDE = 64 };

const char *patches_unsuited(const struct context *context, const struct problem *problem,
                             enum convoy_pass pass) {
    const char *reason = cpu_unsuited(context, problem, pass);
    if (reason) return reason;
    if (problem->y.channel != 1) return "needs channels-last y";
    if (problem->groups != 1) return "needs a single group";
    if (problem->in_channels > MAX_CHANNELS) return "needs at most 8 input channels";
    if (problem->axes[WIDTH].dilation != 1) return "needs no dilation along the width";
    if (problem->axes[WIDTH].stride > MAX_STRIDE) return "the stride along the width is too long";
    if (patch_length(problem) > MAX_PATCH_LENGTH) return "the filter is too large";
    return NULL;
}

static int64_t column_floats(const struct problem *problem) {
    return problem->axes[DEPTH].taps * problem->axes[HEIGHT].taps * problem->in_channels;
}

int64_t patch_length(const struct problem *problem) {
    return problem->axes[WIDTH].taps * column_floats(problem);
}

int64_t patch_step(const struct problem *problem) {
    return problem->axes[WIDTH].stride * column_floats(problem);
}

size_t patches_size(const struct gemm_plan *plan) {
    const struct problem *problem = plan->problem;
    const int64_t lines = min64(plan->block_rows, plan->block_rows / problem->axes[WIDTH].out + 2);
    return cpu_scratch_size(plan->block_rows * patch_step(problem) + lines * patch_length(problem));
}

double patch_cycles(const struct problem *problem) {
    const int64_t pieces = patch_step(problem) / (problem->x.channel == 1 ? problem->in_channels : 1);
    return PATCH_PIECE * (double)pieces;
}

struct gemm_plan *patches_start(const struct request *request, const struct plan_functions *functions,
                                const struct gemm_method *method, struct plan **result) {
    struct gemm_plan *plan = gemm_start(request, sizeof *plan, functions, method,
                                        cpu_family(&request->context->cpu, FAMILY_f32), result);
    if (plan) plan->chunks = chunking_of(1, patch_length(plan->problem), MAX_PATCH_LENGTH, 1);
    if (plan) plan->slabs = slabbing_of(1, plan->problem->out_channels, plan->problem->out_channels);
    return plan;
}

int64_t patches_copy_line(const struct gemm_task *task, struct pixel pixel, int64_t count, float *stage) {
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
             (const float *)task->operands->x + pixel.image * problem->x.batch, stage);
    return range_count(columns) * step;
}

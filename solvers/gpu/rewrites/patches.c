#include "solvers/gpu/rewrites/patches.h"

#include "base/arithmetic.h"
#include "solvers/gpu/engine/walk.h"

KERNEL_SOURCE(im2col);
KERNEL_SOURCE(col2im);

/* The problem along the folded axes alone, whose y is the patches. Its filter says where in a patch each tap
 * and channel lies. */
static struct problem folding_of(const struct problem *problem, int first_folded_axis) {
    struct problem folding = *problem;
    for (int a = 0; a < first_folded_axis; a++)
        folding.axes[a] = (struct axis){problem->axes[a].in, problem->axes[a].in, 1, 1, 1, 0};
    folding.out_channels =
        round_up(problem_taps(&folding) * problem->in_channels, run_length(element_type(problem)));
    problem_set_layout(&folding, TENSOR_Y, CONVOY_CHANNELS_LAST);
    problem_set_layout(&folding, TENSOR_W, CONVOY_CHANNELS_LAST);
    return folding;
}

int64_t gpu_patch_channels(const struct problem *problem, int first_folded_axis) {
    return folding_of(problem, first_folded_axis).out_channels;
}

struct gpu_patches gpu_patches_plan(struct kernels *kernels, const struct gpu *gpu,
                                    const struct problem *problem, int first_folded_axis) {
    const struct problem folding = folding_of(problem, first_folded_axis);
    const bool sums = problem->pass == CONVOY_BACKWARD_DATA;
    const enum convoy_dtype type = sums ? problem_sum_type(problem) : problem->types[TENSOR_X];
    const struct view x = view_of(problem, TENSOR_X);
    const int64_t runs = ceil_div(sums ? problem->in_channels : folding.out_channels, run_length(type));
    struct gpu_patches plan = {.arguments = {.walk = walk_of(&folding),
                                             .runs = divisor_of(runs),
                                             .is_vector = view_has_runs(&x, CHANNEL_AXIS, run_length(type))}};
    const int64_t items = runs * plan.arguments.walk.rows * plan.arguments.walk.phases.value;
    plan.arguments.items = (int)items;

    const double elements = (double)problem_out_pixels(&folding) * (double)folding.out_channels;
    const int64_t blocks = ceil_div(items, BLOCK_THREADS);
    const struct launch_cost cost = {
        .instructions =
            (double)items * PATCH_THREAD_INSTRUCTIONS +
            elements * PATCH_LOAD_INSTRUCTIONS / (plan.arguments.is_vector ? run_length(type) : 1),
        .bytes = tensor_bytes(problem, TENSOR_X) + elements * (double)dtype_size(type),
        .trips = launch_waves(gpu, blocks, gpu->max_unit_threads / BLOCK_THREADS)};
    plan.launch =
        (struct launch){kernels_add(kernels, sums ? &col2im_source : &im2col_source,
                                    "-DELEMENT=%d -DHAS_LONG_STRIDES=%d", type, has_long_strides(&folding)),
                        blocks, BLOCK_THREADS, 0, launch_seconds(gpu, cost)};
    return plan;
}

void gpu_patches_run(const struct gpu_patches *plan, const struct problem *problem,
                     const struct operands *operands, void *patches) {
    struct patch_arguments arguments = plan->arguments;
    if (problem->pass == CONVOY_BACKWARD_DATA) {
        arguments.from = patches;
        arguments.epilogue = epilogue_of(problem, arguments.is_vector, operands);
    } else {
        arguments.from = operands->x;
        arguments.epilogue.out = patches;
        arguments.is_vector &= is_aligned(operands->x);
    }
    launch_run(&plan->launch, operands->team.stream, &arguments, sizeof arguments);
}

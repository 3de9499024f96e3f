#include "solvers/gpu/engine/bias_gradient.h"

#include "base/arithmetic.h"

KERNEL_SOURCE(bias_gradient);

enum { MOST_LANES = 16 };

/* Neighbouring threads take neighbouring runs of a pixel if those are contiguous, and else pixels. */
static struct bias_arguments describe_image(const struct problem *problem) {
    const int run = run_length(problem->types[summed_tensor(problem)]);
    struct view view = view_of(problem, summed_tensor(problem));
    view.extent[CHANNEL_AXIS] *= view.extent[GROUP_AXIS];
    view.extent[GROUP_AXIS] = 1;
    const int64_t runs = ceil_div(view.extent[CHANNEL_AXIS], run);
    const int64_t lanes = view.stride[CHANNEL_AXIS] == 1 ? min64(1 << shift_for(runs), MOST_LANES) : 1;
    struct bias_arguments arguments = {.batch_stride = view.stride[BATCH_AXIS],
                                       .channel_stride = view.stride[CHANNEL_AXIS],
                                       .lanes = divisor_of(lanes),
                                       .slabs = divisor_of(ceil_div(runs, lanes)),
                                       .channels = (int)view.extent[CHANNEL_AXIS],
                                       .pixels = (int)(view_elements(&view) / view.extent[CHANNEL_AXIS]),
                                       .is_vector = view_has_runs(&view, CHANNEL_AXIS, run)};
    for (int a = 0; a < AXES; a++) {
        arguments.extents[a] = divisor_of(view.extent[FIRST_SPATIAL_AXIS + a]);
        arguments.strides[a] = view.stride[FIRST_SPATIAL_AXIS + a];
    }
    return arguments;
}

struct gpu_bias_gradient gpu_bias_gradient_plan(struct kernels *kernels, const struct gpu *gpu,
                                                const struct problem *problem, size_t workspace_limit) {
    if (problem->pass != CONVOY_BACKWARD_FILTER || problem->bias == BIAS_NONE)
        return (struct gpu_bias_gradient){0};
    struct gpu_bias_gradient gradient = {.arguments = describe_image(problem)};
    struct bias_arguments *arguments = &gradient.arguments;
    const enum convoy_dtype type = problem->types[summed_tensor(problem)];
    const enum convoy_dtype sum_type = problem_sum_type(problem);

    const int64_t sweep = BIAS_PIXELS_AT_ONCE * BLOCK_THREADS / arguments->lanes.value;
    const int64_t wanted = ceil_div((int64_t)gpu->compute_units * BIAS_RESIDENTS, arguments->slabs.value);
    const int64_t most = reduction_most_parts(arguments->channels, sum_type, workspace_limit);
    const int64_t sweeps = ceil_div(ceil_div(arguments->pixels, sweep), clamp64(wanted, 1, most));
    arguments->block_pixels = (int)(sweeps * sweep);
    const int64_t parts = ceil_div(arguments->pixels, arguments->block_pixels);
    if (parts > 1) {
        const struct view channels = {{1, 1, 1, 1, 1, arguments->channels}, {[VIEW_RANK - 1] = 1}};
        gradient.reduction = reduction_plan(kernels, gpu, &channels, sum_type, parts);
    }

    const double bytes = tensor_bytes(problem, summed_tensor(problem));
    gradient.launch = (struct launch){
        kernels_add(kernels, &bias_gradient_source, "-DELEMENT=%d", type), parts * arguments->slabs.value,
        BLOCK_THREADS, BLOCK_THREADS * (size_t)run_length(type) * dtype_size(sum_type),
        launch_seconds(gpu, (struct launch_cost){.instructions = bytes / CHUNK_BYTES * BIAS_RUN_INSTRUCTIONS,
                                                 .bytes = bytes,
                                                 .trips = (double)sweeps})};
    return gradient;
}

void gpu_bias_gradient_run(const struct gpu_bias_gradient *gradient, const struct problem *problem,
                           const struct operands *operands) {
    if (!gradient->launch.kernel) return;
    const struct gpu_epilogue parts = {.out = operands->workspace, .type = (int)problem_sum_type(problem)};
    const struct gpu_epilogue result = {.out = operands->bias_gradient, .type = (int)problem->bias_type};
    struct bias_arguments arguments = gradient->arguments;
    arguments.image = operand_of(operands, summed_tensor(problem));
    arguments.is_vector &= is_aligned(arguments.image);
    arguments.epilogue = gradient->reduction.launch.kernel ? parts : result;
    launch_run(&gradient->launch, operands->team.stream, &arguments, sizeof arguments);
    reduction_run(&gradient->reduction, operands->team.stream, operands->workspace, result);
}

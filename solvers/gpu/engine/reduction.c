#include "solvers/gpu/engine/reduction.h"

#include <math.h>

#include "base/arithmetic.h"
#include "base/memory.h"

KERNEL_SOURCE(reduce);

enum {
    LAST_AXIS = TENSOR_AXES - 1,
    LARGEST_TEAM_SHIFT = 6,
    SHORT_SUM = 64 /* of parts in one thread, which keeps it quick */
};

int64_t reduction_most_parts(int64_t elements, enum convoy_dtype sum_type, size_t workspace_limit) {
    if (elements > MAX_COUNT) return 0;
    const size_t usable = workspace_limit / CACHE_LINE * CACHE_LINE;
    const size_t parts = usable / ((size_t)elements * dtype_size(sum_type));
    return parts < MAX_COUNT ? (int64_t)parts : MAX_COUNT;
}

struct view channels_last_result(const struct problem *problem) {
    const struct view view = view_of(problem, problem_result(problem));
    struct view moved = view;
    for (int a = 0; a < AXES; a++) {
        moved.extent[CHANNEL_AXIS + a] = view.extent[FIRST_SPATIAL_AXIS + a];
        moved.stride[CHANNEL_AXIS + a] = view.stride[FIRST_SPATIAL_AXIS + a];
    }
    moved.extent[LAST_AXIS] = view.extent[CHANNEL_AXIS];
    moved.stride[LAST_AXIS] = view.stride[CHANNEL_AXIS];
    if (problem->pass != CONVOY_BACKWARD_FILTER) {
        moved.extent[LAST_AXIS] *= problem->groups;
        moved.extent[GROUP_AXIS] = 1;
    }
    return moved;
}

/* Threads share a run's parts until they fill the device, and each has a short sum. */
static int choose_team_shift(const struct gpu *gpu, int64_t runs, int64_t parts) {
    const int64_t room = (int64_t)gpu->compute_units * gpu->max_unit_threads / 2;
    int shift = 0;
    while (shift < LARGEST_TEAM_SHIFT &&
           (parts >> shift > SHORT_SUM || (parts >> shift >= 4 && runs << shift < room)))
        shift++;
    return shift;
}

struct reduction reduction_plan(struct kernels *kernels, const struct gpu *gpu, const struct view *result,
                                enum convoy_dtype sum_type, int64_t parts) {
    const int64_t elements = view_elements(result);
    const int64_t channels = result->extent[LAST_AXIS];
    const int64_t line_runs = ceil_div(channels, run_length(sum_type));
    const int64_t runs = elements / channels * line_runs;
    const int team_shift = choose_team_shift(gpu, runs, parts);
    struct reduction reduction = {
        .launch = {kernels_add(kernels, &reduce_source, "-DELEMENT=%d", sum_type),
                   ceil_div(runs, BLOCK_THREADS >> team_shift), BLOCK_THREADS,
                   .shared_bytes = BLOCK_THREADS * CHUNK_BYTES},
        .arguments = {.epilogue.is_vector = view_has_runs(result, LAST_AXIS, run_length(sum_type)),
                      .part_stride = elements,
                      .runs = (int)runs,
                      .channels = (int)channels,
                      .part_count = (int)parts,
                      .team_shift = team_shift},
        .parts_size = workspace_part(parts * elements, sum_type)};
    for (int a = 0; a < TENSOR_AXES; a++) {
        reduction.arguments.extents[a] = divisor_of(a == LAST_AXIS ? line_runs : result->extent[a]);
        reduction.arguments.strides[a] = result->stride[a];
    }

    const size_t written = result->stride[LAST_AXIS] == 1 ? dtype_size(sum_type) : GPU_SECTOR_BYTES;
    const struct launch_cost cost = {
        .instructions = (double)runs * REDUCTION_RUN_INSTRUCTIONS,
        .bytes = (double)reduction.parts_size + (double)elements * (double)written,
        .trips = launch_waves(gpu, reduction.launch.blocks, REDUCTION_RESIDENTS) *
                 (REDUCTION_BLOCK_TRIPS + ldexp((double)parts, -team_shift) * REDUCTION_PART_TRIPS)};
    reduction.launch.seconds = launch_seconds(gpu, cost);
    return reduction;
}

void reduction_run(const struct reduction *reduction, struct gpu_stream *stream, const void *parts,
                   struct gpu_epilogue epilogue) {
    if (!reduction->launch.kernel) return;
    struct reduce_arguments arguments = reduction->arguments;
    epilogue.is_vector =
        arguments.epilogue.is_vector && is_aligned(epilogue.out) && is_aligned(epilogue.residual);
    arguments.parts = parts;
    arguments.epilogue = epilogue;
    launch_run(&reduction->launch, stream, &arguments, sizeof arguments);
}

#include "solvers/gpu/engine/copy.h"

#include "base/arithmetic.h"

KERNEL_SOURCE(copy);

/* A side of a tile is at most as long as a block has threads. */
enum { LONGEST_SHIFT = 8, SHORTEST_SHIFT = COPY_TILE_SHIFT - LONGEST_SHIFT };

/* Sorts the axes by their strides in the result, and joins those that continue each other on both sides. */
static int list_axes(const struct view *from, const struct view *to, struct copy_axis *axes) {
    int count = 0;
    for (int i = 0; i < VIEW_RANK; i++) {
        if (from->extent[i] == 1) continue;
        int at = count++;
        for (; at > 0 && abs64(axes[at - 1].to) > abs64(to->stride[i]); at--) axes[at] = axes[at - 1];
        axes[at] =
            (struct copy_axis){.extent = from->extent[i], .from = from->stride[i], .to = to->stride[i]};
    }
    int joined = 0;
    for (int i = 0; i < count; i++) {
        struct copy_axis *last = joined > 0 ? &axes[joined - 1] : NULL;
        if (last && axes[i].from == last->from * last->extent && axes[i].to == last->to * last->extent)
            last->extent *= axes[i].extent;
        else
            axes[joined++] = axes[i];
    }
    for (int i = joined; i < TENSOR_AXES; i++) axes[i] = (struct copy_axis){.extent = 1};
    return joined;
}

/* Makes the axis along which the source is densest the second, unless it is the first. */
static bool choose_second_axis(struct copy_axis *axes, int count) {
    int densest = 0;
    for (int i = 1; i < count; i++)
        if (axes[i].from != 0 && abs64(axes[i].from) < abs64(axes[densest].from)) densest = i;
    if (densest == 0) return false;
    const struct copy_axis second = axes[1];
    axes[1] = axes[densest];
    axes[densest] = second;
    return true;
}

static int64_t tiles_with(const struct copy_axis *axes, int shift) {
    return ceil_div(axes[0].extent, 1 << shift) * ceil_div(axes[1].extent, 1 << (COPY_TILE_SHIFT - shift));
}

/* A square tile sweeps both sides well, so another must save a quarter of the blocks. */
static int choose_shift(const struct copy_axis *axes) {
    const int square = COPY_TILE_SHIFT / 2;
    int best = square;
    for (int shift = SHORTEST_SHIFT; shift <= LONGEST_SHIFT; shift++)
        if (tiles_with(axes, shift) < tiles_with(axes, best)) best = shift;
    return 4 * tiles_with(axes, best) <= 3 * tiles_with(axes, square) ? best : square;
}

struct gpu_copy copy_plan(struct kernels *kernels, const struct gpu *gpu, struct typed_view from,
                          struct typed_view to) {
    struct gpu_copy copy = {.launch = {.blocks = 1, .threads = BLOCK_THREADS}};
    struct copy_axis *axes = copy.arguments.axes;
    copy.arguments.reads_across = choose_second_axis(axes, list_axes(&from.view, &to.view, axes));
    const int shift = copy.arguments.shift = choose_shift(axes);
    const int shifts[TENSOR_AXES] = {shift, COPY_TILE_SHIFT - shift};
    for (int a = 0; a < TENSOR_AXES; a++) {
        const int64_t blocks = ceil_div(axes[a].extent, 1 << shifts[a]);
        axes[a].blocks = divisor_of(min64(blocks, INT32_MAX));
        copy.launch.blocks *= blocks;
    }

    copy.launch.kernel = kernels_add(kernels, &copy_source, "-DELEMENT=%d -DTO=%d", from.type, to.type);
    copy.launch.shared_bytes = (((size_t)1 << shift) + 1) * (from.type == CONVOY_F64 ? 8 : 4) << shifts[1];
    const double elements = (double)view_elements(&from.view);
    copy.launch.seconds = launch_seconds(
        gpu, (struct launch_cost){
                 .instructions = (double)copy.launch.blocks * (COPY_ELEMENT_INSTRUCTIONS << COPY_TILE_SHIFT),
                 .bytes = elements * (double)(dtype_size(from.type) + dtype_size(to.type)),
                 .trips = launch_waves(gpu, copy.launch.blocks, gpu->max_unit_threads / BLOCK_THREADS)});
    return copy;
}

void copy_run(const struct gpu_copy *copy, struct gpu_stream *stream, const void *from, void *to) {
    if (!copy->launch.kernel) return;
    struct copy_arguments arguments = copy->arguments;
    arguments.from = from;
    arguments.to = to;
    launch_run(&copy->launch, stream, &arguments, sizeof arguments);
}

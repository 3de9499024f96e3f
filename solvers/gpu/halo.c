/* Layers whose groups have up to 64 channels, on mma.sync. An implicit GEMM would fetch x once for each tap,
 * which so few channels do not repay. Here a box of it stays in shared memory, and the filter in registers.
 * A first layer, or *stem*, differs only in how its box is laid out: see kernels/gpu/stem.h. */
#include <math.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "solvers/gpu/engine/plan.h"
#include "solvers/gpu/engine/tile.h"
#include "solvers/gpu/engine/walk.h"

KERNEL_SOURCE(halo);
KERNEL_SOURCE(halo_gradient);

enum parameter { MOST_BOX_PIXELS };

static const struct configuration configurations[] = {
    {"default", false, {256}}, {"small-boxes", true, {128}}, {NULL, false, {0}}};

enum {
    SIDE = 16,
    RUN = 8,
    WARP = 32,
    NARROW_SLAB = 32,
    MOST_CHANNELS = 64,
    MOST_STEM_STRIDE = 4,
    MOST_FILTER_TILES = 36,  /* in a warp, at four registers each */
    MOST_GRADIENT_TILES = 20 /* likewise, at eight */
};

struct halo_plan {
    struct gpu_plan gpu;
    struct launch launch;
    struct halo_arguments arguments;
};

static void launch(const struct plan *base, const struct operands *operands) {
    const struct halo_plan *plan = (const struct halo_plan *)base;
    const struct problem *problem = &base->problem;
    struct halo_arguments arguments = plan->arguments;
    arguments.source = operand_of(operands, problem_source(problem));
    arguments.other = operand_of(operands, problem_other(problem));
    arguments.is_vector &= is_aligned(arguments.source);
    arguments.is_other_vector &= is_aligned(arguments.other);
    arguments.epilogue = gpu_plan_epilogue(&plan->gpu, arguments.epilogue.is_vector, operands);
    launch_run(&plan->launch, operands->team.stream, &arguments, sizeof arguments);
}

/* ---- Sharing out the filter ---- */

struct method {
    int slab_groups, group_units;  /* a unit is a warp's share of a group */
    int term_tiles, channel_tiles; /* of a unit; the channels are the target's */
    int threads, resident;
    int source_channels, target_channels; /* of the slab */
};

/* That a pixel of a stem has in shared memory, or 0 in another layer. Two pixels can share a chunk if each
 * window starts with one. */
static int stem_channels(const struct problem *problem) {
    const struct axis *width = &problem->axes[WIDTH];
    if (problem->in_channels >= RUN) return 0;
    return problem->in_channels <= RUN / 2 && width->stride % 2 == 0 && width->dilation == 1 ? RUN / 2 : RUN;
}

/* Of so many neighbouring pixels of the source, in runs of a pixel's channels or, in a stem, in chunks. */
static int64_t cells_of(const struct problem *problem, int64_t pixels) {
    return stem_channels(problem) == RUN / 2 ? ceil_div(pixels, 2) : pixels;
}

/* False if the registers do not hold it. */
static bool share_out(const struct problem *problem, struct method *method) {
    const bool is_backward = problem->pass == CONVOY_BACKWARD_DATA;
    const int64_t sources = round_up(is_backward ? problem->out_channels : problem->in_channels, RUN);
    const int64_t targets = is_backward ? problem->in_channels : problem->out_channels;
    int groups = NARROW_SLAB / RUN;
    while (groups > 1 && (problem->groups % groups != 0 || groups * max64(sources, targets) > NARROW_SLAB))
        groups /= 2;
    const int terms = (int)ceil_div(
        problem->axes[HEIGHT].taps * cells_of(problem, problem->axes[WIDTH].taps) * sources, SIDE);
    const int channels = (int)ceil_div(targets, SIDE);
    *method = (struct method){
        groups, 1, terms, channels, HALO_THREADS, 2, groups * (int)sources, groups * (int)targets};

    if (problem->pass != CONVOY_BACKWARD_FILTER) {
        method->channel_tiles = channels > 1 && 2 * terms <= MOST_FILTER_TILES ? 2 : 1;
        method->group_units = 1 << shift_for(ceil_div(channels, method->channel_tiles));
        if (terms * method->channel_tiles <= MOST_FILTER_TILES / 3) method->resident = 3;
        return terms <= MOST_FILTER_TILES;
    }
    for (; method->resident > 0; method->resident--, method->threads *= 2) {
        method->group_units = method->threads / WARP / groups;
        method->term_tiles = (int)ceil_div(terms, method->group_units);
        if (method->term_tiles * channels <= MOST_GRADIENT_TILES) return true;
    }
    return false;
}

static int result_columns(const struct method *method) {
    return method->target_channels > NARROW_SLAB ? MOST_CHANNELS : NARROW_SLAB;
}

/* ---- Boxes ---- */

/* `box_width` is that of the target's box. */
static struct halo_box box_of(int channels, int64_t height, int64_t width, int64_t box_width) {
    const int64_t pixel = channels / RUN | 1;
    const int64_t line = box_width * pixel + round_up((width - box_width) * pixel, 8);
    const int64_t bytes = saturating_multiply(height, line * CHUNK_BYTES);
    if (bytes > MAX_COUNT) return (struct halo_box){.bytes = MAX_COUNT};
    return (struct halo_box){
        divisor_of(channels / RUN), divisor_of(width),       (int)(height * width) * channels / RUN,
        (int)pixel * CHUNK_BYTES,   (int)line * CHUNK_BYTES, (int)bytes,
        (int)pixel * CHUNK_BYTES,   (int)line * CHUNK_BYTES};
}

static void set_boxes(struct halo_arguments *arguments, const struct problem *problem,
                      const struct method *method, int64_t height, int64_t width) {
    const struct axis *axes = problem->axes;
    arguments->box_height = (int)height;
    arguments->box_pixels = (int)(height * width);
    arguments->target_box = box_of(method->target_channels, height, width, width);
    const int64_t lines =
        (height - 1) * axes[HEIGHT].stride + (axes[HEIGHT].taps - 1) * axes[HEIGHT].dilation + 1;
    const int64_t pixels =
        (width - 1) * axes[WIDTH].stride + (axes[WIDTH].taps - 1) * axes[WIDTH].dilation + 1;
    arguments->source_box = box_of(method->source_channels, lines, cells_of(problem, pixels), width);
    arguments->source_box.column_step *= (int)cells_of(problem, axes[WIDTH].stride);
    arguments->source_box.line_step *= (int)axes[HEIGHT].stride;
}

/* As the kernels lay it out. */
static int64_t shared_bytes(const struct halo_arguments *arguments, const struct method *method,
                            bool is_filter) {
    const int64_t source = arguments->source_box.bytes;
    if (is_filter) return HALO_START + 2 * (source + arguments->target_box.bytes);
    const int64_t sums = HALO_ROUND_PIXELS * result_columns(method) * (int64_t)sizeof(float);
    const int64_t columns = method->slab_groups * method->group_units * method->channel_tiles * SIDE;
    const int64_t filter = columns * (2 * method->term_tiles + 1) * CHUNK_BYTES;
    return HALO_START + HALO_ROUND_PIXELS * (int64_t)sizeof(index64) + max64(sums + 2 * source, filter);
}

/* Of one box, for the whole device. */
static double box_seconds(const struct gpu *gpu, const struct halo_arguments *arguments,
                          const struct method *method, bool is_filter) {
    const double pixels = (double)round_up(arguments->box_pixels, is_filter ? SIDE : HALO_ROUND_PIXELS);
    const double steps = pixels / SIDE * method->slab_groups * method->group_units;
    const double products = steps * method->term_tiles * method->channel_tiles * SIDE * SIDE * SIDE;
    const double fragments = steps * (method->term_tiles + (is_filter ? method->channel_tiles : 0));
    const double chunks = arguments->source_box.chunks + (is_filter ? arguments->target_box.chunks : 0);
    const double results = is_filter ? 0 : pixels * result_columns(method);
    const struct gpu_peaks peaks = gpu_peaks_of(gpu);
    return fmax(products / peaks.matrix, fragments * HALO_FRAGMENT_INSTRUCTIONS / peaks.f32) +
           (chunks * HALO_CHUNK_INSTRUCTIONS + results * RESULT_INSTRUCTIONS) / peaks.f32;
}

/* Tries even cuts of the target. Those that cost a resident block are the last choice. False if none fits. */
static bool choose_boxes(struct halo_arguments *arguments, const struct request *request,
                         const struct method *method) {
    const struct gpu *gpu = &request->context->gpu;
    const struct problem *problem = request->problem;
    const bool is_filter = problem->pass == CONVOY_BACKWARD_FILTER;
    const struct view target = view_of(problem, problem_target(problem));
    const int64_t *extents = target.extent + FIRST_SPATIAL_AXIS;
    struct halo_arguments trial = *arguments;
    double best_seconds = INFINITY;
    for (int64_t pixels = request->configuration->parameters[MOST_BOX_PIXELS]; pixels > 0;
         pixels -= HALO_ROUND_PIXELS)
        for (int64_t most_width = RUN; most_width <= pixels; most_width *= 2) {
            const int64_t width = even_part(extents[WIDTH], most_width);
            const int64_t height = even_part(extents[HEIGHT], pixels / width);
            set_boxes(&trial, problem, method, height, width);
            const int64_t bytes = shared_bytes(&trial, method, is_filter);
            const double seconds =
                (double)(ceil_div(extents[WIDTH], width) * ceil_div(extents[HEIGHT], height)) *
                box_seconds(gpu, &trial, method, is_filter) *
                (bytes > shared_room(request->context, method->resident) ? HALO_CROWDED_SLOWDOWN : 1);
            if (bytes > gpu->max_block_shared_bytes || seconds >= best_seconds) continue;
            best_seconds = seconds;
            *arguments = trial;
        }
    return best_seconds < INFINITY;
}

/* ---- Planning ---- */

static const struct kernel *add_kernel(struct kernels *kernels, const struct request *request,
                                       const struct method *method) {
    const struct problem *problem = request->problem;
    const int64_t taps = problem->axes[WIDTH].taps;
    char source[OPTIONS_CAPACITY / 4] = "-DSTEM_CHANNELS=0";
    if (stem_channels(problem))
        (void)snprintf(source, sizeof source, "-DSTEM_CHANNELS=%d -DLINE_RUNS=%d -DHAS_ODD_TAPS=%d",
                       stem_channels(problem), (int)cells_of(problem, taps),
                       cells_of(problem, taps + 1) == cells_of(problem, taps));
    if (problem->pass == CONVOY_BACKWARD_FILTER)
        return kernels_add(kernels, &halo_gradient_source,
                           "-DELEMENT=%d -DROW_TILES=%d -DCOLUMN_TILES=%d -DTHREADS=%d -DRESIDENT=%d "
                           "-DHAS_LONG_STRIDES=0 -DSTRETCH_TERMS=%d %s",
                           element_type(problem), method->channel_tiles, method->term_tiles, method->threads,
                           method->resident, longest_stretch(request->context, element_type(problem)),
                           source);
    return kernels_add(kernels, &halo_source,
                       "-DELEMENT=%d -DSLICES=%d -DCOLUMN_TILES=%d -DUNITS=%d -DCOLUMNS=%d -DRESIDENT=%d "
                       "-DHAS_LONG_STRIDES=0 %s",
                       element_type(problem), method->term_tiles, method->channel_tiles,
                       method->slab_groups * method->group_units, result_columns(method), method->resident,
                       source);
}

/* The blocks just fill the device, since each loads the filter or writes a whole part of its gradient. */
static const char *plan_grid(struct halo_plan *plan, const struct request *request,
                             const struct method *method) {
    const struct gpu *gpu = &request->context->gpu;
    const struct problem *problem = request->problem;
    const bool is_filter = problem->pass == CONVOY_BACKWARD_FILTER;
    struct halo_arguments *arguments = &plan->arguments;
    const int64_t bytes = shared_bytes(arguments, method, is_filter);
    int resident = method->resident;
    while (resident > 1 && bytes > shared_room(request->context, resident)) resident--;
    const int64_t boxes = arguments->walk.rows;
    int64_t sharing = clamp64((int64_t)gpu->compute_units * resident / arguments->slabs.value, 1, boxes);
    if (is_filter) {
        const struct view result = channels_last_result(problem);
        const int64_t most =
            reduction_most_parts(view_elements(&result), CONVOY_F32, request->workspace_limit);
        if (most == 0) return lack_of_workspace;
        sharing = min64(sharing, most);
        plan->gpu.reduction = reduction_plan(&plan->gpu.kernels, gpu, &result, CONVOY_F32, sharing);
    }
    arguments->box_step = (int)sharing;

    const int64_t blocks = sharing * arguments->slabs.value;
    const double turns = (double)ceil_div(boxes, sharing);
    const struct launch_cost cost = {
        .unit_seconds = (double)round_up(blocks, gpu->compute_units) * (turns + HALO_FILTER_BOXES) *
                        box_seconds(gpu, arguments, method, is_filter),
        .bytes = problem_bytes(problem) + scattered_bytes(problem) + (double)plan->gpu.reduction.parts_size,
        .trips = launch_waves(gpu, blocks, resident) * (HALO_BLOCK_TRIPS + HALO_BOX_TRIPS * turns)};
    plan->launch = (struct launch){add_kernel(&plan->gpu.kernels, request, method), blocks, method->threads,
                                   (size_t)bytes, launch_seconds(gpu, cost)};
    plan->gpu.base.run_seconds = plan->launch.seconds;
    return grid_unsuited(gpu, blocks);
}

static const char *unsuited(const struct context *context, const struct problem *problem) {
    const char *reason = gpu_unsuited_walk(context, problem);
    if (reason) return reason;
    if (!has_mma(context)) return "needs mma.sync";
    if (dtype_size(element_type(problem)) != 2) return "needs both inputs in f16 or bf16";
    if (max64(problem->in_channels, problem->out_channels) > MOST_CHANNELS ||
        problem->out_channels % RUN != 0)
        return "needs groups of up to 64 channels, in multiples of 8";
    if (problem_taps(problem) == 1 || problem->axes[DEPTH].taps > 1)
        return "needs several taps, but one along the depth";
    if (problem->pass != CONVOY_FORWARD && !tensor_has_runs(problem, TENSOR_Y, CHANNEL_AXIS))
        return "needs its inputs channels-last";
    if (has_long_strides(problem)) return "a tensor spans over 2^31 elements";
    return share_out(problem, &(struct method){0}) ? NULL : "the filter does not fit the registers";
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = unsuited(context, problem);
    if (reason) return reason;
    if (problem->in_channels % RUN != 0) return "needs groups of up to 64 channels, in multiples of 8";
    for (int a = 0; a < AXES; a++)
        if (problem->axes[a].stride > 1) return "takes no stride";
    return tensor_has_runs(problem, problem_source(problem), CHANNEL_AXIS) ? NULL
                                                                           : "needs its inputs channels-last";
}

static const char *stem_applicable(const struct context *context, const struct problem *problem) {
    const char *reason = unsuited(context, problem);
    if (reason) return reason;
    if (problem->pass == CONVOY_BACKWARD_DATA) return "has no backward-data pass";
    if (problem->groups > 1 || !stem_channels(problem))
        return "needs a single group of up to 7 input channels";
    return max64(problem->axes[HEIGHT].stride, problem->axes[WIDTH].stride) > MOST_STEM_STRIDE
               ? "takes no stride over 4"
               : NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    const struct problem *given = request->problem;
    struct method method;
    (void)share_out(given, &method);
    struct halo_plan *plan = gpu_plan_create(request, sizeof *plan, launch, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    const struct problem problem = gpu_plan_packing(&plan->gpu, &request->context->gpu, false);
    struct halo_arguments *arguments = &plan->arguments;
    *arguments = (struct halo_arguments){
        .epilogue.is_vector = tensor_has_runs(&problem, problem_result(&problem), CHANNEL_AXIS),
        .slabs = divisor_of(problem.groups / method.slab_groups),
        .group_units = divisor_of(method.group_units),
        .slab_groups = method.slab_groups,
        .is_vector = true,
        .is_other_vector = problem.pass != CONVOY_BACKWARD_DATA &&
                           tensor_has_runs(&problem, problem_other(&problem), CHANNEL_AXIS)};
    if (!choose_boxes(arguments, request, &method))
        return decline(request, "the halo does not fit shared memory");
    arguments->walk = walk_in_strips(&problem, arguments->box_height, arguments->target_box.width.value);
    return gpu_plan_finish(&plan->gpu, request, plan_grid(plan, request, &method));
}

const struct solver gpu_halo_solver = {
    .name = "gpu.halo",
    .summary = "groups of up to 64 channels, with a box of x in shared memory and the filter in registers",
    .revision = 2,
    .error_bound = PROMISED_BOUND,
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

const struct solver gpu_stem_solver = {
    .name = "gpu.stem",
    .summary = "first layers, with a box of x in shared memory and the filter in registers",
    .revision = 1,
    .traits = TRAIT_ON_REQUEST,
    .error_bound = PROMISED_BOUND,
    .configurations = configurations,
    .applicable = stem_applicable,
    .plan = make_plan,
};

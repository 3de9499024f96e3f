/* Winograd's F(4x4, 3x3) in f32, for the forward pass and backward data. Tiles are transformed into the
 * workspace, multiplied as a 1x1 layer that has a group for each sample, and transformed back. */
#include "base/arithmetic.h"
#include "solvers/gpu/engine/plan.h"
#include "solvers/gpu/engine/product.h"
#include "solvers/gpu/engine/walk.h"

KERNEL_SOURCE(winograd);

enum { SAMPLES = WINOGRAD_POINTS * WINOGRAD_POINTS, RUN = 4, LEAST_CHANNELS = 4 };

struct transform_launch {
    struct launch launch;
    struct winograd_arguments arguments;
};

struct winograd_plan {
    struct gpu_plan gpu;
    struct transform_launch filter, source, target;
    struct problem samples; /* of the tiles of one round */
    struct gpu_product product;
    size_t sums_offset; /* in the workspace, after the source's samples */
};

static void pack(const struct plan *base, const void *w, void *packed, const struct team *team) {
    const struct transform_launch *filter = &((const struct winograd_plan *)base)->filter;
    struct winograd_arguments arguments = filter->arguments;
    arguments.from = w;
    arguments.epilogue.out = packed;
    launch_run(&filter->launch, team->stream, &arguments, sizeof arguments);
}

static void launch(const struct plan *base, const struct operands *operands) {
    const struct winograd_plan *plan = (const struct winograd_plan *)base;
    const struct gpu_epilogue sums = {.out = (char *)operands->workspace + plan->sums_offset,
                                      .type = TYPE_F32,
                                      .is_vector = plan->product.has_runs};
    struct winograd_arguments source = plan->source.arguments;
    source.from = operand_of(operands, problem_source(&base->problem));
    source.is_vector &= is_aligned(source.from);
    source.epilogue.out = operands->workspace;
    struct winograd_arguments target = plan->target.arguments;
    target.from = sums.out;
    target.epilogue = epilogue_of(&base->problem, target.epilogue.is_vector, operands);
    for (int64_t first = 0; first < source.walk.rows; first += plan->samples.batch) {
        source.first_row = target.first_row = (int)first;
        launch_run(&plan->source.launch, operands->team.stream, &source, sizeof source);
        product_launch(&plan->product, operands->team.stream, operands->workspace, operands->w, sums);
        launch_run(&plan->target.launch, operands->team.stream, &target, sizeof target);
    }
}

/* Each tile is an image of one pixel. Channels are padded with zeros to whole runs. */
static struct problem problem_of_samples(const struct problem *problem, const struct walk *walk,
                                         int64_t tiles) {
    struct problem samples = {.pass = CONVOY_FORWARD,
                              .types = {CONVOY_F32, CONVOY_F32, CONVOY_F32},
                              .bias_type = CONVOY_F32,
                              .batch = tiles,
                              .groups = SAMPLES * problem->groups,
                              .in_channels = round_up(walk->source_channels.value, RUN),
                              .out_channels = round_up(walk->target_channels, RUN)};
    for (int a = 0; a < AXES; a++) samples.axes[a] = (struct axis){1, 1, 1, 1, 1, 0};
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
        problem_set_layout(&samples, tensor, CONVOY_CHANNELS_LAST);
    return samples;
}

/* Between one of the problem's tensors and one of the samples'. */
static struct transform_launch plan_transform(struct winograd_plan *plan, const struct gpu *gpu,
                                              const struct walk *walk, enum tensor tensor) {
    static const int stages[TENSORS] = {WINOGRAD_SOURCE, WINOGRAD_FILTER, WINOGRAD_TARGET};
    const struct problem *problem = &plan->gpu.base.problem;
    const struct view view = view_of(&plan->samples, tensor);
    const int line_axis = tensor == TENSOR_W ? FILTER_OUT_AXIS : BATCH_AXIS;
    const int64_t group_stride = view.stride[tensor == TENSOR_W ? FILTER_GROUP_AXIS : GROUP_AXIS];
    const int64_t items = view_elements(&view) / SAMPLES / RUN;
    const int64_t blocks = ceil_div(items, WINOGRAD_THREADS);
    const struct launch_cost cost = {.instructions = (double)items * WINOGRAD_THREAD_INSTRUCTIONS,
                                     .bytes = WINOGRAD_SAMPLE_BYTES * tensor_bytes(&plan->samples, tensor),
                                     .trips = WINOGRAD_BLOCK_TRIPS *
                                              launch_waves(gpu, blocks, WINOGRAD_RESIDENTS)};
    return (struct transform_launch){
        {kernels_add(&plan->gpu.kernels, &winograd_source, "-DELEMENT=%d -DSTAGE=%d -DHAS_LONG_STRIDES=1",
                     TYPE_F32, stages[tensor]),
         blocks, WINOGRAD_THREADS, 0, launch_seconds(gpu, cost)},
        {.epilogue.is_vector = tensor_has_runs(problem, problem_result(problem), CHANNEL_AXIS),
         .walk = *walk,
         .runs = divisor_of(view.extent[CHANNEL_AXIS] / RUN),
         .groups = divisor_of(problem->groups),
         .line_stride = view.stride[line_axis],
         .sample_stride = problem->groups * group_stride,
         .group_stride = group_stride,
         .items = (int)items,
         .filter_type = (int)problem->types[TENSOR_W],
         .is_vector = tensor_has_runs(problem, problem_source(problem), CHANNEL_AXIS)}};
}

static const char *plan_rounds(struct winograd_plan *plan, const struct request *request) {
    const struct problem *problem = request->problem;
    const struct gpu *gpu = &request->context->gpu;
    const struct walk walk = walk_in_strips(problem, WINOGRAD_OUTPUTS, WINOGRAD_OUTPUTS);
    const struct problem one = problem_of_samples(problem, &walk, 1);
    struct plan *base = &plan->gpu.base;
    base->packed_size = (size_t)tensor_bytes(&one, TENSOR_W);
    base->packed_id = plan_packed_id(problem, "gpu-winograd", problem->pass);

    /* A tile's samples are a multiple of 576 bytes, so they keep the alignment. */
    const size_t room = gpu_plan_room(&plan->gpu, request);
    const size_t tile_bytes = (size_t)(tensor_bytes(&one, TENSOR_X) + tensor_bytes(&one, TENSOR_Y));
    const size_t most = (room < MAX_COUNT ? room : MAX_COUNT) / tile_bytes;
    if (most == 0) return lack_of_workspace;
    plan->samples = problem_of_samples(problem, &walk, even_part(walk.rows, (int64_t)most));
    plan->sums_offset = (size_t)tensor_bytes(&plan->samples, TENSOR_X);
    base->scratch_size = tile_bytes * (size_t)plan->samples.batch;

    const char *reason = product_plan(&plan->product, &plan->gpu, request->context, &plan->samples,
                                      (struct product_method){request->configuration, .is_aligned = true});
    plan->source = plan_transform(plan, gpu, &walk, TENSOR_X);
    plan->filter = plan_transform(plan, gpu, &walk, TENSOR_W);
    plan->target = plan_transform(plan, gpu, &walk, TENSOR_Y);
    base->pack_seconds = plan->filter.launch.seconds;
    base->run_seconds =
        (double)ceil_div(walk.rows, plan->samples.batch) *
            (plan->source.launch.seconds + plan->product.usual.launch.seconds + plan->target.launch.seconds) +
        scattered_bytes(problem) / gpu_peaks_of(gpu).bytes;
    return reason;
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (!context->flags.allow_winograd) return "allow_winograd is off";
    const char *reason = gpu_unsuited_walk(context, problem);
    if (reason) return reason;
    if (problem->pass == CONVOY_BACKWARD_FILTER) return "does not do the filter gradient";
    if (element_type(problem) != CONVOY_F32) return "needs its input in f32";
    for (int a = 0; a < AXES; a++) {
        const struct axis *axis = &problem->axes[a];
        if (axis->taps != (a == DEPTH ? 1 : 3) || axis->stride != 1 || axis->dilation != 1)
            return "needs a 3x3 filter without stride or dilation";
    }
    if (min64(problem->in_channels, problem->out_channels) < LEAST_CHANNELS)
        return "needs 4 channels a group";
    return tensor_bytes(problem, TENSOR_W) > (double)MAX_COUNT ? "the filter is too large" : NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    struct winograd_plan *plan = gpu_plan_create(request, sizeof *plan, launch, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->gpu.functions.pack = pack;
    return gpu_plan_finish(&plan->gpu, request, plan_rounds(plan, request));
}

const struct solver gpu_winograd_solver = {
    .name = "gpu.winograd",
    .summary = "Winograd's F(4x4, 3x3) in f32, around the plain GEMM; inaccurate on uneven data",
    .revision = 2,
    .traits = TRAIT_WINOGRAD | TRAIT_ON_REQUEST,
    .error_bound = INFINITY,
    .configurations = ranked_tiles,
    .applicable = applicable,
    .plan = make_plan,
};

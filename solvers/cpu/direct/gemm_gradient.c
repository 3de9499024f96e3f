/* The filter gradient as a product whose sum runs over output pixels: for a block of pixels, the rows of dy
 * times the rows of x under each tap. The rows are copied unless they lie well, so x and y may have any
 * strides and be f16 or bf16. */
#include "solvers/cpu/direct/gather.h"
#include "solvers/cpu/engine/gemm.h"

enum parameter { BLOCK_PIXELS, BLOCK_OUTPUTS, BLOCK_STEPS, ACROSS_OUTPUTS };
enum { LONGEST_STEP_IN_PLACE = 256, CROWDED_STEP = 128 };

/* Vectors run across the taps and input channels, as a channels-last filter has them, or else across the
 * output channels, which is better where the others are few but costs a transposition of the result. */
static const struct configuration configurations[] = {
    {"default", false, {128, 256, 512, false}},
    {"across-outputs", false, {128, 256, 512, true}},
    {"bf16", false, {192, 256, 512, false, [FAMILY_PARAMETER] = FAMILY_bf16}},
    {"bf16-across-outputs", false, {192, 256, 512, true, [FAMILY_PARAMETER] = FAMILY_bf16}},
    {"short-sums", true, {64, 256, 512, false}},
    {"small-blocks", true, {128, 128, 256, false}},
    FAMILY_CONFIGURATIONS("across-outputs-", 192, 256, 512, true) /* and */
    FAMILY_CONFIGURATIONS("", 192, 256, 512, false)               /* and then the end: */
    {NULL, false, {0}},
};

/* x or dy, for a block of pixels: the tensor where it lies, or a copy in the worker's scratch. */
struct side {
    bool is_in_place;
    ptrdiff_t step; /* from pixel to pixel */
};

struct gradient_plan {
    struct gemm_plan gemm;
    struct problem flat;
    struct axis y_axes[AXES]; /* by which y reads itself */
    struct side x, y;
};

static size_t side_size(const struct gradient_plan *plan, struct side side) {
    return side.is_in_place
               ? 0
               : cpu_scratch_size(gemm_side_rows(plan->gemm.family, plan->gemm.block_rows) * side.step);
}

static size_t scratch_size(const struct gemm_plan *base) {
    const struct gradient_plan *plan = (const struct gradient_plan *)base;
    return side_size(plan, plan->x) + side_size(plan, plan->y);
}

static struct gather gather_of(const struct gradient_plan *plan, enum tensor tensor, struct range taps,
                               int64_t channels) {
    const bool is_x = tensor == TENSOR_X;
    const struct strides *strides = is_x ? &plan->flat.x : &plan->flat.y;
    return (struct gather){is_x ? plan->flat.axes : plan->y_axes,
                           strides,
                           {plan->flat.types[tensor],
                            CONVOY_F32,
                            {box_part((struct range){0, channels}, channels, strides->channel, 1)},
                            .pads = is_x},
                           taps,
                           (is_x ? plan->x : plan->y).step,
                           channels};
}

static struct gemm_side fetch(const struct gemm_task *task, enum tensor tensor, struct range pixels,
                              struct range taps, struct range channels) {
    const struct gradient_plan *plan = (const struct gradient_plan *)task->plan;
    const bool is_x = tensor == TENSOR_X;
    const struct side side = is_x ? plan->x : plan->y;
    const void *first =
        channels_of(&plan->flat, tensor, is_x ? task->operands->x : task->operands->y, channels).first;
    if (side.is_in_place)
        return (struct gemm_side){(const float *)first + pixels.begin * side.step, side.step};
    float *stage = (void *)(task->scratch + (is_x ? 0 : side_size(plan, plan->x)));
    const struct gather gather = gather_of(plan, tensor, taps, range_count(channels));
    gather_rows(plan->gemm.base.microkernels, &gather, pixels, first, stage);
    return gemm_make_side(plan->gemm.family, stage, side.step, range_count(pixels),
                          range_count(taps) * range_count(channels));
}

static void multiply(struct gemm_task *task) {
    const struct problem *problem = task->problem;
    const struct range pixels = gemm_block_rows(task->plan, task->block);
    const struct range depth = task->chunk.depth;
    const int64_t output = slab_channel(&task->plan->slabs, task->slab);
    struct gemm_side y = fetch(task, TENSOR_Y, pixels, (struct range){0, 1},
                               (struct range){output, output + slab_channels(task->slab)});
    for (int64_t group = task->slab.groups.begin; group < task->slab.groups.end;
         group++, y.rows += range_count(task->slab.columns)) {
        const struct range inputs = {group * problem->in_channels + depth.begin,
                                     group * problem->in_channels + depth.end};
        gemm_accumulate(task, group, fetch(task, TENSOR_X, pixels, task->chunk.taps, inputs), y,
                        range_count(pixels));
    }
}

/* A tensor in f32 is read in place if its pixels follow evenly and closely, at a step that spreads over the
 * cache, and the family takes them as they are. */
static struct side choose_side(const struct gradient_plan *plan, enum tensor tensor, int64_t channels) {
    const struct problem *problem = &plan->flat;
    const struct strides *strides = tensor == TENSOR_X ? &problem->x : &problem->y;
    const struct stretch stretch = problem_stretch(problem, strides);
    const bool is_in_place = problem->types[tensor] == CONVOY_F32 && plan->gemm.family->group == 1 &&
                             !plan->gemm.family->prepare_columns &&
                             (tensor == TENSOR_Y || problem_is_pointwise(problem)) &&
                             stretch.count == plan->gemm.line_rows && strides->channel == 1 &&
                             abs64(stretch.step) <= LONGEST_STEP_IN_PLACE && stretch.step % CROWDED_STEP != 0;
    return (struct side){is_in_place, is_in_place ? stretch.step : staggered(channels)};
}

static double copy_cycles(const struct strides *strides, int64_t channels) {
    return (strides->channel == 1 ? GATHERED_ELEMENT : COPIED_ELEMENT) * (double)channels;
}

/* With padding, each joined tap of a line is also gathered alone. */
static double gathering_cycles(const struct gradient_plan *plan) {
    const struct problem *problem = &plan->flat;
    const struct axis *width = &problem->axes[WIDTH];
    const struct gather gather =
        gather_of(plan, TENSOR_X, (struct range){0, 1}, plan->gemm.chunks.chunk_depth);
    const double joined = (double)gather_joined_taps(&gather);
    const double lines = 1 / joined + (joined > 1 && range_count(axis_interior(width)) < width->out);
    return (double)(problem_taps(problem) * plan->gemm.slabs.parts) *
           (GATHERED_ROW / joined + copy_cycles(&problem->x, problem->in_channels) +
            GATHERED_LINE * lines / (double)width->out);
}

static double cycles_per_pixel(const struct gradient_plan *plan, const struct context *context,
                               bool across_outputs) {
    const struct problem *problem = &plan->flat;
    const struct gemm_family *family = plan->gemm.family;
    const int64_t steps = problem_taps(problem) * problem->in_channels;
    const double product = across_outputs ? cpu_outer_cycles(context, family, steps, problem->out_channels)
                                          : cpu_outer_cycles(context, family, problem->out_channels, steps);
    const double y_copy = (double)plan->gemm.chunks.count * copy_cycles(&problem->y, problem->out_channels);
    const double terms =
        (double)(steps * plan->gemm.slabs.parts + problem->out_channels * plan->gemm.chunks.count);
    return (double)problem->groups *
           (product / (double)family_terms(family) + cpu_preparing_cycles(family, terms) +
            (plan->x.is_in_place ? 0 : gathering_cycles(plan)) + (plan->y.is_in_place ? 0 : y_copy));
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (problem->types[TENSOR_X] == CONVOY_F64) return "needs f32, f16 or bf16";
    return cpu_unsuited_floating(context, problem, CONVOY_BACKWARD_FILTER);
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.run = gemm_run};
    static const struct gemm_method method = {.scratch_size = scratch_size, .multiply = multiply};
    const int *parameters = request->configuration->parameters;
    const enum convoy_dtype *types = request->problem->types;
    const struct gemm_family *family = gemm_family_for(request, CONVOY_F32);
    if (!family && types[TENSOR_X] == types[TENSOR_Y]) family = gemm_family_for(request, types[TENSOR_X]);
    if (!family || !family->outer) return decline(request, family ? no_outer_kernel : no_such_family);
    struct gradient_plan *plan = gemm_start(request, sizeof *plan, &functions, &method, family, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    struct gemm_plan *gemm = &plan->gemm;
    const struct problem *problem = gemm->problem = &plan->flat;
    plan->flat = problem_flattened(request->problem);
    for (int a = 0; a < AXES; a++)
        plan->y_axes[a] = (struct axis){problem->axes[a].out, problem->axes[a].out, 1, 1, 1, 0};
    if (cpu_unsuited_channels_last(request->context, problem, problem->pass)) gemm->readahead_bytes = 0;
    const int64_t outputs =
        round_up(even_part(problem->out_channels, parameters[BLOCK_OUTPUTS]), LINE_FLOATS);
    gemm->slabs =
        slabbing_of(problem->groups, problem->out_channels, problem->groups > 1 ? SLAB_WIDTH : outputs);
    if (family->prepare_columns && gemm->slabs.slab_groups > 1)
        return decline(request, "its groups are too narrow for the family");
    gemm->chunks = chunking_of(problem_taps(problem), problem->in_channels, parameters[BLOCK_STEPS], 1);
    gemm->block_rows = parameters[BLOCK_PIXELS];
    plan->x = choose_side(plan, TENSOR_X, gemm->chunks.chunk_taps * gemm->chunks.chunk_depth);
    plan->y = choose_side(plan, TENSOR_Y, gemm->slabs.slab_groups * gemm->slabs.slab_columns);

    const double cycles =
        (double)gemm->line_rows * cycles_per_pixel(plan, request->context, parameters[ACROSS_OUTPUTS]);
    const convoy_status status = gemm_share_sum(
        gemm, request, parameters[ACROSS_OUTPUTS] ? SUMS_OUTPUTS_LAST : SUMS_CHANNELS_LAST, cycles);
    gemm_estimate(gemm, request->context,
                  cycles * (1 + (OUTER_STEPS + (family->prepare_columns ? NOTED_STEPS : 0)) /
                                    (double)gemm->block_rows));
    return status;
}

const struct solver cpu_gemm_gradient_solver = {
    .name = "cpu.gemm_gradient",
    .summary = "the filter gradient as a GEMM over pixels, for any filter",
    .revision = 2,
    .error_bound = DIRECT_BOUND(GRADIENT_CHAIN),
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

/* im2col with OpenBLAS. The inputs that each output pixel reads are copied into one row of a matrix of
 * patches, a chunk of pixels at a time, and that is multiplied by the filter. Where x already is such a
 * matrix, as in a 1x1 layer, nothing is copied.
 *
 * OpenBLAS picks its kernels by the size of a chunk, which depends on the threads and the workspace, and
 * promises nothing about alignment. So the bits of the result may vary. */
#include "base/memory.h"
#include "context/openblas.h"
#include "solvers/cpu/direct/gather.h"
#include "solvers/cpu/engine/common.h"

/* Each product packs the whole filter again, which a chunk of this many pixels repays. */
enum { WORTHWHILE_PIXELS = 256, FEWEST_PIXELS_TO_SHARE = 32 };

/* OpenBLAS cuts a part into up to eight blocks, and adds each to the result. */
enum { MOST_TERMS = (LONGEST_CHAIN - OPENBLAS_PART_TERMS) / 8 * OPENBLAS_PART_TERMS };

struct im2col_plan {
    struct plan base;
    bool taps_first; /* the reduction runs over [tap][channel] and not [channel][tap], as the filter does */
    bool copies;
    int64_t stretch, chunk;           /* in pixels. A chunk is one product, and lies within a stretch. */
    struct matrix patches, filter, y; /* of a whole chunk, in one group */
};

static void copy_chunk(const struct im2col_plan *plan, float *patches, const float *x, struct range pixels) {
    const struct problem *problem = &plan->base.problem;
    const int64_t step = plan->patches.column_step;
    const struct box_axis channels =
        box_part((struct range){0, problem->in_channels}, problem->in_channels, problem->x.channel,
                 plan->taps_first ? step : step * problem_taps(problem));
    const struct gather gather = {problem->axes,
                                  &problem->x,
                                  {CONVOY_F32, CONVOY_F32, {channels}, .pads = true},
                                  {0, problem_taps(problem)},
                                  plan->patches.row_step,
                                  plan->taps_first ? step * problem->in_channels : step};
    gather_rows(plan->base.microkernels, &gather, pixels, x, patches);
}

static void apply_epilogue(struct epilogue epilogue, float *y, struct matrix shape) {
    const bool relu = epilogue.activation == CONVOY_RELU;
    if (!epilogue.bias && !relu) return;
    const bool by_channels = shape.column_step != 1; /* so that the inner loop is contiguous */
    if (by_channels) shape = matrix_transpose(shape);
    for (int64_t row = 0; row < shape.rows; row++)
        for (int64_t i = 0; i < shape.columns; i++) {
            float *element = y + row * shape.row_step + i * shape.column_step;
            const float value = epilogue.bias ? *element + epilogue.bias[by_channels ? row : i] : *element;
            *element = relu && value < 0 ? 0 : value;
        }
}

static void compute_chunk(const struct work *work, int64_t item) {
    const struct im2col_plan *plan = (const struct im2col_plan *)work->plan;
    const struct operands *operands = work->operands;
    const struct problem *problem = &plan->base.problem;
    const int64_t group = item % problem->groups;
    const int64_t chunk = item / problem->groups;
    const int64_t chunks = ceil_div(plan->stretch, plan->chunk); /* in a stretch */
    const int64_t within = chunk % chunks * plan->chunk;
    const int64_t begin = chunk / chunks * plan->stretch + within;
    const struct pixel first = problem_out_pixel(problem, begin);

    struct matrix patches_shape = plan->patches;
    struct matrix y_shape = plan->y;
    patches_shape.rows = y_shape.rows = min64(plan->chunk, plan->stretch - within);
    const float *x = (const float *)operands->x + group * problem->in_channels * problem->x.channel;
    float *copy = plan->copies ? (void *)work->scratch : NULL;
    if (copy) copy_chunk(plan, copy, x, (struct range){begin, begin + y_shape.rows});

    const int64_t channel = group * problem->out_channels;
    const float *w = (const float *)operands->w + channel * plan->filter.rows;
    float *y = (float *)operands->out + pixel_offset(&problem->y, first) + channel * problem->y.channel;
    openblas_multiply(copy ? copy : x + pixel_offset(&problem->x, first), patches_shape, w, plan->filter, y,
                      y_shape);
    apply_epilogue(cpu_epilogue(problem, operands, channel, y), y, y_shape);
}

static void run(const struct plan *plan, const struct operands *operands) {
    cpu_run(plan, operands, compute_chunk, NULL);
}

static convoy_status load(struct plan *plan, const struct context *context) {
    (void)plan;
    return openblas_open(context);
}

/* ---- Planning ---- */

/* At most `pixels` of a stretch, by the channels of one group. */
static struct matrix matrix_of(const struct strides *strides, struct stretch stretch, int64_t pixels,
                               int64_t channels) {
    return (struct matrix){min64(pixels, stretch.count), channels, stretch.step, strides->channel};
}

static struct matrix filter_matrix(const struct problem *problem) {
    const int64_t reduction = problem->in_channels * problem_taps(problem);
    return (struct matrix){reduction, problem->out_channels, 1, reduction};
}

/* Where BLAS cannot step from pixel to pixel in a channels-last y, the pixels go one by one. No rewrite would
 * help, and a filter packed here under a rewrite has no other reader. */
static struct stretch y_stretch(const struct problem *problem) {
    const struct stretch longest = problem_stretch(problem, &problem->y);
    if (problem->y.channel != 1) return longest;
    return blas_takes(matrix_of(&problem->y, longest, 2, problem->out_channels)) ? longest
                                                                                 : (struct stretch){1, 1};
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited(context, problem, CONVOY_FORWARD);
    if (!reason) reason = cpu_needs_more(problem);
    if (reason) return reason;
    if (context->flags.deterministic) return "OpenBLAS does not promise the same bits from run to run";
    if (problem->groups > 1 && problem->in_channels == 1) return "a depthwise layer makes no matrix product";
    if (!blas_takes(filter_matrix(problem))) return "the filter is too large for 32-bit BLAS";
    if (filter_matrix(problem).rows > MOST_TERMS) return sums_too_long;
    /* Two pixels stand for any chunk, since the elements of a result never overlap. */
    if (!blas_takes(matrix_of(&problem->y, y_stretch(problem), 2, problem->out_channels)))
        return "needs y to have contiguous channels or pixels, and strides that fit 32-bit BLAS";
    return openblas_absence();
}

static bool reads_x_in_place(const struct problem *problem) {
    for (int a = 0; a < AXES; a++) {
        const struct axis *axis = &problem->axes[a];
        if (axis->taps != 1 || axis->stride != 1 || axis->pad != 0 || axis->out > axis->in) return false;
    }
    const struct stretch stretch = problem_stretch(problem, &problem->x);
    return blas_takes(matrix_of(&problem->x, stretch, INT32_MAX, problem->in_channels));
}

/* The most pixels in a chunk, by the cache, the threads and `room` bytes of scratch. It may be 0. */
static int64_t chunk_limit(const struct im2col_plan *plan, const struct context *context, int64_t room) {
    const struct problem *problem = &plan->base.problem;
    const int64_t patch_bytes = plan->filter.rows * (int64_t)sizeof(float);
    const int64_t pixel_bytes = patch_bytes + problem->out_channels * (int64_t)sizeof(float);
    const int64_t cached = max64(context->cpu.l2_bytes / 2 / pixel_bytes, WORTHWHILE_PIXELS);
    const int64_t shared = ceil_div(problem_out_pixels(problem) * problem->groups, context->threads);
    const int64_t limit = min64(cached, max64(shared, FEWEST_PIXELS_TO_SHARE));
    const int64_t worker_room = room / context->threads / CACHE_LINE * CACHE_LINE;
    return plan->copies ? min64(limit, worker_room / patch_bytes) : limit;
}

static struct matrix patches_matrix(const struct im2col_plan *plan) {
    enum { FEWEST_CHANNELS_TO_COPY = 8 };
    const struct problem *problem = &plan->base.problem;
    const int64_t reduction = plan->filter.rows;
    if (!plan->copies)
        return matrix_of(&problem->x, problem_stretch(problem, &problem->x), plan->chunk, reduction);
    const bool along_channels = problem->x.channel == 1 && problem->in_channels >= FEWEST_CHANNELS_TO_COPY;
    return along_channels ? (struct matrix){plan->chunk, reduction, reduction, 1}
                          : (struct matrix){plan->chunk, reduction, 1, plan->chunk};
}

static double estimate(const struct im2col_plan *plan, const struct context *context) {
    const struct problem *problem = &plan->base.problem;
    const double pixels = (double)problem_out_pixels(problem) * (double)problem->groups;
    const double reduction = (double)plan->filter.rows;
    const double outputs = (double)problem->out_channels;
    const double cycles =
        problem_products(problem) / (MULTIPLY_ADD_UNITS * context->cpu.kernels->lanes * BLAS_SHARE_OF_PEAK) +
        pixels * ((plan->copies ? BLAS_PATCH_ELEMENT * reduction : 0) +
                  BLAS_PACKED_ELEMENT * (reduction + outputs)) +
        (double)plan->base.items * (BLAS_PACKED_ELEMENT * reduction * outputs + BLAS_CALL) +
        BLAS_TRAFFIC_FACTOR * cpu_traffic_cycles(context, cpu_tensor_bytes(problem));
    return cpu_seconds(context, (struct cost){cycles, 0, plan->base.items});
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.load = load, .pack = plain_filter_pack, .run = run};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    const enum convoy_layout w_layout = problem_layout(problem, TENSOR_W);
    const bool packs = problem->constant_filter || w_layout == CONVOY_STRIDED;
    struct im2col_plan *plan = plan_create(request, sizeof *plan, &functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;

    plan->filter = filter_matrix(problem);
    plan->taps_first = !packs && w_layout == CONVOY_CHANNELS_LAST;
    /* The naive solver reads the same format, so a filter packed here has a plan where this one declines. */
    if (packs) plain_filter_describe(context, &plan->base);

    plan->copies = !reads_x_in_place(problem);
    const struct stretch y = y_stretch(problem);
    plan->stretch = plan->copies ? y.count : min64(y.count, problem_stretch(problem, &problem->x).count);
    const int64_t workspace =
        request->workspace_limit < INT64_MAX ? (int64_t)request->workspace_limit : INT64_MAX;
    const int64_t limit = chunk_limit(plan, context, workspace - (int64_t)plan_workspace_size(&plan->base));
    if (limit < 1) return decline(request, lack_of_workspace);
    plan->chunk = even_part(plan->stretch, limit);
    const int64_t items =
        problem_out_pixels(problem) / plan->stretch * ceil_div(plan->stretch, plan->chunk) * problem->groups;
    plan->patches = patches_matrix(plan);
    plan->y = matrix_of(&problem->y, y, plan->chunk, problem->out_channels);
    cpu_reserve_scratch(&plan->base, context, 0,
                        plan->copies ? cpu_scratch_size(plan->chunk * plan->filter.rows) : 0, items);
    plan->base.run_seconds = estimate(plan, context);
    return CONVOY_OK;
}

const struct solver cpu_im2col_solver = {
    .name = "cpu.im2col",
    .summary = "patches copied into a matrix, chunk by chunk, and multiplied by OpenBLAS",
    .revision = 1,
    .traits = TRAIT_NONDETERMINISTIC,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = default_configuration,
    .applicable = applicable,
    .plan = make_plan,
};

/* Backward data, or a transposed layer, as one product and an overlap-add.
 *
 * Each pixel of y gives a *patch* of x, with an element for each tap and channel. The patches are the result
 * of a 1x1 layer whose filter is this one as it lies, however many phases the stride has and however few
 * channels x has. Each position of x then adds up what the patches hold for it.
 *
 * A patch has the filter's order. So the elements for one line of x form *runs*: the taps along the width,
 * each with a *bundle* of channels that is a whole group's if the filter is channels-last, and otherwise one.
 */
#include <stdalign.h>

#include "base/hash.h"
#include "base/memory.h"
#include "solvers/cpu/staged/staging.h"

enum { MAX_PATCH = 1 << 24, MAX_LINES = 256, LEAST_SUM = 4 };

/* A piece of a line has enough bundles to fill a transposition's vectors. */
enum { PIECE_FLOATS = 1024, PIECE_BUNDLES = LINE_FLOATS };

/* Boxes compute the patches on their borders twice. */
enum { WINDOWS_PER_BOX = 16 };

struct overlap_plan {
    struct staged_plan staged;
    int64_t bundle, bundles; /* its channels, and how many there are in all groups */
    struct {
        int64_t bundles, pixels, channels;
    } piece;
};

/* ---- The patches ---- */

/* The step from one element of a patch to the next in the filter, if they lie evenly in that order; else 0.
 */
static int64_t patch_stride(const struct problem *problem, bool is_channels_last) {
    const struct view filter = view_of(problem, TENSOR_W);
    enum { CHANNELS = VIEW_RANK - AXES - 1 };
    int64_t stride = 0, elements = 1;
    for (int i = 0; i <= AXES; i++) {
        const int axis = !is_channels_last ? CHANNELS + AXES - i : i == 0 ? CHANNELS : VIEW_RANK - i;
        if (filter.extent[axis] == 1) continue;
        if (elements == 1) stride = filter.stride[axis];
        if (filter.stride[axis] != stride * elements) return 0;
        elements *= filter.extent[axis];
    }
    return stride;
}

static int64_t patch_floats(const struct problem *problem) {
    return problem_taps(problem) * problem->in_channels;
}

static int64_t patch_step(const struct problem *problem) {
    return staging_pixel_step(problem->groups * patch_floats(problem), CONVOY_F32);
}

static void patch_product(const struct problem *box, struct problem *child) {
    const int64_t stride = patch_stride(box, true);
    *child = (struct problem){
        .pass = CONVOY_FORWARD,
        .types =
            {[TENSOR_X] = box->types[TENSOR_Y], [TENSOR_W] = box->types[TENSOR_W], [TENSOR_Y] = CONVOY_F32},
        .bias_type = CONVOY_F32,
        .constant_filter = box->constant_filter,
        .batch = box->batch,
        .groups = box->groups,
        .in_channels = box->out_channels,
        .out_channels = patch_floats(box),
        .x = box->y,
        .y = {.batch = patch_step(box), .channel = 1},
        .w = {.group = box->w.group, .out = stride ? stride : patch_stride(box, false), .in = box->w.out}};
    for (int a = AXES - 1; a >= 0; a--) {
        child->axes[a] = (struct axis){box->axes[a].out, box->axes[a].out, 1, 1, 1, 0};
        child->y.axis[a] = child->y.batch;
        child->y.batch = saturating_multiply(child->y.batch, box->axes[a].out);
    }
    problem_normalize(child);
}

/* ---- Adding them up ---- */

struct job {
    const struct overlap_plan *plan;
    const struct operands *operands; /* at the box's first position of x */
    const float *patches;
    int64_t extents[AXES]; /* of the box's part of x */
    int64_t pieces, items;
};

struct piece {
    struct pixel line;
    struct range bundles, pixels, channels; /* the last of a bundle */
};

/* Lists where the first run lies of each line of y and row of taps that reach a line of x. */
static int64_t list_lines(const struct overlap_plan *plan, struct pixel line, ptrdiff_t *lines) {
    const struct axis *axes = plan->staged.box.axes;
    const struct strides *patches = &plan->staged.base.children[0]->problem.y;
    const struct range depths = axis_outputs_reaching(&axes[DEPTH], line.at[DEPTH]);
    const struct range heights = axis_outputs_reaching(&axes[HEIGHT], line.at[HEIGHT]);
    int64_t count = 0;
    for (int64_t d = depths.begin; d < depths.end; d++)
        for (int64_t h = heights.begin; h < heights.end; h++) {
            const int64_t deep = line.at[DEPTH] - axis_input(&axes[DEPTH], d, 0);
            const int64_t high = line.at[HEIGHT] - axis_input(&axes[HEIGHT], h, 0);
            if (deep % axes[DEPTH].dilation != 0 || high % axes[HEIGHT].dilation != 0) continue;
            const int64_t row =
                deep / axes[DEPTH].dilation * axes[HEIGHT].taps + high / axes[HEIGHT].dilation;
            lines[count++] = pixel_offset(patches, (struct pixel){line.image, {d, h, 0}}) +
                             row * axes[WIDTH].taps * plan->bundle;
        }
    return count;
}

/* The piece in a tensor that has these steps along the line and the channels. */
static struct box piece_box(const struct overlap_plan *plan, const struct piece *piece,
                            enum convoy_dtype type, ptrdiff_t pixel_step, ptrdiff_t channel_step) {
    const int64_t channels = range_count(piece->channels);
    return (struct box){type, CONVOY_F32,
                        .axes = {box_part(piece->bundles, plan->bundles, plan->bundle * channel_step,
                                          range_count(piece->pixels) * channels),
                                 box_part(piece->pixels, piece->pixels.end, pixel_step, channels),
                                 box_part(piece->channels, plan->bundle, channel_step, 1)}};
}

/* The sums are in the patches' order, so the scale and the bias are spread out to match. */
static void finish_piece(const struct job *job, const struct piece *piece, float *sums, int64_t count) {
    const struct plan *base = &job->plan->staged.base;
    const struct problem *problem = &base->problem;
    const struct strides *x = &job->plan->staged.x.strides;
    const struct operands *operands = job->operands;
    alignas(CACHE_LINE) float scale[PIECE_FLOATS], bias[PIECE_FLOATS], addend[PIECE_FLOATS];
    struct epilogue epilogue = {problem->has_scale ? scale : NULL, problem->bias != BIAS_NONE ? bias : NULL,
                                problem->has_residual ? addend : NULL, problem->activation,
                                (float)problem->leaky_slope};
    const struct box of_channels = piece_box(job->plan, piece, CONVOY_F32, 0, 1);
    if (epilogue.scale) box_load(base->microkernels, NULL, &of_channels, operands->scale, scale);
    if (epilogue.bias) box_load(base->microkernels, NULL, &of_channels, operands->bias, bias);
    if (epilogue.addend) {
        const struct box of_x =
            piece_box(job->plan, piece, problem->types[TENSOR_X], x->axis[WIDTH], x->channel);
        box_load(base->microkernels, NULL, &of_x,
                 element_at(of_x.tensor_type, operands->residual, pixel_offset(x, piece->line)), addend);
    }
    base->microkernels->finish(&(struct finish){sums, .rows = 1, .columns = count, .epilogue = epilogue});
}

static void add_piece(const struct job *job, const struct piece *piece) {
    const struct overlap_plan *plan = job->plan;
    const struct plan *base = &plan->staged.base;
    const struct problem *box = &plan->staged.box;
    const struct axis *width = &box->axes[WIDTH];
    ptrdiff_t lines[MAX_LINES];
    alignas(CACHE_LINE) float sums[PIECE_FLOATS];
    const ptrdiff_t bundle_step = problem_taps(box) * plan->bundle;
    const struct run_sum sum = {.from = job->patches + piece->bundles.begin * bundle_step,
                                .to = sums,
                                .lines = lines,
                                .line_count = list_lines(plan, piece->line, lines),
                                .rows = range_count(piece->bundles),
                                .row_step = bundle_step,
                                .runs = width->out,
                                .run_step = patch_step(box),
                                .length = width->taps * plan->bundle,
                                .advance = width->stride * plan->bundle,
                                .first =
                                    (piece->pixels.begin + width->pad) * plan->bundle + piece->channels.begin,
                                .count = range_count(piece->pixels) * range_count(piece->channels)};
    base->microkernels->add_runs(&sum);
    if (problem_has_epilogue(&base->problem)) finish_piece(job, piece, sums, sum.rows * sum.count);
    const struct strides *x = &plan->staged.x.strides;
    const struct box of_x = piece_box(plan, piece, base->problem.types[TENSOR_X], x->axis[WIDTH], x->channel);
    box_store(base->microkernels, NULL, &of_x, sums,
              writable_element_at(of_x.tensor_type, job->operands->out, pixel_offset(x, piece->line)));
}

static struct range take_part(int64_t *number, int64_t total, int64_t size) {
    return range_part(total, size, take_digit(number, ceil_div(total, size)));
}

static void add_pieces(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct job *job = data;
    const struct overlap_plan *plan = job->plan;
    const struct range numbers = range_share(job->pieces, job->items, item);
    for (int64_t number = numbers.begin; number < numbers.end; number++) {
        struct piece piece = {.line.image = number};
        int64_t *rest = &piece.line.image;
        piece.channels = take_part(rest, plan->bundle, plan->piece.channels);
        piece.pixels = take_part(rest, job->extents[WIDTH], plan->piece.pixels);
        piece.bundles = take_part(rest, plan->bundles, plan->piece.bundles);
        for (int a = HEIGHT; a >= 0; a--) piece.line.at[a] = take_digit(rest, job->extents[a]);
        add_piece(job, &piece);
    }
}

static int64_t piece_count(const struct overlap_plan *plan, int64_t images, const int64_t extents[AXES]) {
    return images * extents[DEPTH] * extents[HEIGHT] * ceil_div(extents[WIDTH], plan->piece.pixels) *
           ceil_div(plan->bundles, plan->piece.bundles) * ceil_div(plan->bundle, plan->piece.channels);
}

/* The kernel reads up to a vector before and after the patches. */
static void run_box(const struct staged_box *box, struct operands *child) {
    const struct overlap_plan *plan = (const struct overlap_plan *)box->plan;
    float *patches = (float *)((char *)box->operands.workspace + box->plan->own_offset) + LINE_FLOATS;
    plan_run(box->plan->base.children[0], &(struct operands){.x = child->y,
                                                             .w = child->w,
                                                             .out = patches,
                                                             .workspace = child->workspace,
                                                             .team = child->team});
    struct job job = {plan, child, .patches = patches};
    const struct staged_side *x = &box->plan->x;
    for (int a = 0; a < AXES; a++)
        job.extents[a] = min64(x->axes[a].size, x->axes[a].extent - box->at.at[a] * x->axes[a].advance);
    job.pieces = piece_count(plan, min64(box->plan->images, box->plan->batch - box->at.image), job.extents);
    job.items = min64(job.pieces, (int64_t)ITEMS_PER_THREAD * child->team.threads);
    team_run(&child->team, job.items, add_pieces, &job);
}

static void run(const struct plan *plan, const struct operands *operands) {
    staging_run((const struct staged_plan *)plan, operands, run_box);
}

/* ---- Planning ---- */

/* The most taps of an axis that reach one position. */
static int64_t overlaps(const struct axis *axis) { return ceil_div(axis->taps, axis_tap_step(axis)); }

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited_pass(context, problem, CONVOY_BACKWARD_DATA);
    if (reason) return reason;
    const struct axis *axes = problem->axes;
    if (problem->types[TENSOR_X] == CONVOY_F64 || problem_is_integer(problem))
        return "needs f32, f16 or bf16";
    if (problem_taps(problem) == 1) return "needs more than one tap";
    if (axes[DEPTH].stride == 1 && axes[HEIGHT].stride == 1 && axes[WIDTH].stride == 1 &&
        problem->in_channels >= context->cpu.kernels->lanes)
        return "needs a stride, or fewer channels of x than fill a vector";
    if (problem->out_channels < LEAST_SUM) return "the product would sum too few channels";
    if (axes[WIDTH].dilation > 1) return "takes no dilation along the width";
    if (!patch_stride(problem, true) && !patch_stride(problem, false))
        return "needs the filter in channels-first or channels-last";
    if (patch_floats(problem) > MAX_PATCH || axes[WIDTH].stride > MAX_PATCH / problem->in_channels ||
        overlaps(&axes[DEPTH]) * overlaps(&axes[HEIGHT]) > MAX_LINES)
        return "the filter or the stride is too large";
    return NULL;
}

static struct problem with_channels_last_y(const struct problem *problem) {
    struct problem box = *problem;
    problem_set_layout(&box, TENSOR_Y, CONVOY_CHANNELS_LAST);
    return box;
}

static void principal_child(const struct problem *problem, const struct configuration *configuration,
                            struct problem *child) {
    (void)configuration;
    const struct problem box = with_channels_last_y(problem);
    patch_product(&box, child);
}

static double adding_seconds(const struct overlap_plan *plan, const struct context *context) {
    const struct problem *problem = &plan->staged.base.problem;
    const struct axis *axes = problem->axes;
    const double lanes = context->cpu.kernels->lanes;
    const double runs = (double)problem_out_pixels(problem) * (double)(axes[DEPTH].taps * axes[HEIGHT].taps) *
                        (double)plan->bundles;
    const double vectors = runs * ((double)(axes[WIDTH].taps * plan->bundle - 1) / lanes + 1);
    const int64_t pieces =
        piece_count(plan, problem->batch, (int64_t[]){axes[DEPTH].in, axes[HEIGHT].in, axes[WIDTH].in});
    const double results = (double)problem_in_pixels(problem) * (double)problem_epilogue_channels(problem);
    return cpu_seconds(context,
                       (struct cost){OVERLAPPED_VECTOR * vectors + OVERLAPPED_PIECE * (double)pieces,
                                     results * (double)dtype_size(problem->types[TENSOR_X]), pieces});
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = plan_pack_as_child, .run = run};
    const struct problem *problem = request->problem;
    struct overlap_plan *plan = plan_create(request, sizeof *plan, &functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    struct plan *base = &plan->staged.base;
    plan->bundle = patch_stride(problem, true) ? problem->in_channels : 1;
    plan->bundles = problem->groups * problem->in_channels / plan->bundle;
    plan->piece.channels = even_part(plan->bundle, PIECE_FLOATS);
    plan->piece.bundles = min64(min64(plan->bundles, PIECE_BUNDLES), PIECE_FLOATS / plan->piece.channels);
    plan->piece.pixels =
        plan->piece.channels < plan->bundle ? 1 : PIECE_FLOATS / (plan->piece.bundles * plan->bundle);

    const struct staging_method method = {.child = with_channels_last_y(problem),
                                          .derive = patch_product,
                                          .shared_size = cpu_bias_size(problem),
                                          .box_size = 2 * CACHE_LINE,
                                          .pixel_sizes[TENSOR_Y] =
                                              (size_t)patch_step(problem) * sizeof(float),
                                          .least_windows = WINDOWS_PER_BOX};
    const convoy_status status = staging_plan(&plan->staged, request, &method);
    if (status != CONVOY_OK) return status;
    const struct axis *axes = problem->axes;
    base->additions = (base->additions ? base->additions : problem->out_channels) +
                      overlaps(&axes[DEPTH]) * overlaps(&axes[HEIGHT]) * overlaps(&axes[WIDTH]);
    if (base->additions > LONGEST_CHAIN) return decline(request, sums_too_long);
    if (base->packed_id)
        base->packed_id =
            hash_integer(base->packed_id, (int64_t)plan_packed_id(problem, "patches", plan->bundle)) | 1;
    base->run_seconds += adding_seconds(plan, request->context);
    return CONVOY_OK;
}

const struct solver overlap_add_solver = {
    .name = "overlap_add",
    .summary = "backward data, or a transposed layer, as one product and an overlap-add",
    .revision = 1,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = default_configuration,
    .applicable = applicable,
    .principal_child = principal_child,
    .plan = make_plan,
};

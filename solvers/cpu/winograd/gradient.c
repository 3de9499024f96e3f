/* The filter gradient by Winograd's method: on 6x6 points a 3x3 filter is F(3x3,4x4). Tiles of x and of dy
 * are transformed, their products are summed over many tiles at each point, and only the sums are transformed
 * back. An item is a block of the filter at one depth tap, and a part of the tiles. guard/gradient.h says
 * what its segments and levels are. */
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "solvers/cpu/guard/gradient.h"
#include "solvers/cpu/winograd/tiling.h"

enum parameter { BLOCK_TILES = TILED_AXES + 1, BLOCK_CHANNELS };

/* The transform back magnifies the error of a long sum, so it comes after this many blocks at the latest. */
enum { MAX_BLOCKS_PER_SEGMENT = 64 };

static const struct configuration configurations[] = {
    {"6x6", false, {6, 2, 64, 128}},
    {"4x4", false, {4, 2, 64, 128}},
    {"8", false, {8, 1, 96, 256}},
    {"6", false, {6, 1, 96, 256}},
    {"6x6-wide-blocks", true, {6, 2, 64, 256}},
    {"6x6-short-sums", true, {6, 2, 32, 128}},
    {"6x6-long-sums", true, {6, 2, 128, 128}},
    FAMILY_CONFIGURATIONS("6x6-", 6, 2, 64, 128) /* and then the end: */
    {NULL, false, {0}},
};

/* A chunk is some input channels at one depth tap. */
struct gradient_plan {
    struct tiled_plan tiled;
    struct gradient_guard guard;
};

/* Rows number the tiles of the item's depths, depth by depth. How many blocks they make depends on the data.
 * The task's `data` is a flag: whichever item gives up first, the direct way then does the whole. */
struct item {
    const struct gradient_plan *plan;
    const struct tiling *tiling;
    const struct problem *problem;
    const struct operands *operands;
    struct slab slab;
    struct range channels; /* input channels of each of the slab's groups */
    int64_t depth_tap;
    struct range depths; /* of y, for which that tap falls inside x */
    struct range rows;   /* of its part */
    float *sums;         /* of its first output and input, in its part */
    int64_t segment_blocks;
    bool is_even;
    float tolerance;

    /* In the worker's scratch. A "tile" of the products is an output channel. */
    struct points inputs, gradients, products;
    /* An inquiry's scratch lies over those three. These follow, and are by output but for the last two. */
    float *excess, *evidence;
    uint64_t *doubts;
    float *input_levels, *output_levels;
};

/* Returns the size of the scratch, which may be null. */
static size_t lay_out_scratch(struct item *item, const struct gemm_plan *gemm, void *scratch) {
    const struct tiling *tiling = &((const struct tiled_plan *)gemm)->tiling;
    const int64_t rows = round_up(gemm->block_rows, gemm->family->group);
    const int64_t groups = gemm->slabs.slab_groups;
    const int64_t inputs = gemm->chunks.chunk_depth;
    const int64_t outputs = groups * gemm->slabs.slab_columns;
    const int64_t columns = tiling->pieces * inputs;
    const int64_t taps = block_taps(gemm->problem);
    struct arena arena = {scratch, 0};
    item->inputs = points_take(&arena, tiling->points + 1, rows, staggered(groups * columns));
    item->gradients = points_take(&arena, tiling->points + 1, rows, staggered(outputs));
    item->products = points_take(&arena, tiling->points + 1, outputs, columns);
    arena.size = (size_t)max64(
        (int64_t)arena.size, (int64_t)inquiry_scratch_size(gemm->problem, gemm->slabs.slab_columns, inputs));
    item->excess = arena_take(&arena, outputs * columns, sizeof(float));
    item->evidence = arena_take(&arena, outputs * taps * inputs, sizeof(float));
    item->doubts = arena_take(&arena, outputs * taps * words_for(inputs), sizeof(uint64_t));
    item->input_levels = arena_take(&arena, groups * inputs, sizeof(float));
    item->output_levels = arena_take(&arena, outputs, sizeof(float));
    return arena.size;
}

static size_t scratch_size(const struct gemm_plan *plan) {
    struct item item;
    return lay_out_scratch(&item, plan, NULL);
}

static struct range rows_of_block(const struct gemm_task *task, int64_t block) {
    const struct range all = ((const struct item *)task->state)->rows;
    const struct range share = range_share(range_count(all), task->blocks.end, block);
    return (struct range){all.begin + share.begin, all.begin + share.end};
}

/* With `ahead`, the rows' tiles are only listed in it. */
static void transform_rows(const struct item *item, struct range rows, struct readahead *ahead) {
    const struct problem *problem = item->problem;
    const struct tiling *tiling = item->tiling;
    const int64_t groups = range_count(item->slab.groups);
    const float *x = (const float *)item->operands->x + item->slab.groups.begin * problem->in_channels +
                     item->channels.begin;
    const float *y = (const float *)item->operands->y + item->slab.groups.begin * problem->out_channels +
                     item->slab.columns.begin;
    for (int64_t row = rows.begin; row < rows.end;) {
        const int64_t depth = item->depths.begin + row / tiling->tiles;
        const int64_t first = row % tiling->tiles;
        const struct range tiles = {first, min64(first + rows.end - row, tiling->tiles)};
        const int64_t slice = axis_input(&problem->axes[DEPTH], depth, item->depth_tap);
        const struct channels inputs = {x + slice * problem->x.axis[DEPTH],
                                        groups * range_count(item->channels), CONVOY_F32};
        const struct channels outputs = {y + depth * problem->y.axis[DEPTH],
                                         groups * range_count(item->slab.columns), CONVOY_F32};
        if (ahead) {
            tiling_read_ahead(tiling, problem, TENSOR_X, inputs, tiles, ahead);
            tiling_read_ahead(tiling, problem, TENSOR_Y, outputs, tiles, ahead);
        } else {
            tiling_transform_inputs(tiling, problem, inputs.first, tiles, inputs.count,
                                    points_from(item->inputs, row - rows.begin));
            tiling_transform_y(tiling, problem, tiles, points_from(item->gradients, row - rows.begin),
                               &(struct transform){.from = outputs.first, .channels = outputs.count});
        }
        row += range_count(tiles);
    }
}

static void fetch(struct gemm_task *task) {
    transform_rows(task->state, rows_of_block(task, task->block), NULL);
}

static void read_ahead(struct gemm_task *task) {
    if (task->block + 1 < task->blocks.end)
        transform_rows(task->state, rows_of_block(task, task->block + 1), &task->readahead);
}

/* The variance is one more point, which is summed over all the item's segments. On even data, little is lost
 * by bounding it for several tiles at once. */
static void multiply(struct gemm_task *task) {
    const struct item *item = task->state;
    const struct tiling *tiling = item->tiling;
    const int64_t groups = range_count(item->slab.groups);
    const int64_t channels = range_count(item->channels);
    const int64_t joined = groups == 1 ? tiling->pieces : 1; /* one group's pieces lie side by side */
    const struct guard_kernels *guard = task->plan->base.microkernels->guard;
    struct outer_product product = {.rows = range_count(item->slab.columns),
                                    .columns = joined * channels,
                                    .steps = range_count(rows_of_block(task, task->block)),
                                    .a_step = item->gradients.tile_step,
                                    .b_step = item->inputs.tile_step,
                                    .c_step = item->products.tile_step,
                                    .accumulate = task->block % item->segment_blocks > 0};
    for (int64_t point = 0; point <= tiling->points; point++) {
        float *a = item->gradients.first + point * item->gradients.point_step;
        float *b = item->inputs.first + point * item->inputs.point_step;
        if (point == tiling->points) product.accumulate = task->block > 0;
        if (point == tiling->points && item->is_even) {
            guard->pool(a, product.steps, groups * product.rows, product.a_step, false);
            guard->pool(b, product.steps, tiling->pieces * groups * channels, product.b_step, true);
            product.steps = ceil_div(product.steps, POOLED_ROWS);
        }
        (void)gemm_make_side(task->plan->family, a, product.a_step, product.steps, groups * product.rows);
        (void)gemm_make_side(task->plan->family, b, product.b_step, product.steps,
                             tiling->pieces * groups * channels);
        for (int64_t member = 0; member < groups; member++)
            for (int64_t piece = 0; piece < tiling->pieces; piece += joined) {
                product.a = a + member * product.rows;
                product.b = b + (piece * groups + member) * channels;
                product.c = points_from(item->products, member * product.rows).first +
                            point * item->products.point_step + piece * channels;
                gemm_outer(task, product);
            }
    }
}

static uint64_t *doubts_of(const struct item *item, int64_t output) {
    return item->doubts + output * block_taps(item->problem) * words_for(range_count(item->channels));
}

static void transform_back(const struct item *item, bool is_first, bool is_last) {
    const struct tiling *tiling = item->tiling;
    const int64_t channels = range_count(item->channels);
    const int64_t line = item->problem->axes[WIDTH].taps;
    const int64_t outputs = slab_channels(item->slab);
    memset(doubts_of(item, 0), 0, (size_t)(doubts_of(item, outputs) - doubts_of(item, 0)) * sizeof(uint64_t));
    for (int64_t index = 0; index < tiling->pieces; index++) {
        struct transform transform = tiling_piece(tiling, item->problem, index, item->problem->in_channels);
        const int64_t tap = transform.origin / item->problem->in_channels;
        transform.point_step = item->products.point_step;
        transform.channels = channels;
        transform.guard =
            (struct tile_guard){.tolerance = item->tolerance,
                                .tap_steps = {tiling->height.tap_step * line, tiling->width.tap_step},
                                .is_last = is_last};
        for (int64_t output = 0; output < outputs; output++) {
            transform.to = item->sums + output * item->plan->tiled.gemm.sums.order.out;
            transform.epilogue.addend = is_first ? NULL : transform.to;
            transform.from = points_from(item->products, output).first + index * channels;
            transform.guard.levels = item->input_levels + output / range_count(item->slab.columns) * channels;
            transform.guard.excess = item->excess + (output * tiling->pieces + index) * channels;
            transform.guard.evidence = item->evidence + (output * block_taps(item->problem) + tap) * channels;
            transform.guard.doubts = doubts_of(item, output) + tap * words_for(channels);
            transform.guard.floor = item->output_levels[output];
            tiling->kernels->filter_gradient(&transform);
        }
    }
}

static int64_t lines_of(const void *data, struct range tiles, struct out_line *lines) {
    const struct item *item = data;
    const struct tiling *tiling = item->tiling;
    const int64_t row = item->rows.begin + tiles.begin;
    const int64_t first = row % tiling->tiles;
    return tiling_lines(tiling, item->problem, (struct range){first, first + range_count(tiles)},
                        item->depths.begin + row / tiling->tiles, lines);
}

/* One of the item's groups, for the guard. */
static struct gradient_block guarded_group(const struct item *item, int64_t member) {
    const struct gradient_plan *plan = item->plan;
    const struct problem *problem = item->problem;
    const struct tiling *tiling = item->tiling;
    const int64_t group = item->slab.groups.begin + member;
    const int64_t output = member * range_count(item->slab.columns);
    return (struct gradient_block){
        .kernels = plan->tiled.gemm.base.microkernels,
        .problem = problem,
        .x = (const float *)item->operands->x + group * problem->in_channels + item->channels.begin,
        .y = (const float *)item->operands->y + group * problem->out_channels + item->slab.columns.begin,
        .outputs = range_count(item->slab.columns),
        .inputs = range_count(item->channels),
        .depth_tap = item->depth_tap,
        .pixels = {range_count(item->rows), tiling->height.outputs, tiling->width.outputs,
                   tiling->width.output_step, lines_of, item},
        .sums = item->sums + output * plan->tiled.gemm.sums.order.out,
        .sums_step = plan->tiled.gemm.sums.order.out,
        .doubts = doubts_of(item, output),
        .needs = item->evidence + output * block_taps(problem) * range_count(item->channels)};
}

/* Even with no rows there is one, which writes the zeros. */
static int64_t segments_of(const struct gradient_plan *plan, int64_t rows, bool is_even) {
    const int64_t wanted = is_even ? 1 : gradient_guard_segments(rows * tiling_results(&plan->tiled.tiling));
    return max64(clamp64(wanted, 1, rows),
                 ceil_div(rows, plan->tiled.gemm.block_rows * MAX_BLOCKS_PER_SEGMENT));
}

static bool find_levels(const struct item *item) {
    bool are_even = true;
    for (int64_t member = 0; member < range_count(item->slab.groups); member++) {
        const struct gradient_block group = guarded_group(item, member);
        are_even &= gradient_guard_find_levels(&group, item->input_levels + member * group.inputs,
                                               item->output_levels + member * group.outputs);
    }
    return are_even;
}

/* After the last segment its doubts are settled. After another they only tell whether it is worth going on.
 */
static bool finish(struct gemm_task *task) {
    const struct item *item = task->state;
    const bool is_last = task->block + 1 == task->blocks.end;
    if (atomic_load_explicit((atomic_bool *)task->data, memory_order_relaxed)) return false;
    if ((task->block + 1) % item->segment_blocks != 0) return true;
    transform_back(item, task->block < item->segment_blocks, is_last);
    for (int64_t member = 0; member < range_count(item->slab.groups); member++) {
        const struct gradient_block group = guarded_group(item, member);
        if (!(is_last ? gradient_guard_settle(&group, task->scratch) : gradient_guard_has_hope(&group)))
            return false;
    }
    return true;
}

static struct item item_of(const struct gemm_task *task) {
    const struct gradient_plan *plan = (const struct gradient_plan *)task->plan;
    const struct filter_strides *order = &task->plan->sums.order;
    const struct chunk chunk = chunk_at(&task->plan->chunks, task->chunks.begin);
    struct item item = {plan,
                        &plan->tiled.tiling,
                        task->problem,
                        task->operands,
                        slab_at(&task->plan->slabs, task->slabs.begin),
                        chunk.depth,
                        chunk.taps.begin,
                        .depths = axis_outputs_inside(&task->problem->axes[DEPTH], chunk.taps.begin)};
    item.rows = range_share(range_count(item.depths) * item.tiling->tiles, task->plan->parts, task->part);
    item.sums = partial_sums_part(&task->plan->sums, task->operands, task->part) +
                item.slab.groups.begin * order->group + item.slab.columns.begin * order->out +
                item.depth_tap * order->axis[DEPTH] + item.channels.begin;
    (void)lay_out_scratch(&item, task->plan, task->scratch);
    return item;
}

/* Returns false if the guard gives up, here or in another item. */
static bool sum_item(struct gemm_task *task, struct item *item) {
    const struct gemm_family *family = task->plan->family;
    const int64_t rows = range_count(item->rows);
    if (atomic_load_explicit((atomic_bool *)task->data, memory_order_relaxed)) return false;
    item->is_even = find_levels(item);
    if (!item->is_even && rows > 0 && !item->plan->guard.pays_if_uneven) return false;
    const int64_t segments = segments_of(item->plan, rows, item->is_even);
    item->segment_blocks = max64(ceil_div(rows, segments * task->plan->block_rows), 1);
    task->blocks = (struct range){0, segments * item->segment_blocks};
    item->tolerance = guard_tolerance(ceil_div(rows, task->blocks.end * family->group) * family->roundings +
                                      item->segment_blocks + segments);
    task->state = item;
    return gemm_sweep(task);
}

static void run_item(struct gemm_task *task) {
    struct item item = item_of(task);
    if (!sum_item(task, &item)) atomic_store_explicit((atomic_bool *)task->data, true, memory_order_relaxed);
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct gradient_plan *plan = (const struct gradient_plan *)base;
    gradient_guard_run(&plan->guard, &plan->tiled.gemm, operands);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    return tiling_unsuited(context, problem, CONVOY_BACKWARD_FILTER);
}

static double cycles_of(const struct gradient_plan *plan, const struct context *context, int64_t parts) {
    const struct gemm_plan *gemm = &plan->tiled.gemm;
    const struct problem *problem = gemm->problem;
    const struct axis *depth = &problem->axes[DEPTH];
    const struct tiling *tiling = &plan->tiled.tiling;
    const double lanes = gemm->base.microkernels->lanes;
    const double rows = (double)tiling->tiles * (double)(depth->out * depth->taps) * axis_share_inside(depth);
    const double product =
        (double)gemm->products *
        cpu_outer_cycles(context, gemm->family, problem->out_channels, problem->in_channels);
    const double channels = (double)(tiling->pieces * problem->in_channels * gemm->slabs.parts +
                                     problem->out_channels * gemm->chunks.slices);
    const int64_t segments = segments_of(plan, gemm->line_rows / parts, true);
    const double back = (double)(parts * segments * depth->taps * tiling->pieces * problem->out_channels) *
                        ceil((double)problem->in_channels / lanes);
    return (double)problem->groups *
           (rows * product * (1 + POINT_OUTER_STEPS / (double)gemm->block_rows) +
            (rows * channels / lanes + back) * GRADIENT_FACTOR * tiling_transform_cycles(tiling));
}

/* `side` is the most channels of x, all pieces counted, and of dy in one block. */
static void lay_out(struct gradient_plan *plan, const struct context *context, int64_t tiles, int64_t side) {
    struct gemm_plan *gemm = &plan->tiled.gemm;
    const struct problem *problem = gemm->problem;
    const int64_t most_inputs = max64(side / min64(plan->tiled.tiling.pieces, 2), LINE_FLOATS);
    const int64_t inputs =
        min64(round_up(even_part(problem->in_channels, most_inputs), LINE_FLOATS), problem->in_channels);
    const int64_t slices = ceil_div(problem->in_channels, inputs);
    gemm->chunks =
        (struct chunking){problem->axes[DEPTH].taps,         problem->in_channels, 1, inputs, slices,
                          problem->axes[DEPTH].taps * slices};
    int64_t width = round_up(even_part(problem->out_channels, side), LINE_FLOATS);
    if (problem->groups > 1 && problem->out_channels <= side)
        width = problem->out_channels *
                max64(min64(side, SLAB_WIDTH) / max64(problem->in_channels, problem->out_channels), 1);
    gemm->slabs = slabbing_of(problem->groups, problem->out_channels,
                              slices > 1 ? min64(width, problem->out_channels) : width);
    gemm->block_rows = min64(tiles, gemm->line_rows);
    gemm_cut_sum(gemm, context, SUMS_CHANNELS_LAST,
                 partial_sums_wanted(context, problem, gemm->slabs.count * gemm->chunks.count,
                                     cycles_of(plan, context, 1) / 4));
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.run = run};
    static const struct gemm_method method = {.scratch_size = scratch_size,
                                              .run = run_item,
                                              .read_ahead = read_ahead,
                                              .fetch = fetch,
                                              .multiply = multiply,
                                              .finish = finish};
    const struct context *context = request->context;
    const int *parameters = request->configuration->parameters;
    const convoy_status status =
        tiling_start(request, sizeof(struct gradient_plan), &functions, &method, result);
    if (status != CONVOY_OK) return status;
    struct gradient_plan *plan = (struct gradient_plan *)*result;
    struct gemm_plan *gemm = &plan->tiled.gemm;
    if (!gemm->family->outer) return decline(request, no_outer_kernel);
    if (gemm->family->mixing_roundings > 0)
        return decline(request, "the guard knows the noise only of a family that keeps terms apart");
    gemm->line_rows = plan->tiled.tiling.tiles * gemm->problem->axes[DEPTH].out;
    gemm->products = plan->tiled.tiling.points * plan->tiled.tiling.pieces;
    gemm->readahead_bytes = context->cpu.l3_bytes / 16;
    for (int shift = 0; shift == 0 || (shift <= 2 && gemm->base.scratch_size > request->workspace_limit);
         shift++)
        lay_out(plan, context, parameters[BLOCK_TILES] >> shift, parameters[BLOCK_CHANNELS] >> shift);
    const double cycles = cycles_of(plan, context, gemm->parts);
    gemm_estimate(gemm, context, cycles);
    return gradient_guard_plan(&plan->guard, gemm, request, cycles);
}

const struct solver cpu_winograd_gradient_solver = {
    .name = "cpu.winograd_gradient",
    .summary = "the filter gradient with fewer multiplications",
    .revision = 2,
    .traits = TRAIT_WINOGRAD,
    .error_bound = PROMISED_BOUND,
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

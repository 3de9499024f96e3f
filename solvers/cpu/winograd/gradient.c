/* The filter gradient by Winograd's method: on 6x6 points a 3x3 filter is F(3x3,4x4). Tiles of x and of dy
 * are transformed, their products are summed over many tiles at each point, and only the sums are transformed
 * back. An item is a block of the filter at one depth tap, and a part of the tiles. guard/gradient.h says
 * what its segments and levels are. */
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "solvers/cpu/engine/blocking.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/engine/partial_sums.h"
#include "solvers/cpu/guard/gradient.h"
#include "solvers/cpu/winograd/tiling.h"

enum parameter { POINTS, TILED_AXES, BLOCK_TILES, BLOCK_CHANNELS };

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
    {NULL, false, {0}},
};

struct gradient_plan {
    struct plan base;
    struct tiling tiling;
    struct partial_sums sums;
    struct gradient_guard guard;
    struct slabbing slabs;
    int64_t block_inputs, input_blocks; /* of one group */
    int64_t block_tiles, readahead_bytes;
    /* In a worker's scratch. A "tile" of the products is an output channel. */
    struct points inputs, gradients, products;
    size_t gradients_offset, products_offset;
    /* An inquiry's scratch lies over those three. These follow, and are by output but for the last three. */
    size_t excess_offset, needs_offset, evidence_offset, doubts_offset, need_rows_offset;
    size_t input_levels_offset, output_levels_offset;
};

struct job {
    const struct gradient_plan *plan;
    const struct operands *operands;
    atomic_bool *has_given_up; /* whichever item does so first, the direct way then does the whole */
};

/* Rows number the tiles of the item's depths, depth by depth. */
struct item {
    const struct gradient_plan *plan;
    const struct operands *operands;
    struct slab slab;
    struct range channels; /* input channels of each of the slab's groups */
    int64_t depth_tap;
    struct range depths; /* of y, for which that tap falls inside x */
    struct range rows;   /* of its part */
    float *sums;         /* of its first output and input, in its part */
    char *scratch;
    struct points inputs, gradients, products;
};

/* Some of an item's rows. */
struct block {
    struct range rows;
    int64_t segment;
    bool opens_segment, closes_segment, is_last, is_even;
    float tolerance;
};

static float *floats_at(const struct item *item, size_t offset) { return (void *)(item->scratch + offset); }

/* With `ahead`, the rows' tiles are only listed in it. */
static void transform_rows(const struct item *item, struct range rows, struct readahead *ahead) {
    const struct problem *problem = &item->plan->base.problem;
    const struct tiling *tiling = &item->plan->tiling;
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
            tiling_transform_gradients(tiling, problem, outputs.first, tiles, outputs.count,
                                       points_from(item->gradients, row - rows.begin));
        }
        row += range_count(tiles);
    }
}

/* On even data, little is lost by bounding the variance of several tiles at once. Returns the steps that are
 * left. */
static int64_t pool_variance(const struct item *item, int64_t tiles) {
    const struct gradient_plan *plan = item->plan;
    const int64_t groups = range_count(item->slab.groups);
    plan->sums.kernels->guard->pool(&(struct pooling){
        item->inputs.first + plan->tiling.points * item->inputs.point_step, tiles,
        plan->tiling.pieces * groups * range_count(item->channels), item->inputs.tile_step, true});
    plan->sums.kernels->guard->pool(
        &(struct pooling){item->gradients.first + plan->tiling.points * item->gradients.point_step, tiles,
                          groups * range_count(item->slab.columns), item->gradients.tile_step, false});
    return ceil_div(tiles, POOLED_ROWS);
}

/* The variance is one more point, which is summed over all the item's segments. */
static void multiply(const struct item *item, struct block block, struct readahead *ahead) {
    const struct gradient_plan *plan = item->plan;
    const int64_t groups = range_count(item->slab.groups);
    const int64_t channels = range_count(item->channels);
    const int64_t joined = groups == 1 ? plan->tiling.pieces : 1; /* one group's pieces lie side by side */
    struct outer_product product = {.rows = range_count(item->slab.columns),
                                    .columns = joined * channels,
                                    .steps = range_count(block.rows),
                                    .a_step = item->gradients.tile_step,
                                    .b_step = item->inputs.tile_step,
                                    .c_step = item->products.tile_step,
                                    .readahead = ahead,
                                    .accumulate = !block.opens_segment};
    for (int64_t point = 0; point <= plan->tiling.points; point++) {
        if (point == plan->tiling.points) {
            product.accumulate |= block.segment > 0;
            if (block.is_even) product.steps = pool_variance(item, product.steps);
        }
        for (int64_t member = 0; member < groups; member++)
            for (int64_t piece = 0; piece < plan->tiling.pieces; piece += joined) {
                product.a =
                    item->gradients.first + point * item->gradients.point_step + member * product.rows;
                product.b = item->inputs.first + point * item->inputs.point_step +
                            (piece * groups + member) * channels;
                product.c = points_from(item->products, member * product.rows).first +
                            point * item->products.point_step + piece * channels;
                plan->sums.kernels->outer(&product);
            }
    }
}

static float *evidence_of(const struct item *item, int64_t output) {
    return floats_at(item, item->plan->evidence_offset) +
           output * block_taps(&item->plan->base.problem) * range_count(item->channels);
}

static uint64_t *doubts_of(const struct item *item, int64_t output) {
    return (uint64_t *)(void *)(item->scratch + item->plan->doubts_offset) +
           output * block_taps(&item->plan->base.problem) * words_for(range_count(item->channels));
}

static void transform_back(const struct item *item, struct block block) {
    const struct gradient_plan *plan = item->plan;
    const struct tiling *tiling = &plan->tiling;
    const struct filter_strides *order = &plan->sums.order;
    const int64_t channels = range_count(item->channels);
    const int64_t line = plan->base.problem.axes[WIDTH].taps;
    const int64_t outputs = range_count(item->slab.groups) * range_count(item->slab.columns);
    memset(doubts_of(item, 0), 0, (size_t)(doubts_of(item, outputs) - doubts_of(item, 0)) * sizeof(uint64_t));
    for (int64_t index = 0; index < tiling->pieces; index++) {
        const struct piece piece = tiling_piece(tiling, &plan->base.problem, index);
        struct transform transform = {
            .to = item->sums,
            .rows = {tiling->height.tap_step * order->axis[HEIGHT], 0, piece.taps[0], tiling->height.taps},
            .columns = {tiling->width.tap_step * order->axis[WIDTH], 0, piece.taps[1], tiling->width.taps},
            .tiles = 1,
            .point_step = item->products.point_step,
            .channels = channels,
            .epilogue = {.addend = block.segment > 0 ? item->sums : NULL},
            .guard = {.tolerance = block.tolerance,
                      .tap_steps = {tiling->height.tap_step * line, tiling->width.tap_step},
                      .is_last = block.is_last}};
        const int64_t tap = piece.first_tap[0] * line + piece.first_tap[1];
        for (int64_t output = 0; output < outputs; output++) {
            const ptrdiff_t at = (output * tiling->pieces + index) * channels;
            transform.origin = output * order->out + piece.first_tap[0] * order->axis[HEIGHT] +
                               piece.first_tap[1] * order->axis[WIDTH];
            transform.from = points_from(item->products, output).first + index * channels;
            transform.guard.variance = transform.from + tiling->points * transform.point_step;
            transform.guard.levels = floats_at(item, plan->input_levels_offset) +
                                     output / range_count(item->slab.columns) * channels;
            transform.guard.excess = floats_at(item, plan->excess_offset) + at;
            transform.guard.needs = floats_at(item, plan->needs_offset) + at;
            transform.guard.evidence = evidence_of(item, output) + tap * channels;
            transform.guard.doubts = doubts_of(item, output) + tap * words_for(channels);
            transform.guard.floor = floats_at(item, plan->output_levels_offset)[output];
            tiling->kernels->filter_gradient(&transform);
        }
    }
}

static int64_t lines_of(const void *data, struct range tiles, struct out_line *lines) {
    const struct item *item = data;
    const struct tiling *tiling = &item->plan->tiling;
    const int64_t row = item->rows.begin + tiles.begin;
    const int64_t first = row % tiling->tiles;
    const struct tile_run run = tiling_run(tiling, (struct range){first, first + range_count(tiles)},
                                           item->depths.begin + row / tiling->tiles);
    for (int i = 0; i < tiling->height.outputs; i++)
        lines[i] = tiling_line(tiling, &item->plan->base.problem, run, i);
    return run.tiles;
}

/* Each piece has a row of needs. */
static void list_need_rows(const struct item *item) {
    const struct gradient_plan *plan = item->plan;
    const struct tiling *tiling = &plan->tiling;
    struct need_row *rows = (void *)(item->scratch + plan->need_rows_offset);
    for (int64_t index = 0; index < tiling->pieces; index++) {
        const struct piece piece = tiling_piece(tiling, &plan->base.problem, index);
        for (int64_t i = 0; i < piece.taps[0]; i++)
            for (int64_t j = 0; j < piece.taps[1]; j++)
                rows[(piece.first_tap[0] + i * tiling->height.tap_step) *
                         plan->base.problem.axes[WIDTH].taps +
                     piece.first_tap[1] + j * tiling->width.tap_step] = (struct need_row){
                    index * range_count(item->channels),
                    tiling_share_of_need(tiling, i, tiling->height.taps, j, tiling->width.taps)};
    }
}

/* One of the item's groups, for the guard. */
static struct gradient_block guarded_group(const struct item *item, int64_t member) {
    const struct gradient_plan *plan = item->plan;
    const struct problem *problem = &plan->base.problem;
    const struct tiling *tiling = &plan->tiling;
    const int64_t group = item->slab.groups.begin + member;
    const int64_t output = member * range_count(item->slab.columns);
    return (struct gradient_block){
        .kernels = plan->sums.kernels,
        .problem = problem,
        .x = (const float *)item->operands->x + group * problem->in_channels + item->channels.begin,
        .y = (const float *)item->operands->y + group * problem->out_channels + item->slab.columns.begin,
        .outputs = range_count(item->slab.columns),
        .inputs = range_count(item->channels),
        .depth_tap = item->depth_tap,
        .pixels = {range_count(item->rows), tiling->height.outputs, tiling->width.outputs,
                   tiling->width.output_step, lines_of, item},
        .sums = item->sums + output * plan->sums.order.out,
        .sums_step = plan->sums.order.out,
        .needs = floats_at(item, plan->needs_offset) + output * tiling->pieces * range_count(item->channels),
        .needs_step = tiling->pieces * range_count(item->channels),
        .need_rows = (void *)(item->scratch + plan->need_rows_offset),
        .doubts = doubts_of(item, output)};
}

static void run_block(const struct item *item, struct block block) {
    const struct gradient_plan *plan = item->plan;
    const struct range next = {block.rows.end,
                               min64(block.rows.end + range_count(block.rows), item->rows.end)};
    const int64_t products = plan->tiling.points * plan->tiling.pieces * range_count(item->slab.groups) *
                             range_count(item->slab.columns) * range_count(item->channels);
    struct readahead ahead;
    readahead_clear(&ahead);
    transform_rows(item, block.rows, NULL);
    transform_rows(item, next, &ahead);
    readahead_pace(&ahead, (double)products * (double)max64(range_count(block.rows), 1),
                   plan->readahead_bytes);
    multiply(item, block, &ahead);
    if (block.closes_segment) transform_back(item, block);
}

static int64_t filter_blocks(const struct gradient_plan *plan) {
    return plan->input_blocks * plan->slabs.count * plan->base.problem.axes[DEPTH].taps;
}

static struct item item_at(const struct job *job, int64_t number, char *scratch) {
    const struct gradient_plan *plan = job->plan;
    const struct problem *problem = &plan->base.problem;
    const struct filter_strides *order = &plan->sums.order;
    const int64_t part = number / filter_blocks(plan);
    const int64_t index = number % filter_blocks(plan);
    struct item item = {.plan = plan,
                        .operands = job->operands,
                        .slab = slab_at(&plan->slabs, index / plan->input_blocks % plan->slabs.count),
                        .channels =
                            range_part(problem->in_channels, plan->block_inputs, index % plan->input_blocks),
                        .depth_tap = index / plan->input_blocks / plan->slabs.count,
                        .inputs = plan->inputs,
                        .gradients = plan->gradients,
                        .products = plan->products};
    item.depths = axis_outputs_inside(&problem->axes[DEPTH], item.depth_tap);
    item.rows = range_share(range_count(item.depths) * plan->tiling.tiles, plan->sums.parts, part);
    item.sums = partial_sums_part(&plan->sums, job->operands, part) + item.slab.groups.begin * order->group +
                item.slab.columns.begin * order->out + item.depth_tap * order->axis[DEPTH] +
                item.channels.begin;
    item.scratch = scratch;
    item.inputs.first = floats_at(&item, 0);
    item.gradients.first = floats_at(&item, plan->gradients_offset);
    item.products.first = floats_at(&item, plan->products_offset);
    return item;
}

/* Even with no rows there is one, which writes the zeros. */
static int64_t segments_of(const struct gradient_plan *plan, int64_t rows, bool is_even) {
    const int64_t wanted = is_even ? 1 : gradient_guard_segments(rows * tiling_results(&plan->tiling));
    return max64(clamp64(wanted, 1, rows), ceil_div(rows, plan->block_tiles * MAX_BLOCKS_PER_SEGMENT));
}

static bool find_levels(const struct item *item) {
    bool are_even = true;
    for (int64_t member = 0; member < range_count(item->slab.groups); member++) {
        const struct gradient_block group = guarded_group(item, member);
        are_even &= gradient_guard_find_levels(
            &group, floats_at(item, item->plan->input_levels_offset) + member * group.inputs,
            floats_at(item, item->plan->output_levels_offset) + member * group.outputs);
    }
    return are_even;
}

/* After the last segment its doubts are settled. After another they only tell whether it is worth going on.
 */
static bool review_segment(const struct item *item, bool is_last) {
    for (int64_t member = 0; member < range_count(item->slab.groups); member++) {
        const struct gradient_block group = guarded_group(item, member);
        if (!(is_last ? gradient_guard_settle(&group, item->scratch) : gradient_guard_has_hope(&group)))
            return false;
    }
    return true;
}

/* Returns false if the guard gives up, here or in another item. */
static bool sum_item(const struct job *job, const struct item *item) {
    const struct gradient_plan *plan = job->plan;
    const int64_t rows = range_count(item->rows);
    const bool is_even = find_levels(item);
    if (!is_even && rows > 0 && !plan->guard.pays_if_uneven) return false;
    const int64_t segments = segments_of(plan, rows, is_even);
    const int64_t segment_blocks = max64(ceil_div(rows, segments * plan->block_tiles), 1);
    const int64_t blocks = segments * segment_blocks;
    struct block block = {.is_even = is_even,
                          .tolerance = guard_tolerance(ceil_div(rows, blocks) + segment_blocks + segments)};
    list_need_rows(item);
    for (int64_t b = 0; b < blocks; b++) {
        if (atomic_load_explicit(job->has_given_up, memory_order_relaxed)) return false;
        const struct range share = range_share(rows, blocks, b);
        block.rows = (struct range){item->rows.begin + share.begin, item->rows.begin + share.end};
        block.segment = b / segment_blocks;
        block.opens_segment = b % segment_blocks == 0;
        block.closes_segment = (b + 1) % segment_blocks == 0;
        block.is_last = b + 1 == blocks;
        run_block(item, block);
        if (block.closes_segment && !review_segment(item, block.is_last)) return false;
    }
    return true;
}

static void run_item(const void *data, int64_t number, int worker) {
    const struct job *job = data;
    const struct gradient_plan *plan = job->plan;
    const struct item item = item_at(
        job, number, (char *)cpu_scratch(job->operands, plan->base.worker_size, worker) + plan->sums.size);
    if (!sum_item(job, &item)) atomic_store_explicit(job->has_given_up, true, memory_order_relaxed);
}

static bool sum_items(const struct plan *base, const struct operands *operands) {
    const struct gradient_plan *plan = (const struct gradient_plan *)base;
    atomic_bool has_given_up = false;
    team_run(&operands->team, plan->sums.parts * filter_blocks(plan), run_item,
             &(struct job){plan, operands, &has_given_up});
    return !has_given_up;
}

static void run(const struct plan *plan, const struct operands *operands) {
    gradient_guard_run(&((const struct gradient_plan *)plan)->guard, plan, operands);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (!context->flags.allow_winograd) return "allow_winograd is off";
    return tiling_unsuited(context, problem, CONVOY_BACKWARD_FILTER);
}

static double rows_of(const struct gradient_plan *plan) {
    const struct axis *depth = &plan->base.problem.axes[DEPTH];
    return (double)plan->tiling.tiles * (double)(depth->out * depth->taps) * axis_share_inside(depth);
}

/* These transforms fetch both x and y, with no arithmetic to hide that behind, and they serve the guard. */
#define TRANSFORM_FACTOR 1.7

static double cycles_of(const struct gradient_plan *plan, const struct cpu_kernels *kernels, int64_t parts) {
    const struct problem *problem = &plan->base.problem;
    const struct tiling *tiling = &plan->tiling;
    const double groups = (double)problem->groups;
    const double product = groups * (double)(tiling->points * tiling->pieces) *
                           cpu_outer_cycles(kernels, problem->out_channels, problem->in_channels);
    const double channels = (double)(tiling->pieces * problem->in_channels * plan->slabs.parts +
                                     problem->out_channels * plan->input_blocks);
    const int64_t segments = segments_of(plan, tiling->tiles * problem->axes[DEPTH].out / parts, true);
    const double back =
        groups *
        (double)(parts * segments * problem->axes[DEPTH].taps * tiling->pieces * problem->out_channels) *
        ceil((double)problem->in_channels / kernels->lanes);
    return rows_of(plan) * product * (1 + 6.0 / (double)plan->block_tiles) +
           (rows_of(plan) * groups * channels / kernels->lanes + back) * TRANSFORM_FACTOR *
               tiling_transform_cycles(tiling);
}

static struct points points_of(int64_t rows, int64_t floats) {
    return (struct points){NULL, staggered(floats), staggered(rows * staggered(floats))};
}

/* `side` is the most channels of x, all pieces counted, and of dy in one block. */
static void lay_out(struct gradient_plan *plan, const struct context *context, int64_t tiles, int64_t side) {
    const struct problem *problem = &plan->base.problem;
    const int64_t pieces = plan->tiling.pieces;
    const int64_t most_inputs = max64(side / min64(pieces, 2), LINE_FLOATS);
    plan->block_inputs =
        min64(round_up(even_part(problem->in_channels, most_inputs), LINE_FLOATS), problem->in_channels);
    plan->input_blocks = ceil_div(problem->in_channels, plan->block_inputs);
    int64_t width = round_up(even_part(problem->out_channels, side), LINE_FLOATS);
    if (problem->groups > 1 && problem->out_channels <= side)
        width = problem->out_channels *
                max64(min64(side, 64) / max64(problem->in_channels, problem->out_channels), 1);
    if (plan->input_blocks > 1) width = min64(width, problem->out_channels);
    plan->slabs = slabbing_of(problem->groups, problem->out_channels, width);
    plan->block_tiles = min64(tiles, plan->tiling.tiles * problem->axes[DEPTH].out);

    const double cycles = cycles_of(plan, context->cpu.kernels, 1);
    plan->sums = partial_sums_channels_last(
        context, problem, partial_sums_wanted(context, problem, filter_blocks(plan), cycles / 4));
    const int64_t outputs = plan->slabs.slab_groups * plan->slabs.slab_columns;
    plan->inputs = points_of(plan->block_tiles, pieces * plan->slabs.slab_groups * plan->block_inputs);
    plan->gradients = points_of(plan->block_tiles, outputs);
    const int64_t points = plan->tiling.points + 1;
    const int64_t columns = pieces * plan->block_inputs;
    plan->products = (struct points){NULL, columns, staggered(outputs * columns)};
    const size_t point_size = cpu_scratch_size(outputs * columns);
    plan->gradients_offset = cpu_scratch_size(points * plan->inputs.point_step);
    plan->products_offset = plan->gradients_offset + cpu_scratch_size(points * plan->gradients.point_step);
    plan->excess_offset =
        (size_t)max64((int64_t)(plan->products_offset + cpu_scratch_size(points * plan->products.point_step)),
                      (int64_t)inquiry_scratch_size(problem, plan->slabs.slab_columns, plan->block_inputs));
    plan->needs_offset = plan->excess_offset + point_size;
    plan->evidence_offset = plan->needs_offset + point_size;
    plan->doubts_offset =
        plan->evidence_offset + cpu_scratch_size(outputs * block_taps(problem) * plan->block_inputs);
    plan->need_rows_offset =
        plan->doubts_offset +
        cpu_array_size(outputs * block_taps(problem) * words_for(plan->block_inputs), sizeof(uint64_t));
    plan->input_levels_offset =
        plan->need_rows_offset + cpu_array_size(block_taps(problem), sizeof(struct need_row));
    plan->output_levels_offset =
        plan->input_levels_offset + cpu_scratch_size(plan->slabs.slab_groups * plan->block_inputs);
    const size_t worker_size = plan->output_levels_offset + cpu_scratch_size(outputs);
    cpu_reserve_scratch(&plan->base, context, plan->sums.size, worker_size,
                        plan->sums.parts * filter_blocks(plan));
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.run = run};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    const int *parameters = request->configuration->parameters;
    struct tiling tiling;
    const char *reason =
        tiling_create(context->cpu.kernels, problem, parameters[POINTS], parameters[TILED_AXES], &tiling);
    if (reason) return decline(request, reason);
    struct gradient_plan *plan = plan_create(sizeof *plan, &functions, problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->tiling = tiling;
    plan->readahead_bytes = context->cpu.l3_bytes / 16;

    for (int shift = 0; shift == 0 || (shift <= 2 && plan->base.scratch_size > request->workspace_limit);
         shift++)
        lay_out(plan, context, parameters[BLOCK_TILES] >> shift, parameters[BLOCK_CHANNELS] >> shift);
    const struct cost cost = {cycles_of(plan, context->cpu.kernels, plan->sums.parts),
                              cpu_tensor_bytes(problem), plan->sums.parts * filter_blocks(plan)};
    plan->base.run_seconds = cpu_seconds(context, cost) + partial_sums_seconds(&plan->sums, context, problem);
    const convoy_status status = gradient_guard_plan(
        &plan->guard, &plan->base, request, (struct gradient_algorithm){sum_items, &plan->sums, cost});
    if (status == CONVOY_OK)
        *result = &plan->base;
    else
        plan_destroy(&plan->base);
    return status;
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

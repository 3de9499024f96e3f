/* Winograd's minimal filtering. On 6x6 points a 3x3 filter is F(4x4,3x3), and on 4x4 it is F(2x2,3x3);
 * tiling.h says how other filters, strides and dilations fit.
 *
 * The three stages are fused. A worker transforms a block of tiles of x, then for each slab of output
 * channels multiplies the block by the filter at every point and transforms the sums back, all within the
 * caches. Integers go the same way in words of two channels, but their sums are transformed back in parts
 * that are short enough to be exact.
 *
 * Floats are guarded. The packed filter has the guard's panels and their profile; then the family's panels,
 * if they differ; and then, unless they are transformed late, the points of those. */
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "solvers/cpu/winograd/filter.h"
#include "solvers/cpu/winograd/tile_review.h"

enum parameter { TRANSFORMS_LATE = TILED_AXES + 1, BLOCK_PERCENT };
enum { MAX_ROWS = 192, MAX_DEPTHS = MAX_WINDOW_PLANES, MAX_DEPTH_TAPS = 16 };

/* Where the guard gives up, so does the rest of the item. So an item has this many slabs of blocks if it can,
 * and on the worst data only the first is done twice. */
enum { LEAST_SLABS_PER_ITEM = 4 };
/* The running sums of a family that mixes terms have up to this many times the variance. */
enum { MIXED_VARIANCE = 2 };

enum { CHUNK_STEPS = 256, LATE_CHUNK_STEPS = 128 };

/* A late configuration transforms each block of the filter just before it is used, which saves a trip through
 * memory when the filter changes at every run. */
static const struct configuration configurations[] = {
    {"6x6", false, {6, 2, false, 100}},
    {"4x4", false, {4, 2, false, 100}},
    {"8", false, {8, 1, false, 100}},
    {"6", false, {6, 1, false, 100}},
    {"6x6-late", false, {6, 2, true, 100}},
    {"4x4-late", false, {4, 2, true, 100}},
    {"8-late", false, {8, 1, true, 100}},
    {"6-late", false, {6, 1, true, 100}},

    {"6x6-small-blocks", true, {6, 2, false, 50}},
    {"6x6-large-blocks", true, {6, 2, false, 200}},
    {"8-small-blocks", true, {8, 1, false, 50}},
    {"8-large-blocks", true, {8, 1, false, 200}},
    FAMILY_CONFIGURATIONS("8-", 8, 1, false, 100)   /* and */
    FAMILY_CONFIGURATIONS("6x6-", 6, 2, false, 100) /* and then the end: */
    {NULL, false, {0}},
};

/* A block is some tiles at a range of depths, and the engine's lines are those ranges. Its rows are numbered
 * depth by depth. Each input slice is transformed once, for all the depths that read it. */
struct winograd_plan {
    struct tiled_plan tiled;
    struct problem in_words;             /* x's channels and strides count those */
    int64_t plain_offset, points_offset; /* in the packed filter */
    int64_t summed_chunks;               /* before they are transformed back */
    bool late, is_guarded;
    struct forward_guard guard; /* zeros unless it is guarded */
    float tolerance;
    int64_t block_depths;
};

struct block {
    const struct winograd_plan *plan;
    const struct tiling *tiling;
    struct range tiles, depths, slices;
    int64_t channels; /* of one piece in `inputs` */
    /* For each depth tap, the rows for which it falls inside x, and where the first of them has its inputs.
     */
    struct range tap_rows[MAX_DEPTH_TAPS];
    ptrdiff_t tap_inputs[MAX_DEPTH_TAPS];
    /* In the worker's scratch. */
    struct points inputs, sums;
    float *late_filter;
    struct windows windows; /* group by group, for those of a slab */
    uint64_t *doubts;
    float *shares;
};

/* Returns the size of the scratch, which may be null. */
static size_t lay_out_scratch(struct block *block, const struct gemm_plan *gemm, void *scratch) {
    const struct winograd_plan *plan = block->plan = (const struct winograd_plan *)gemm;
    const struct tiling *tiling = block->tiling = &plan->tiled.tiling;
    const int64_t slices = axis_span(&gemm->problem->axes[DEPTH], plan->block_depths);
    const int64_t steps = tiling->pieces * gemm->slabs.slab_groups * gemm->problem->in_channels;
    const int64_t notes = gemm->chunks.count * family_notes(gemm->family);
    block->windows.row_step = round_up(gemm->block_rows * tiling->width.outputs, LINE_FLOATS) + LINE_FLOATS;
    const struct range columns = {0, gemm->slabs.slab_columns};
    const int64_t late_step =
        plan->late ? filter_block_of(&plan->tiled, 0, columns, chunk_at(&gemm->chunks, 0)).point_step : 0;
    const int64_t windows =
        gemm->slabs.slab_groups * plan->block_depths * window_plane_step(tiling, block->windows);
    const int64_t results = gemm->block_rows * tiling_results(tiling);
    struct arena arena = {scratch, 0};
    block->inputs = points_take(&arena, tiling->points, slices * gemm->block_rows,
                                steps < 256 && notes == 0 ? steps : staggered(steps + notes));
    block->sums = points_take(&arena, tiling->points, plan->block_depths * gemm->block_rows,
                              gemm->slabs.slab_groups * gemm->slabs.slab_columns);
    block->late_filter = arena_take(&arena, tiling->points * late_step, sizeof(float));
    block->windows.sums = arena_take(&arena, windows, sizeof(float));
    block->windows.norms = arena_take(&arena, windows, sizeof(float));
    block->doubts = arena_take(&arena, results, sizeof(uint64_t));
    block->shares = arena_take(&arena, results, sizeof(float));
    return arena.size;
}

static size_t scratch_size(const struct gemm_plan *plan) {
    struct block block;
    return lay_out_scratch(&block, plan, NULL);
}

static void run_item(struct gemm_task *task) {
    struct block block;
    (void)lay_out_scratch(&block, task->plan, task->scratch);
    task->state = &block;
    (void)gemm_sweep(task);
}

/* The rows of x are those of the inputs, and the rows of y those of the sums. */
static void open_block(struct gemm_task *task) {
    struct block *block = task->state;
    const struct axis *depth = &task->problem->axes[DEPTH];
    const struct range rows = gemm_block_rows(task->plan, task->block);
    const int64_t first = rows.begin % block->tiling->tiles;
    const int64_t tiles = range_count(rows);
    block->tiles = (struct range){first, first + tiles};
    block->depths = range_part(depth->out, block->plan->block_depths, rows.begin / block->tiling->tiles);
    block->slices = axis_inputs_read(depth, block->depths);

    const int64_t depths = range_count(block->depths);
    const int64_t terms = family_terms(task->plan->family);
    const ptrdiff_t slice_step = tiles * block->inputs.tile_step;
    for (int64_t d = 0; d < depths; d++)
        for (int64_t t = 0; t < tiles; t++) {
            task->x_rows[d * tiles + t] =
                (d * depth->stride * slice_step + t * block->inputs.tile_step) * terms;
            task->y_rows[d * tiles + t] = (d * tiles + t) * block->sums.tile_step;
        }
    for (int64_t tap = 0; tap < depth->taps; tap++) {
        const struct range inside = axis_outputs_inside(depth, tap);
        const int64_t begin = clamp64(inside.begin - block->depths.begin, 0, depths);
        const int64_t end = clamp64(inside.end - block->depths.begin, begin, depths);
        const int64_t slice = axis_input(depth, block->depths.begin + begin, tap) - block->slices.begin;
        block->tap_rows[tap] = (struct range){begin * tiles, end * tiles};
        block->tap_inputs[tap] = begin < end ? slice * slice_step : 0;
    }
}

static struct windows windows_at(const struct block *block, int64_t member, int64_t depth) {
    const int64_t plane = member * range_count(block->depths) + depth - block->depths.begin;
    return windows_from(block->windows, plane * window_plane_step(block->tiling, block->windows));
}

/* For all chunks at once. The weighing comes first: it reads x in order, and so fetches it faster than the
 * transform would. */
static void transform_inputs(struct gemm_task *task) {
    if (!task->opens_groups || !task->chunk.first) return;
    struct block *block = task->state;
    const struct problem *problem = task->problem;
    const struct range groups = task->slab.groups;
    const float *x = (const float *)task->operands->x + groups.begin * problem->in_channels;
    block->channels = range_count(groups) * problem->in_channels;
    for (int64_t member = 0; member < range_count(groups) && block->plan->is_guarded; member++)
        tiles_weigh(block->tiling, &block->plan->guard, x + member * problem->in_channels, block->tiles,
                    block->depths, windows_at(block, member, block->depths.begin));
    for (int64_t slice = block->slices.begin; slice < block->slices.end; slice++)
        tiling_transform_inputs(
            block->tiling, problem, x + slice * problem->x.axis[DEPTH], block->tiles, block->channels,
            points_from(block->inputs, (slice - block->slices.begin) * range_count(block->tiles)));
}

/* The first depth tap starts the sums of its own rows. This starts those of the others. */
static void clear_other_rows(const struct block *block, float *sums, int64_t columns) {
    const int64_t rows = range_count(block->depths) * range_count(block->tiles);
    for (int64_t row = 0; row < block->tap_rows[0].begin; row++)
        memset(sums + row * block->sums.tile_step, 0, (size_t)columns * sizeof *sums);
    for (int64_t row = block->tap_rows[0].end; row < rows; row++)
        memset(sums + row * block->sums.tile_step, 0, (size_t)columns * sizeof *sums);
}

/* A row of inputs ends with the notes of each chunk. */
static int64_t notes_offset(const struct gemm_task *task) {
    const struct block *block = task->state;
    return block->tiling->pieces * block->channels + task->chunk.index * LINE_NOTES;
}

/* The first slab prepares a point's inputs as it comes to them, so that they are fetched only once. */
static void prepare_inputs(const struct gemm_task *task, float *inputs) {
    const struct block *block = task->state;
    const struct range steps = chunk_steps(&task->plan->chunks, task->chunk);
    task->plan->family->prepare_rows(&(struct row_preparation){
        inputs + steps.begin, NULL, inputs + steps.begin, inputs + notes_offset(task),
        range_count(block->slices) * range_count(block->tiles), range_count(steps), block->inputs.tile_step});
}

struct piece_list {
    struct tap taps[CHUNK_STEPS / 2]; /* a piece has two steps at least */
    int64_t count;
};

/* For each kind of point, the pieces of the chunk that are not zero there. Prepared ones are of one group,
 * and so follow one another as one. */
static void list_pieces(const struct gemm_task *task, struct piece_list lists[LAST_BITS]) {
    const struct block *block = task->state;
    const struct gemm_family *family = task->plan->family;
    const struct chunk chunk = task->chunk;
    for (unsigned last = 0; last < LAST_BITS; last++) lists[last].count = 0;
    for (int64_t i = 0; i < (family->prepare_rows ? 1 : range_count(chunk.taps)); i++) {
        const int64_t piece = chunk.taps.begin + i;
        const unsigned lacks =
            family->prepare_rows ? 0 : tiling_piece_lacks(block->tiling, task->problem, piece);
        for (unsigned last = 0; last < LAST_BITS; last++)
            if (!(last & lacks))
                lists[last].taps[lists[last].count++] =
                    (struct tap){(piece * block->channels + chunk.depth.begin) * family_terms(family),
                                 i * range_count(chunk.depth)};
    }
}

/* Adds the cell's block of one group's filter into the sums. */
static void multiply_group(struct gemm_task *task, int64_t group, bool starts_sums) {
    const struct block *block = task->state;
    const struct winograd_plan *plan = block->plan;
    const struct problem *problem = task->problem;
    const struct filter_block part = filter_block_of(&plan->tiled, group, task->slab.columns, task->chunk);
    const float *packed = task->operands->w;
    if (plan->late)
        filter_block_transform(&plan->tiled, packed + plan->plain_offset, &part, block->late_filter);
    const float *weights = plan->late ? block->late_filter : packed + plan->points_offset + part.offset;

    const bool is_prepared = task->plan->family->prepare_rows != NULL;
    struct piece_list lists[LAST_BITS];
    list_pieces(task, lists);
    const int64_t steps = range_count(chunk_steps(&task->plan->chunks, part.chunk));
    struct product product = {.x_rows = task->x_rows,
                              .columns = range_count(part.columns),
                              .depth = is_prepared ? steps : range_count(part.chunk.depth),
                              .panel_stride = steps * task->plan->family->tile_columns};
    product.lookahead = min64(product.panel_stride, part.matrix);

    const int64_t member = group - task->slab.groups.begin;
    for (int64_t point = 0; point < block->tiling->points; point++, weights += part.point_step) {
        float *inputs =
            block->inputs.first + point * block->inputs.point_step + member * problem->in_channels;
        product.y = block->sums.first + point * block->sums.point_step + member * problem->out_channels;
        product.taps = lists[tiling_point_is_last(block->tiling, point)].taps;
        product.tap_count = lists[tiling_point_is_last(block->tiling, point)].count;
        if (product.tap_count == 0 && !starts_sums) continue;
        if (is_prepared && task->opens_groups) prepare_inputs(task, inputs);
        if (starts_sums) clear_other_rows(block, product.y, product.columns);
        for (int64_t tap = 0; tap < problem->axes[DEPTH].taps; tap++) {
            product.x = inputs + block->tap_inputs[tap];
            product.y_rows = task->y_rows + block->tap_rows[tap].begin;
            product.rows = range_count(block->tap_rows[tap]);
            product.w = weights + tap * part.matrix;
            if (is_prepared) {
                product.x_notes = inputs + block->tap_inputs[tap] + notes_offset(task);
                product.w_notes = weights + part.notes + tap * part.tap_notes;
            }
            product.epilogue.addend = starts_sums && tap == 0 ? NULL : product.y;
            if (product.rows > 0) gemm_product(task, &product);
        }
    }
}

static struct points sums_at(const struct block *block, int64_t depth) {
    return points_from(block->sums, (depth - block->depths.begin) * range_count(block->tiles));
}

static float *plane_at(const struct gemm_task *task, int64_t depth, int64_t channel) {
    return (float *)task->operands->out + depth * task->problem->y.axis[DEPTH] + channel;
}

static void add_exact_sums(const struct gemm_task *task) {
    const struct block *block = task->state;
    const int64_t channel = slab_channel(&task->plan->slabs, task->slab);
    for (int64_t d = block->depths.begin; d < block->depths.end; d++) {
        float *plane = plane_at(task, d, channel);
        const struct epilogue epilogue = task->chunk.index >= block->plan->summed_chunks
                                             ? (struct epilogue){.addend = plane}
                                             : cpu_epilogue(task->problem, task->operands, channel, plane);
        tiling_transform_y(
            block->tiling, task->problem, block->tiles, sums_at(block, d),
            &(struct transform){.to = plane, .channels = slab_channels(task->slab), .epilogue = epilogue});
    }
}

static void multiply(struct gemm_task *task) {
    const struct winograd_plan *plan = (const struct winograd_plan *)task->plan;
    const int64_t summed = task->chunk.index % plan->summed_chunks;
    for (int64_t group = task->slab.groups.begin; group < task->slab.groups.end; group++)
        multiply_group(task, group, summed == 0);
    if (!plan->is_guarded && (task->chunk.last || summed + 1 == plan->summed_chunks)) add_exact_sums(task);
}

/* Each group has windows of its own, so it is transformed back on its own. */
static struct judged_tiles transform_and_judge(const struct gemm_task *task, int64_t depth) {
    const struct block *block = task->state;
    const struct winograd_plan *plan = block->plan;
    const struct slab slab = task->slab;
    const int64_t results = range_count(block->tiles) * tiling_results(block->tiling);
    uint64_t *doubts = memset(block->doubts, 0, (size_t)results * sizeof *doubts);
    float *shares = memset(block->shares, 0, (size_t)results * sizeof *shares);
    for (int64_t member = 0; member < range_count(slab.groups); member++) {
        const int64_t first = member * task->problem->out_channels;
        const int64_t channel = slab_channel(&task->plan->slabs, slab) + first;
        struct transform transform = {
            .to = plane_at(task, depth, channel),
            .channels = range_count(slab.columns),
            .guard = {.tolerance = plan->tolerance,
                      .doubts = doubts,
                      .shares = shares,
                      .first_bit = (int)first,
                      .filter = forward_guard_filter(&plan->guard, task->operands->w,
                                                     slab.groups.begin + member, slab.columns.begin),
                      .windows = windows_at(block, member, depth)}};
        transform.epilogue = cpu_epilogue(task->problem, task->operands, channel, transform.to);
        struct points sums = sums_at(block, depth);
        sums.first += first;
        tiling_transform_y(block->tiling, task->problem, block->tiles, sums, &transform);
    }
    return (struct judged_tiles){block->tiles, depth,  sums_at(block, depth),
                                 doubts,       shares, (depth - block->depths.begin) * results};
}

/* The slab is right even if the guard gives up. */
static bool finish(struct gemm_task *task) {
    const struct block *block = task->state;
    const struct tiling *tiling = block->tiling;
    if (!block->plan->is_guarded) return true;
    struct review review;
    review_open(&review, &block->plan->guard, task->operands,
                (struct range){task->slab_index, task->slab_index + 1},
                range_count(block->depths) * range_count(block->tiles) * tiling_results(tiling),
                tiling->width.output_step);
    for (int64_t d = block->depths.begin; d < block->depths.end; d++)
        tiles_review(tiling, transform_and_judge(task, d), &review);
    review_close(&review);
    return !review.has_given_up;
}

static void compute_directly(struct gemm_task *task, struct range slabs) {
    const struct block *block = task->state;
    struct review review;
    review_open(&review, &block->plan->guard, task->operands, slabs, 0, block->tiling->width.output_step);
    for (int64_t d = block->depths.begin; d < block->depths.end; d++)
        for (struct range rest = block->tiles; rest.begin < rest.end;) {
            struct out_line lines[MAX_TILE_OUTPUTS];
            rest.begin += tiling_lines(block->tiling, task->problem, rest, d, lines);
            for (int i = 0; i < block->tiling->height.outputs; i++) review_compute(&review, lines[i]);
        }
    review_close(&review);
}

/* While it multiplies for one slab, a block fetches that slab's outputs and residual. It also fetches the
 * inputs that are transformed next: those of the next slab if that has other groups, and otherwise the next
 * block's. */
static void read_ahead(struct gemm_task *task) {
    const struct block *block = task->state;
    const struct problem *problem = task->problem;
    const struct slabbing *slabs = &task->plan->slabs;
    const float *const ys[] = {task->operands->out, task->operands->residual};
    for (int i = 0; i <= (problem->has_residual && ys[1] != ys[0]); i++)
        for (int64_t d = block->depths.begin; d < block->depths.end; d++)
            tiling_read_ahead(
                block->tiling, problem, TENSOR_Y,
                (struct channels){ys[i] + d * problem->y.axis[DEPTH] + slab_channel(slabs, task->slab),
                                  slab_channels(task->slab), CONVOY_F32},
                block->tiles, &task->readahead);

    const struct range groups = slab_at(slabs, (task->slab_index + 1) % slabs->count).groups;
    struct range tiles = block->tiles;
    if (task->slab.groups.end == problem->groups)
        tiles = (struct range){tiles.end, min64(tiles.end + task->plan->block_rows, block->tiling->tiles)};
    const struct range share = range_share(range_count(tiles), slabs->parts, task->slab_index % slabs->parts);
    tiles = (struct range){tiles.begin + share.begin, tiles.begin + share.end};
    const float *x =
        (const float *)task->operands->x + task->slab.groups.end % problem->groups * problem->in_channels;
    for (int64_t slice = block->slices.begin; slice < block->slices.end; slice++)
        tiling_read_ahead(block->tiling, problem, TENSOR_X,
                          (struct channels){x + slice * problem->x.axis[DEPTH],
                                            range_count(groups) * problem->in_channels, CONVOY_F32},
                          tiles, &task->readahead);
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct winograd_plan *plan = (const struct winograd_plan *)base;
    if (!plan->is_guarded || !forward_guard_runs_exactly(&plan->guard, operands)) gemm_run(base, operands);
}

static void pack(const struct plan *base, const void *w, void *to, const struct team *team) {
    const struct winograd_plan *plan = (const struct winograd_plan *)base;
    float *packed = to;
    if (plan->is_guarded) forward_guard_pack(&plan->guard, w, packed, team);
    if (!plan->is_guarded || plan->plain_offset > 0) gemm_pack(base, w, packed + plan->plain_offset, team);
    if (!plan->late)
        winograd_filter_pack(&plan->tiled, packed + plan->plain_offset, packed + plan->points_offset, team);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = tiling_unsuited(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    return problem->axes[DEPTH].taps > MAX_DEPTH_TAPS ? "the filter is too deep" : NULL;
}

/* Every block reads the whole filter, so the further away that lies, the more rows a block needs. Otherwise
 * few are best, since the transformed tiles then stay in the nearer caches. */
static int64_t rows_wanted(const struct winograd_plan *plan, const struct cpu *cpu) {
    if (plan->late) return 72;
    return winograd_filter_floats(&plan->tiled) > cpu->l3_bytes / 4 / (int64_t)sizeof(float) ? 48 : 24;
}

static void share_out(struct winograd_plan *plan, const struct context *context, int64_t rows) {
    struct gemm_plan *gemm = &plan->tiled.gemm;
    const struct axis *depth = &gemm->problem->axes[DEPTH];
    const int64_t tile = gemm->family->tile_rows;
    plan->block_depths = even_part(depth->out, min64(MAX_DEPTHS, rows / tile));
    gemm->lines = ceil_div(depth->out, plan->block_depths);
    gemm->line_rows = plan->tiled.tiling.tiles;
    gemm->products = plan->tiled.tiling.points * depth->taps * plan->block_depths;
    const int64_t most_tiles = ceil_div(rows, plan->block_depths);
    const int64_t blocks = max64((gemm->line_rows + most_tiles / 2) / most_tiles, 1);
    gemm->block_rows =
        min64(round_up(ceil_div(gemm->line_rows, blocks), blocks > 1 && rows >= tile ? tile : 1),
              MAX_ROWS / plan->block_depths);
    gemm_share_blocks(gemm, context, LEAST_SLABS_PER_ITEM);
}

static double cycles_of(const struct winograd_plan *plan, const struct context *context) {
    const struct gemm_plan *gemm = &plan->tiled.gemm;
    const struct problem *problem = gemm->problem;
    const struct axis *depth = &problem->axes[DEPTH];
    const struct tiling *tiling = &plan->tiled.tiling;
    const double lanes = context->cpu.kernels->lanes;
    const double rows = (double)tiling->tiles * (double)depth->out;
    const double blocks = (double)gemm_block_count(gemm);
    const double slices = (double)(gemm->lines * axis_span(depth, plan->block_depths));
    const double repeats =
        ceil((double)gemm->slab_parts * (double)gemm->slabs.parts / (double)gemm->slabs.count);
    const double inputs = (double)tiling->tiles * slices * repeats * (double)tiling->pieces *
                          ceil((double)(problem->groups * problem->in_channels) / lanes);
    const double outputs = rows * (double)ceil_div(gemm->chunks.count, plan->summed_chunks) *
                           ceil((double)(problem->groups * problem->out_channels) / lanes);
    const double pieces = gemm->family->prepare_rows
                              ? (double)tiling->pieces
                              : (double)tiling_products(tiling, problem) / (double)tiling->points;
    const double steps =
        pieces * (double)problem->in_channels +
        (POINT_CHUNK_STEPS + (gemm->family->prepare_rows ? NOTED_STEPS : 0)) * (double)gemm->chunks.count;
    const double products = rows * (double)(tiling->points * problem->groups * depth->taps) *
                            axis_share_inside(depth) * steps *
                            cpu_block_factor(gemm->family, gemm->block_rows * plan->block_depths) *
                            cpu_product_cycles(context, gemm->family, problem->out_channels);
    const double preparing =
        gemm->family->prepare_rows
            ? (double)tiling->points * (cpu_preparing_cycles(gemm->family, inputs * lanes) +
                                        PREPARED_ROW * (double)tiling->tiles * slices * repeats *
                                            (double)(problem->groups * gemm->chunks.count))
            : 0;
    const double calls = blocks * (double)(tiling->points * depth->taps * problem->groups *
                                           gemm->slabs.parts * gemm->chunks.count);
    const double weighed =
        plan->is_guarded ? (double)(problem_in_pixels(problem) * problem->groups) * repeats : 0;
    const double filter_bytes = sizeof(float) * (double)winograd_filter_floats(&plan->tiled);
    return (plan->late ? LATE_PRODUCT_FACTOR * products +
                             LATE_TRANSFORM_FACTOR * blocks * winograd_filter_cycles(&plan->tiled)
                       : cpu_overlapped(products, blocks * cpu_traffic_cycles(context, filter_bytes))) +
           preparing + POINT_CALL * calls + WEIGHED_PIXEL * weighed +
           (inputs + outputs) * tiling_transform_cycles(tiling) * (plan->is_guarded ? GUARDED_FACTOR : 1);
}

static void describe_packing(struct winograd_plan *plan, const struct context *context) {
    struct gemm_plan *gemm = &plan->tiled.gemm;
    panels_describe(&gemm->panels, context, &gemm->base);
    const bool shares_panels = plan->is_guarded && plan->guard.direct->base.packed_id == gemm->base.packed_id;
    plan->plain_offset = shares_panels ? 0 : plan->guard.floats;
    plan->points_offset =
        plan->guard.floats +
        (shares_panels ? 0 : round_up((int64_t)(gemm->base.packed_size / sizeof(float)), LINE_FLOATS));
    const int64_t point_floats = plan->late ? 0 : winograd_filter_floats(&plan->tiled);
    gemm->base.packed_size = cpu_scratch_size(saturating_add(plan->points_offset, point_floats));

    uint64_t id = hash_integer(hash_text(gemm->base.packed_id, "winograd"), plan->plain_offset);
    if (gemm->family->prepare_columns && !plan->late) id = hash_text(id, "prepared");
    const struct tiled_axis *axes[] = {&plan->tiled.tiling.height, &plan->tiled.tiling.width};
    for (size_t a = 0; a < COUNT_OF(axes) && !plan->late; a++)
        id = hash_integer(hash_integer(id, axes[a]->points), axes[a]->tap_step);
    gemm->base.packed_id = id | 1;

    double cycles = PROFILED_WEIGHT * (double)plan->points_offset;
    if (!plan->late) /* what is written is first read into the cache */
        cycles += winograd_filter_cycles(&plan->tiled) +
                  2 * cpu_traffic_cycles(context, sizeof(float) * (double)point_floats);
    gemm->base.pack_seconds += cpu_seconds(
        context, (struct cost){.cycles = cycles, .items = gemm->slabs.count * gemm->chunks.count});
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = pack, .run = run};
    static const struct gemm_method method = {.scratch_size = scratch_size,
                                              .run = run_item,
                                              .open_block = open_block,
                                              .read_ahead = read_ahead,
                                              .fetch = transform_inputs,
                                              .multiply = multiply,
                                              .finish = finish,
                                              .fall_back = compute_directly};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    convoy_status status = tiling_start(request, sizeof(struct winograd_plan), &functions, &method, result);
    if (status != CONVOY_OK) return status;
    struct winograd_plan *plan = (struct winograd_plan *)*result;
    struct gemm_plan *gemm = &plan->tiled.gemm;
    const struct gemm_family *family = gemm->family;
    if (problem->in_channels % family->group != 0 || SLAB_WIDTH % family->tile_columns != 0)
        return decline(request, "the family's groups or panels do not divide the channels");
    plan->is_guarded = !problem_is_integer(problem);
    const int64_t summed_steps =
        plan->is_guarded ? INT64_MAX : tiling_exact_steps(&plan->tiled.tiling, problem);
    if (summed_steps < family_steps(family))
        return decline(request, "the transforms of this filter would overflow");

    plan->late = request->configuration->parameters[TRANSFORMS_LATE];
    plan->in_words = *problem;
    plan->in_words.in_channels /= family_terms(family);
    plan->in_words.x.batch /= family_terms(family);
    for (int a = 0; a < AXES; a++) plan->in_words.x.axis[a] /= family_terms(family);
    gemm->problem = &plan->in_words;
    gemm->readahead_bytes = context->cpu.l3_bytes / 32;
    gemm->slabs = slabbing_of(problem->groups, problem->out_channels, SLAB_WIDTH);
    if (family->prepare_rows && gemm->slabs.slab_groups > 1)
        return decline(request, "its groups are too narrow for the family");
    gemm->chunks =
        chunking_of(plan->tiled.tiling.pieces, gemm->panels.depth,
                    min64(plan->late ? LATE_CHUNK_STEPS : CHUNK_STEPS, summed_steps), family_steps(family));
    plan->summed_chunks =
        min64(summed_steps / (gemm->chunks.chunk_taps * gemm->chunks.chunk_depth), gemm->chunks.count);
    plan->tolerance =
        guard_tolerance(gemm_chunk_roundings(gemm) * (family->mixing_roundings > 0 ? MIXED_VARIANCE : 1) +
                        gemm->chunks.count * problem->axes[DEPTH].taps);
    if (plan->is_guarded)
        status = forward_guard_plan(&plan->guard, &gemm->base, request,
                                    tiling_saving(&plan->tiled.tiling, problem));
    if (status != CONVOY_OK) return status;
    describe_packing(plan, context);

    int64_t rows = rows_wanted(plan, &context->cpu) * request->configuration->parameters[BLOCK_PERCENT] / 100;
    for (share_out(plan, context, rows);
         rows > 1 && plan_workspace_size(&gemm->base) > request->workspace_limit;)
        share_out(plan, context, rows /= 2);
    gemm_estimate(gemm, context, cycles_of(plan, context));
    return CONVOY_OK;
}

const struct solver cpu_winograd_solver = {
    .name = "cpu.winograd",
    .summary = "fewer multiplications, for filters longer than their stride",
    .revision = 3,
    .traits = TRAIT_WINOGRAD,
    .error_bound = PROMISED_BOUND,
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

/* Winograd's minimal filtering. On 6x6 points a 3x3 filter is F(4x4,3x3), and on 4x4 it is F(2x2,3x3);
 * tiling.h says how other filters, strides and dilations fit.
 *
 * The three stages are fused. A worker transforms a block of tiles of x, then for each slab of output
 * channels multiplies the block by the filter at every point and transforms the sums back, all within the
 * caches. Integers go the same way in words of two channels, but their sums are transformed back in parts
 * that are short enough to be exact.
 *
 * Floats are guarded. The packed filter has plain panels, then the guard's profile of them, and then, unless
 * they are transformed late, their points. */
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/winograd/filter.h"
#include "solvers/cpu/winograd/tile_review.h"

enum parameter { POINTS, TILED_AXES, TRANSFORMS_LATE, BLOCK_PERCENT };
enum { MAX_ROWS = 192, MAX_DEPTHS = MAX_WINDOW_PLANES, MAX_DEPTH_TAPS = 16 };

/* Where the guard gives up, so does the rest of the item. So an item has this many slabs of blocks if it can,
 * and on the worst data only the first is done twice. */
enum { LEAST_SLABS_PER_ITEM = 4 };
enum { CHUNK_STEPS = 256, LATE_CHUNK_STEPS = 128 };

#define PROFILE_CYCLES 0.15 /* for each weight */
#define GUARD_FACTOR 1.3    /* on the transforms of x and y */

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
    {NULL, false, {0}},
};

/* A block is some tiles at a range of depths. Its rows are numbered depth by depth. Each input slice is
 * transformed once, for all the depths that read it. An item is a run of blocks, and a share of the slabs. */
struct winograd_plan {
    struct plan base;
    struct problem in_words; /* x's channels and strides count those */
    struct winograd_filter filter;
    int64_t plain_floats;  /* of the packed filter, that come before its points */
    int64_t summed_chunks; /* before they are transformed back */
    void (*gemm)(const struct product *product);
    bool late, is_guarded;
    struct forward_guard guard;
    float tolerance;
    int64_t block_tiles, block_depths;
    int64_t tile_blocks, depth_blocks, block_runs, slab_parts;
    int64_t readahead_bytes;
    struct points inputs, sums;  /* their steps */
    struct tile_windows windows; /* likewise */
    /* In one worker's scratch, which starts with the inputs. */
    size_t sums_offset, filter_offset, window_sums_offset, window_norms_offset, doubts_offset, shares_offset;
};

struct job {
    const struct winograd_plan *plan;
    const struct operands *operands;
};

struct block {
    struct range tiles, depths, slices;
    struct points inputs, sums;
    int64_t channels; /* of one piece in `inputs` */
    ptrdiff_t input_rows[MAX_ROWS], sum_rows[MAX_ROWS];
    /* For each depth tap, the rows for which it falls inside x, and where the first of them has its inputs.
     */
    struct range tap_rows[MAX_DEPTH_TAPS];
    ptrdiff_t tap_inputs[MAX_DEPTH_TAPS];
    struct readahead *readahead;
    float *late_filter;
    struct tile_windows windows; /* group by group, for those of a slab */
    uint64_t *doubts;            /* at one depth */
    float *shares;
};

/* The kernel counts the inputs' rows in terms, of which a word has `terms`. */
static void place_rows(const struct axis *depth, int terms, struct block *block) {
    const int64_t tiles = range_count(block->tiles);
    const int64_t depths = range_count(block->depths);
    const ptrdiff_t slice_step = tiles * block->inputs.tile_step;
    for (int64_t d = 0; d < depths; d++)
        for (int64_t t = 0; t < tiles; t++) {
            block->input_rows[d * tiles + t] =
                (d * depth->stride * slice_step + t * block->inputs.tile_step) * terms;
            block->sum_rows[d * tiles + t] = (d * tiles + t) * block->sums.tile_step;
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

static struct tile_windows windows_of(const struct block *block, int64_t member) {
    return (struct tile_windows){tile_windows_at(block->windows, member * range_count(block->depths)),
                                 block->windows.plane_step};
}

/* The weighing comes first: it reads x in order, and so fetches it faster than the transform would. */
static void transform_inputs(const struct job *job, struct block *block, struct range groups) {
    const struct problem *problem = &job->plan->in_words;
    const float *x = (const float *)job->operands->x + groups.begin * problem->in_channels;
    block->channels = range_count(groups) * problem->in_channels;
    for (int64_t member = 0; member < range_count(groups) && job->plan->is_guarded; member++)
        tiles_weigh(&job->plan->filter.tiling, &job->plan->guard, x + member * problem->in_channels,
                    block->tiles, block->depths, windows_of(block, member));
    for (int64_t slice = block->slices.begin; slice < block->slices.end; slice++) {
        const struct points points =
            points_from(block->inputs, (slice - block->slices.begin) * range_count(block->tiles));
        tiling_transform_inputs(&job->plan->filter.tiling, problem, x + slice * problem->x.axis[DEPTH],
                                block->tiles, block->channels, points);
    }
}

/* The first depth tap starts the sums of its own rows. This starts those of the others. */
static void clear_other_rows(const struct block *block, float *sums, int64_t columns) {
    const int64_t rows = range_count(block->depths) * range_count(block->tiles);
    for (int64_t row = 0; row < block->tap_rows[0].begin; row++)
        memset(sums + block->sum_rows[row], 0, (size_t)columns * sizeof *sums);
    for (int64_t row = block->tap_rows[0].end; row < rows; row++)
        memset(sums + block->sum_rows[row], 0, (size_t)columns * sizeof *sums);
}

/* Adds one block of the filter into the sums. `member` is its group's place in the slab. */
static void multiply(const struct winograd_plan *plan, const struct block *block, int64_t member,
                     struct filter_block part, const float *weights) {
    const struct problem *problem = &plan->in_words;
    const int64_t matrix = filter_block_matrix(&plan->filter, part);
    struct tap pieces[MAX_CHUNK_TAPS];
    struct product product = {.x_rows = block->input_rows,
                              .columns = range_count(part.columns),
                              .taps = pieces,
                              .tap_count = range_count(part.chunk.taps),
                              .depth = range_count(part.chunk.depth),
                              .readahead = block->readahead};
    product.panel_stride = product.tap_count * product.depth * plan->filter.panels.width;
    product.lookahead = min64(product.panel_stride, matrix);
    for (int64_t i = 0; i < product.tap_count; i++)
        pieces[i] = (struct tap){((part.chunk.taps.begin + i) * block->channels + part.chunk.depth.begin) *
                                     word_terms(plan->filter.panels.word),
                                 i * product.depth};

    const int64_t point_step = filter_block_point_step(&plan->filter, part);
    for (int64_t point = 0; point < plan->filter.tiling.points; point++, weights += point_step) {
        const float *inputs =
            block->inputs.first + point * block->inputs.point_step + member * problem->in_channels;
        product.y = block->sums.first + point * block->sums.point_step + member * problem->out_channels;
        if (part.chunk.first) clear_other_rows(block, product.y, product.columns);
        for (int64_t tap = 0; tap < problem->axes[DEPTH].taps; tap++) {
            product.x = inputs + block->tap_inputs[tap];
            product.y_rows = block->sum_rows + block->tap_rows[tap].begin;
            product.rows = range_count(block->tap_rows[tap]);
            product.w = weights + tap * matrix;
            product.epilogue.addend = part.chunk.first && tap == 0 ? NULL : product.y;
            if (product.rows > 0) plan->gemm(&product);
        }
    }
}

static void multiply_slab(const struct job *job, const struct block *block, struct slab slab,
                          struct range chunks) {
    const struct winograd_plan *plan = job->plan;
    const struct winograd_filter *filter = &plan->filter;
    const float *packed = job->operands->w;
    for (int64_t group = slab.groups.begin; group < slab.groups.end; group++)
        for (int64_t c = chunks.begin; c < chunks.end; c++) {
            struct filter_block part = {group, slab.columns, chunk_at(&filter->chunks, c)};
            part.chunk.first = c == chunks.begin;
            if (plan->late) filter_block_transform(filter, packed, part, block->late_filter);
            multiply(plan, block, group - slab.groups.begin, part,
                     plan->late ? block->late_filter
                                : packed + plan->plain_floats + filter_block_offset(filter, part));
        }
}

static struct points sums_at(const struct block *block, int64_t depth) {
    return points_from(block->sums, (depth - block->depths.begin) * range_count(block->tiles));
}

static float *plane_at(const struct job *job, int64_t depth, int64_t channel) {
    return (float *)job->operands->out + depth * job->plan->in_words.y.axis[DEPTH] + channel;
}

static void finish_exactly(const struct job *job, const struct block *block, struct slab slab) {
    const struct winograd_plan *plan = job->plan;
    const struct problem *problem = &plan->in_words;
    const int64_t channel = slab.groups.begin * problem->out_channels + slab.columns.begin;
    for (int64_t i = 0; i * plan->summed_chunks < plan->filter.chunks.count; i++) {
        multiply_slab(job, block, slab, range_part(plan->filter.chunks.count, plan->summed_chunks, i));
        for (int64_t d = block->depths.begin; d < block->depths.end; d++) {
            float *plane = plane_at(job, d, channel);
            const struct epilogue epilogue = i > 0 ? (struct epilogue){.addend = plane}
                                                   : cpu_epilogue(problem, job->operands, channel, plane);
            tiling_transform_outputs(&plan->filter.tiling, problem, sums_at(block, d), block->tiles,
                                     range_count(slab.groups) * range_count(slab.columns), epilogue, NULL,
                                     plane);
        }
    }
}

/* Each group has windows of its own, so it is transformed back on its own. */
static void transform_and_judge(const struct job *job, const struct block *block, struct slab slab,
                                int64_t depth) {
    const struct winograd_plan *plan = job->plan;
    const struct problem *problem = &plan->in_words;
    const struct tiling *tiling = &plan->filter.tiling;
    const size_t results = (size_t)(range_count(block->tiles) * tiling_results(tiling));
    memset(block->doubts, 0, results * sizeof *block->doubts);
    memset(block->shares, 0, results * sizeof *block->shares);
    for (int64_t member = 0; member < range_count(slab.groups); member++) {
        const int64_t group = slab.groups.begin + member;
        const int64_t channel = group * problem->out_channels + slab.columns.begin;
        const struct tile_guard guard = {
            .tolerance = plan->tolerance,
            .doubts = block->doubts,
            .shares = block->shares,
            .first_bit = (int)(member * problem->out_channels),
            .filter = forward_guard_filter(&plan->guard, job->operands->w, group, slab.columns.begin),
            .windows = tile_windows_at(windows_of(block, member), depth - block->depths.begin)};
        struct points sums = sums_at(block, depth);
        sums.first += guard.first_bit;
        float *plane = plane_at(job, depth, channel);
        tiling_transform_outputs(tiling, problem, sums, block->tiles, range_count(slab.columns),
                                 cpu_epilogue(problem, job->operands, channel, plane), &guard, plane);
    }
}

/* Returns false if the guard gave up. The slab is right all the same. */
static bool finish_guarded(const struct job *job, const struct block *block, int64_t index) {
    const struct winograd_plan *plan = job->plan;
    const struct tiling *tiling = &plan->filter.tiling;
    const struct slab slab = slab_at(&plan->filter.slabs, index);
    const int64_t plane_pixels = range_count(block->tiles) * tiling_results(tiling);
    multiply_slab(job, block, slab, (struct range){0, plan->filter.chunks.count});

    struct review review;
    review_open(&review, &plan->guard, job->operands, (struct range){index, index + 1},
                range_count(block->depths) * plane_pixels, tiling->width.output_step);
    for (int64_t d = block->depths.begin; d < block->depths.end; d++) {
        transform_and_judge(job, block, slab, d);
        tiles_review(tiling,
                     (struct judged_tiles){block->tiles, d, sums_at(block, d), block->doubts, block->shares,
                                           (d - block->depths.begin) * plane_pixels},
                     &review);
    }
    review_close(&review);
    return !review.has_given_up;
}

static void compute_directly(const struct job *job, const struct block *block, struct range slabs) {
    const struct tiling *tiling = &job->plan->filter.tiling;
    struct review review;
    review_open(&review, &job->plan->guard, job->operands, slabs, 0, tiling->width.output_step);
    for (int64_t d = block->depths.begin; d < block->depths.end; d++)
        tiles_compute(tiling, block->tiles, d, &review);
    review_close(&review);
}

/* While it multiplies for one slab, a block fetches that slab's outputs. It also fetches the inputs that are
 * transformed next: those of the next slab if that has other groups, and otherwise the next block's. */
static void read_ahead(const struct job *job, const struct block *block, int64_t index) {
    const struct winograd_plan *plan = job->plan;
    const struct problem *problem = &plan->in_words;
    const struct winograd_filter *filter = &plan->filter;
    const struct slab slab = slab_at(&filter->slabs, index);
    const int64_t columns = range_count(slab.groups) * range_count(slab.columns);
    const float *y =
        (const float *)job->operands->out + slab.groups.begin * problem->out_channels + slab.columns.begin;
    readahead_clear(block->readahead);
    for (int64_t d = block->depths.begin; d < block->depths.end; d++)
        tiling_read_ahead(&filter->tiling, problem, TENSOR_Y,
                          (struct channels){y + d * problem->y.axis[DEPTH], columns, CONVOY_F32},
                          block->tiles, block->readahead);

    const struct range groups = slab_at(&filter->slabs, (index + 1) % filter->slabs.count).groups;
    struct range tiles = block->tiles;
    if (slab.groups.end == problem->groups)
        tiles = (struct range){tiles.end, min64(tiles.end + plan->block_tiles, filter->tiling.tiles)};
    const struct range share =
        range_share(range_count(tiles), filter->slabs.parts, index % filter->slabs.parts);
    tiles = (struct range){tiles.begin + share.begin, tiles.begin + share.end};
    const int64_t next_group = slab.groups.end % problem->groups;
    const float *x = (const float *)job->operands->x + next_group * problem->in_channels;
    for (int64_t slice = block->slices.begin; slice < block->slices.end; slice++)
        tiling_read_ahead(&filter->tiling, problem, TENSOR_X,
                          (struct channels){x + slice * problem->x.axis[DEPTH],
                                            range_count(groups) * problem->in_channels, CONVOY_F32},
                          tiles, block->readahead);

    const int64_t rows = range_count(block->depths) * range_count(block->tiles);
    const int64_t steps =
        filter->tiling.points * filter->tiling.pieces * problem->axes[DEPTH].taps * problem->in_channels;
    readahead_pace(block->readahead, (double)(rows * columns) * (double)steps, plan->readahead_bytes);
}

static void block_open(const struct winograd_plan *plan, int64_t index, char *scratch, struct block *block) {
    const struct axis *depth = &plan->in_words.axes[DEPTH];
    block->tiles = range_part(plan->filter.tiling.tiles, plan->block_tiles, index % plan->tile_blocks);
    block->depths = range_part(depth->out, plan->block_depths, index / plan->tile_blocks);
    block->slices = axis_inputs_read(depth, block->depths);
    block->inputs = plan->inputs;
    block->inputs.first = (void *)scratch;
    block->sums = plan->sums;
    block->sums.first = (void *)(scratch + plan->sums_offset);
    block->late_filter = (void *)(scratch + plan->filter_offset);
    block->windows = plan->windows;
    block->windows.first.sums = (void *)(scratch + plan->window_sums_offset);
    block->windows.first.norms = (void *)(scratch + plan->window_norms_offset);
    block->doubts = (void *)(scratch + plan->doubts_offset);
    block->shares = (void *)(scratch + plan->shares_offset);
    place_rows(depth, word_terms(plan->filter.panels.word), block);
}

static void run_item(const void *data, int64_t item, int worker) {
    const struct job *job = data;
    const struct winograd_plan *plan = job->plan;
    const struct range slabs =
        range_share(plan->filter.slabs.count, plan->slab_parts, item % plan->slab_parts);
    const struct range blocks =
        range_share(plan->depth_blocks * plan->tile_blocks, plan->block_runs, item / plan->slab_parts);
    struct readahead readahead;
    struct block block = {.readahead = &readahead};
    bool pays = true;
    for (int64_t b = blocks.begin; b < blocks.end; b++) {
        block_open(plan, b, (char *)cpu_scratch(job->operands, plan->base.worker_size, worker), &block);
        int64_t s = slabs.begin;
        for (; s < slabs.end && pays; s++) {
            const struct slab slab = slab_at(&plan->filter.slabs, s);
            if (s == slabs.begin || slab.columns.begin == 0) transform_inputs(job, &block, slab.groups);
            read_ahead(job, &block, s);
            if (plan->is_guarded)
                pays = finish_guarded(job, &block, s);
            else
                finish_exactly(job, &block, slab);
        }
        if (s < slabs.end) compute_directly(job, &block, (struct range){s, slabs.end});
    }
}

static int64_t item_count(const struct winograd_plan *plan) { return plan->block_runs * plan->slab_parts; }

static void run(const struct plan *plan, const struct operands *operands) {
    const struct job job = {(const struct winograd_plan *)plan, operands};
    if (job.plan->is_guarded && forward_guard_runs_exactly(&job.plan->guard, operands)) return;
    team_run(&operands->team, item_count(job.plan), run_item, &job);
}

static void pack(const struct plan *base, const void *w, void *packed, const struct team *team) {
    const struct winograd_plan *plan = (const struct winograd_plan *)base;
    panels_pack(&plan->filter.panels, &base->problem, w, packed, team);
    if (plan->is_guarded) forward_guard_profile(&plan->guard, packed, team);
    if (!plan->late) winograd_filter_pack(&plan->filter, packed, (float *)packed + plan->plain_floats, team);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (!context->flags.allow_winograd) return "allow_winograd is off";
    const char *reason = tiling_unsuited(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    if (problem->axes[DEPTH].taps > MAX_DEPTH_TAPS) return "the filter is too deep";
    return NULL;
}

static double gemm_cycles_per_row(const struct winograd_plan *plan) {
    const struct problem *problem = &plan->in_words;
    const struct winograd_filter *filter = &plan->filter;
    const double steps = (double)(filter->tiling.pieces * problem->in_channels + 4 * filter->chunks.count);
    const double depth_taps = (double)problem->axes[DEPTH].taps * axis_share_inside(&problem->axes[DEPTH]);
    return (double)(filter->tiling.points * problem->groups) * depth_taps * steps *
           cpu_gemm_cycles(filter->panels.kernels, problem->out_channels) *
           cpu_word_cycles(filter->panels.word);
}

/* Every block reads the whole filter, so the further away that lies, the more rows a block needs. Otherwise
 * few are best, since the transformed tiles then stay in the nearer caches. */
static int64_t rows_wanted(const struct winograd_plan *plan, const struct cpu *cpu) {
    const int64_t floats = winograd_filter_floats(&plan->filter);
    if (plan->late) return 72;
    if (floats > cpu->l3_bytes / 4 / (int64_t)sizeof(float)) return 48;
    return 24;
}

static void lay_out_scratch(struct winograd_plan *plan, const struct context *context) {
    const struct problem *problem = &plan->in_words;
    const struct winograd_filter *filter = &plan->filter;
    const int64_t points = filter->tiling.points;
    const int64_t slices = axis_span(&problem->axes[DEPTH], plan->block_depths);
    const int64_t steps = filter->tiling.pieces * filter->slabs.slab_groups * problem->in_channels;
    const int64_t columns = filter->slabs.slab_groups * filter->slabs.slab_columns;
    plan->inputs.tile_step = steps < 256 ? steps : staggered(steps);
    plan->inputs.point_step = staggered(slices * plan->block_tiles * plan->inputs.tile_step);
    plan->sums.tile_step = columns;
    plan->sums.point_step = staggered(plan->block_depths * plan->block_tiles * columns);

    const struct filter_block largest = {0, {0, filter->slabs.slab_columns}, chunk_at(&filter->chunks, 0)};
    const int64_t late_floats = points * filter_block_point_step(filter, largest);
    plan->sums_offset = cpu_scratch_size(points * plan->inputs.point_step);
    plan->filter_offset = plan->sums_offset + cpu_scratch_size(points * plan->sums.point_step);
    plan->window_sums_offset = plan->filter_offset + (plan->late ? cpu_scratch_size(late_floats) : 0);

    plan->windows = tile_windows_of(&filter->tiling, plan->block_tiles);
    const size_t windows =
        cpu_scratch_size(filter->slabs.slab_groups * plan->block_depths * plan->windows.plane_step);
    plan->window_norms_offset = plan->window_sums_offset + windows;
    plan->doubts_offset = plan->window_norms_offset + windows;
    const int64_t results = plan->block_tiles * tiling_results(&filter->tiling);
    plan->shares_offset = plan->doubts_offset + cpu_array_size(results, sizeof(uint64_t));
    cpu_reserve_scratch(&plan->base, context, 0, plan->shares_offset + cpu_scratch_size(results),
                        item_count(plan));
}

static void share_out(struct winograd_plan *plan, const struct context *context, int64_t rows) {
    const int64_t tiles = plan->filter.tiling.tiles;
    const int64_t depths = plan->in_words.axes[DEPTH].out;
    plan->block_depths = even_part(depths, min64(MAX_DEPTHS, rows / TILE_ROWS));
    plan->depth_blocks = ceil_div(depths, plan->block_depths);
    const int64_t most_tiles = ceil_div(rows, plan->block_depths);
    const int64_t blocks = max64((tiles + most_tiles / 2) / most_tiles, 1);
    plan->block_tiles = ceil_div(tiles, blocks);
    if (blocks > 1 && rows >= TILE_ROWS) plan->block_tiles = round_up(plan->block_tiles, TILE_ROWS);
    plan->block_tiles = min64(plan->block_tiles, MAX_ROWS / plan->block_depths);
    plan->tile_blocks = ceil_div(tiles, plan->block_tiles);

    /* Each share of the slabs transforms the inputs anew, so there are only as many as keep threads busy. */
    const int64_t threads = context_planning_threads(context);
    const int64_t items = plan->tile_blocks * plan->depth_blocks;
    const int64_t parts = items >= 4 * threads ? 1 : threads / gcd64(items, threads);
    plan->slab_parts = min64(min64(parts, ceil_div(4 * threads, items)), plan->filter.slabs.count);
    const int64_t run = ceil_div(LEAST_SLABS_PER_ITEM, plan->filter.slabs.count);
    plan->block_runs = min64(max64(round_up(items / run, threads), threads == 1 ? 1 : 4 * threads), items);
    lay_out_scratch(plan, context);
}

static double run_seconds(const struct winograd_plan *plan, const struct context *context) {
    const struct problem *problem = &plan->in_words;
    const struct tiling *tiling = &plan->filter.tiling;
    const double lanes = context->cpu.kernels->lanes;
    const double rows = (double)tiling->tiles * (double)problem->axes[DEPTH].out;
    const double blocks = (double)(plan->tile_blocks * plan->depth_blocks);
    const double slices = (double)(plan->depth_blocks * axis_span(&problem->axes[DEPTH], plan->block_depths));
    const double repeats =
        ceil((double)plan->slab_parts * (double)plan->filter.slabs.parts / (double)plan->filter.slabs.count);
    const double inputs = (double)tiling->tiles * slices * repeats * (double)tiling->pieces *
                          ceil((double)(problem->groups * problem->in_channels) / lanes);
    const double outputs = rows * (double)ceil_div(plan->filter.chunks.count, plan->summed_chunks) *
                           ceil((double)(problem->groups * problem->out_channels) / lanes);

    double cycles = rows * gemm_cycles_per_row(plan);
    if (plan->late)
        cycles = 1.1 * cycles + 2 * blocks * winograd_filter_cycles(&plan->filter);
    else
        cycles = cpu_overlapped(
            cycles, blocks * cpu_traffic_cycles(context, sizeof(float) *
                                                             (double)winograd_filter_floats(&plan->filter)));
    cycles += (inputs + outputs) * tiling_transform_cycles(tiling) * (plan->is_guarded ? GUARD_FACTOR : 1);
    return cpu_seconds(context, (struct cost){cycles, cpu_tensor_bytes(problem), item_count(plan)});
}

static void describe_packing(struct winograd_plan *plan, const struct context *context) {
    const struct winograd_filter *filter = &plan->filter;
    panels_describe(&filter->panels, context, &plan->base);
    plan->plain_floats = plan->is_guarded
                             ? forward_guard_floats(&plan->guard)
                             : round_up((int64_t)(plan->base.packed_size / sizeof(float)), LINE_FLOATS);
    const int64_t point_floats = plan->late ? 0 : winograd_filter_floats(filter);
    plan->base.packed_size = cpu_scratch_size(saturating_add(plan->plain_floats, point_floats));

    uint64_t id = hash_text(plan->base.packed_id, "winograd");
    const struct tiled_axis *axes[] = {&filter->tiling.height, &filter->tiling.width};
    for (size_t a = 0; a < COUNT_OF(axes) && !plan->late; a++)
        id = hash_integer(hash_integer(id, axes[a]->points), axes[a]->tap_step);
    plan->base.packed_id = id | 1;

    double cycles = PROFILE_CYCLES * (double)plan->plain_floats;
    if (!plan->late)
        cycles += winograd_filter_cycles(filter) +
                  2 * cpu_traffic_cycles(context, sizeof(float) * (double)point_floats);
    plan->base.pack_seconds += cpu_seconds(
        context, (struct cost){.cycles = cycles, .items = filter->slabs.count * filter->chunks.count});
}

static convoy_status add_guard(struct winograd_plan *plan, const struct request *request) {
    const struct winograd_filter *filter = &plan->filter;
    const struct chunking *chunks = &filter->chunks;
    plan->is_guarded = true;
    plan->tolerance = guard_tolerance(chunks->chunk_taps * chunks->chunk_depth +
                                      chunks->count * request->problem->axes[DEPTH].taps);
    return forward_guard_plan(&plan->guard, &plan->base, request,
                              tiling_saving(&filter->tiling, request->problem));
}

static struct problem in_words(const struct problem *problem, enum word word) {
    struct problem words = *problem;
    words.in_channels /= word_terms(word);
    words.x.batch /= word_terms(word);
    for (int a = 0; a < AXES; a++) words.x.axis[a] /= word_terms(word);
    return words;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = pack, .run = run};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    const int *parameters = request->configuration->parameters;
    const bool late = parameters[TRANSFORMS_LATE];
    struct tiling tiling;
    const char *reason =
        tiling_create(context->cpu.kernels, problem, parameters[POINTS], parameters[TILED_AXES], &tiling);
    if (reason) return decline(request, reason);
    const enum word word = problem_is_integer(problem) ? WORD_I16 : WORD_F32;
    const int64_t summed_steps = word == WORD_I16 ? tiling_exact_steps(&tiling, problem) : INT64_MAX;
    if (summed_steps == 0) return decline(request, "the transforms of this filter would overflow");

    struct winograd_plan *plan = plan_create(sizeof *plan, &functions, problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->late = late;
    plan->readahead_bytes = context->cpu.l3_bytes / 32;
    plan->in_words = in_words(problem, word);
    plan->gemm = word == WORD_F32 ? context->cpu.kernels->gemm : context->cpu.kernels->word_gemm[word];
    const struct chunking chunks = chunking_of(tiling.pieces, plan->in_words.in_channels,
                                               min64(late ? LATE_CHUNK_STEPS : CHUNK_STEPS, summed_steps));
    plan->filter = (struct winograd_filter){
        &plan->base.problem, tiling, panels_for_words(context->cpu.kernels, word),
        slabbing_of(problem->groups, problem->out_channels, GEMM_SLAB_WIDTH), chunks};
    plan->summed_chunks = min64(summed_steps / (chunks.chunk_taps * chunks.chunk_depth), chunks.count);
    const convoy_status status = word == WORD_F32 ? add_guard(plan, request) : CONVOY_OK;
    if (status != CONVOY_OK) {
        plan_destroy(&plan->base);
        return status;
    }
    describe_packing(plan, context);

    int64_t rows = rows_wanted(plan, &context->cpu) * parameters[BLOCK_PERCENT] / 100;
    for (share_out(plan, context, rows);
         rows > 1 && plan_workspace_size(&plan->base) > request->workspace_limit;)
        share_out(plan, context, rows /= 2);
    plan->base.run_seconds = run_seconds(plan, context);
    *result = &plan->base;
    return CONVOY_OK;
}

const struct solver cpu_winograd_solver = {
    .name = "cpu.winograd",
    .summary = "fewer multiplications, for filters longer than their stride",
    .revision = 2,
    .traits = TRAIT_WINOGRAD,
    .error_bound = PROMISED_BOUND,
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

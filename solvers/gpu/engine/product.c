#include "solvers/gpu/engine/product.h"

#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "solvers/gpu/engine/walk.h"

enum {
    PART_GRAIN = 128,    /* terms, a multiple of every tile's step */
    PLAIN_STRETCH = 128, /* in f32, where the totals stay in registers and folding costs little */
    MOST_WAVES = 4       /* for which a split is tried; beyond, the last wave matters little */
};

/* The whole product, whatever its tile and its split. */
struct product_work {
    const struct context *context;
    const struct problem *problem;
    struct product_method method;
    struct tile_job job;
    int64_t rows, columns, terms;
    int64_t count; /* of such products: the groups, times the phases */
    int64_t result_elements;
    double tensor_bytes; /* that memory moves */
    double mean_terms;   /* of a phase */
};

/* A build that gathers its rows gathers its columns too, which keeps the builds few. Whether its sums are
 * long does not go by the size of the image, which would then call for other builds. */
static struct tile_job job_of(const struct context *context, const struct problem *problem,
                              const struct walk *walk, bool uses_matrix) {
    const bool is_filter = problem->pass == CONVOY_BACKWARD_FILTER;
    const bool rows = tensor_has_runs(problem, is_filter ? TENSOR_Y : problem_source(problem), CHANNEL_AXIS);
    const bool columns = is_filter ? tensor_has_runs(problem, TENSOR_X, CHANNEL_AXIS)
                                   : tensor_has_runs(problem, TENSOR_W, FILTER_IN_AXIS);
    const bool is_plain_f32 = !uses_matrix && problem_sum_type(problem) == CONVOY_F32;
    const int stretch = is_plain_f32 ? PLAIN_STRETCH : longest_stretch(context, element_type(problem));
    const int64_t window = walk_taps(walk) * walk->source_channels.value;
    return (struct tile_job){problem->pass,
                             element_type(problem),
                             walk->target_channels,
                             uses_matrix,
                             !rows,
                             !rows || !columns,
                             has_long_strides(problem),
                             is_plain_f32 || is_filter || window > stretch,
                             stretch};
}

static struct product_work work_of(const struct context *context, const struct problem *problem,
                                   struct product_method method) {
    const bool is_filter = problem->pass == CONVOY_BACKWARD_FILTER;
    const struct walk walk = walk_of(problem);
    const struct view result = view_of(problem, problem_result(problem));
    const int64_t window = walk_taps(&walk) * walk.source_channels.value;
    const int64_t all_terms = is_filter ? walk.rows : problem_taps(problem) * walk.source_channels.value;
    return (struct product_work){context,
                                 problem,
                                 method,
                                 job_of(context, problem, &walk, method.uses_matrix),
                                 .rows = is_filter ? walk.target_channels : walk.rows,
                                 .columns = is_filter ? window : walk.target_channels,
                                 .terms = is_filter ? walk.rows : window,
                                 .count = problem->groups * walk.phases.value,
                                 .result_elements = view_elements(&result),
                                 .tensor_bytes = problem_bytes(problem) + scattered_bytes(problem),
                                 .mean_terms = (double)all_terms / walk.phases.value};
}

/* A run of a filter gradient's columns must be evenly spaced in the result. */
static bool can_write_result(const struct problem *problem) {
    if (problem->pass != CONVOY_BACKWARD_FILTER) return true;
    if (problem->in_channels % run_length(element_type(problem)) == 0) return true;
    int64_t next = problem->in_channels * problem->w.in;
    for (int a = WIDTH; a >= 0; next *= problem->axes[a--].taps)
        if (problem->axes[a].taps > 1 && problem->w.axis[a] != next) return false;
    return true;
}

static int64_t tile_count(const struct product_work *work, const struct tile *tile) {
    return ceil_div(work->rows, tile->rows) * ceil_div(work->columns, tile->columns) * work->count;
}

static int64_t depth_for(const struct product_work *work, int64_t parts) {
    return round_up(ceil_div(work->terms, parts), PART_GRAIN);
}

static double parts_bytes(const struct product_work *work, int64_t parts) {
    const size_t size = dtype_size(problem_sum_type(work->problem));
    return parts > 1 ? (double)parts * (double)work->result_elements * (double)size : 0;
}

static double grid_seconds(const struct product_work *work, const struct tile *tile, int64_t parts) {
    const double terms = fmin((double)depth_for(work, parts), work->mean_terms);
    struct launch_cost cost = tile_cost(&work->context->gpu, tile, tile_count(work, tile) * parts, terms);
    cost.bytes = work->tensor_bytes + parts_bytes(work, parts);
    return launch_seconds(&work->context->gpu, cost);
}

/* Tries the splits that just fill the units, or a few waves. */
static int64_t choose_parts(const struct product_work *work, const struct tile *tile, int64_t most) {
    const struct gpu *gpu = &work->context->gpu;
    int64_t best = 1;
    double best_seconds = INFINITY;
    for (int layers = 0; layers <= MOST_WAVES * tile->fitting; layers++) {
        const int64_t filling = (int64_t)layers * gpu->compute_units / tile_count(work, tile);
        const int64_t wanted = clamp64(filling, 1, most);
        const int64_t parts = ceil_div(work->terms, depth_for(work, wanted));
        const struct launch_cost adding = {.bytes = parts_bytes(work, parts)};
        const double seconds =
            grid_seconds(work, tile, parts) + (parts > 1 ? launch_seconds(gpu, adding) : 0);
        if (seconds >= best_seconds) continue;
        best = parts;
        best_seconds = seconds;
    }
    return best;
}

/* `written` is the problem with the strides of what the kernel writes. */
static const char *plan_grid(struct product_grid *grid, const struct product_work *work,
                             const struct problem *written, const struct tile *tile, int64_t depth) {
    const int64_t parts = ceil_div(work->terms, depth);
    const int64_t blocks = saturating_multiply(tile_count(work, tile), parts);
    grid->shape.walk = walk_of(written);
    grid->shape.part_stride = work->result_elements;
    grid->shape.column_tiles = divisor_of(ceil_div(work->columns, tile->columns));
    grid->shape.groups = divisor_of(written->groups);
    grid->shape.row_tiles = divisor_of(ceil_div(work->rows, tile->rows));
    grid->shape.part_depth = (int)depth;
    grid->launch =
        (struct launch){NULL, blocks, tile->threads, tile->shared_bytes, grid_seconds(work, tile, parts)};
    return grid_unsuited(&work->context->gpu, blocks);
}

static const char *plan_with_tile(struct gpu_product *product, struct gpu_plan *plan,
                                  const struct product_work *work,
                                  const struct configuration *configuration) {
    const struct context *context = work->context;
    const struct problem *problem = work->problem;
    memset(product, 0, sizeof *product);
    struct tile tile;
    const char *reason = tile_build(context, configuration, work->job, &tile);
    if (reason) return reason;

    const enum convoy_dtype sum_type = problem_sum_type(problem);
    const int64_t most = reduction_most_parts(work->result_elements, sum_type, work->method.workspace_limit);
    const int64_t wanted = choose_parts(work, &tile, most) * configuration->parameters[PARTS_FACTOR];
    const int64_t depth = depth_for(work, clamp64(wanted, 1, most));
    const int64_t parts = ceil_div(work->terms, depth);
    struct problem written = *problem;
    if (parts > 1 || !can_write_result(problem)) {
        if (most == 0) return lack_of_workspace;
        const struct view result = channels_last_result(problem);
        plan->reduction = reduction_plan(&plan->kernels, &context->gpu, &result, sum_type, parts);
        problem_set_layout(&written, problem_result(problem), CONVOY_CHANNELS_LAST);
    }
    product->has_runs = tensor_has_runs(&written, problem_result(problem), CHANNEL_AXIS);

    reason = plan_grid(&product->usual, work, &written, &tile, depth);
    if (reason) return reason;
    struct kernel *kernel = tile_kernel(&plan->kernels, &tile);
    if (work->method.is_exact) kernel->exact_shape = &product->usual.shape;
    product->usual.launch.kernel = kernel;
    if (work->method.is_aligned || work->job.gathers_rows) return NULL;

    /* With the same parts, it gives the same bits. */
    reason = tile_build_unaligned(context, work->job, &tile);
    if (!reason) reason = plan_grid(&product->unaligned, work, &written, &tile, depth);
    if (!reason) product->unaligned.launch.kernel = tile_kernel(&plan->kernels, &tile);
    return reason;
}

const struct configuration ranked_tiles[] = {{"best", false, {0}}, {"second", true, {0}}, {NULL, false, {0}}};

static const struct configuration *tile_of_rank(struct product_work work, int rank) {
    const struct configuration *best[2] = {NULL, NULL};
    double seconds[2] = {INFINITY, INFINITY};
    work.method.is_aligned = true;
    for (const struct configuration *each = tiles_for(work.job.uses_matrix); each->name; each++) {
        struct gpu_plan plan; /* too large to clear whole for each tile */
        plan.kernels.count = 0;
        plan.reduction.launch.seconds = 0;
        struct gpu_product product;
        if (each->tuning_only || plan_with_tile(&product, &plan, &work, each)) continue;
        const double own = product.usual.launch.seconds + plan.reduction.launch.seconds;
        for (int place = 1; place >= 0 && own < seconds[place]; place--) {
            best[1] = best[place];
            seconds[1] = seconds[place];
            best[place] = each;
            seconds[place] = own;
        }
    }
    return best[rank];
}

/* A network that needs one of the broad general tiles soon needs the other, and two compile in the time of
 * one. */
static void add_general_tiles(struct kernels *kernels, const struct context *context, struct tile_job job) {
    job.channels = MAX_COUNT;
    for (const struct configuration *other = tiles_for(job.uses_matrix); other->name; other++) {
        struct tile tile;
        if (!other->tuning_only && tile_is_general(context, other, job) &&
            !tile_build(context, other, job, &tile))
            (void)tile_kernel(kernels, &tile);
    }
}

const char *product_plan(struct gpu_product *product, struct gpu_plan *plan, const struct context *context,
                         const struct problem *problem, struct product_method method) {
    const struct product_work work = work_of(context, problem, method);
    const struct configuration *tile = method.tile;
    if (tile == &ranked_tiles[0] || tile == &ranked_tiles[1]) {
        tile = tile_of_rank(work, (int)(tile - ranked_tiles));
        if (!tile) return "no tile suits the problem";
    } else if (context->flags.general_kernels_only) {
        if (!tile_is_general(context, tile, work.job)) return "only a thorough search builds this tile";
        if (tile->parameters[BREADTH] >= BROAD_TILE && !work.job.gathers_columns)
            add_general_tiles(&plan->kernels, context, work.job);
    }
    return plan_with_tile(product, plan, &work, tile);
}

void product_launch(const struct gpu_product *product, struct gpu_stream *stream, const void *source,
                    const void *other, struct gpu_epilogue epilogue) {
    const bool is_usual = !product->unaligned.launch.kernel || (is_aligned(source) && is_aligned(other));
    const struct product_grid *grid = is_usual ? &product->usual : &product->unaligned;
    const struct gemm_arguments arguments = {source, other, epilogue, grid->shape};
    launch_run(&grid->launch, stream, &arguments, sizeof arguments);
}

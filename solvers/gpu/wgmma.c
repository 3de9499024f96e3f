/* The implicit GEMM on Hopper's wgmma and TMA, for all three passes. kernels/gpu/wgmma_gemm.c has its design.
 */
#include <math.h>

#include "base/arithmetic.h"
#include "solvers/gpu/engine/mappings.h"
#include "solvers/gpu/engine/plan.h"
#include "solvers/gpu/engine/tile.h"

KERNEL_SOURCE_FOR(wgmma_gemm, true, WGMMA_REGISTERS);

enum parameter { ROWS, COLUMNS, CLUSTER };

/* clang-format off */
static const struct configuration configurations[] = {
    {"128x128",      false, {128, 128, 1}},
    {"128x128-pair", false, {128, 128, 2}},
    {"256x64",       false, {256, 64,  1}},
    {"128x64",       false, {128, 64,  1}},
    {"128x256",      false, {128, 256, 1}},
    {"128x256-pair", false, {128, 256, 2}},
    {NULL, false, {0}},
};
/* clang-format on */

enum {
    LARGEST_FOLDED_AREA = 128 * 128, /* beyond, the registers hold no totals beside the sums */
    LEAST_PART_STEPS = 4,
    MOST_WAVES = 4 /* for which a split is tried */
};

struct wgmma_plan {
    struct gpu_plan gpu;
    struct wgmma_grid {
        struct launch launch;
        struct wgmma_shape shape;
    } usual, unaligned;
    struct gpu_mapping source, other;
    bool has_runs; /* in what the kernel writes */
};

static void launch(const struct plan *base, const struct operands *operands) {
    const struct wgmma_plan *plan = (const struct wgmma_plan *)base;
    struct gpu_stream *stream = operands->team.stream;
    struct wgmma_arguments arguments = {.source = operand_of(operands, problem_source(&base->problem)),
                                        .other = operand_of(operands, problem_other(&base->problem)),
                                        .epilogue = gpu_plan_epilogue(&plan->gpu, plan->has_runs, operands)};
    const bool is_usual = is_aligned(arguments.source) && is_aligned(arguments.other);
    const struct wgmma_grid *grid = is_usual ? &plan->usual : &plan->unaligned;
    arguments.shape = grid->shape;
    if (is_usual) {
        gpu_map_tensor(stream, &plan->source, arguments.source, &arguments.source_map);
        gpu_map_tensor(stream, &plan->other, arguments.other, &arguments.other_map);
    }
    launch_run(&grid->launch, stream, &arguments, sizeof arguments);
}

/* ---- The product, in tiles and steps ---- */

struct tiling {
    const struct gpu *gpu;
    const struct problem *problem;
    int rows, columns, cluster; /* of a tile */
    int step_terms, stretch_terms;
    int64_t strips, row_count, column_tiles, count; /* the last is the groups times the phases */
    int64_t steps, result_elements;
    double mean_steps; /* of a phase */
};

static struct tiling tiling_of(const struct request *request, const struct problem *problem) {
    const int *parameters = request->configuration->parameters;
    const bool is_filter = problem->pass == CONVOY_BACKWARD_FILTER;
    const struct walk walk = walk_of(problem);
    const struct view result = view_of(problem, problem_result(problem));
    const int step_terms = LINE_BYTES / (int)dtype_size(element_type(problem));
    const int stretch = longest_stretch(request->context, element_type(problem));
    const int64_t strips = ceil_div(walk.source_channels.value, step_terms);
    const int64_t steps = is_filter ? ceil_div(walk.rows, step_terms) : walk_taps(&walk) * strips;
    return (struct tiling){&request->context->gpu,
                           problem,
                           parameters[ROWS],
                           parameters[COLUMNS],
                           parameters[CLUSTER],
                           step_terms,
                           .stretch_terms = is_filter || steps * step_terms > stretch ? stretch : 0,
                           .strips = strips,
                           .row_count = is_filter ? problem_taps(problem) * strips * step_terms : walk.rows,
                           .column_tiles = ceil_div(walk.target_channels, parameters[COLUMNS]),
                           .count = problem->groups * walk.phases.value,
                           .steps = steps,
                           .result_elements = view_elements(&result),
                           .mean_steps = is_filter
                                             ? (double)steps
                                             : (double)(problem_taps(problem) * strips) / walk.phases.value};
}

static int64_t row_tiles(const struct tiling *tiling) {
    return ceil_div(tiling->row_count, tiling->rows * tiling->cluster);
}

static int64_t tile_count(const struct tiling *tiling) {
    return saturating_multiply(row_tiles(tiling) * tiling->column_tiles, tiling->count);
}

static int64_t most_clusters(const struct tiling *tiling) {
    return max64(tiling->gpu->compute_units / tiling->cluster, 1);
}

static double parts_bytes(const struct tiling *tiling, int64_t parts) {
    return parts > 1 ? (double)parts * (double)tiling->result_elements * sizeof(float) : 0;
}

static double grid_seconds(const struct tiling *tiling, int64_t parts) {
    const struct problem *problem = tiling->problem;
    const struct gpu_peaks peaks = gpu_peaks_of(tiling->gpu);
    const double area = tiling->rows * tiling->columns;
    double slowdown = tiling->columns < 128 ? WGMMA_NARROW_SLOWDOWN : 1;
    if (element_type(problem) == CONVOY_F32)
        slowdown *= GPU_TF32_SLOWDOWN * pow(WGMMA_TRANSPOSING_SLOWDOWN, problem->pass);
    const double working = area * tiling->step_terms * slowdown / (WGMMA_SPEEDUP * peaks.matrix);
    const double feeding = (tiling->rows + (double)tiling->columns / tiling->cluster) * LINE_BYTES /
                           (WGMMA_CACHE_SPEEDUP * peaks.bytes);
    const double steps = fmin((double)ceil_div(tiling->steps, parts), tiling->mean_steps);
    const double turns = ceil((double)tile_count(tiling) * (double)parts / (double)most_clusters(tiling));
    const double task_seconds = steps * fmax(working, feeding) + area * RESULT_INSTRUCTIONS / peaks.f32;
    return launch_seconds(
        tiling->gpu, (struct launch_cost){.unit_seconds = turns * tiling->gpu->compute_units * task_seconds,
                                          .bytes = problem_bytes(problem) + scattered_bytes(problem) +
                                                   parts_bytes(tiling, parts),
                                          .trips = WGMMA_BLOCK_TRIPS + turns});
}

/* Tries the splits that just fill the units, once or a few times. */
static int64_t choose_parts(const struct tiling *tiling, int64_t most) {
    int64_t best = 1;
    double best_seconds = grid_seconds(tiling, 1);
    most = min64(most, tiling->steps / LEAST_PART_STEPS);
    for (int waves = 1; waves <= MOST_WAVES && most > 1; waves++) {
        const int64_t wanted = clamp64(waves * most_clusters(tiling) / tile_count(tiling), 1, most);
        const int64_t parts = ceil_div(tiling->steps, ceil_div(tiling->steps, wanted));
        const double seconds =
            grid_seconds(tiling, parts) +
            launch_seconds(tiling->gpu, (struct launch_cost){.bytes = parts_bytes(tiling, parts)});
        if (seconds >= best_seconds) continue;
        best = parts;
        best_seconds = seconds;
    }
    return best;
}

/* ---- Planning ---- */

/* `written` is the problem with the strides of what the kernel writes. */
static struct wgmma_shape shape_of(const struct wgmma_plan *plan, const struct tiling *tiling,
                                   const struct problem *written, int64_t parts) {
    const int64_t tasks = tile_count(tiling) * parts;
    struct wgmma_shape shape = {walk_of(written),
                                tiling->result_elements,
                                plan->other.strides[1],
                                divisor_of(tiling->column_tiles),
                                divisor_of(written->groups),
                                divisor_of(row_tiles(tiling)),
                                divisor_of(tiling->strips),
                                .part_steps = (int)ceil_div(tiling->steps, parts),
                                .tasks = (int)tasks,
                                .clusters = (int)min64(tasks, most_clusters(tiling))};
    for (int i = 1; i < plan->source.rank - 1; i++) shape.corner[AXES - i] = plan->source.lower[i];
    int64_t taps = 1;
    for (int a = WIDTH; a >= 0 && written->pass != CONVOY_BACKWARD_FILTER; taps *= written->axes[a--].taps)
        shape.walk.axes[a].filter_stride = taps;
    return shape;
}

static struct wgmma_grid grid_of(struct wgmma_plan *plan, const struct tiling *tiling,
                                 const struct problem *written, int64_t parts, bool gathers) {
    const int64_t stage = (tiling->rows + tiling->columns) * LINE_BYTES;
    const int stages =
        (int)min64((tiling->gpu->max_block_shared_bytes - WGMMA_FIXED_BYTES) / stage, WGMMA_MOST_STAGES);
    struct kernel *kernel =
        kernels_add(&plan->gpu.kernels, &wgmma_gemm_source,
                    "-DPASS=%d -DELEMENT=%d -DROWS=%d -DCOLUMNS=%d -DSTAGES=%d -DCLUSTER=%d -DMAP_AXES=%d "
                    "-DGATHERS=%d -DSTRETCH_TERMS=%d -DHAS_LONG_STRIDES=0",
                    written->pass, element_type(tiling->problem), tiling->rows, tiling->columns, stages,
                    tiling->cluster, gathers ? 0 : plan->source.rank - 2, gathers, tiling->stretch_terms);
    kernel->cluster = tiling->cluster;
    const struct wgmma_shape shape = shape_of(plan, tiling, written, parts);
    return (struct wgmma_grid){{kernel, shape.clusters * tiling->cluster, WGMMA_THREADS,
                                (size_t)(stages * stage + WGMMA_FIXED_BYTES), grid_seconds(tiling, parts)},
                               shape};
}

/* All tiles share one build for inputs that are not aligned. With the same parts, it gives the same bits. */
static struct tiling unaligned_tiling(struct tiling tiling) {
    const struct walk walk = walk_of(tiling.problem);
    tiling.rows = 128;
    tiling.columns = 64;
    tiling.cluster = 1;
    tiling.column_tiles = ceil_div(walk.target_channels, tiling.columns);
    return tiling;
}

static const char *plan_grids(struct wgmma_plan *plan, const struct request *request,
                              const struct problem *problem) {
    const struct tiling tiling = tiling_of(request, problem), unaligned = unaligned_tiling(tiling);
    const bool is_filter = problem->pass == CONVOY_BACKWARD_FILTER;
    if (tiling.stretch_terms && tiling.rows * tiling.columns > LARGEST_FOLDED_AREA)
        return "the tile is too large for a long sum";
    if (tiling.columns > max64(64, 2 * walk_of(problem).target_channels - 1))
        return "half the tile would hold the channels";
    if (tiling.cluster > 1 && tiling.row_count <= tiling.rows) return "one block would hold the rows";
    const int64_t parts = choose_parts(&tiling, reduction_most_parts(tiling.result_elements, CONVOY_F32,
                                                                     gpu_plan_room(&plan->gpu, request)));
    if (max64(tiling.row_count, saturating_multiply(tile_count(&unaligned), parts)) > MAX_COUNT)
        return "there would be too many tiles";

    struct problem written = *problem;
    if (parts > 1) {
        const struct view result = channels_last_result(problem);
        plan->gpu.reduction = reduction_plan(&plan->gpu.kernels, tiling.gpu, &result, CONVOY_F32, parts);
        problem_set_layout(&written, problem_result(problem), CONVOY_CHANNELS_LAST);
    }
    plan->has_runs = tensor_has_runs(&written, problem_result(problem), CHANNEL_AXIS);
    plan->source =
        image_mapping(problem, problem_source(problem), is_filter ? tiling.step_terms : tiling.rows);
    plan->other =
        is_filter ? image_mapping(problem, TENSOR_Y, tiling.step_terms)
                  : filter_mapping(problem, problem->pass == CONVOY_FORWARD ? tiling.columns / tiling.cluster
                                                                            : tiling.step_terms);
    plan->usual = grid_of(plan, &tiling, &written, parts, false);
    plan->unaligned = grid_of(plan, &unaligned, &written, parts, true);
    plan->gpu.base.run_seconds = plan->usual.launch.seconds;
    return NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    const struct problem *given = request->problem;
    struct wgmma_plan *plan = gpu_plan_create(request, sizeof *plan, launch, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    const bool packs = given->pass != CONVOY_BACKWARD_FILTER && !filter_is_mappable(given);
    const struct problem problem = gpu_plan_packing(&plan->gpu, &request->context->gpu, packs);
    return gpu_plan_finish(&plan->gpu, request, plan_grids(plan, request, &problem));
}

/* ---- The solvers ---- */

static const char *unsuited(const struct context *context, const struct problem *problem) {
    const char *reason = gpu_unsuited_walk(context, problem);
    if (reason) return reason;
    if (context->device.backend != BACKEND_CUDA || context->gpu.capability != 90) return "needs sm_90";
    const enum convoy_dtype element = element_type(problem);
    if (problem->types[problem_source(problem)] != element)
        return "needs x and y in the type of the products";
    if (problem->in_channels % run_length(element) != 0) return "needs the channels of x in runs of 16 bytes";
    /* A strip would reach into the next group, whose NaN no zero of the filter cancels. */
    if (problem->groups > 1 && problem->pass != CONVOY_BACKWARD_FILTER &&
        walk_of(problem).source_channels.value % (LINE_BYTES / (int)dtype_size(element)) != 0)
        return "needs a group's channels in runs of 128 bytes";
    return images_unmappable(problem);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = unsuited(context, problem);
    return reason || dtype_size(element_type(problem)) == 2 ? reason : "needs both inputs in f16 or bf16";
}

const struct solver gpu_wgmma_gemm_solver = {
    .name = "gpu.wgmma_gemm",
    .summary = "implicit GEMM on Hopper's wgmma and TMA, in f16 or bf16",
    .revision = 1,
    .traits = TRAIT_ON_REQUEST,
    .error_bound = PROMISED_BOUND,
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

static const char *tf32_applicable(const struct context *context, const struct problem *problem) {
    const char *reason = unsuited(context, problem);
    if (reason) return reason;
    if (!context->flags.allow_tf32) return "rounds its inputs, and allow_tf32 is off";
    return element_type(problem) == CONVOY_F32 ? NULL : "needs an input in f32";
}

const struct solver gpu_wgmma_tf32_gemm_solver = {
    .name = "gpu.wgmma_tf32_gemm",
    .summary = "implicit GEMM on Hopper's wgmma and TMA, with f32 rounded to TF32",
    .revision = 1,
    .traits = TRAIT_TF32 | TRAIT_ON_REQUEST,
    .error_bound = 0x1p-10 + PROMISED_BOUND, /* each factor is rounded to 11 bits */
    .configurations = configurations,
    .applicable = tf32_applicable,
    .plan = make_plan,
};

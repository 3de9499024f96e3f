/* A direct convolution that the system's C compiler builds for the exact shape. This file chooses the tiles
 * and writes them down as constants; the kernel is kernels/exact/forward.c.
 *
 * It reads the packed filters of cpu.gemm and cpu.depthwise, so a filter packed here still has a plan where
 * nothing may be compiled. */
#include <inttypes.h>
#include <math.h>

#include "base/memory.h"
#include "base/text/append.h"
#include "context/compiler.h"
#include "solvers/cpu/engine/gemm.h"
#include "solvers/cpu/engine/lane_filter.h"

extern const char exact_forward_source[];

typedef void (*exact_forward)(const float *x, const float *w, const float *bias, float *y,
                              long long first_tile, long long end_tile, long long first_panel,
                              long long end_panel);

enum {
    MAX_TAPS_IN_ROW = 64,
    MAX_EDGE_TILES = 16,
    MAX_UNROLLED_PRODUCTS = 1500, /* about a second of compiling */
    PART_TERMS = 512,    /* after which a running sum is added to the total; it may reach twice as many */
    MAX_TERMS = 1 << 16, /* in all, which keeps the parts few */
    MAX_TILE_WIDTH = 14, /* wider gains nothing, and makes more code */
    PRELUDE_CAPACITY = 2048
};

/* How the result is cut up, in the kernel's terms. */
struct grid {
    bool depthwise;
    int64_t lanes;
    int64_t channels; /* of y, in what the kernel sees as one group */
    int64_t panel_width, panels;
    int64_t tile_width, tiles_in_row, tiles;
    struct range inner; /* the tiles of a row that share their code */
};

struct compiled_plan {
    struct plan base;
    struct grid grid;
    struct panels panels;
    int64_t block_tiles, block_panels; /* one item of work */
    struct module module;
};

/* ---- Tiles ---- */

static bool is_depthwise(const struct problem *problem) {
    return problem->groups > 1 && problem->in_channels == 1 && problem->out_channels == 1;
}

/* The vectors in the widest panel. */
static int64_t tile_vectors(const struct grid *grid) {
    return ceil_div(min64(grid->panel_width, grid->channels), grid->lanes);
}

/* Beside its sums, a dense tile holds a row of weights and one input. A depthwise tile holds one weight, and
 * as many inputs as sums, which the next taps use again. */
static int64_t widest_tile(const struct grid *grid) {
    const int64_t registers = grid->lanes == 16 ? 32 : 16;
    const int64_t vectors = tile_vectors(grid);
    return min64(grid->depthwise ? (registers - 1) / 2 : (registers - vectors - 1) / vectors, MAX_TILE_WIDTH);
}

static struct grid choose_grid(const struct cpu_kernels *kernels, const struct problem *problem) {
    const struct axis *width = &problem->axes[WIDTH];
    struct grid grid = {.depthwise = is_depthwise(problem), .lanes = kernels->lanes};
    grid.channels = grid.depthwise ? problem->groups : problem->out_channels;
    grid.panel_width = grid.depthwise ? kernels->lanes : kernels->families[FAMILY_f32]->tile_columns;
    grid.panels = (grid.depthwise ? 1 : problem->groups) * ceil_div(grid.channels, grid.panel_width);
    grid.tile_width = even_part(width->out, widest_tile(&grid));
    grid.tiles_in_row = ceil_div(width->out, grid.tile_width);
    grid.tiles = problem_out_pixels(problem) / width->out * grid.tiles_in_row;

    const int64_t begin = ceil_div(axis_outputs_inside(width, 0).begin, grid.tile_width);
    const int64_t end = axis_outputs_inside(width, width->taps - 1).end / grid.tile_width;
    grid.inner = (struct range){begin, max64(begin, end)};
    return grid;
}

static int64_t edge_tiles(const struct grid *grid) { return grid->tiles_in_row - range_count(grid->inner); }

/* The multiply-adds in the kernel's code, at most. */
static int64_t unrolled_products(const struct grid *grid, const struct problem *problem) {
    const int64_t tiles = edge_tiles(grid) + (range_count(grid->inner) > 0);
    const int64_t whole = grid->channels >= grid->panel_width ? grid->panel_width / grid->lanes : 0;
    const int64_t last = ceil_div(grid->channels % grid->panel_width, grid->lanes);
    return tiles * grid->tile_width * (whole + last) * problem->axes[WIDTH].taps;
}

/* ---- The source ---- */

struct prelude {
    char text[PRELUDE_CAPACITY];
};

static void define(struct prelude *prelude, const char *name, int64_t value) {
    APPEND(prelude->text, "#define %s (%" PRId64 "LL)\n", name, value);
}

static void define_axis(struct prelude *prelude, const char *name, const struct problem *problem, int a) {
    const struct axis *axis = &problem->axes[a];
    const int64_t fields[] = {axis->in,       axis->out, axis->taps,         axis->stride,
                              axis->dilation, axis->pad, problem->x.axis[a], problem->y.axis[a]};
    APPEND(prelude->text, "#define %s {", name);
    for (size_t i = 0; i < COUNT_OF(fields); i++) APPEND(prelude->text, "%" PRId64 ",", fields[i]);
    APPEND(prelude->text, "}\n");
}

static void define_edge_tiles(struct prelude *prelude, const struct grid *grid, int64_t row_pixels) {
    APPEND(prelude->text, "#define EDGE_TILES(TILE)");
    for (int64_t i = 0; i < edge_tiles(grid); i++) {
        const int64_t tile = i < grid->inner.begin ? i : i + range_count(grid->inner);
        const int64_t pixels = min64(grid->tile_width, row_pixels - tile * grid->tile_width);
        APPEND(prelude->text, " TILE(%" PRId64 ", %" PRId64 ")", tile, pixels);
    }
    APPEND(prelude->text, "\n");
}

/* The numbers of images and of threads do not appear, so they need no new build. */
static struct prelude write_prelude(const struct grid *grid, const struct problem *problem) {
    struct prelude prelude = {""};
    define(&prelude, "LANES", grid->lanes);
    define(&prelude, "DEPTHWISE", grid->depthwise);
    define(&prelude, "IN_CHANNELS", problem->in_channels);
    define(&prelude, "OUT_CHANNELS", grid->channels);
    define(&prelude, "HAS_BIAS", problem->bias != BIAS_NONE);
    define(&prelude, "RELU", problem->activation == CONVOY_RELU);
    define_axis(&prelude, "DEPTH_AXIS", problem, DEPTH);
    define_axis(&prelude, "HEIGHT_AXIS", problem, HEIGHT);
    define_axis(&prelude, "WIDTH_AXIS", problem, WIDTH);
    define(&prelude, "X_IMAGE_STEP", problem->x.batch);
    define(&prelude, "Y_IMAGE_STEP", problem->y.batch);
    define(&prelude, "PART_TERMS", PART_TERMS);
    define(&prelude, "PANEL_WIDTH", grid->panel_width);
    define(&prelude, "TILE_WIDTH", grid->tile_width);
    define_edge_tiles(&prelude, grid, problem->axes[WIDTH].out);
    define(&prelude, "HAS_INNER_TILES", range_count(grid->inner) > 0);
    return prelude;
}

static convoy_status load(struct plan *base, const struct context *context) {
    struct compiled_plan *plan = (struct compiled_plan *)base;
    if (plan->module.function) return CONVOY_OK;
    const struct prelude prelude = write_prelude(&plan->grid, &base->problem);
    char *source = memory_format("%s%s", prelude.text, exact_forward_source);
    if (!source) return CONVOY_OUT_OF_MEMORY;
    const convoy_status status = compiler_load(context, source, "convolve", &plan->module);
    memory_free(source);
    return status;
}

static void unload(struct plan *plan) { module_unload(&((struct compiled_plan *)plan)->module); }

/* ---- Running ---- */

/* Neighbouring items share their panels, so that a part of the filter stays cached while it is in use. */
static void compute_block(const struct work *work, int64_t item) {
    const struct compiled_plan *plan = (const struct compiled_plan *)work->plan;
    const struct operands *operands = work->operands;
    const int64_t tile_blocks = ceil_div(plan->grid.tiles, plan->block_tiles);
    const int64_t tile = item % tile_blocks * plan->block_tiles;
    const int64_t panel = item / tile_blocks * plan->block_panels;
    ((exact_forward)plan->module.function)(operands->x, operands->w, operands->bias, operands->out, tile,
                                           min64(tile + plan->block_tiles, plan->grid.tiles), panel,
                                           min64(panel + plan->block_panels, plan->grid.panels));
}

static void run(const struct plan *plan, const struct operands *operands) {
    cpu_run(plan, operands, compute_block, NULL);
}

static void pack(const struct plan *base, const void *w, void *packed, const struct team *team) {
    const struct compiled_plan *plan = (const struct compiled_plan *)base;
    if (plan->grid.depthwise)
        lane_filter_pack(base, w, packed, team);
    else
        panels_pack(&plan->panels, w, packed, team);
}

/* ---- Planning ---- */

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (context->flags.skip_slow_narrow_solvers) return "slow to build, and serves one shape";
    if (context->flags.dynamic_solvers_only) return "needs a build of its own for each shape";
    const char *reason = cpu_unsuited_channels_last(context, problem, CONVOY_FORWARD);
    if (!reason) reason = cpu_needs_more(problem);
    if (reason) return reason;
    if (problem->axes[WIDTH].taps > MAX_TAPS_IN_ROW) return "the filter is too wide to unroll";
    if (problem->in_channels * problem_taps(problem) > MAX_TERMS) return sums_too_long;
    return compiler_absence(context);
}

static void choose_blocks(struct compiled_plan *plan, const struct context *context, double cycles) {
    const struct grid *grid = &plan->grid;
    const int64_t panel_bytes = (int64_t)plan->base.packed_size / grid->panels;
    const int64_t items = cpu_items_wanted(context, cycles);
    const int64_t to_share = ceil_div(grid->panels, ceil_div(items, grid->tiles));
    plan->block_panels = even_part(grid->panels, min64(context->cpu.l2_bytes / 4 / panel_bytes, to_share));
    plan->block_tiles = ceil_div(grid->tiles, ceil_div(items, ceil_div(grid->panels, plan->block_panels)));
    plan->base.items = ceil_div(grid->tiles, plan->block_tiles) * ceil_div(grid->panels, plan->block_panels);
}

static double estimate_cycles(const struct grid *grid, const struct problem *problem) {
    const double tiles = (double)grid->tiles * (double)grid->panels;
    const double sums = (double)(grid->tile_width * tile_vectors(grid));
    const double terms = (double)(problem->in_channels * problem_taps(problem));
    const double loads = (double)(grid->tile_width + tile_vectors(grid));
    const double term_cycles =
        (fmax(sums / MULTIPLY_ADD_UNITS, MULTIPLY_ADD_LATENCY) + loads * COMPILED_LOAD) /
        COMPILED_SHARE_OF_PEAK;
    return tiles * (terms * term_cycles + sums + COMPILED_TILE);
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.load = load, .pack = pack, .run = run, .unload = unload};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    const struct grid grid = choose_grid(context->cpu.kernels, problem);
    if (edge_tiles(&grid) > MAX_EDGE_TILES || unrolled_products(&grid, problem) > MAX_UNROLLED_PRODUCTS)
        return decline(request, "the filter and its padding are too wide to unroll");
    struct compiled_plan *plan = plan_create(request, sizeof *plan, &functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;

    plan->grid = grid;
    plan->panels = panels_of(&plan->base, cpu_family(&context->cpu, FAMILY_f32));
    if (grid.depthwise)
        lane_filter_describe(context, &plan->base);
    else
        panels_describe(&plan->panels, context, &plan->base);
    const double cycles = estimate_cycles(&grid, problem);
    choose_blocks(plan, context, cycles);
    cpu_estimate(&plan->base, context, cycles);
    return CONVOY_OK;
}

const struct solver cpu_compiled_solver = {
    .name = "cpu.compiled",
    .summary = "a direct convolution, compiled for the exact shape by the system's C compiler",
    .revision = 1,
    .traits = TRAIT_SLOW_NARROW | TRAIT_BUILT_PER_SHAPE,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = default_configuration,
    .applicable = applicable,
    .plan = make_plan,
};

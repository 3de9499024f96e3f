#include "solvers/cpu/direct/direct.h"

#include "solvers/cpu/direct/gather.h"
#include "solvers/cpu/engine/prepared.h"

enum { PAGE_FLOATS = 1024, LEAST_GATHERED_COLUMNS = 256 };

/* ---- Rows in place ---- */

static void find_regions(struct gemm_task *task) {
    const struct range pixels = gemm_block_rows(task->plan, task->block);
    const struct out_line line = {problem_out_pixel(task->problem, pixels.begin), range_count(pixels)};
    regions_find(task, (struct out_lines){&line, 1, 1}, task->state);
}

static void multiply_regions(struct gemm_task *task) {
    const struct gemm_family *family = task->plan->family;
    const struct regions *regions = task->state;
    const int64_t channels = task->problem->in_channels;
    const int64_t first =
        family->spans_groups ? task->slab.columns.begin : task->slab.groups.begin * channels;
    const void *x =
        element_at(family->x_type, task->operands->x, first + task->chunk.depth.begin * family_terms(family));
    for (const struct region *region = regions->regions; region < regions->regions + regions->count;
         region++) {
        struct tap taps[MAX_CHUNK_TAPS];
        gemm_multiply(task, (struct gemm_rows){{region->first_row, region->first_row + region->rows},
                                               x,
                                               channels,
                                               taps,
                                               region_list_taps(task, region, taps)});
    }
}

static void run_in_place(struct gemm_task *task) {
    struct regions regions;
    task->state = &regions;
    (void)gemm_sweep(task);
}

static const struct gemm_method in_place = {
    .run = run_in_place, .open_block = find_regions, .multiply = multiply_regions};

void direct_run_lines(const struct gemm_plan *plan, const struct operands *operands, struct out_lines lines,
                      struct range slabs) {
    struct gemm_task task;
    struct regions regions;
    gemm_open(&task, plan, operands, slabs);
    task.state = &regions;
    regions_find(&task, lines, &regions);
    gemm_sweep_block(&task);
}

/* ---- Rows that are gathered: a chunk of each of a slab's groups, padded to whole groups of terms ---- */

static int64_t group_step(const struct gemm_plan *plan) {
    return (plan->chunks.chunk_taps * plan->chunks.chunk_depth + family_notes(plan->family)) *
           family_terms(plan->family);
}

static int64_t row_words(const struct gemm_plan *plan) {
    return staggered(plan->slabs.slab_groups * group_step(plan) / family_terms(plan->family));
}

static size_t gathered_size(const struct gemm_plan *plan) {
    return cpu_scratch_size(plan->block_rows * row_words(plan));
}

static void *gathered_group(const struct gemm_task *task, int64_t group) {
    const struct gemm_plan *plan = task->plan;
    return writable_element_at(plan->family->x_type, task->scratch,
                               group % plan->slabs.slab_groups * group_step(plan));
}

static void list_rows(struct gemm_task *task) {
    const struct problem *problem = task->problem;
    const struct range pixels = gemm_block_rows(task->plan, task->block);
    const int64_t step = row_words(task->plan) * family_terms(task->plan->family);
    struct pixel pixel = problem_out_pixel(problem, pixels.begin);
    for (int64_t r = 0; r < range_count(pixels); r++, problem_next_out_pixel(problem, &pixel, 1)) {
        task->x_rows[r] = r * step;
        task->y_rows[r] = pixel_offset(&problem->y, pixel);
    }
}

/* Each tap gets so many channels, of which some may not exist. Padding stands for 0. */
static void gather_taps(struct gemm_task *task, struct range taps, struct range channels) {
    const struct gemm_plan *plan = task->plan;
    const struct problem *problem = task->problem;
    const int64_t terms = family_terms(plan->family);
    const enum convoy_dtype type = plan->family->x_type;
    const struct gather gather = {problem->axes,
                                  &problem->x,
                                  {type,
                                   type,
                                   {box_part(channels, problem->in_channels, 1, 1)},
                                   .pads = true,
                                   .padding = type == CONVOY_U8 ? (uint8_t)task->operands->source_zero : 0},
                                  taps,
                                  row_words(plan) * terms,
                                  range_count(channels)};
    for (int64_t group = task->slab.groups.begin; group < task->slab.groups.end; group++)
        gather_rows(plan->base.microkernels, &gather, gemm_block_rows(plan, task->block),
                    element_at(type, task->operands->x, group * problem->in_channels),
                    gathered_group(task, group));
}

static void gather_chunk(struct gemm_task *task) {
    const int64_t terms = family_terms(task->plan->family);
    gather_taps(task, task->chunk.taps,
                (struct range){task->chunk.depth.begin * terms, task->chunk.depth.end * terms});
}

/* What follows the last term meets a weight of 0, and so must be finite. */
static void gather_patches(struct gemm_task *task) {
    const struct gemm_plan *plan = task->plan;
    float *last_word = (float *)gathered_group(task, 0) + plan->chunks.depth - 1;
    for (int64_t r = 0; r < plan->block_rows; r++) last_word[r * row_words(plan)] = 0;
    gather_taps(task, (struct range){0, problem_taps(task->problem)},
                (struct range){0, task->problem->in_channels});
}

static void multiply_gathered(struct gemm_task *task) {
    const struct gemm_plan *plan = task->plan;
    const struct chunk chunk = task->chunk;
    struct tap taps[MAX_CHUNK_TAPS];
    for (int64_t t = 0; t < range_count(chunk.taps); t++)
        taps[t] = (struct tap){t * range_count(chunk.depth) * family_terms(plan->family),
                               (chunk.taps.begin + t) * plan->chunks.depth + chunk.depth.begin};
    gemm_multiply(task, (struct gemm_rows){{0, range_count(gemm_block_rows(plan, task->block))},
                                           gathered_group(task, task->slab.groups.begin),
                                           group_step(plan),
                                           taps,
                                           range_count(chunk.taps)});
}

static const struct gemm_method gathered = {.scratch_size = gathered_size,
                                            .open_block = list_rows,
                                            .fetch = gather_chunk,
                                            .multiply = multiply_gathered};

static const struct gemm_method patches = {.scratch_size = gathered_size,
                                           .open_block = list_rows,
                                           .fetch = gather_patches,
                                           .multiply = multiply_gathered};

/* ---- Rows that are prepared for their family: from the gathered ones, or else on their way from x ---- */

static bool has_one_tap_inside(const struct problem *problem) {
    for (int a = 0; a < AXES; a++)
        if (problem->axes[a].taps > 1 || range_count(axis_interior(&problem->axes[a])) < problem->axes[a].out)
            return false;
    return true;
}

static void list_rows_and_inputs(struct gemm_task *task) {
    const struct problem *problem = task->problem;
    const struct range pixels = gemm_block_rows(task->plan, task->block);
    ptrdiff_t *inputs = task->state;
    list_rows(task);
    struct pixel pixel = problem_out_pixel(problem, pixels.begin);
    for (int64_t r = 0; inputs && r < range_count(pixels); r++, problem_next_out_pixel(problem, &pixel, 1)) {
        struct pixel input = pixel;
        for (int a = 0; a < AXES; a++) input.at[a] = axis_input(&problem->axes[a], pixel.at[a], 0);
        inputs[r] = pixel_offset(&problem->x, input);
    }
}

static void prepare_chunk(struct gemm_task *task) {
    const struct gemm_plan *plan = task->plan;
    const ptrdiff_t *inputs = task->state;
    const int64_t terms = range_count(chunk_steps(&plan->chunks, task->chunk));
    if (!inputs) gather_chunk(task);
    for (int64_t group = task->slab.groups.begin; group < task->slab.groups.end; group++) {
        const float *x =
            (const float *)task->operands->x + group * task->problem->in_channels + task->chunk.depth.begin;
        float *rows = gathered_group(task, group);
        plan->family->prepare_rows(&(struct row_preparation){inputs ? x : rows, inputs, rows, rows + terms,
                                                             range_count(gemm_block_rows(plan, task->block)),
                                                             terms, row_words(plan)});
    }
}

static void run_prepared(struct gemm_task *task) {
    ptrdiff_t inputs[MAX_BLOCK_ROWS];
    task->state = has_one_tap_inside(task->problem) ? inputs : NULL;
    (void)gemm_sweep(task);
}

static const struct gemm_method prepared = {.scratch_size = gathered_size,
                                            .run = run_prepared,
                                            .open_block = list_rows_and_inputs,
                                            .fetch = prepare_chunk,
                                            .multiply = multiply_gathered};

/* ---- Planning ---- */

/* A kernel may read to the end of a word: the solver sees to it that there is room. */
static bool needs_padding(const struct problem *problem, const struct gemm_family *family) {
    return round_up(problem->in_channels, family->group) >
           round_up(problem->in_channels, family_terms(family));
}

/* Rows that lie whole pages apart all fall in one set of the cache, where a tile's leave little room for
 * anything else. With enough columns to pay for it, they are copied apart, if the workspace allows. */
static void gather_if_crowded(struct gemm_plan *plan, const struct request *request) {
    const struct problem *problem = request->problem;
    const int64_t step = problem->x.axis[WIDTH] * problem->axes[WIDTH].stride;
    if (step == 0 || step % PAGE_FLOATS != 0 || problem_taps(problem) > 1 || problem->groups > 1 ||
        plan->family->x_type != CONVOY_F32 || plan->method != &in_place ||
        problem->out_channels / plan->slab_parts < LEAST_GATHERED_COLUMNS)
        return;
    struct plan larger = plan->base;
    cpu_reserve_scratch(&larger, request->context, larger.shared_size, gathered_size(plan), larger.items);
    if (plan_workspace_size(&larger) > request->workspace_limit) return;
    plan->base = larger;
    plan->method = &gathered;
}

int64_t direct_joined_taps(const struct problem *problem, int64_t terms) {
    const struct axis *width = &problem->axes[WIDTH];
    const bool joins = problem->groups == 1 && width->dilation * problem->x.axis[WIDTH] == terms;
    return joins ? even_part(width->taps, MAX_CHUNK_TAPS) : 1;
}

struct direct_design direct_design_of(const struct request *request, const struct gemm_family *family,
                                      int64_t chunk_steps, int64_t block_rows) {
    const struct problem *problem = request->problem;
    const int64_t terms = round_up(problem->in_channels, family->group);
    const int64_t joined = direct_joined_taps(problem, terms);
    const double tap_steps = (double)(joined * terms) / (double)family_terms(family);
    const double gathering = needs_padding(problem, family) ? GATHERED_ELEMENT : 0;
    const double product = cpu_product_cycles(request->context, family, problem->out_channels);
    const double groups = (double)problem->groups;
    return (struct direct_design){family,
                                  chunk_steps,
                                  SLAB_WIDTH - SLAB_WIDTH % family->tile_columns,
                                  block_rows,
                                  groups * (product * (1 + TAP_STEPS / tap_steps) + gathering),
                                  groups * (double)ceil_div(problem->out_channels, family->granule) *
                                          (gemm_requantizes(problem) ? REQUANTIZED_VECTOR : STORED_VECTOR) +
                                      (family->prepare_rows ? groups * NOTED_STEPS * product : 0),
                                  .packs_late = false};
}

/* Each share of the slabs prepares the rows anew. */
static double preparing_cycles(const struct gemm_plan *plan) {
    const double terms = (double)plan->panels.steps;
    const double row = cpu_preparing_cycles(plan->family, terms) + PREPARED_ROW * (double)plan->chunks.count +
                       (has_one_tap_inside(plan->problem) ? 0 : GATHERED_ELEMENT * terms);
    return row * (double)plan->line_rows * (double)max64(plan->slab_parts, plan->problem->groups);
}

static const struct gemm_method *method_for(const struct problem *problem,
                                            const struct direct_design *design) {
    const struct gemm_family *family = design->family;
    if (design->takes_patches) return &patches;
    return family->prepare_rows ? &prepared : needs_padding(problem, family) ? &gathered : &in_place;
}

convoy_status direct_plan(const struct request *request, const struct direct_design *design,
                          struct plan **result) {
    static const struct plan_functions functions = {.pack = gemm_pack, .run = gemm_run};
    static const struct plan_functions preparing = {.pack = prepared_pack, .run = gemm_run};
    const struct problem *problem = request->problem;
    const struct gemm_family *family = design->family;
    struct gemm_plan *plan = gemm_start(request, sizeof *plan, family->prepare_rows ? &preparing : &functions,
                                        method_for(problem, design), family, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->packs_late = design->packs_late;
    if (design->takes_patches) plan->panels = panels_of_patches(&plan->base, family);
    if (!plan->packs_late) panels_describe(&plan->panels, request->context, &plan->base);
    plan->chunks = chunking_by_lines(plan->panels.taps, min64(problem->axes[WIDTH].taps, plan->panels.taps),
                                     plan->panels.depth, design->chunk_steps, family_steps(family));
    plan->slabs = family->spans_groups
                      ? slabbing_of(1, problem->groups * problem->out_channels, design->slab_width)
                      : slabbing_of(problem->groups, problem->out_channels, design->slab_width);
    plan->block_rows = design->block_rows;
    if (family->prepare_rows) prepared_describe(plan, request->context);

    double inside = 1;
    for (int a = 0; a < AXES && plan->method == &in_place; a++)
        inside *= axis_share_inside(&problem->axes[a]);
    const double steps = inside * (double)plan->panels.steps;
    double cycles = (double)plan->line_rows *
                    (steps * design->cycles_per_step + (double)plan->chunks.count * design->cycles_per_sum);
    const bool ends_in_part = plan->slabs.columns % plan->base.microkernels->lanes != 0;
    cycles +=
        (double)plan->line_rows *
        (LISTED_ROW + (ends_in_part ? STORED_PART * (double)(plan->slabs.groups * plan->chunks.count) : 0));
    const convoy_status status = gemm_share_rows(plan, request, cycles);
    if (status != CONVOY_OK) return status;
    gather_if_crowded(plan, request);
    cycles *= cpu_block_factor(family, min64(plan->block_rows, plan->line_rows));
    if (family->prepare_rows) cycles += preparing_cycles(plan);
    if (plan->packs_late)
        cycles += problem_products(problem) / (double)min64(plan->block_rows, plan->line_rows) *
                  panels_cycles_per_weight(problem);
    cycles += MISSING_TAP * (1 - inside) * (double)plan->line_rows * (double)plan->chunks.taps *
              (double)(plan->splits_slabs ? plan->slab_parts : 1);
    gemm_estimate(plan, request->context, cycles);
    return CONVOY_OK;
}

/* The filter gradient with vectors along the pixels: each weight is the dot product of a channel of dy and a
 * shifted channel of x. It takes any layout and floating type, and few channels cost it no lanes. An item is
 * a block of the filter and a part of the boxes, whose sums it adds up in f64. */
#include <string.h>

#include "solvers/cpu/engine/partial_sums.h"
#include "solvers/cpu/planar/boxes.h"

enum parameter { CACHE_SHARE };   /* the stages get the second-level cache divided by this */
enum { MOST_ROWS_IN_PLACE = 32 }; /* with more, a copy of x that suits the cache pays for itself */
enum { BLOCK_ROWS = 64, BLOCK_CHANNELS = 96, BLOCK_STEPS = 320, VECTORS_PER_SUM = 512 };

/* The totals are f64, whose additions count only where the result is f64 too. */
enum { MOST_F64_BOXES_PER_PART = F64_CHAIN_FACTOR * PART_CHAIN - VECTORS_PER_SUM };

static const struct configuration configurations[] = {
    {"default", false, {2}}, {"small-boxes", true, {8}}, {NULL, false, {0}}};

struct gradient_plan {
    struct plan base;
    struct planar_boxes boxes;
    struct partial_sums sums;
    int64_t batches, slabs, chunks; /* of the groups, of one's rows, and of its channels */
};

struct block {
    struct range groups, rows, channels;
    int64_t steps;
    double *totals; /* dense */
};

static void add_box(const struct work *work, const struct block *block, const struct planar_box *box) {
    const struct problem *problem = &work->plan->problem;
    const struct planar_boxes *boxes = &((const struct gradient_plan *)work->plan)->boxes;
    const struct range rows = planar_channels(block->groups, problem->out_channels, block->rows);
    const void *x = planar_stage_x(boxes, problem, box, work->operands->x,
                                   planar_channels(block->groups, problem->in_channels, block->channels));
    const struct box copy = planar_box_of_y(boxes, problem, box, rows);
    if (boxes->stages_y) box_load(boxes->kernels, NULL, &copy, work->operands->y, box->y_stage);
    const void *y = boxes->stages_y ? box->y_stage
                                    : element_at(boxes->type, work->operands->y,
                                                 box->y_offset + rows.begin * boxes->y_pitch);
    struct planes planes = {.offsets = work->data,
                            .runs = box->runs,
                            .rows = range_count(block->rows),
                            .steps = block->steps,
                            .run_count = box->run_count,
                            .y_step = boxes->y_pitch,
                            .w_step = block->steps};
    for (int64_t group = 0; group < range_count(block->groups); group++) {
        planes.x = element_at(boxes->type, x, group * problem->in_channels * boxes->x_pitch);
        boxes->planar->gradient(&planes, element_at(boxes->type, y, group * planes.rows * boxes->y_pitch),
                                block->totals + group * planes.rows * planes.steps);
    }
}

static void store_totals(const struct gradient_plan *plan, const struct block *block, void *part) {
    const struct problem *problem = &plan->base.problem;
    const struct range rows = planar_channels(block->groups, problem->out_channels, block->rows);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const double *from = block->totals + (row - rows.begin) * block->steps;
        const int64_t first = (row * problem->in_channels + block->channels.begin) * problem_taps(problem);
        for (int64_t step = 0; step < block->steps; step++)
            element_store(plan->boxes.type, part, first + step, from[step]);
    }
}

static void run_item(const struct work *work, int64_t item) {
    const struct gradient_plan *plan = (const struct gradient_plan *)work->plan;
    const struct problem *problem = &plan->base.problem;
    const struct planar_boxes *boxes = &plan->boxes;
    struct block block = {.totals = (void *)(work->scratch + boxes->worker_size)};
    block.channels = range_part(problem->in_channels, boxes->use.channels, take_digit(&item, plan->chunks));
    block.rows = range_part(problem->out_channels, boxes->use.rows, take_digit(&item, plan->slabs));
    block.groups = range_part(problem->groups, boxes->groups, take_digit(&item, plan->batches));
    block.steps = range_count(block.channels) * problem_taps(problem);
    const int64_t part = item;

    memset(block.totals, 0,
           (size_t)(range_count(block.groups) * range_count(block.rows) * block.steps) *
               sizeof *block.totals);
    const struct range indices = range_share(boxes->count, plan->sums.parts, part);
    for (int64_t index = indices.begin; index < indices.end; index++) {
        const struct planar_box box = planar_box_open(boxes, index, INT32_MAX, work->scratch);
        add_box(work, &block, &box);
    }
    store_totals(plan, &block, partial_sums_part(&plan->sums, work->operands, part));
}

static int64_t block_count(const struct gradient_plan *plan) {
    return plan->batches * plan->slabs * plan->chunks;
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct gradient_plan *plan = (const struct gradient_plan *)base;
    int32_t *offsets = (void *)((char *)operands->workspace + plan->sums.size);
    planar_list_offsets(&plan->boxes, offsets);
    cpu_run(base, operands, run_item, offsets);
    partial_sums_finish(&plan->sums, &base->problem, operands, plan->sums.parts);
}

static struct box_use use_of(const struct request *request) {
    const struct problem *problem = request->problem;
    const int64_t taps = problem_taps(problem);
    const int64_t tile_rows = request->context->cpu.kernels->planar_f32->gradient_rows;
    struct box_use use = {
        .channels = even_part(problem->in_channels, min64(BLOCK_STEPS / taps, BLOCK_CHANNELS)),
        .rows = min64(round_up(even_part(problem->out_channels, BLOCK_ROWS), 2 * tile_rows),
                      problem->out_channels),
        .most_bytes = request->context->cpu.l2_bytes / request->configuration->parameters[CACHE_SHARE],
        .most_vectors = VECTORS_PER_SUM,
        .reads_x_in_place = problem->out_channels <= MOST_ROWS_IN_PLACE && planar_reaches_x(problem)};
    if (problem->x.channel == 1) use.channels = min64(round_up(use.channels, 8), problem->in_channels);
    use.x_passes = ceil_div(problem->out_channels, use.rows);
    use.y_passes = ceil_div(problem->in_channels, use.channels);

    /* A tile of one row waits for its loads, and one of few steps for its own sums. */
    const double steps = (double)(problem->groups * problem->in_channels * taps);
    const double rows = (double)problem->out_channels;
    const double strips = (double)ceil_div(problem->out_channels, tile_rows);
    use.cycles_per_vector = steps * (PLANAR_GRADIENT_STEP * rows + PLANAR_LONE_ROW) +
                            PLANAR_VECTOR * (double)problem->groups * strips;
    use.cycles_per_run = PLANAR_GRADIENT_RUN * steps * rows;
    use.cycles_per_box = PLANAR_GRADIENT_TOTAL * steps * rows + PLANAR_CALL * (double)problem->groups;
    return use;
}

static void lay_out(struct gradient_plan *plan, const struct context *context, int64_t parts) {
    const struct problem *problem = &plan->base.problem;
    const struct planar_boxes *boxes = &plan->boxes;
    plan->sums = partial_sums_of(context, problem, parts, SUMS_CHANNELS_FIRST);
    const int64_t totals = boxes->groups * boxes->use.rows * boxes->use.channels * problem_taps(problem);
    cpu_reserve_scratch(&plan->base, context, plan->sums.size + planar_offsets_size(boxes, problem),
                        boxes->worker_size + cpu_array_size(totals, sizeof(double)),
                        parts * block_count(plan));
}

static int64_t fewest_parts(const struct planar_boxes *boxes) {
    return boxes->type == CONVOY_F64 ? ceil_div(boxes->count, MOST_F64_BOXES_PER_PART) : 1;
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    return planar_unsuited(context, problem, CONVOY_BACKWARD_FILTER);
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.run = run};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    struct gradient_plan *plan = plan_create(request, sizeof *plan, &functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    struct planar_boxes *boxes = &plan->boxes;
    *boxes = planar_boxes_of(context, problem, use_of(request));
    plan->batches = ceil_div(problem->groups, boxes->groups);
    plan->slabs = boxes->use.x_passes;
    plan->chunks = boxes->use.y_passes;

    int64_t parts =
        min64(partial_sums_wanted(context, problem, block_count(plan), boxes->cycles), boxes->count);
    parts = max64(parts, fewest_parts(boxes));
    for (lay_out(plan, context, parts); plan->base.scratch_size > request->workspace_limit;
         lay_out(plan, context, parts)) {
        const bool parts_are_large = parts > 1 && plan->sums.size > request->workspace_limit / 2;
        if (!parts_are_large && planar_boxes_shrink(boxes, problem)) continue;
        if (parts == 1) break;
        parts /= 2;
    }
    if (parts < fewest_parts(boxes)) return decline(request, lack_of_workspace);
    cpu_estimate(&plan->base, context, boxes->cycles);
    plan->base.run_seconds += partial_sums_seconds(&plan->sums, context, problem);
    return CONVOY_OK;
}

const struct solver cpu_planar_gradient_solver = {
    .name = "cpu.planar_gradient",
    .summary = "the filter gradient with vectors along the pixels, for any layout and floating type",
    .revision = 1,
    .error_bound = DIRECT_BOUND(GRADIENT_CHAIN),
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

/* Direct convolution with vectors along the pixels: each row of a tile is an output channel, whose weights
 * are broadcast. It takes any layout and floating type, and few channels cost it no lanes. An item is a box
 * of pixels, for some groups or for some of one group's output channels. */
#include "solvers/cpu/engine/readahead.h"
#include "solvers/cpu/planar/boxes.h"

enum parameter { CACHE_SHARE }; /* the stages get the second-level cache divided by this */

enum {
    CHUNK_STEPS = 256, /* of one running sum */
    SHORT_SLAB = 24,   /* rows of a staged y that are written at once */
    LONG_SLAB = 192,   /* likewise if x takes several chunks, which each slab stages anew */
    FEW_STREAMS = 8,   /* channels, which the processor prefetches by itself */
    FEW_ROWS = 64,
    LEAST_SHARED_PIXELS = 128
};

static const struct configuration configurations[] = {
    {"default", false, {3}}, {"small-boxes", true, {12}}, {NULL, false, {0}}};

struct planar_plan {
    struct plan base;
    struct planar_boxes boxes;
    int64_t slab_rows, slabs, batches; /* a batch is the groups that are staged together */
    int64_t slab_parts, batch_parts;
    bool reads_ahead; /* since the tensors do not stay in a core's own cache */
};

/* What is multiplied from one filling of the stages. */
struct block {
    const struct planar_plan *plan;
    const struct operands *operands;
    const int32_t *offsets;
    struct planar_box box;
    int64_t index; /* of the box */
    struct range item_groups, groups, rows, channels;
    const void *x; /* the first of the channels */
    struct readahead readahead;
};

/* Every chunk is scaled. The residual comes with the first, since it may lie where the sums are kept. */
static void multiply_group(struct block *block, int64_t group) {
    const struct problem *problem = &block->plan->base.problem;
    const struct planar_boxes *boxes = &block->plan->boxes;
    const struct operands *operands = block->operands;
    const enum convoy_dtype type = boxes->type;
    const int64_t taps = problem_taps(problem);
    const int64_t staged = group - block->groups.begin;
    const int64_t row = group * problem->out_channels + block->rows.begin;
    const int64_t y_offset = boxes->stages_y ? staged * problem->out_channels * boxes->y_pitch
                                             : block->box.y_offset + row * boxes->y_pitch;
    struct planar_product product = {
        .planes = {.x = element_at(type, block->x, staged * problem->in_channels * boxes->x_pitch),
                   .runs = block->box.runs,
                   .rows = range_count(block->rows),
                   .run_count = block->box.run_count,
                   .y_step = boxes->y_pitch,
                   .w_step = problem->in_channels * taps},
        .y = writable_element_at(type, boxes->stages_y ? block->box.y_stage : operands->out, y_offset),
        .scale = problem->has_scale ? element_at(type, operands->scale, row) : NULL,
        .slope = problem->leaky_slope,
        .ends_exactly = boxes->use.reads_x_in_place,
        .readahead = &block->readahead};
    const void *residual = !problem->has_residual ? NULL
                           : boxes->stages_y      ? product.y
                                                  : element_at(type, operands->residual, y_offset);

    const int64_t begin = block->channels.begin * taps;
    const int64_t end = block->channels.end * taps;
    for (int64_t step = begin; step < end; step += CHUNK_STEPS) {
        product.planes.offsets = block->offsets + (step - begin);
        product.planes.steps = min64(end - step, CHUNK_STEPS);
        product.w = element_at(type, operands->w, row * product.planes.w_step + step);
        product.addend = step == 0 ? residual : product.y;
        if (step + product.planes.steps == product.planes.w_step) {
            product.bias = problem->bias == BIAS_NONE ? NULL : element_at(type, operands->bias, row);
            product.activation = problem->activation;
        }
        boxes->planar->product(&product);
    }
}

/* For what is likely to be staged next: more channels for this box, or the first ones for the next. */
static void read_ahead(struct block *block) {
    const struct problem *problem = &block->plan->base.problem;
    const struct planar_boxes *boxes = &block->plan->boxes;
    const struct range now = planar_channels(block->groups, problem->in_channels, block->channels);
    const int64_t end = block->item_groups.end * problem->in_channels;
    const int64_t index = block->index + (now.end == end);
    const int64_t first = now.end == end ? block->item_groups.begin * problem->in_channels : now.end;
    readahead_clear(&block->readahead);
    if (!block->plan->reads_ahead || index == boxes->count) return;
    planar_read_ahead(boxes, problem, index, block->operands->x,
                      (struct range){first, min64(first + range_count(now), end)}, &block->readahead);
    const int64_t steps = range_count(now) * problem_taps(problem);
    readahead_pace(&block->readahead, (double)(steps * range_count(block->rows) * boxes->pixels),
                   2 * boxes->use.most_bytes);
}

static void run_slab(struct block *block, bool follows_another) {
    const struct problem *problem = &block->plan->base.problem;
    const struct planar_boxes *boxes = &block->plan->boxes;
    const struct range rows = planar_channels(block->groups, problem->out_channels, block->rows);
    const bool is_staged = follows_another && boxes->use.channels == problem->in_channels;
    const struct box y = planar_box_of_y(boxes, problem, &block->box, rows);
    if (boxes->stages_y && problem->has_residual)
        box_load(boxes->kernels, NULL, &y, block->operands->residual, block->box.y_stage);
    for (int64_t chunk = 0; chunk * boxes->use.channels < problem->in_channels; chunk++) {
        block->channels = range_part(problem->in_channels, boxes->use.channels, chunk);
        if (!is_staged) {
            block->x = planar_stage_x(boxes, problem, &block->box, block->operands->x,
                                      planar_channels(block->groups, problem->in_channels, block->channels));
            read_ahead(block);
        }
        for (int64_t group = block->groups.begin; group < block->groups.end; group++)
            multiply_group(block, group);
    }
    if (boxes->stages_y) box_store(boxes->kernels, NULL, &y, block->box.y_stage, block->operands->out);
}

static void run_item(const struct work *work, int64_t item) {
    const struct planar_plan *plan = (const struct planar_plan *)work->plan;
    const struct problem *problem = &plan->base.problem;
    const struct range slabs =
        range_share(plan->slabs, plan->slab_parts, take_digit(&item, plan->slab_parts));
    struct block block;
    block.plan = plan;
    block.operands = work->operands;
    block.offsets = work->data;
    block.index = take_digit(&item, plan->boxes.count);
    block.box = planar_box_open(&plan->boxes, block.index, plan->boxes.planar->lanes, work->scratch);
    const struct range batches = range_share(plan->batches, plan->batch_parts, item);
    block.item_groups = (struct range){batches.begin * plan->boxes.groups,
                                       min64(batches.end * plan->boxes.groups, problem->groups)};
    for (int64_t batch = batches.begin; batch < batches.end; batch++) {
        block.groups = range_part(problem->groups, plan->boxes.groups, batch);
        for (int64_t slab = slabs.begin; slab < slabs.end; slab++) {
            block.rows = range_part(problem->out_channels, plan->slab_rows, slab);
            run_slab(&block, slab > slabs.begin);
        }
    }
}

static void run(const struct plan *plan, const struct operands *operands) {
    int32_t *offsets = (void *)((char *)operands->workspace + cpu_bias_size(&plan->problem));
    planar_list_offsets(&((const struct planar_plan *)plan)->boxes, offsets);
    cpu_run(plan, operands, run_item, offsets);
}

/* For one vector of pixels and one step. */
static double step_cycles(const struct request *request) {
    const int64_t rows = request->problem->out_channels;
    const int64_t rest = rows % request->context->cpu.kernels->planar_f32->rows;
    return PLANAR_STEP * (double)rows + (rest == 1 ? PLANAR_LONE_ROW : rest == 2 ? PLANAR_TWO_ROWS : 0);
}

/* With many rows, a copy of x pays for itself unless its few planes already start lines and spread over the
 * cache. */
static bool reads_x_in_place(const struct problem *problem) {
    const bool lies_well = problem->in_channels <= CHUNK_STEPS / 2 && problem->x.channel % LINE_FLOATS == 0 &&
                           problem->x.channel % (16 * LINE_FLOATS) != 0;
    return planar_reaches_x(problem) && (problem->out_channels <= FEW_ROWS || lies_well);
}

static struct box_use use_of(const struct request *request) {
    const struct problem *problem = request->problem;
    const int64_t steps = problem->in_channels * problem_taps(problem);
    const int64_t l2_bytes = request->context->cpu.l2_bytes;
    const bool in_place = reads_x_in_place(problem);
    /* With few rows the time goes into reading x, which is faster in long pieces of few channels. */
    const int64_t most_channels = clamp64(4 * problem->out_channels, in_place ? FEW_STREAMS : 2 * FEW_STREAMS,
                                          in_place ? CHUNK_STEPS / 2 : CHUNK_STEPS);
    /* Without a halo or a large filter to pay for, a smaller box leaves the cache to y and the next box. */
    const bool is_light = problem_taps(problem) == 1 && steps * problem->out_channels <= l2_bytes / 16;
    struct box_use use = {
        .channels =
            even_part(problem->in_channels, min64(CHUNK_STEPS / problem_taps(problem), most_channels)),
        .y_passes = 1 + problem->has_residual,
        .most_bytes = l2_bytes / request->configuration->parameters[CACHE_SHARE] / (is_light ? 2 : 1),
        .most_vectors = INT64_MAX,
        .reads_x_in_place = in_place};
    if (problem->x.channel == 1 && use.channels < problem->in_channels)
        use.channels = min64(round_up(use.channels, 8), problem->in_channels);
    const int64_t chunks = ceil_div(problem->in_channels, use.channels);
    use.rows =
        min64(round_up(even_part(problem->out_channels, chunks > 1 ? LONG_SLAB : SHORT_SLAB), SHORT_SLAB),
              problem->out_channels);
    use.x_passes = chunks > 1 && !planar_reaches_y(problem) ? ceil_div(problem->out_channels, use.rows) : 1;

    const double groups = (double)problem->groups;
    const double sums = (double)(problem->out_channels * max64(chunks, ceil_div(steps, CHUNK_STEPS)));
    use.cycles_per_vector =
        groups * ((double)steps * step_cycles(request) + STORED_VECTOR * sums + PLANAR_VECTOR);
    use.cycles_per_box =
        groups * (PLANAR_CALL + PLANAR_ROW * sums + PLANAR_WEIGHT * (double)(steps * problem->out_channels));
    return use;
}

/* Whether threads would idle for a tenth of the time, because the last round has too few items. */
static bool is_uneven(const struct context *context, int64_t items) {
    return 10 * items < 9 * round_up(items, context_planning_threads(context));
}

/* Groups are shared out first, which repeats no work. Smaller boxes read the filter more often, and parts of
 * the rows stage x more often. */
static void share_out(struct planar_plan *plan, const struct context *context) {
    const struct problem *problem = &plan->base.problem;
    struct planar_boxes *boxes = &plan->boxes;
    const int64_t wanted = cpu_items_wanted(context, boxes->cycles);
    const int64_t least = min64(wanted, 2 * context_planning_threads(context));
    plan->batches = ceil_div(problem->groups, boxes->groups);
    while (boxes->pixels > LEAST_SHARED_PIXELS) {
        const int64_t items = boxes->count * plan->batches;
        if (items >= least && (wanted <= least || !is_uneven(context, items))) break;
        (void)planar_boxes_shrink(boxes, problem);
    }
    plan->batch_parts = min64(ceil_div(wanted, boxes->count), plan->batches);

    const int64_t parts = ceil_div(least, boxes->count * plan->batch_parts);
    plan->slab_rows = boxes->stages_y ? boxes->use.rows : problem->out_channels;
    if (boxes->groups == 1)
        plan->slab_rows =
            min64(plan->slab_rows, round_up(ceil_div(problem->out_channels, parts), SHORT_SLAB));
    plan->slabs = ceil_div(problem->out_channels, plan->slab_rows);
    plan->slab_parts = min64(parts, plan->slabs);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    return planar_unsuited(context, problem, CONVOY_FORWARD);
}

/* Whether a chunk's additions, and those from chunk to chunk, keep within the bound. */
static bool is_accurate(const struct problem *problem, const struct box_use *use) {
    const int64_t steps = use->channels * problem_taps(problem);
    const int64_t chunks = ceil_div(problem->in_channels, use->channels) * ceil_div(steps, CHUNK_STEPS);
    return min64(steps, CHUNK_STEPS) + chunks <=
           LONGEST_CHAIN * (problem_sum_type(problem) == CONVOY_F64 ? F64_CHAIN_FACTOR : 1);
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = plain_filter_pack, .run = run};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    const struct box_use use = use_of(request);
    if (!is_accurate(problem, &use)) return decline(request, sums_too_long);
    struct planar_plan *plan = plan_create(request, sizeof *plan, &functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    const struct problem plain = with_plain_filter(problem);
    if (problem->constant_filter || !problem_equals(&plain, problem))
        plain_filter_describe(context, &plan->base);
    plan->boxes = planar_boxes_of(context, problem, use);
    plan->reads_ahead = !(plan->boxes.use.reads_x_in_place && plan->boxes.use.channels <= FEW_STREAMS) &&
                        cpu_tensor_bytes(problem) > (double)context->cpu.l2_bytes;
    do {
        share_out(plan, context);
        cpu_reserve_scratch(
            &plan->base, context, cpu_bias_size(problem) + planar_offsets_size(&plan->boxes, problem),
            plan->boxes.worker_size, plan->boxes.count * plan->batch_parts * plan->slab_parts);
    } while (plan_workspace_size(&plan->base) > request->workspace_limit &&
             planar_boxes_shrink(&plan->boxes, problem));
    cpu_estimate(&plan->base, context, plan->boxes.cycles);
    return CONVOY_OK;
}

const struct solver cpu_planar_solver = {
    .name = "cpu.planar",
    .summary = "vectors along the pixels, for any layout and floating type",
    .revision = 2,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

/* The filter gradient of a depthwise convolution. An item is a block of channels and a part of the boxes. It
 * sums in its worker's scratch, in the order of a packed filter, and then copies that to its part. */
#include <string.h>

#include "solvers/cpu/depthwise/boxes.h"
#include "solvers/cpu/engine/partial_sums.h"

/* Running sums in f32 take this many pixels, and are added up in f64. The kernel adds a strip of them at a
 * time, so a shorter row counts as a whole one. */
enum { PIXELS_PER_SUM = 2 << 10, STRIP_PIXELS = 7 };

struct gradient_plan {
    struct boxes boxes;
    struct partial_sums sums;
    int64_t sum_floats; /* of one block of channels */
};

/* An item's, in its worker's scratch after the stage. */
struct item_sums {
    int64_t floats;
    float *running;
    double *total;
    int64_t pixels; /* in the running sums */
};

static void add_to_total(struct item_sums *sums) {
    for (int64_t i = 0; i < sums->floats; i++) sums->total[i] += sums->running[i];
    memset(sums->running, 0, (size_t)sums->floats * sizeof(float));
    sums->pixels = 0;
}

/* Each tap alone meets evenly spaced inputs, whatever the stride and the dilation. */
static void add_row_by_taps(const struct cpu_kernels *kernels, const struct depthwise_row *row,
                            int64_t dilation) {
    for (int64_t tap = 0; tap < row->taps; tap++) {
        const int64_t first = row->first + tap * dilation;
        const int64_t start = first - floor_div(first, row->stride) * row->stride;
        if (start >= row->width) continue;
        struct depthwise_row single = *row;
        single.x = element_at(row->type, row->x, start * row->x_step);
        single.out = (float *)row->out + tap * kernels->lanes;
        single.taps = single.stride = 1;
        single.first = floor_div(first, row->stride);
        single.width = ceil_div(row->width - start, row->stride);
        single.x_step *= row->stride;
        kernels->depthwise_gradient(&single);
    }
}

static bool slides(const struct axis *width) { return width->stride <= 2 && width->dilation == 1; }

static void add_row(const struct work *work, struct depthwise_row *row, ptrdiff_t y_offset, int64_t channel) {
    (void)channel;
    struct item_sums *sums = work->data;
    const struct axis *width = &work->plan->problem.axes[WIDTH];
    row->factors = element_at(row->type, work->operands->y, y_offset);
    row->out = sums->running;
    if (slides(width))
        work->plan->microkernels->depthwise_gradient(row);
    else
        add_row_by_taps(work->plan->microkernels, row, width->dilation);
    sums->pixels += round_up(row->outputs, STRIP_PIXELS);
    if (sums->pixels >= PIXELS_PER_SUM) add_to_total(sums);
}

static void run_item(const struct work *work, int64_t item) {
    const struct gradient_plan *plan = (const struct gradient_plan *)work->plan;
    const struct problem *problem = &work->plan->problem;
    float *running =
        memset(work->scratch + plan->boxes.stage_size, 0, 3 * (size_t)plan->sum_floats * sizeof(float));
    struct item_sums sums = {plan->sum_floats, running, (void *)(running + plan->sum_floats), 0};
    const int64_t block = take_digit(&item, plan->boxes.channel_blocks);
    const struct range places = range_share(plan->boxes.places, plan->sums.parts, item);
    for (int64_t place = places.begin; place < places.end; place++)
        boxes_walk(&(struct work){work->plan, work->operands, work->scratch, &sums}, place, block, add_row);
    for (int64_t i = 0; i < sums.floats; i++) running[i] = (float)(sums.total[i] + running[i]);

    const struct range channels = range_part(problem->groups, plan->boxes.channels, block);
    const int64_t taps = problem_taps(problem);
    const int64_t lanes = work->plan->microkernels->lanes;
    float *part = partial_sums_part(&plan->sums, work->operands, item) + channels.begin * taps;
    for (int64_t c = 0; c < range_count(channels); c += lanes)
        work->plan->microkernels->copy(&(struct copy){.from = running + c * taps,
                                                      .to = part + c * taps,
                                                      .rows = min64(lanes, range_count(channels) - c),
                                                      .columns = taps,
                                                      .from_steps = {1, lanes},
                                                      .to_steps = {taps, 1}});
}

static void run(const struct plan *plan, const struct operands *operands) {
    const struct partial_sums *sums = &((const struct gradient_plan *)plan)->sums;
    cpu_run(plan, operands, run_item, NULL);
    partial_sums_finish(sums, &plan->problem, operands, sums->parts);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    return boxes_unsuited(context, problem, CONVOY_BACKWARD_FILTER);
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.run = run};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    const convoy_status status = boxes_start(request, sizeof(struct gradient_plan), &functions, result);
    if (status != CONVOY_OK) return status;
    struct gradient_plan *plan = (struct gradient_plan *)*result;
    const struct boxes *boxes = &plan->boxes;
    const double cycles = boxes->cycles * (slides(&problem->axes[WIDTH]) ? 1 : LONE_TAPS_FACTOR);
    const int64_t parts =
        min64(partial_sums_wanted(context, problem, boxes->channel_blocks, cycles), boxes->places);
    plan->sums = partial_sums_of(context, problem, parts, SUMS_CHANNELS_LAST);
    plan->sum_floats = round_up(boxes->channels, LINE_FLOATS) * problem_taps(problem);
    cpu_reserve_scratch(*result, context, plan->sums.size,
                        boxes->stage_size + cpu_scratch_size(3 * plan->sum_floats),
                        parts * boxes->channel_blocks);
    cpu_estimate(*result, context, cycles);
    (*result)->run_seconds += partial_sums_seconds(&plan->sums, context, problem);
    return CONVOY_OK;
}

const struct solver cpu_depthwise_gradient_solver = {
    .name = "cpu.depthwise_gradient",
    .summary = "the filter gradient for one channel in each group",
    .revision = 2,
    .error_bound = DIRECT_BOUND(GRADIENT_CHAIN),
    .configurations = depthwise_configurations,
    .applicable = applicable,
    .plan = make_plan,
};

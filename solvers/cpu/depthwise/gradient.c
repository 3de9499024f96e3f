/* The filter gradient of a depthwise convolution. An item is a block of channels and a part of the boxes. It
 * sums in its worker's scratch, in the order of a packed filter, and then copies that to its part. */
#include <string.h>

#include "base/arithmetic.h"
#include "solvers/cpu/depthwise/boxes.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/engine/partial_sums.h"

/* Running sums in f32 take this many pixels, and are added up in f64. The kernel adds a strip of them at a
 * time, so a shorter row counts as a whole one. */
enum { PIXELS_PER_SUM = 2 << 10, STRIP_PIXELS = 7 };

struct gradient_plan {
    struct plan base;
    struct boxes boxes;
    struct partial_sums sums;
    int64_t sum_floats; /* of one block of channels */
};

struct job {
    const struct gradient_plan *plan;
    const struct operands *operands;
};

struct item {
    const struct job *job;
    float *running;
    double *total;
    int64_t *pixels; /* in the running sums */
};

static void add_to_total(const struct item *item) {
    const struct gradient_plan *plan = item->job->plan;
    for (int64_t i = 0; i < plan->sum_floats; i++) item->total[i] += item->running[i];
    memset(item->running, 0, (size_t)plan->sum_floats * sizeof(float));
    *item->pixels = 0;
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

static void add_row(const void *data, struct depthwise_row *row, ptrdiff_t y_offset, int64_t channel) {
    (void)channel;
    const struct item *item = data;
    const struct gradient_plan *plan = item->job->plan;
    const struct axis *width = &plan->base.problem.axes[WIDTH];
    row->factors = element_at(row->type, item->job->operands->y, y_offset);
    row->out = item->running;
    if (slides(width))
        plan->boxes.kernels->depthwise_gradient(row);
    else
        add_row_by_taps(plan->boxes.kernels, row, width->dilation);
    *item->pixels += round_up(row->outputs, STRIP_PIXELS);
    if (*item->pixels >= PIXELS_PER_SUM) add_to_total(item);
}

static void run_item(const void *data, int64_t index, int worker) {
    const struct job *job = data;
    const struct gradient_plan *plan = job->plan;
    const struct problem *problem = &plan->base.problem;
    const struct boxes *boxes = &plan->boxes;
    float *scratch =
        cpu_scratch(job->operands, plan->base.worker_size, worker) + plan->sums.size / sizeof(float);
    int64_t pixels = 0;
    const struct item item = {job, scratch, (void *)(scratch + plan->sum_floats), &pixels};
    memset(scratch, 0, 3 * (size_t)plan->sum_floats * sizeof(float));

    const int64_t part = index / boxes->channel_blocks;
    const struct range places = range_share(boxes->places, plan->sums.parts, part);
    struct box box = {places.begin, index % boxes->channel_blocks, job->operands->x, job->operands->y,
                      scratch + 3 * plan->sum_floats};
    for (; box.place < places.end; box.place++) box_walk(boxes, problem, box, add_row, &item);
    for (int64_t i = 0; i < plan->sum_floats; i++) item.running[i] = (float)(item.total[i] + item.running[i]);

    const struct range channels = range_part(problem->groups, boxes->channels, box.channel_block);
    const int64_t taps = problem_taps(problem);
    const int64_t lanes = boxes->kernels->lanes;
    float *sums = partial_sums_part(&plan->sums, job->operands, part) + channels.begin * taps;
    for (int64_t c = 0; c < range_count(channels); c += lanes)
        boxes->kernels->copy(&(struct copy){.from = item.running + c * taps,
                                            .to = sums + c * taps,
                                            .rows = min64(lanes, range_count(channels) - c),
                                            .columns = taps,
                                            .from_steps = {1, lanes},
                                            .to_steps = {taps, 1}});
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct job job = {(const struct gradient_plan *)base, operands};
    team_run(&operands->team, job.plan->sums.parts * job.plan->boxes.channel_blocks, run_item, &job);
    partial_sums_finish(&job.plan->sums, &base->problem, operands, job.plan->sums.parts);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    return boxes_unsuited(context, problem, CONVOY_BACKWARD_FILTER);
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.run = run};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    if (boxes_declined(request)) return decline(request, boxes_declined(request));
    struct gradient_plan *plan = plan_create(sizeof *plan, &functions, problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    const struct boxes boxes = plan->boxes = boxes_of(request);
    const double cycles = boxes.cycles * (slides(&problem->axes[WIDTH]) ? 1 : 3);
    const int64_t parts =
        min64(partial_sums_wanted(context, problem, boxes.channel_blocks, cycles), boxes.places);
    const struct cost cost = {cycles, cpu_tensor_bytes(problem), parts * boxes.channel_blocks};

    plan->sums = partial_sums_channels_last(context, problem, parts);
    plan->sum_floats = round_up(boxes.channels, LINE_FLOATS) * problem_taps(problem);
    const size_t worker_size = cpu_scratch_size(3 * plan->sum_floats) + boxes.stage_size;
    cpu_reserve_scratch(&plan->base, context, plan->sums.size, worker_size, cost.items);
    plan->base.run_seconds = cpu_seconds(context, cost) + partial_sums_seconds(&plan->sums, context, problem);
    *result = &plan->base;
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

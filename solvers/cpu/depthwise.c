/* Depthwise convolution, a row of outputs at a time.
 *
 * A small filter is bound by memory, so it goes through x in order, all channels at once. A large one reads each
 * input many times, and pixels that lie a whole row of channels apart crowd into a few sets of the cache. So the
 * staged configurations first copy a band of rows, for a few channels, to where it is contiguous. */
#include "base/memory.h"
#include "solvers/cpu/blocking.h"
#include "solvers/cpu/common.h"
#include "solvers/cpu/lane_filter.h"

enum parameter { STAGED_CHANNELS };
enum { MAX_LINES = 256, MAX_COLUMNS = 448 };

static const struct configuration configurations[] = {
    {"in-place", false, {0}}, {"staged", false, {32}}, {"staged-16", true, {16}},
    {"staged-64", true, {64}}, {NULL, false, {0}},
};

/* An item is a box of outputs: an image, a range of each axis, and a range of channels. */
struct depthwise_plan {
    struct plan base;
    const struct cpu_kernels *kernels;
    int64_t box[AXES], box_channels;
    int64_t items;
    size_t stage_size; /* for each worker; 0 if x is read in place */
};

struct box {
    int64_t image;
    struct range outputs[AXES], channels;
};

/* The inputs of a box. `x` is the first of them. */
struct source {
    const float *x;
    struct range inputs[AXES];
    ptrdiff_t steps[AXES];
};

struct job {
    const struct depthwise_plan *plan;
    const struct operands *operands;
};

static struct box box_at(const struct depthwise_plan *plan, int64_t item) {
    const struct problem *problem = &plan->base.problem;
    const int64_t channel_parts = ceil_div(problem->groups, plan->box_channels);
    struct box box = {.channels = range_part(problem->groups, plan->box_channels, item % channel_parts)};
    item /= channel_parts;
    for (int a = AXES - 1; a >= 0; a--) {
        const int64_t parts = ceil_div(problem->axes[a].out, plan->box[a]);
        box.outputs[a] = range_part(problem->axes[a].out, plan->box[a], item % parts);
        item /= parts;
    }
    box.image = item;
    return box;
}

static struct source source_in_place(const struct job *job, const struct box *box) {
    const struct problem *problem = &job->plan->base.problem;
    struct source source;
    ptrdiff_t offset = box->image * problem->x.batch + box->channels.begin;
    for (int a = 0; a < AXES; a++) {
        source.inputs[a] = axis_inputs_read(&problem->axes[a], box->outputs[a]);
        source.steps[a] = problem->x.axis[a];
        offset += source.inputs[a].begin * source.steps[a];
    }
    source.x = (const float *)job->operands->x + offset;
    return source;
}

static struct source source_staged(const struct job *job, const struct box *box, struct source from,
                                   float *stage) {
    struct source staged = from;
    staged.x = stage;
    staged.steps[WIDTH] = job->plan->box_channels;
    for (int a = HEIGHT; a >= 0; a--) staged.steps[a] = staged.steps[a + 1] * range_count(from.inputs[a + 1]);
    for (int64_t d = 0; d < range_count(from.inputs[DEPTH]); d++)
        for (int64_t h = 0; h < range_count(from.inputs[HEIGHT]); h++)
            job->plan->kernels->copy(
                &(struct copy){.from = from.x + d * from.steps[DEPTH] + h * from.steps[HEIGHT],
                               .to = stage + d * staged.steps[DEPTH] + h * staged.steps[HEIGHT],
                               .rows = range_count(from.inputs[WIDTH]),
                               .columns = range_count(box->channels),
                               .from_steps = {from.steps[WIDTH], 1},
                               .to_steps = {staged.steps[WIDTH], 1}});
    return staged;
}

/* The lines of the filter that fall inside x for one row of outputs. */
static int64_t list_lines(const struct problem *problem, const struct source *source, int64_t d, int64_t h,
                          struct tap *lines) {
    const struct axis *axes = problem->axes;
    int64_t count = 0;
    for (int64_t i = 0; i < axes[DEPTH].taps; i++) {
        const int64_t slice = axis_input(&axes[DEPTH], d, i);
        if (slice < 0 || slice >= axes[DEPTH].in) continue;
        for (int64_t j = 0; j < axes[HEIGHT].taps; j++) {
            const int64_t row = axis_input(&axes[HEIGHT], h, j);
            if (row < 0 || row >= axes[HEIGHT].in) continue;
            lines[count++] = (struct tap){(slice - source->inputs[DEPTH].begin) * source->steps[DEPTH] +
                                              (row - source->inputs[HEIGHT].begin) * source->steps[HEIGHT],
                                          (i * axes[HEIGHT].taps + j) * axes[WIDTH].taps};
        }
    }
    return count;
}

static void run_box(const void *data, int64_t item, int worker) {
    const struct job *job = data;
    const struct depthwise_plan *plan = job->plan;
    const struct problem *problem = &plan->base.problem;
    const struct box box = box_at(plan, item);
    struct source source = source_in_place(job, &box);
    if (plan->stage_size)
        source = source_staged(job, &box, source, cpu_scratch(job->operands, plan->stage_size, worker));

    const struct axis *width = &problem->axes[WIDTH];
    const int64_t panel_stride = lane_filter_stride(plan->kernels, problem);
    struct tap lines[MAX_LINES];
    struct depthwise_row row = {
        .x = source.x,
        .w = (const float *)job->operands->w + box.channels.begin / plan->kernels->lanes * panel_stride,
        .lines = lines,
        .taps = width->taps,
        .stride = width->stride,
        .first = axis_input(width, box.outputs[WIDTH].begin, 0) - source.inputs[WIDTH].begin,
        .width = range_count(source.inputs[WIDTH]),
        .outputs = range_count(box.outputs[WIDTH]),
        .channels = range_count(box.channels),
        .x_step = source.steps[WIDTH],
        .y_step = problem->y.axis[WIDTH],
        .panel_stride = panel_stride,
        .epilogue = cpu_epilogue(problem, job->operands, box.channels.begin)};
    float *y = (float *)job->operands->out + box.image * problem->y.batch +
               box.outputs[WIDTH].begin * row.y_step + box.channels.begin;
    for (int64_t d = box.outputs[DEPTH].begin; d < box.outputs[DEPTH].end; d++)
        for (int64_t h = box.outputs[HEIGHT].begin; h < box.outputs[HEIGHT].end; h++) {
            row.line_count = list_lines(problem, &source, d, h, lines);
            row.y = y + d * problem->y.axis[DEPTH] + h * problem->y.axis[HEIGHT];
            plan->kernels->depthwise(&row);
        }
}

static void run(const struct plan *plan, const struct operands *operands) {
    const struct job job = {(const struct depthwise_plan *)plan, operands};
    team_run(&operands->team, job.plan->items, run_box, &job);
}

static void pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    (void)team;
    lane_filter_pack(((const struct depthwise_plan *)plan)->kernels, &plan->problem, w, packed);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited_channels_last(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    if (problem->in_channels != 1 || problem->out_channels != 1) return "needs one channel in each group";
    if (problem->axes[WIDTH].stride > 2) return "needs a stride of 1 or 2 along the width";
    if (problem->axes[WIDTH].dilation != 1) return "needs no dilation along the width";
    if (problem->axes[DEPTH].taps * problem->axes[HEIGHT].taps > MAX_LINES) return "the filter has too many lines";
    return NULL;
}

static int64_t box_count(const struct depthwise_plan *plan) {
    const struct problem *problem = &plan->base.problem;
    int64_t count = problem->batch * ceil_div(problem->groups, plan->box_channels);
    for (int a = 0; a < AXES; a++) count *= ceil_div(problem->axes[a].out, plan->box[a]);
    return count;
}

static int64_t box_input_floats(const struct depthwise_plan *plan) {
    int64_t floats = plan->box_channels;
    for (int a = 0; a < AXES; a++) floats *= axis_span(&plan->base.problem.axes[a], plan->box[a]);
    return floats;
}

/* Halves the box, outermost axis first, until there are enough of them and a stage fits. */
static void choose_box(struct depthwise_plan *plan, int64_t wanted, int64_t most_floats) {
    const struct axis *axes = plan->base.problem.axes;
    for (int a = 0; a < AXES; a++) plan->box[a] = axes[a].out;
    plan->box[WIDTH] = min64(plan->box[WIDTH], MAX_COLUMNS);
    for (int a = 0; a < AXES; a++) {
        const int64_t least = a == WIDTH ? 56 : axes[a].taps > 3 ? 4 : 1;
        while (plan->box[a] > least && (box_count(plan) < wanted || box_input_floats(plan) > most_floats))
            plan->box[a] = ceil_div(plan->box[a], 2);
    }
    plan->items = box_count(plan);
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = pack, .run = run};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    struct depthwise_plan *plan = plan_create(sizeof *plan, &functions, problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->kernels = context->cpu.kernels;
    lane_filter_describe(context, &plan->base);

    const int staged_channels = request->configuration->parameters[STAGED_CHANNELS];
    const int64_t lanes = plan->kernels->lanes;
    const double vectors = (double)ceil_div(problem->groups, lanes);
    const double taps = (double)problem_taps(problem) * axis_share_inside(&problem->axes[HEIGHT]);
    const double per_tap = staged_channels || problem_taps(problem) <= 9 ? 0.6 : 0.8;
    double cycles = (double)problem_out_pixels(problem) * vectors * (taps * per_tap + 3);

    plan->box_channels = staged_channels ? min64(staged_channels, round_up(problem->groups, lanes)) : problem->groups;
    choose_box(plan, cpu_items_wanted(context, cycles),
               staged_channels ? context->cpu.l2_bytes / 2 / (int64_t)sizeof(float) : INT64_MAX);
    if (staged_channels) {
        plan->stage_size = cpu_scratch_size(box_input_floats(plan));
        plan->base.scratch_size = cpu_scratch_total(context, plan->stage_size, plan->items);
        cycles += 3.0 * (double)plan->items * (double)box_input_floats(plan) / (double)lanes;
    }
    plan->base.run_seconds = cpu_seconds(context, (struct cost){cycles, cpu_tensor_bytes(problem), plan->items});
    *result = &plan->base;
    return CONVOY_OK;
}

const struct solver cpu_depthwise_solver = {
    .name = "cpu.depthwise",
    .summary = "one channel in each group, several outputs for each load",
    .revision = 1,
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

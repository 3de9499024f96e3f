#include "solvers/cpu/fft/boxes.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"

/* A shorter filter is no faster this way. */
enum { LEAST_TAPS = 64, LONGEST_SIGNAL = 1 << 22 };

static int64_t span_of(const struct problem *problem, const int64_t outputs[AXES], int skipped) {
    int64_t span = 1;
    for (int a = 0; a < AXES; a++) {
        const struct axis *axis = &problem->axes[a];
        if (a != skipped)
            span =
                saturating_multiply(span, axis_input(axis, outputs[a] - 1, axis->taps - 1) + axis->pad + 1);
    }
    return span;
}

static int64_t window_of(const struct problem *problem) {
    return span_of(problem, (int64_t[]){1, 1, 1}, AXES);
}

const char *fft_unsuited(const struct context *context, const struct problem *problem,
                         enum convoy_pass pass) {
    const char *reason = cpu_unsuited_floating(context, problem, pass);
    if (reason) return reason;
    if (problem->types[TENSOR_X] == CONVOY_F64) return "needs f32, f16 or bf16";
    int64_t overlaps = 1;
    for (int a = 0; a < AXES; a++)
        overlaps *= ceil_div(problem->axes[a].taps, axis_tap_step(&problem->axes[a]));
    if (overlaps < LEAST_TAPS) return "needs a filter of at least 64 taps for each phase of the stride";
    return window_of(problem) > LONGEST_SIGNAL / 2 ? "the filter is too large" : NULL;
}

/* Cuts the axis whose overlaps are smallest until a box fits, and then lets each take up what is left. */
static void fit_boxes(struct fft_plan *plan) {
    const struct problem *problem = &plan->base.problem;
    int64_t *outputs = plan->outputs;
    for (int a = 0; a < AXES; a++) outputs[a] = min64(problem->axes[a].out, plan->fft.length);
    while (span_of(problem, outputs, AXES) > plan->fft.length) {
        int longest = 0;
        double most = 0;
        for (int a = 0; a < AXES; a++) {
            const struct axis *axis = &problem->axes[a];
            const double windows = (double)(outputs[a] - 1) * (double)axis->stride /
                                   ((double)((axis->taps - 1) * axis->dilation) + 1e-6);
            if (windows > most) longest = a;
            most = fmax(most, windows);
        }
        outputs[longest] -= ceil_div(outputs[longest], 8);
    }
    plan->boxes = problem->batch;
    for (int64_t a = AXES - 1, step = 1; a >= 0; a--) {
        const struct axis *axis = &problem->axes[a];
        const int64_t window = (axis->taps - 1) * axis->dilation + 1;
        const int64_t room = plan->fft.length / span_of(problem, outputs, (int)a);
        outputs[a] = even_part(axis->out, (room - window) / axis->stride + 1);
        plan->counts[a] = ceil_div(axis->out, outputs[a]);
        plan->boxes *= plan->counts[a];
        plan->steps[a] = step;
        step *= (outputs[a] - 1) * axis->stride + window;
    }
}

static int64_t run_of(const struct fft_plan *plan) { return plan->base.microkernels->lanes / 2; }

double fft_transform_cycles(const struct fft_plan *plan) {
    const double length = (double)plan->fft.length;
    return FFT_STAGE * length / (double)run_of(plan) * (log2(length) + FFT_END_STAGES);
}

double fft_product_cycles(const struct fft_plan *plan) { return FFT_PRODUCT * (double)plan->fft.length; }

double fft_staging_cycles(const struct fft_plan *plan, enum tensor tensor) {
    const struct problem *problem = &plan->base.problem;
    const bool is_dense = (tensor == TENSOR_X ? problem->x : problem->y).axis[WIDTH] == 1;
    return (is_dense ? GATHERED_ELEMENT : FFT_SCATTERED_ELEMENT) * (double)plan->fft.length;
}

/* The filter's own transform is shared by a few pairs of boxes. */
static double cycles_of_length(const struct fft_plan *plan) {
    const double pairs = (double)ceil_div(plan->boxes, 2);
    return (2 * pairs + fmax(pairs / FFT_SHARING_PAIRS, 1)) * fft_transform_cycles(plan);
}

convoy_status fft_start(const struct request *request, size_t bytes, const struct plan_functions *functions,
                        struct plan **result) {
    struct fft_plan *plan = plan_create(request, bytes, functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    const struct problem *problem = request->problem;
    struct fft_plan trial = *plan;
    for (trial.fft.length = LEAST_SIGNAL; trial.fft.length < window_of(problem);) trial.fft.length *= 2;
    for (int tries = 0; tries < 5 && trial.fft.length <= LONGEST_SIGNAL; tries++, trial.fft.length *= 2) {
        fit_boxes(&trial);
        if (tries == 0 || FFT_LONGER_GAIN * cycles_of_length(&trial) < cycles_of_length(plan)) *plan = trial;
    }
    plan->base.bytes += 2 * (size_t)plan->fft.length * sizeof(double);
    plan->plane = plan->fft.length + LINE_FLOATS;
    const bool shares_lines = problem->x.channel == 1 || problem->y.channel == 1;
    plan->item_groups = shares_lines
                            ? min64(ceil_div(LINE_FLOATS, max64(problem->in_channels, problem->out_channels)),
                                    problem->groups)
                            : 1;
    plan->item_outputs = problem->out_channels;
    return CONVOY_OK;
}

convoy_status fft_load(struct plan *base, const struct context *context) {
    (void)context;
    struct fft_plan *plan = (struct fft_plan *)base;
    const int64_t length = plan->fft.length, run = run_of(plan);
    if (!plan->roots) plan->roots = memory_allocate_buffer(2 * (size_t)length * sizeof(double));
    if (!plan->roots) return CONVOY_OUT_OF_MEMORY;
    for (int64_t half = 1; half < length; half *= 2)
        for (int64_t j = 0; j < half; j++) {
            double *root = plan->roots + (half + j) / run * run + half + j;
            root[0] = cos(M_PI * (double)j / (double)half);
            root[run] = -sin(M_PI * (double)j / (double)half);
        }
    plan->fft.roots = plan->roots;
    return CONVOY_OK;
}

void fft_unload(struct plan *plan) { memory_free(((struct fft_plan *)plan)->roots); }

size_t fft_scratch_wanted(const struct request *request) {
    const size_t share = request->workspace_limit / 2 / (size_t)context_planning_threads(request->context);
    return (size_t)min64(request->context->cpu.l3_bytes / 4, (int64_t)share);
}

int64_t fft_channel_blocks(const struct fft_plan *plan) {
    const struct problem *problem = &plan->base.problem;
    return ceil_div(problem->groups, plan->item_groups) * ceil_div(problem->out_channels, plan->item_outputs);
}

struct fft_channels fft_channels_at(const struct fft_plan *plan, int64_t block) {
    const struct problem *problem = &plan->base.problem;
    const int64_t part = take_digit(&block, ceil_div(problem->out_channels, plan->item_outputs));
    return (struct fft_channels){range_part(problem->groups, plan->item_groups, block),
                                 range_part(problem->out_channels, plan->item_outputs, part)};
}

bool fft_narrow(struct fft_plan *plan) {
    int64_t *side = plan->item_groups > plan->item_outputs ? &plan->item_groups : &plan->item_outputs;
    if (*side == 1) return false;
    *side = ceil_div(*side, 2);
    return true;
}

struct fft_box fft_box_at(const struct fft_plan *plan, int64_t number) {
    struct fft_box box;
    for (int a = AXES - 1; a >= 0; a--) {
        const struct range outputs = range_part(plan->base.problem.axes[a].out, plan->outputs[a],
                                                take_digit(&number, plan->counts[a]));
        box.first.at[a] = outputs.begin;
        box.outputs[a] = range_count(outputs);
    }
    box.first.image = number;
    return box;
}

/* An axis of one output may have any stride. */
static int64_t output_step(const struct fft_plan *plan, int axis) {
    return plan->outputs[axis] > 1 ? plan->base.problem.axes[axis].stride * plan->steps[axis] : 0;
}

int64_t fft_line_at(const struct fft_plan *plan, struct fft_box box, int64_t line) {
    return line / box.outputs[HEIGHT] * output_step(plan, DEPTH) +
           line % box.outputs[HEIGHT] * output_step(plan, HEIGHT);
}

int64_t fft_tap_offset(const struct fft_plan *plan, int64_t tap) {
    const struct axis *axes = plan->base.problem.axes;
    int64_t offset = 0;
    for (int a = AXES - 1; a >= 0; a--)
        offset += take_digit(&tap, axes[a].taps) * axes[a].dilation * plan->steps[a];
    return offset;
}

void fft_stage_inputs(const struct fft_plan *plan, const void *x, struct fft_box box, struct range groups,
                      float *stage) {
    const struct problem *problem = &plan->base.problem;
    const struct range channels = {groups.begin * problem->in_channels, groups.end * problem->in_channels};
    struct box copy = {problem->types[TENSOR_X], CONVOY_F32,
                       .axes[AXES] = box_part(channels, channels.end, problem->x.channel, plan->plane)};
    for (int a = 0; a < AXES; a++) {
        const struct axis *axis = &problem->axes[a];
        const struct range inputs = {axis_input(axis, box.first.at[a], 0),
                                     axis_input(axis, box.first.at[a] + box.outputs[a] - 1, axis->taps - 1) +
                                         1};
        copy.axes[a] = box_part(inputs, axis->in, problem->x.axis[a], plan->steps[a]);
    }
    memset(stage, 0, (size_t)(range_count(channels) * plan->plane) * sizeof *stage);
    box_load(plan->base.microkernels, NULL, &copy,
             element_at(copy.tensor_type, x, box.first.image * problem->x.batch), stage);
}

struct box fft_output_box(const struct fft_plan *plan, struct fft_box box, struct fft_channels channels) {
    const struct problem *problem = &plan->base.problem;
    struct box copy = {.tensor_type = problem->types[TENSOR_Y], .stage_type = CONVOY_F32};
    for (int a = 0; a < AXES; a++)
        copy.axes[a] = box_part((struct range){box.first.at[a], box.first.at[a] + box.outputs[a]},
                                problem->axes[a].out, problem->y.axis[a], output_step(plan, a));
    copy.axes[AXES] = box_part(channels.outputs, problem->out_channels, problem->y.channel, plan->plane);
    copy.axes[AXES + 1] =
        box_part(channels.groups, problem->groups, problem->out_channels * problem->y.channel,
                 range_count(channels.outputs) * plan->plane);
    return copy;
}

/* Each stage of the three transforms adds a rounding, a complex product and the error of a root, which is
 * under 7 units in all (Percival, Mathematics of Computation 72, 2003). Whole numbers come out exact: the
 * kernel rounds to them while the noise is small enough, and otherwise only a number stands that f32 rounds
 * to them. */
struct fft_trust fft_trust_of(const struct fft_plan *plan, int64_t products, double norms) {
    const double noise =
        DBL_EPSILON / 2 * (21 * log2((double)plan->fft.length) + (double)products + 3) * norms;
    return (struct fft_trust){noise, isfinite(noise) ? noise * (noise < 0.25 ? 0x1p16 : 0x1p27) : NAN};
}

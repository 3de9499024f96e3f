/* The filter gradient by fast Fourier transforms, for long filters; boxes.h has the method. The products of
 * the spectra of x and dy are summed over a part of the boxes, and only the sums are transformed back. The
 * real part of that is the sum of both boxes of each pair. */
#include <math.h>
#include <string.h>

#include "solvers/cpu/engine/partial_sums.h"
#include "solvers/cpu/fft/boxes.h"

/* Each part costs a transform of every filter, which a few pairs of boxes repay. */
enum { PAIRS_PER_PART = 4, MOST_PARTS = 256 };

struct gradient_plan {
    struct fft_plan fft;
    struct partial_sums sums;
};

/* A *filter* is the taps of one input and one output. An item's are by group, then output, then input. */
struct item {
    const struct fft_plan *plan;
    const struct problem *problem;
    const struct operands *operands;
    struct fft_channels channels;
    struct range boxes;
    int64_t filters;
    float *part;

    /* In the worker's scratch. */
    float *inputs[2], *gradients[2], *results; /* the first two for each box of a pair */
    double *x_spectra, *y_spectrum, *x_norms;  /* for one group */
    double *sums, *norms;                      /* by filter */
};

/* Returns the size of the scratch, which may be null. */
static size_t lay_out_scratch(struct item *item, const struct fft_plan *plan, void *scratch) {
    const int64_t channels = plan->base.problem.in_channels;
    const int64_t outputs = plan->item_groups * plan->item_outputs;
    const size_t plane = (size_t)plan->plane * sizeof(float),
                 spectrum = 2 * (size_t)plan->fft.length * sizeof(double);
    struct arena arena = {scratch, 0};
    for (int i = 0; i < 2; i++) {
        item->inputs[i] = arena_take(&arena, plan->item_groups * channels, plane);
        item->gradients[i] = arena_take(&arena, outputs, plane);
    }
    item->results = arena_take(&arena, 1, plane);
    item->x_spectra = arena_take(&arena, channels, spectrum);
    item->y_spectrum = arena_take(&arena, 1, spectrum);
    item->x_norms = arena_take(&arena, channels, sizeof(double));
    item->sums = arena_take(&arena, outputs * channels, spectrum);
    item->norms = arena_take(&arena, outputs * channels, sizeof(double));
    return arena.size;
}

static void stage_box(const struct item *item, struct fft_box box, int half) {
    const struct fft_plan *plan = item->plan;
    const struct box copy = fft_output_box(plan, box, item->channels);
    fft_stage_inputs(plan, item->operands->x, box, item->channels.groups, item->inputs[half]);
    memset(item->gradients[half], 0,
           (size_t)(item->filters / item->problem->in_channels * plan->plane) * sizeof(float));
    box_load(plan->base.microkernels, NULL, &copy,
             element_at(copy.tensor_type, item->operands->y, box.first.image * item->problem->y.batch),
             item->gradients[half]);
}

/* Returns its norm. */
static double transform_plane(const struct fft_plan *plan, float *const stages[2], int halves, int64_t index,
                              double *spectrum) {
    const float *parts[] = {stages[0] + index * plan->plane,
                            halves > 1 ? stages[1] + index * plan->plane : NULL};
    double squares[2];
    plan->base.microkernels->fft->transform(plan->fft, parts, spectrum, squares);
    return sqrt(squares[0] + squares[1]);
}

static void add_pair(const struct item *item, int64_t first) {
    const struct fft_plan *plan = item->plan;
    const int64_t channels = item->problem->in_channels, length = plan->fft.length;
    const int64_t outputs = range_count(item->channels.outputs);
    const int halves = (int)min64(item->boxes.end - first, 2);
    const bool starts = first == item->boxes.begin;
    for (int half = 0; half < halves; half++) stage_box(item, fft_box_at(plan, first + half), half);
    for (int64_t group = 0, filter = 0; group < range_count(item->channels.groups); group++) {
        for (int64_t c = 0; c < channels; c++)
            item->x_norms[c] = transform_plane(plan, item->inputs, halves, group * channels + c,
                                               item->x_spectra + 2 * c * length);
        for (int64_t output = 0; output < outputs; output++) {
            const double y_norm =
                transform_plane(plan, item->gradients, halves, group * outputs + output, item->y_spectrum);
            for (int64_t c = 0; c < channels; c++, filter++) {
                plan->base.microkernels->fft->correlate(item->x_spectra + 2 * c * length, item->y_spectrum,
                                                        item->sums + 2 * filter * length, length, starts);
                item->norms[filter] = (starts ? 0 : item->norms[filter]) + item->x_norms[c] * y_norm;
            }
        }
    }
}

/* Where a filter's taps lie in the part. */
static float *taps_of(const struct item *item, int64_t filter) {
    const struct problem *problem = item->problem;
    const int64_t input = take_digit(&filter, problem->in_channels);
    const int64_t output =
        item->channels.outputs.begin + take_digit(&filter, range_count(item->channels.outputs));
    const int64_t channel = (item->channels.groups.begin + filter) * problem->out_channels + output;
    return item->part + (channel * problem->in_channels + input) * problem_taps(problem);
}

/* Returns whether a tap is in doubt. Its sums then become zeros, for the direct way to add to. */
static bool invert_filter(const struct item *item, int64_t filter) {
    const struct fft_plan *plan = item->plan;
    const struct axis *width = &item->problem->axes[WIDTH];
    double *sums = item->sums + 2 * filter * plan->fft.length;
    plan->base.microkernels->fft->invert(plan->fft, sums,
                                         fft_trust_of(plan, range_count(item->boxes), item->norms[filter]),
                                         (float *[]){item->results, NULL});
    float *taps = taps_of(item, filter);
    bool has_doubts = false;
    for (int64_t tap = 0; tap < problem_taps(item->problem); tap += width->taps) {
        const float *line = item->results + fft_tap_offset(plan, tap);
        for (int64_t t = 0; t < width->taps; t++)
            has_doubts |= isnan(taps[tap + t] = line[t * width->dilation]);
    }
    if (has_doubts) memset(sums, 0, (size_t)problem_taps(item->problem) * sizeof *sums);
    return has_doubts;
}

static void add_directly(const struct item *item, struct fft_box box, int64_t filter) {
    const struct fft_plan *plan = item->plan;
    const int64_t channels = item->problem->in_channels, stride = item->problem->axes[WIDTH].stride;
    const int64_t group = filter / channels / range_count(item->channels.outputs);
    const float *x = item->inputs[0] + (group * channels + filter % channels) * plan->plane;
    const float *y = item->gradients[0] + filter / channels * plan->plane;
    const float *taps = taps_of(item, filter);
    for (int64_t tap = 0; tap < problem_taps(item->problem); tap++)
        for (int64_t line = 0; isnan(taps[tap]) && line < fft_line_count(box); line++) {
            const int64_t first = fft_line_at(plan, box, line);
            item->sums[2 * filter * plan->fft.length + tap] += plan->base.microkernels->fft->dot(
                x + first + fft_tap_offset(plan, tap), stride, y + first, stride, box.outputs[WIDTH]);
        }
}

static void settle_doubts(const struct item *item) {
    for (int64_t number = item->boxes.begin; number < item->boxes.end; number++) {
        const struct fft_box box = fft_box_at(item->plan, number);
        stage_box(item, box, 0);
        for (int64_t filter = 0; filter < item->filters; filter++) add_directly(item, box, filter);
    }
    for (int64_t filter = 0; filter < item->filters; filter++) {
        float *taps = taps_of(item, filter);
        for (int64_t tap = 0; tap < problem_taps(item->problem); tap++)
            if (isnan(taps[tap])) taps[tap] = (float)item->sums[2 * filter * item->plan->fft.length + tap];
    }
}

static void run_item(const struct work *work, int64_t number) {
    const struct gradient_plan *own = (const struct gradient_plan *)work->plan;
    const struct fft_plan *plan = &own->fft;
    const int64_t part = take_digit(&number, own->sums.parts);
    const struct range pairs = range_share(ceil_div(plan->boxes, 2), own->sums.parts, part);
    struct item item = {plan,
                        &plan->base.problem,
                        work->operands,
                        fft_channels_at(plan, number),
                        {2 * pairs.begin, min64(2 * pairs.end, plan->boxes)},
                        .part = partial_sums_part(&own->sums, work->operands, part)};
    item.filters =
        range_count(item.channels.groups) * range_count(item.channels.outputs) * item.problem->in_channels;
    (void)lay_out_scratch(&item, plan, work->scratch);
    for (int64_t first = item.boxes.begin; first < item.boxes.end; first += 2) add_pair(&item, first);
    bool has_doubts = false;
    for (int64_t filter = 0; filter < item.filters; filter++) has_doubts |= invert_filter(&item, filter);
    if (has_doubts) settle_doubts(&item);
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct partial_sums *sums = &((const struct gradient_plan *)base)->sums;
    cpu_run(base, operands, run_item, NULL);
    partial_sums_finish(sums, &base->problem, operands, sums->parts);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    return fft_unsuited(context, problem, CONVOY_BACKWARD_FILTER);
}

static size_t scratch_size(const struct fft_plan *plan) {
    struct item item;
    return lay_out_scratch(&item, plan, NULL);
}

static double cycles_of(const struct fft_plan *plan, int64_t parts) {
    const struct problem *problem = &plan->base.problem;
    const double inputs =
        (double)(problem->in_channels * ceil_div(problem->out_channels, plan->item_outputs));
    const double outputs = (double)problem->out_channels, filters = (double)problem->in_channels * outputs;
    const double pair = (inputs + outputs) * fft_transform_cycles(plan) + filters * fft_product_cycles(plan);
    const double box =
        inputs * fft_staging_cycles(plan, TENSOR_X) + outputs * fft_staging_cycles(plan, TENSOR_Y);
    return (double)problem->groups * ((double)ceil_div(plan->boxes, 2) * pair + (double)plan->boxes * box +
                                      (double)parts * filters * fft_transform_cycles(plan));
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {fft_load, NULL, run, fft_unload};
    const struct context *context = request->context;
    const convoy_status status = fft_start(request, sizeof(struct gradient_plan), &functions, result);
    if (status != CONVOY_OK) return status;
    struct gradient_plan *own = (struct gradient_plan *)*result;
    struct fft_plan *plan = &own->fft;
    const int64_t threads =
        min64(cpu_items_wanted(context, cycles_of(plan, 1)), context_planning_threads(context));
    const int64_t most_parts = min64(ceil_div(plan->boxes, 2), MOST_PARTS);
    while ((scratch_size(plan) > fft_scratch_wanted(request) ||
            fft_channel_blocks(plan) * ceil_div(most_parts, PAIRS_PER_PART) < threads) &&
           fft_narrow(plan)) {
    }
    const int64_t parts = min64(ceil_div(threads, fft_channel_blocks(plan)), most_parts);
    own->sums = partial_sums_of(context, request->problem, parts, SUMS_CHANNELS_FIRST);
    cpu_reserve_scratch(*result, context, own->sums.size, scratch_size(plan),
                        parts * fft_channel_blocks(plan));
    cpu_estimate(*result, context, cycles_of(plan, parts));
    (*result)->run_seconds += partial_sums_seconds(&own->sums, context, request->problem);
    return CONVOY_OK;
}

const struct solver cpu_fft_gradient_solver = {
    .name = "cpu.fft_gradient",
    .summary = "the filter gradient by fast Fourier transforms in f64",
    .revision = 1,
    .error_bound = DIRECT_BOUND(GRADIENT_CHAIN),
    .configurations = default_configuration,
    .applicable = applicable,
    .plan = make_plan,
};

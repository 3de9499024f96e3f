/* The forward pass by fast Fourier transforms, for long filters; boxes.h has the method. An item transforms
 * the filter anew for its run of boxes, since spectra would be many times its size, and suit only one box. */
#include <math.h>
#include <string.h>

#include "solvers/cpu/fft/boxes.h"

/* More would hardly lessen the share of the filter in the transforms. */
enum { MOST_PAIRS = 32 };

struct forward_plan {
    struct fft_plan fft;
    int64_t item_pairs; /* of boxes */
};

struct item {
    const struct fft_plan *plan;
    const struct problem *problem;
    const struct operands *operands;
    struct fft_channels channels;
    struct range boxes;

    /* In the worker's scratch. The stages are by box and then by channel, and the rest is for one group. */
    float *inputs, *results, *addends, *filter;
    double *x_spectra, *w_spectra, *sum; /* the first is by pair and then by channel */
    double *x_squares, *w_norms;         /* the former likewise, for each box of the pair */
    int32_t *nonzero; /* for each place in a box, the earlier ones where an input is not 0 */
};

/* Returns the size of the scratch, which may be null. */
static size_t lay_out_scratch(struct item *item, const struct forward_plan *own, void *scratch) {
    const struct fft_plan *plan = &own->fft;
    const int64_t channels = plan->base.problem.in_channels;
    const int64_t outputs = plan->item_groups * plan->item_outputs;
    const size_t plane = (size_t)plan->plane * sizeof(float),
                 spectrum = 2 * (size_t)plan->fft.length * sizeof(double);
    struct arena arena = {scratch, 0};
    item->inputs = arena_take(&arena, 2 * own->item_pairs * plan->item_groups * channels, plane);
    item->results = arena_take(&arena, 2 * own->item_pairs * outputs, plane);
    item->addends = arena_take(&arena, plan->base.problem.has_residual ? outputs : 0, plane);
    item->filter = arena_take(&arena, 1, plane);
    item->x_spectra = arena_take(&arena, own->item_pairs * channels, spectrum);
    item->w_spectra = arena_take(&arena, channels, spectrum);
    item->sum = arena_take(&arena, 1, spectrum);
    item->x_squares = arena_take(&arena, 2 * own->item_pairs * channels, sizeof(double));
    item->w_norms = arena_take(&arena, channels, sizeof(double));
    item->nonzero = arena_take(&arena, plan->fft.length + 1, sizeof(int32_t));
    return arena.size;
}

/* These count boxes, groups and outputs from the item's first. Past its last box there is no plane. */
static float *input_plane(const struct item *item, int64_t box, int64_t group) {
    if (box == range_count(item->boxes)) return NULL;
    return item->inputs + (box * range_count(item->channels.groups) + group) * item->problem->in_channels *
                              item->plan->plane;
}

static float *result_plane(const struct item *item, int64_t box, int64_t group, int64_t output) {
    if (box == range_count(item->boxes)) return NULL;
    return item->results +
           ((box * range_count(item->channels.groups) + group) * range_count(item->channels.outputs) +
            output) *
               item->plan->plane;
}

static int64_t channel_of(const struct item *item, int64_t group, int64_t output) {
    return (item->channels.groups.begin + group) * item->problem->out_channels +
           item->channels.outputs.begin + output;
}

static void transform_inputs(const struct item *item, int64_t group) {
    const struct fft_plan *plan = item->plan;
    for (int64_t box = 0, signal = 0; box < range_count(item->boxes); box += 2) {
        const float *first = input_plane(item, box, group), *second = input_plane(item, box + 1, group);
        for (int64_t c = 0; c < item->problem->in_channels; c++, signal++)
            plan->base.microkernels->fft->transform(
                plan->fft,
                (const float *[]){first + c * plan->plane, second ? second + c * plan->plane : NULL},
                item->x_spectra + 2 * signal * plan->fft.length, item->x_squares + 2 * signal);
    }
}

/* `w` is one output's weights. */
static void transform_filter(const struct item *item, const float *w) {
    const struct fft_plan *plan = item->plan;
    const struct axis *width = &item->problem->axes[WIDTH];
    for (int64_t c = 0; c < item->problem->in_channels; c++) {
        for (int64_t tap = 0; tap < problem_taps(item->problem); tap += width->taps) {
            float *line = item->filter + fft_tap_offset(plan, tap);
            for (int64_t t = 0; t < width->taps; t++) line[t * width->dilation] = *w++;
        }
        double squares[2];
        plan->base.microkernels->fft->transform(plan->fft, (const float *[]){item->filter, NULL},
                                                item->w_spectra + 2 * c * plan->fft.length, squares);
        item->w_norms[c] = sqrt(squares[0]);
    }
}

/* A filter that is not finite makes something even of zeros. */
static void count_nonzero(const struct item *item, const float *x) {
    bool is_finite = true;
    for (int64_t c = 0; c < item->problem->in_channels; c++) is_finite &= isfinite(item->w_norms[c]);
    item->nonzero[0] = 0;
    for (int64_t i = 0; i < item->plan->fft.length; i++) {
        bool counts = !is_finite;
        for (int64_t c = 0; c < item->problem->in_channels && !counts; c++)
            counts = x[c * item->plan->plane + i] != 0;
        item->nonzero[i + 1] = item->nonzero[i] + counts;
    }
}

/* It skips the lines that are all zeros, since silence and masks leave many results in doubt. */
static double sum_directly(const struct item *item, const float *x, const float *w, int64_t at) {
    const struct fft_plan *plan = item->plan;
    const struct axis *width = &item->problem->axes[WIDTH];
    const int64_t taps = problem_taps(item->problem);
    double sum = 0;
    if (item->nonzero[at] == item->nonzero[at + fft_tap_offset(plan, taps - 1) + 1]) return sum;
    for (int64_t tap = 0; tap < taps; tap += width->taps) {
        const int64_t first = at + fft_tap_offset(plan, tap);
        if (item->nonzero[first] == item->nonzero[first + (width->taps - 1) * width->dilation + 1]) continue;
        for (int64_t c = 0; c < item->problem->in_channels; c++)
            sum += plan->base.microkernels->fft->dot(x + c * plan->plane + first, width->dilation,
                                                     w + c * taps + tap, 1, width->taps);
    }
    return sum;
}

static bool has_doubts(const float *values, int64_t count) {
    int doubts = 0;
    for (int64_t i = 0; i < count; i++) doubts |= isnan(values[i]);
    return doubts != 0;
}

static void settle_doubts(const struct item *item, struct fft_box box, const float *x, const float *w,
                          float *results) {
    const int64_t stride = item->problem->axes[WIDTH].stride;
    bool has_counted = false;
    for (int64_t line = 0; line < fft_line_count(box); line++) {
        const int64_t first = fft_line_at(item->plan, box, line);
        if (!has_doubts(results + first, (box.outputs[WIDTH] - 1) * stride + 1)) continue;
        for (int64_t i = 0; i < box.outputs[WIDTH]; i++) {
            if (!isnan(results[first + i * stride])) continue;
            if (!has_counted) count_nonzero(item, x);
            has_counted = true;
            results[first + i * stride] = (float)sum_directly(item, x, w, first + i * stride);
        }
    }
}

static void correlate_output(const struct item *item, int64_t group, int64_t output) {
    const struct fft_plan *plan = item->plan;
    const struct fft_kernels *kernels = plan->base.microkernels->fft;
    const int64_t channels = item->problem->in_channels, length = plan->fft.length;
    const float *w = (const float *)item->operands->w +
                     channel_of(item, group, output) * channels * problem_taps(item->problem);
    transform_filter(item, w);
    for (int64_t box = 0, signal = 0; box < range_count(item->boxes); box += 2) {
        double norms = 0;
        for (int64_t c = 0; c < channels; c++, signal++) {
            kernels->correlate(item->x_spectra + 2 * signal * length, item->w_spectra + 2 * c * length,
                               item->sum, length, c == 0);
            norms += sqrt(item->x_squares[2 * signal] + item->x_squares[2 * signal + 1]) * item->w_norms[c];
        }
        float *const results[] = {result_plane(item, box, group, output),
                                  result_plane(item, box + 1, group, output)};
        kernels->invert(plan->fft, item->sum, fft_trust_of(plan, channels, norms), results);
        for (int i = 0; i < 2 && results[i]; i++)
            settle_doubts(item, fft_box_at(plan, item->boxes.begin + box + i),
                          input_plane(item, box + i, group), w, results[i]);
    }
}

/* It goes over a whole plane, of which only the outputs are stored. */
static void apply_epilogue(const struct item *item, float *values, int64_t channel, const float *addend) {
    const struct epilogue epilogue = cpu_channel_epilogue(item->problem, item->operands, channel);
    const float scale = epilogue.scale ? *epilogue.scale : 1, bias = epilogue.bias ? *epilogue.bias : 0;
    const int64_t length = item->plan->fft.length;
    for (int64_t i = 0; i < length && (epilogue.scale || epilogue.bias); i++)
        values[i] = values[i] * scale + bias;
    if (addend || epilogue.activation != CONVOY_IDENTITY)
        item->plan->base.microkernels->finish(&(struct finish){
            values, .rows = 1, .columns = length,
            .epilogue = {.addend = addend, .activation = epilogue.activation, .slope = epilogue.slope}});
}

static void store_box(const struct item *item, int64_t number) {
    const struct fft_plan *plan = item->plan;
    const struct fft_box box = fft_box_at(plan, item->boxes.begin + number);
    const struct box copy = fft_output_box(plan, box, item->channels);
    const struct operands own =
        operands_at(item->operands, copy.tensor_type, box.first.image * item->problem->y.batch);
    float *first = result_plane(item, number, 0, 0);
    if (item->problem->has_residual)
        box_load(plan->base.microkernels, NULL, &copy, own.residual, item->addends);
    for (int64_t group = 0; group < range_count(item->channels.groups); group++)
        for (int64_t output = 0; output < range_count(item->channels.outputs); output++) {
            float *values = result_plane(item, number, group, output);
            apply_epilogue(item, values, channel_of(item, group, output),
                           item->problem->has_residual ? item->addends + (values - first) : NULL);
        }
    box_store(plan->base.microkernels, NULL, &copy, first, own.out);
}

static int64_t run_count(const struct forward_plan *plan) {
    return ceil_div(plan->fft.boxes, 2 * plan->item_pairs);
}

static void run_item(const struct work *work, int64_t number) {
    const struct forward_plan *own = (const struct forward_plan *)work->plan;
    const struct fft_plan *plan = &own->fft;
    struct item item = {
        plan, &plan->base.problem, work->operands,
        .boxes = range_part(plan->boxes, 2 * own->item_pairs, take_digit(&number, run_count(own)))};
    item.channels = fft_channels_at(plan, number);
    (void)lay_out_scratch(&item, own, work->scratch);
    memset(item.filter, 0, (size_t)plan->plane * sizeof(float));
    for (int64_t box = 0; box < range_count(item.boxes); box++)
        fft_stage_inputs(plan, work->operands->x, fft_box_at(plan, item.boxes.begin + box),
                         item.channels.groups, input_plane(&item, box, 0));
    for (int64_t group = 0; group < range_count(item.channels.groups); group++) {
        transform_inputs(&item, group);
        for (int64_t output = 0; output < range_count(item.channels.outputs); output++)
            correlate_output(&item, group, output);
    }
    for (int64_t box = 0; box < range_count(item.boxes); box++) store_box(&item, box);
}

static void run(const struct plan *plan, const struct operands *operands) {
    cpu_run(plan, operands, run_item, NULL);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    return fft_unsuited(context, problem, CONVOY_FORWARD);
}

static size_t scratch_size(const struct forward_plan *plan) {
    struct item item;
    return lay_out_scratch(&item, plan, NULL);
}

static double cycles_of(const struct forward_plan *own) {
    const struct fft_plan *plan = &own->fft;
    const struct problem *problem = &plan->base.problem;
    const double inputs =
        (double)(problem->in_channels * ceil_div(problem->out_channels, plan->item_outputs));
    const double outputs = (double)problem->out_channels, filters = (double)problem->in_channels * outputs;
    const double pair = (inputs + outputs) * fft_transform_cycles(plan) + filters * fft_product_cycles(plan);
    const double box =
        inputs * fft_staging_cycles(plan, TENSOR_X) + outputs * fft_staging_cycles(plan, TENSOR_Y);
    return (double)problem->groups * ((double)ceil_div(plan->boxes, 2) * pair + (double)plan->boxes * box +
                                      (double)run_count(own) * filters * fft_transform_cycles(plan));
}

/* Shortens the run or narrows the channels, whichever costs less. */
static bool shrink(struct forward_plan *plan) {
    struct forward_plan shorter = *plan, narrower = *plan;
    shorter.item_pairs = ceil_div(plan->item_pairs, 2);
    const bool narrows = fft_narrow(&narrower.fft);
    if (!narrows && plan->item_pairs == 1) return false;
    *plan =
        narrows && (plan->item_pairs == 1 || cycles_of(&narrower) < cycles_of(&shorter)) ? narrower : shorter;
    return true;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {fft_load, plain_filter_pack, run, fft_unload};
    const struct context *context = request->context;
    const convoy_status status = fft_start(request, sizeof(struct forward_plan), &functions, result);
    if (status != CONVOY_OK) return status;
    struct forward_plan *plan = (struct forward_plan *)*result;
    plain_filter_describe(context, *result);
    plan->item_pairs = even_part(ceil_div(plan->fft.boxes, 2), MOST_PAIRS);
    const int64_t threads =
        min64(cpu_items_wanted(context, cycles_of(plan)), context_planning_threads(context));
    while ((scratch_size(plan) > fft_scratch_wanted(request) ||
            run_count(plan) * fft_channel_blocks(&plan->fft) < threads) &&
           shrink(plan)) {
    }
    cpu_reserve_scratch(*result, context, cpu_bias_size(request->problem), scratch_size(plan),
                        run_count(plan) * fft_channel_blocks(&plan->fft));
    cpu_estimate(*result, context, cycles_of(plan));
    return CONVOY_OK;
}

const struct solver cpu_fft_solver = {
    .name = "cpu.fft",
    .summary = "fast Fourier transforms in f64, for long filters",
    .revision = 1,
    .error_bound = FFT_BOUND,
    .configurations = default_configuration,
    .applicable = applicable,
    .plan = make_plan,
};

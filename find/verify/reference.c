#include "find/verify/reference.h"

#include <math.h>

#include "base/arithmetic.h"
#include "find/verify/random.h"
#include "find/verify/trial.h"
#include "problem/activation.h"
#include "problem/view.h"

/* Long sums get fewer samples, so that a check costs well under a millisecond. */
enum { TERM_BUDGET = 160000, MIN_SAMPLES = 32, BIAS_SAMPLES = 8 };

enum { SPATIAL = VIEW_RANK - AXES, CORNERS = 1 << AXES };

/* What the sums are made from, and where they go. */
struct sampling {
    const struct problem *problem;
    const struct operands *operands;
    bool is_periodic;
    struct reference *reference;
};

static double input_at(const struct sampling *sampling, enum convoy_dtype dtype, const void *input,
                       int64_t offset) {
    return element_load(dtype, input, sampling->is_periodic ? floor_mod(offset, TRIAL_PERIOD) : offset);
}

struct sum {
    double value, magnitude, squares;
};

static void add_term(struct sum *sum, double term) {
    sum->value += term;
    sum->magnitude += fabs(term);
    sum->squares += term * term;
}

static struct sample sample_of(int64_t offset, struct sum sum) {
    return (struct sample){offset, sum.value, sum.magnitude, fmax(sqrt(sum.squares), fabs(sum.value))};
}

/* One element's sum: pairs from two input tensors, walked over the spatial axes and then along a run of
 * channels. In the filter pass the run is a line of one image. */
struct walk {
    struct sampling sampling;
    const int64_t *at; /* the element's index in the result's view */
    const void *tensors[TENSORS];
    enum tensor first, second;
    int64_t run, steps[TENSORS];
    double zeros[TENSORS];
};

/* Where the `i`th term along an axis lies in each tensor. False if it lies outside x or y. */
static bool locate_term(const struct walk *walk, int a, int64_t i, int64_t index[TENSORS]) {
    const struct axis *axis = &walk->sampling.problem->axes[a];
    const int64_t fixed = walk->at[SPATIAL + a];
    const enum convoy_pass pass = walk->sampling.problem->pass;
    const int64_t tap = pass == CONVOY_BACKWARD_FILTER ? fixed : i;
    int64_t out = pass == CONVOY_BACKWARD_FILTER ? i : fixed;
    if (pass == CONVOY_BACKWARD_DATA) out = (fixed + axis->pad - tap * axis->dilation) / axis->stride;
    const int64_t in = out * axis->stride + tap * axis->dilation - axis->pad;
    index[TENSOR_X] = in;
    index[TENSOR_W] = tap;
    index[TENSOR_Y] = out;
    if (pass == CONVOY_BACKWARD_DATA && in != fixed) return false;
    return in >= 0 && in < axis->in && out >= 0 && out < axis->out;
}

static double factor_at(const struct walk *walk, enum tensor tensor, const int64_t offsets[TENSORS],
                        int64_t i) {
    return input_at(&walk->sampling, walk->sampling.problem->types[tensor], walk->tensors[tensor],
                    offsets[tensor] + i * walk->steps[tensor]) -
           walk->zeros[tensor];
}

static void add_run(const struct walk *walk, const int64_t offsets[TENSORS], struct sum *sum) {
    const enum tensor first = walk->first, second = walk->second;
    const enum convoy_dtype *types = walk->sampling.problem->types;
    struct sum run = {0};
    if (types[first] == CONVOY_F32 && types[second] == CONVOY_F32 && !walk->sampling.is_periodic) {
        const float *a = walk->tensors[first], *b = walk->tensors[second];
        for (int64_t i = 0; i < walk->run; i++)
            add_term(&run, (double)a[offsets[first] + i * walk->steps[first]] *
                               b[offsets[second] + i * walk->steps[second]]);
    } else {
        for (int64_t i = 0; i < walk->run; i++)
            add_term(&run, factor_at(walk, first, offsets, i) * factor_at(walk, second, offsets, i));
    }
    *sum = (struct sum){sum->value + run.value, sum->magnitude + run.magnitude, sum->squares + run.squares};
}

static void add_terms(const struct walk *walk, int a, const int64_t offsets[TENSORS], struct sum *sum) {
    if (a == AXES || (a == WIDTH && walk->second == TENSOR_Y)) {
        add_run(walk, offsets, sum);
        return;
    }
    const struct problem *problem = walk->sampling.problem;
    const struct axis *axis = &problem->axes[a];
    for (int64_t i = 0; i < (problem->pass == CONVOY_BACKWARD_FILTER ? axis->out : axis->taps); i++) {
        int64_t index[TENSORS];
        if (!locate_term(walk, a, i, index)) continue;
        const int64_t next[TENSORS] = {[TENSOR_X] = offsets[TENSOR_X] + index[TENSOR_X] * problem->x.axis[a],
                                       [TENSOR_W] = offsets[TENSOR_W] + index[TENSOR_W] * problem->w.axis[a],
                                       [TENSOR_Y] = offsets[TENSOR_Y] + index[TENSOR_Y] * problem->y.axis[a]};
        add_terms(walk, a + 1, next, sum);
    }
}

static struct sum convolve_at(const struct sampling *sampling, const int64_t at[VIEW_RANK], int64_t channel) {
    const struct problem *problem = sampling->problem;
    const struct operands *operands = sampling->operands;
    struct walk walk = {
        *sampling, at, {operands->x, operands->w, operands->y}, .first = TENSOR_X, .second = TENSOR_W};
    walk.zeros[problem_source(problem)] = operands->source_zero;
    if (problem->has_w_zero)
        walk.zeros[TENSOR_W] = input_at(sampling, problem->types[TENSOR_W], operands->w_zero, channel);
    struct range images = {at[0], at[0] + 1};
    int64_t group = at[1], in = 0, out = 0, x_start = 0, y_start = 0;
    if (problem->pass == CONVOY_FORWARD) {
        out = at[2];
        walk.run = problem->in_channels;
        walk.steps[TENSOR_X] = problem->x.channel;
        walk.steps[TENSOR_W] = problem->w.in;
    } else if (problem->pass == CONVOY_BACKWARD_DATA) {
        in = at[2];
        walk.first = TENSOR_Y;
        walk.run = problem->out_channels;
        walk.steps[TENSOR_Y] = problem->y.channel;
        walk.steps[TENSOR_W] = problem->w.out;
    } else {
        group = at[0], out = at[1], in = at[2];
        images = (struct range){0, problem->batch};
        const struct axis *width = &problem->axes[WIDTH];
        const struct range line = axis_outputs_inside(width, at[SPATIAL + WIDTH]);
        walk.second = TENSOR_Y;
        walk.run = range_count(line);
        if (walk.run <= 0) return (struct sum){0};
        walk.steps[TENSOR_X] = walk.run > 1 ? width->stride * problem->x.axis[WIDTH] : 0;
        walk.steps[TENSOR_Y] = problem->y.axis[WIDTH];
        x_start = axis_input(width, line.begin, at[SPATIAL + WIDTH]) * problem->x.axis[WIDTH];
        y_start = line.begin * problem->y.axis[WIDTH];
    }
    struct sum sum = {0};
    for (int64_t image = images.begin; image < images.end; image++) {
        const int64_t offsets[TENSORS] = {
            [TENSOR_X] =
                x_start + image * problem->x.batch + (group * problem->in_channels + in) * problem->x.channel,
            [TENSOR_W] = group * problem->w.group + out * problem->w.out + in * problem->w.in,
            [TENSOR_Y] = y_start + image * problem->y.batch +
                         (group * problem->out_channels + out) * problem->y.channel};
        add_terms(&walk, 0, offsets, &sum);
    }
    return sum;
}

static struct sample apply_epilogue(const struct sampling *sampling, int64_t channel, int64_t offset,
                                    struct sum sum) {
    const struct problem *problem = sampling->problem;
    const struct operands *operands = sampling->operands;
    const enum tensor result = problem_result(problem);
    const enum convoy_dtype type = problem->types[result];
    const bool has_bias = problem->bias != BIAS_NONE && result != TENSOR_W;
    const double bias = has_bias ? input_at(sampling, problem->bias_type, operands->bias, channel) : 0;
    if (problem->bias_type == CONVOY_I32) add_term(&sum, bias);
    if (problem_is_integer(problem)) sum.value = wrapped_to_i32(sum.value);
    if (problem->has_scale) {
        const double scale = input_at(sampling, problem_sum_type(problem), operands->scale, channel);
        sum = (struct sum){sum.value * scale, sum.magnitude * fabs(scale), sum.squares * scale * scale};
    }
    if (problem->bias_type != CONVOY_I32) add_term(&sum, bias);
    if (problem->has_residual)
        add_term(&sum, input_at(sampling, type, operands->residual, offset) - operands->result_zero);
    if (problem_stays_integer(problem)) sum.value = wrapped_to_i32(sum.value);
    struct sample sample = sample_of(offset, sum);
    sample.value =
        activation_apply(problem->activation, problem->leaky_slope, sum.value) + operands->result_zero;
    if (dtype_is_integer(type)) sample.value = fmin(fmax(sample.value, dtype_least(type)), dtype_most(type));
    /* A steep slope magnifies the sum's error, and integers have none. */
    const double gain = problem_stays_integer(problem) ? 0 : fmax(fabs(problem->leaky_slope), 1);
    sample.magnitude *= gain;
    sample.scale *= gain;
    return sample;
}

/* The first samples are the spatial corners. In the rest each index is as often at an end as between them. */
static void choose_position(const struct view *view, int sample, int64_t at[VIEW_RANK]) {
    uint64_t random = splitmix_skip(0, (uint64_t)sample * VIEW_RANK);
    for (int i = 0; i < VIEW_RANK; i++) {
        const uint64_t bits = splitmix_next(&random);
        const int64_t last = view->extent[i] - 1;
        if (sample < CORNERS)
            at[i] = (sample >> (i % AXES) & 1) ? last : 0;
        else if (bits & 1)
            at[i] = (bits & 2) ? last : 0;
        else
            at[i] = (int64_t)(bits >> 2) % view->extent[i];
    }
}

static void nth_position(const struct view *view, int64_t index, int64_t at[VIEW_RANK]) {
    for (int i = VIEW_RANK - 1; i >= 0; i--) {
        at[i] = index % view->extent[i];
        index /= view->extent[i];
    }
}

static void sample_out(const void *job, int64_t item, int worker) {
    (void)worker;
    const struct sampling *sampling = job;
    struct samples *samples = &sampling->reference->out;
    const struct view view = view_of(sampling->problem, problem_result(sampling->problem));
    int64_t at[VIEW_RANK];
    if (samples->count == view_elements(&view))
        nth_position(&view, item, at);
    else
        choose_position(&view, (int)item, at);
    int64_t offset = 0;
    for (int i = 0; i < VIEW_RANK; i++) offset += at[i] * view.stride[i];
    const int64_t channel = at[1] * view.extent[2] + at[2];
    samples->items[item] = apply_epilogue(sampling, channel, offset, convolve_at(sampling, at, channel));
}

static void sample_bias_gradient(const void *job, int64_t item, int worker) {
    (void)worker;
    const struct sampling *sampling = job;
    const struct problem *problem = sampling->problem;
    struct samples *samples = &sampling->reference->bias_gradient;
    const bool on_x = problem->bias == BIAS_ON_X;
    const enum tensor tensor = on_x ? TENSOR_X : TENSOR_Y;
    const void *summed = on_x ? sampling->operands->x : sampling->operands->y;
    struct view pixels = view_of(problem, tensor);
    pixels.extent[1] = pixels.extent[2] = 1;

    const int64_t channel = item * (problem_epilogue_channels(problem) - 1) / max64(samples->count - 1, 1);
    const int64_t start = channel * (on_x ? problem->x.channel : problem->y.channel);
    struct sum sum = {0};
    for (int64_t i = view_elements(&pixels) - 1; i >= 0; i--)
        add_term(&sum, input_at(sampling, problem->types[tensor], summed, start + view_offset(&pixels, i)));
    samples->items[item] = sample_of(channel, sum);
}

static int64_t result_elements(const struct problem *problem) {
    const struct view view = view_of(problem, problem_result(problem));
    return view_elements(&view);
}

static double terms_of_a_sum(const struct problem *problem) {
    return fmax(problem_products(problem) / fmax((double)result_elements(problem), 1), 1);
}

double reference_seconds(const struct problem *problem) {
    const double seconds_a_term = 1.5e-9;
    const double terms =
        fmin(fmax(TERM_BUDGET, MIN_SAMPLES * terms_of_a_sum(problem)), MAX_SAMPLES * terms_of_a_sum(problem));
    return seconds_a_term * fmin(terms, problem_products(problem));
}

static void take_samples(struct sampling sampling, struct team team) {
    const struct problem *problem = sampling.problem;
    struct reference *reference = sampling.reference;
    const int64_t affordable = (int64_t)(TERM_BUDGET / terms_of_a_sum(problem));
    const bool sums_bias = problem->bias != BIAS_NONE && problem->pass == CONVOY_BACKWARD_FILTER;
    reference->out = (struct samples){
        .dtype = problem->types[problem_result(problem)],
        .count = (int)min64(result_elements(problem), clamp64(affordable, MIN_SAMPLES, MAX_SAMPLES))};
    reference->bias_gradient = (struct samples){
        .dtype = problem->bias_type,
        .count = sums_bias ? (int)min64(problem_epilogue_channels(problem), BIAS_SAMPLES) : 0};

    if (affordable >= MAX_SAMPLES) team.threads = 1;
    team_run(&team, reference->out.count, sample_out, &sampling);
    team_run(&team, reference->bias_gradient.count, sample_bias_gradient, &sampling);
}

void reference_compute(const struct problem *problem, const struct operands *operands,
                       struct reference *reference) {
    const struct team team = operands->team.threads > 1 ? operands->team : (struct team){.threads = 1};
    take_samples((struct sampling){problem, operands, false, reference}, team);
}

void reference_compute_from_patterns(const struct problem *problem, const struct operands *patterns,
                                     struct team team, struct reference *reference) {
    take_samples((struct sampling){problem, patterns, true, reference}, team);
}

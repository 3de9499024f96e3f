#include "find/check.h"

#include <math.h>

#include "base/arithmetic.h"
#include "find/random.h"
#include "problem/activation.h"
#include "problem/view.h"

/* Both are shares of the terms' scale. The bound on each element is what catches a wrong border. */
struct tolerance {
    double element, norm;
};

/* This leaves room for Winograd's rounding, yet one term lost from a hundred thousand exceeds it. */
static const struct tolerance F32_SUMS = {5e-4, 5e-5};

/* This leaves room for sums of a billion terms, yet a single step in f32 exceeds it. */
static const struct tolerance F64_SUMS = {1e-10, 1e-11};

/* Long sums get fewer samples, so that a check costs about a millisecond. */
enum { TERM_BUDGET = 400000, MIN_SAMPLES = 48, BIAS_SAMPLES = 8 };

enum { SPATIAL = VIEW_RANK - AXES, CORNERS = 1 << AXES };

struct sum {
    double value, squares;
};

static void add_term(struct sum *sum, double term) {
    sum->value += term;
    sum->squares += term * term;
}

static struct sample sample_of(int64_t offset, struct sum sum) {
    return (struct sample){offset, sum.value, fmax(sqrt(sum.squares), fabs(sum.value))};
}

/* One element's sum: pairs from two input tensors, walked over the spatial axes and then along a run of
 * channels or, in the filter pass, of images. */
struct walk {
    const struct problem *problem;
    const int64_t *at; /* the element's index in the result's view */
    const void *tensors[TENSORS];
    enum tensor first, second;
    int64_t run, steps[TENSORS];
    double zeros[TENSORS];
};

/* Where the `i`th term along an axis lies in each tensor. False if it lies outside x or y. */
static bool locate_term(const struct walk *walk, int a, int64_t i, int64_t index[TENSORS]) {
    const struct axis *axis = &walk->problem->axes[a];
    const int64_t fixed = walk->at[SPATIAL + a];
    const enum convoy_pass pass = walk->problem->pass;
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
    return element_load(walk->problem->types[tensor], walk->tensors[tensor],
                        offsets[tensor] + i * walk->steps[tensor]) -
           walk->zeros[tensor];
}

static void add_terms(const struct walk *walk, int a, const int64_t offsets[TENSORS], struct sum *sum) {
    if (a == AXES) {
        for (int64_t i = 0; i < walk->run; i++)
            add_term(sum,
                     factor_at(walk, walk->first, offsets, i) * factor_at(walk, walk->second, offsets, i));
        return;
    }
    const struct problem *problem = walk->problem;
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

static struct sum convolve_at(const struct problem *problem, const struct operands *operands,
                              const int64_t at[VIEW_RANK], int64_t channel) {
    struct walk walk = {
        problem, at, {operands->x, operands->w, operands->y}, .first = TENSOR_X, .second = TENSOR_W};
    walk.zeros[problem_source(problem)] = operands->source_zero;
    if (problem->has_w_zero)
        walk.zeros[TENSOR_W] = element_load(problem->types[TENSOR_W], operands->w_zero, channel);
    int64_t image = at[0], group = at[1], in = 0, out = 0;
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
        image = 0, group = at[0], out = at[1], in = at[2];
        walk.second = TENSOR_Y;
        walk.run = problem->batch;
        walk.steps[TENSOR_X] = problem->x.batch;
        walk.steps[TENSOR_Y] = problem->y.batch;
    }
    const int64_t offsets[TENSORS] = {
        [TENSOR_X] = image * problem->x.batch + (group * problem->in_channels + in) * problem->x.channel,
        [TENSOR_W] = group * problem->w.group + out * problem->w.out + in * problem->w.in,
        [TENSOR_Y] = image * problem->y.batch + (group * problem->out_channels + out) * problem->y.channel};
    struct sum sum = {0, 0};
    add_terms(&walk, 0, offsets, &sum);
    return sum;
}

static struct sample apply_epilogue(const struct problem *problem, const struct operands *operands,
                                    int64_t channel, int64_t offset, struct sum sum) {
    const enum tensor result = problem_result(problem);
    const enum convoy_dtype type = problem->types[result];
    const bool has_bias = problem->bias != BIAS_NONE && result != TENSOR_W;
    const double bias = has_bias ? element_load(problem->bias_type, operands->bias, channel) : 0;
    if (problem->bias_type == CONVOY_I32) add_term(&sum, bias);
    if (problem_is_integer(problem)) sum.value = wrapped_to_i32(sum.value);
    if (problem->has_scale) {
        const double scale = element_load(problem_sum_type(problem), operands->scale, channel);
        sum = (struct sum){sum.value * scale, sum.squares * scale * scale};
    }
    if (problem->bias_type != CONVOY_I32) add_term(&sum, bias);
    if (problem->has_residual)
        add_term(&sum, element_load(type, operands->residual, offset) - operands->result_zero);
    if (problem_stays_integer(problem)) sum.value = wrapped_to_i32(sum.value);
    struct sample sample = sample_of(offset, sum);
    sample.value =
        activation_apply(problem->activation, problem->leaky_slope, sum.value) + operands->result_zero;
    if (dtype_is_integer(type)) sample.value = fmin(fmax(sample.value, dtype_least(type)), dtype_most(type));
    sample.scale *= fmax(fabs(problem->leaky_slope), 1);  /* a steep slope magnifies the sum's error */
    if (problem_stays_integer(problem)) sample.scale = 0; /* which allows no error */
    return sample;
}

/* The first samples are the spatial corners. In the rest each index is as often at an end as between them. */
static void choose_position(const struct view *view, int sample, uint64_t *random, int64_t at[VIEW_RANK]) {
    for (int i = 0; i < VIEW_RANK; i++) {
        const uint64_t bits = splitmix_next(random);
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

static void sample_out(const struct problem *problem, const struct operands *operands,
                       struct samples *samples) {
    const struct view view = view_of(problem, problem_result(problem));
    const int64_t elements = view_elements(&view);
    samples->dtype = problem->types[problem_result(problem)];
    const double terms = fmax(problem_products(problem) / fmax((double)elements, 1), 1);
    samples->count = (int)min64(elements, clamp64((int64_t)(TERM_BUDGET / terms), MIN_SAMPLES, MAX_SAMPLES));
    uint64_t random = 0;
    for (int s = 0; s < samples->count; s++) {
        int64_t at[VIEW_RANK];
        if (samples->count == elements)
            nth_position(&view, s, at);
        else
            choose_position(&view, s, &random, at);
        int64_t offset = 0;
        for (int i = 0; i < VIEW_RANK; i++) offset += at[i] * view.stride[i];

        const int64_t channel = at[1] * view.extent[2] + at[2];
        samples->items[s] =
            apply_epilogue(problem, operands, channel, offset, convolve_at(problem, operands, at, channel));
    }
}

static void sample_bias_gradient(const struct problem *problem, const struct operands *operands,
                                 struct samples *samples) {
    samples->dtype = problem->bias_type;
    samples->count = 0;
    if (problem->bias == BIAS_NONE || problem->pass != CONVOY_BACKWARD_FILTER) return;
    const bool on_x = problem->bias == BIAS_ON_X;
    const enum tensor tensor = on_x ? TENSOR_X : TENSOR_Y;
    const void *source = on_x ? operands->x : operands->y;
    struct view pixels = view_of(problem, tensor);
    const int64_t channels = pixels.extent[1] * pixels.extent[2];
    pixels.extent[1] = pixels.extent[2] = 1;

    samples->count = (int)min64(channels, BIAS_SAMPLES);
    for (int s = 0; s < samples->count; s++) {
        const int64_t channel = s * (channels - 1) / max64(samples->count - 1, 1);
        const int64_t start = channel * (on_x ? problem->x.channel : problem->y.channel);
        struct sum sum = {0, 0};
        for (int64_t i = view_elements(&pixels) - 1; i >= 0; i--)
            add_term(&sum, element_load(problem->types[tensor], source, start + view_offset(&pixels, i)));
        samples->items[s] = sample_of(channel, sum);
    }
}

void reference_compute(const struct problem *problem, const struct operands *operands,
                       struct reference *reference) {
    sample_out(problem, operands, &reference->out);
    sample_bias_gradient(problem, operands, &reference->bias_gradient);
}

static void spoil(const struct samples *samples, void *result) {
    const double middle = (dtype_least(samples->dtype) + dtype_most(samples->dtype)) / 2;
    for (const struct sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        const double far = sample->value < middle ? INFINITY : -INFINITY;
        element_store(samples->dtype, result, sample->offset, dtype_is_integer(samples->dtype) ? far : NAN);
    }
}

void reference_spoil(const struct reference *reference, const struct operands *operands) {
    spoil(&reference->out, operands->out);
    spoil(&reference->bias_gradient, operands->bias_gradient);
}

static double rounded_to(enum convoy_dtype dtype, double value) {
    union {
        uint16_t half;
        int32_t i32;
        float f32;
        double f64;
    } element;
    element_store(dtype, &element, 0, value);
    return element_load(dtype, &element, 0);
}

/* How much farther from the exact value a result is than the nearest number of its type. This is at most
 * twice the error of the sum before it was rounded, so one tolerance serves every type that is summed in f32.
 */
static double excess_error(enum convoy_dtype dtype, double result, double exact) {
    const double nearest = rounded_to(dtype, exact);
    return result == nearest ? 0 : fabs(fabs(result - exact) - fabs(nearest - exact));
}

/* Every comparison is written so that NaN fails it. */
static struct check compare(const struct samples *samples, const void *results) {
    const struct tolerance tolerance = samples->dtype == CONVOY_F64 ? F64_SUMS : F32_SUMS;
    double scales = 0;
    for (int s = 0; s < samples->count; s++) scales += samples->items[s].scale * samples->items[s].scale;
    /* A transform spreads the rounding of a tile's large sums over its small ones. */
    const double typical_scale = sqrt(scales / fmax(samples->count, 1));

    bool passed = true;
    double excesses = 0, errors = 0, values = 0;
    for (int s = 0; s < samples->count; s++) {
        const struct sample *sample = &samples->items[s];
        const double result = element_load(samples->dtype, results, sample->offset);
        const double excess = excess_error(samples->dtype, result, sample->value);
        passed = passed && excess <= tolerance.element * fmax(sample->scale, typical_scale);
        excesses += excess * excess;
        errors += (result - sample->value) * (result - sample->value);
        values += sample->value * sample->value;
    }
    return (struct check){passed && sqrt(excesses) <= tolerance.norm * sqrt(scales),
                          sqrt(values > 0 ? errors / values : errors)};
}

struct check reference_compare(const struct reference *reference, const struct operands *operands) {
    const struct check out = compare(&reference->out, operands->out);
    const struct check bias = compare(&reference->bias_gradient, operands->bias_gradient);
    return (struct check){out.passed && bias.passed,
                          isnan(bias.error) || bias.error > out.error ? bias.error : out.error};
}

struct check check_result(const struct problem *problem, const struct operands *operands) {
    struct reference reference;
    reference_compute(problem, operands, &reference);
    return reference_compare(&reference, operands);
}

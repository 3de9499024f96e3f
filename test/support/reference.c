#include "test/support/reference.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/element.h"

static int64_t or_one(int64_t value) { return value ? value : 1; }

static int64_t output_size(const convoy_problem *layer, int i) {
    const int64_t window = or_one(layer->dilation[i]) * (layer->filter_size[i] - 1) + 1;
    const int64_t padding = layer->pad_begin[i] + layer->pad_end[i];
    if (!layer->transposed) return (layer->in_size[i] + padding - window) / or_one(layer->stride[i]) + 1;
    return (layer->in_size[i] - 1) * or_one(layer->stride[i]) + window - padding + layer->output_padding[i];
}

struct shape reference_shape(const convoy_problem *layer, enum role role) {
    const int skipped = 3 - layer->spatial_rank;
    struct shape shape = {{layer->batch, role == ROLE_X ? layer->in_channels : layer->out_channels, 1, 1, 1},
                          {0}};
    if (role == ROLE_W) {
        shape.extent[0] = layer->transposed ? layer->in_channels : layer->out_channels;
        shape.extent[1] =
            (layer->transposed ? layer->out_channels : layer->in_channels) / or_one(layer->groups);
    }
    for (int i = 0; i < layer->spatial_rank; i++) {
        const int64_t sizes[ROLES] = {layer->in_size[i], layer->filter_size[i], output_size(layer, i)};
        shape.extent[2 + skipped + i] = sizes[role];
    }

    const int32_t layouts[ROLES] = {layer->x_layout, layer->w_layout, layer->y_layout};
    const int64_t *given[ROLES] = {layer->x_strides, layer->w_strides, layer->y_strides};
    static const int fastest_first[2][5] = {{4, 3, 2, 1, 0}, {1, 4, 3, 2, 0}};
    int64_t step = 1;
    for (int i = 0; i < 5; i++) {
        const int axis = fastest_first[layouts[role] == CONVOY_CHANNELS_LAST][i];
        shape.stride[axis] = step;
        step *= shape.extent[axis];
    }
    for (int i = 0; i < layer->spatial_rank + 2 && layouts[role] == CONVOY_STRIDED; i++)
        shape.stride[i < 2 ? i : i + skipped] = given[role][i];
    return shape;
}

int64_t shape_elements(const struct shape *shape) {
    return shape->extent[0] * shape->extent[1] * shape->extent[2] * shape->extent[3] * shape->extent[4];
}

static void locate(const int64_t *extent, int count, int64_t index, int64_t *at) {
    for (int i = count - 1; i >= 0; index /= extent[i--]) at[i] = index % extent[i];
}

void shape_locate(const struct shape *shape, int64_t index, int64_t at[5]) {
    locate(shape->extent, 5, index, at);
}

int64_t shape_offset(const struct shape *shape, int64_t index) {
    int64_t offset = 0;
    for (int i = 4; i >= 0; index /= shape->extent[i--])
        offset += index % shape->extent[i] * shape->stride[i];
    return offset;
}

enum role reference_result(const convoy_problem *layer) {
    if (layer->pass == CONVOY_FORWARD) return ROLE_Y;
    return layer->pass == CONVOY_BACKWARD_DATA ? ROLE_X : ROLE_W;
}

static int32_t wide_dtype(const convoy_problem *layer) {
    return layer->dtype == CONVOY_I8 || layer->dtype == CONVOY_U8 ? CONVOY_I32 : layer->dtype;
}

enum convoy_dtype reference_dtype(const convoy_problem *layer, enum role role) {
    const int32_t own[ROLES] = {layer->x_dtype, layer->w_dtype, layer->y_dtype};
    return (enum convoy_dtype)(own[role] ? own[role] : role == ROLE_Y ? wide_dtype(layer) : layer->dtype);
}

enum convoy_dtype reference_bias_dtype(const convoy_problem *layer) {
    return (enum convoy_dtype)(layer->bias_dtype ? layer->bias_dtype : wide_dtype(layer));
}

enum convoy_dtype reference_scale_dtype(const convoy_problem *layer) {
    return reference_dtype(layer, ROLE_X) == CONVOY_F64 ? CONVOY_F64 : CONVOY_F32;
}

/* The product of two finite numbers may overflow here too, if they are f64. */
static void add_product(struct exact *sum, double first, double second) {
    const double term = first * second;
    const double before = sum->value;
    sum->value += term;
    const double taken = sum->value - before;
    sum->lost += (before - (sum->value - taken)) + (term - taken);
    sum->adds |= term > 0;
    sum->subtracts |= term < 0;
    if (!isfinite(first) || !isfinite(second)) return;
    sum->magnitude += fabs(term);
    sum->squares += term * term;
    sum->terms += term != 0;
}

/* Without this, a long sum here would be no better than those in f64 that it judges. */
static struct exact settled(struct exact sum) {
    if (isfinite(sum.lost)) sum.value += sum.lost;
    sum.lost = 0;
    sum.peak = sum.magnitude;
    sum.slope = 1;
    return sum;
}

static bool is_subnormal(double value) { return value != 0 && fabs(value) < FLT_MIN; }

static void add_bf16_product(struct exact *sum, double first, double second) {
    add_product(sum, first, second);
    if ((is_subnormal(first) || is_subnormal(second)) && !isnan(first * second))
        sum->flushed += fabs(first * second);
}

static void add_term(struct exact *sum, double term) { add_product(sum, term, 1); }

/* As PyTorch's manual defines them, but without 1 + erf and 1 + tanh, which cancel far below 0. */
static double activate(const convoy_problem *layer, double v) {
    if (isnan(v)) return v;
    switch (layer->activation) {
    case CONVOY_RELU: return fmax(v, 0);
    case CONVOY_RELU6: return fmin(fmax(v, 0), 6);
    case CONVOY_LEAKY_RELU: return v >= 0 ? v : layer->leaky_slope * v;
    case CONVOY_GELU: return v / 2 * erfc(-v / sqrt(2));
    case CONVOY_GELU_TANH: return v / (1 + exp(-2 * sqrt(2 / M_PI) * (v + 0.044715 * pow(v, 3))));
    case CONVOY_SILU: return v * (1 / (1 + exp(-v)));
    case CONVOY_HARD_SWISH: return v * (fmin(fmax(v + 3, 0), 6) / 6);
    default: return v;
    }
}

/* Across a step that is small beside the terms. */
static double activation_slope(const convoy_problem *layer, struct exact sum) {
    const double step = 1e-6 * sum.magnitude;
    if (layer->activation == CONVOY_IDENTITY || step == 0) return 1;
    return (activate(layer, sum.value + step) - activate(layer, sum.value - step)) / (2 * step);
}

/* For the element of the result that comes `index`th in channels-first order. */
static struct exact apply_epilogue(const convoy_problem *layer, const struct inputs *inputs,
                                   const struct shape *result, int64_t index, struct exact sum) {
    const int64_t channel =
        index / (result->extent[2] * result->extent[3] * result->extent[4]) % result->extent[1];
    const bool has_bias = layer->has_bias && layer->pass == CONVOY_FORWARD;
    const bool bias_comes_first = reference_bias_dtype(layer) == CONVOY_I32;
    if (has_bias && bias_comes_first) add_term(&sum, element_load(CONVOY_I32, inputs->bias, channel));
    sum = settled(sum);
    if (layer->has_scale) {
        const double scale = element_load(reference_scale_dtype(layer), inputs->scale, channel);
        sum.value *= scale;
        sum.magnitude *= fabs(scale);
        if (scale < 0 && sum.adds != sum.subtracts) {
            sum.adds = !sum.adds;
            sum.subtracts = !sum.subtracts;
        }
        sum.flushed *= fabs(scale);
        sum.squares *= scale * scale;
        sum.terms *= fmax(fabs(scale), 1);
    }
    if (has_bias && !bias_comes_first)
        add_term(&sum, element_load(reference_bias_dtype(layer), inputs->bias, channel));
    if (layer->has_residual)
        add_term(&sum, element_load(reference_dtype(layer, reference_result(layer)), inputs->residual,
                                    shape_offset(result, index)) -
                           inputs->y_zero);
    sum.peak = fmax(sum.peak, sum.magnitude);
    sum.slope = activation_slope(layer, sum);
    sum.value = activate(layer, sum.value);
    return sum;
}

/* The zero point of an input's element, given its index along the first two axes. */
static double zero_point(const convoy_problem *layer, const struct inputs *inputs, enum role role,
                         int64_t first, int64_t second) {
    if (role != ROLE_W) return role == ROLE_X ? inputs->x_zero : 0;
    if (!layer->has_w_zero) return 0;
    const int64_t groups = or_one(layer->groups);
    const int64_t channel =
        layer->transposed ? first / (layer->in_channels / groups) * (layer->out_channels / groups) + second
                          : first;
    return element_load(reference_dtype(layer, ROLE_W), inputs->w_zero, channel);
}

/* Every tensor in channels-first order. */
struct dense {
    struct shape shapes[ROLES];
    int64_t pixels[ROLES];
    double *values[ROLES];
    bool is_finite; /* all of them */
    struct exact *result;
};

/* Finds the pixel of the larger tensor that a tap joins to a pixel of the smaller. Negative for none. */
static int64_t far_pixel(const convoy_problem *layer, const struct dense *dense, int64_t near, int64_t tap) {
    const int64_t *near_extent = dense->shapes[layer->transposed ? ROLE_X : ROLE_Y].extent;
    const int64_t *far_extent = dense->shapes[layer->transposed ? ROLE_Y : ROLE_X].extent;
    int64_t far = 0;
    int64_t step = 1;
    for (int i = layer->spatial_rank - 1, axis = 4; i >= 0; i--, axis--) {
        const int64_t at = near % near_extent[axis] * or_one(layer->stride[i]) +
                           tap % layer->filter_size[i] * or_one(layer->dilation[i]) - layer->pad_begin[i];
        if (at < 0 || at >= far_extent[axis]) return -1;
        far += at * step;
        step *= far_extent[axis];
        near /= near_extent[axis];
        tap /= layer->filter_size[i];
    }
    return far;
}

/* Whether a tap joins a pixel of the larger tensor to a place just like the smaller's pixels, but outside it.
 */
static bool is_near_padding(const convoy_problem *layer, const struct dense *dense, int64_t far,
                            int64_t tap) {
    const int64_t *near_extent = dense->shapes[layer->transposed ? ROLE_X : ROLE_Y].extent;
    const int64_t *far_extent = dense->shapes[layer->transposed ? ROLE_Y : ROLE_X].extent;
    bool is_outside = false;
    for (int i = layer->spatial_rank - 1, axis = 4; i >= 0; i--, axis--) {
        const int64_t at = far % far_extent[axis] + layer->pad_begin[i] -
                           tap % layer->filter_size[i] * or_one(layer->dilation[i]);
        if (at % or_one(layer->stride[i]) != 0) return false;
        is_outside |= at < 0 || at / or_one(layer->stride[i]) >= near_extent[axis];
        far /= far_extent[axis];
        tap /= layer->filter_size[i];
    }
    return is_outside;
}

/* Adds the terms of one pixel of x, one of y and one tap, for all images and channels. A negative pixel of an
 * input is padding. */
static void add_terms(const convoy_problem *layer, const struct dense *dense, const int64_t pixel[ROLES]) {
    const enum role result = reference_result(layer);
    const enum role first = result == ROLE_X ? ROLE_W : ROLE_X;
    const enum role second = result == ROLE_Y ? ROLE_W : ROLE_Y;
    const bool is_bf16 =
        reference_dtype(layer, first) == CONVOY_BF16 && reference_dtype(layer, second) == CONVOY_BF16;
    const int64_t ins = layer->in_channels / or_one(layer->groups);
    const int64_t outs = layer->out_channels / or_one(layer->groups);
    for (int64_t n = 0; n < layer->batch; n++)
        for (int64_t k = 0; k < layer->out_channels; k++)
            for (int64_t i = 0, c = k / outs * ins; i < ins; i++, c++) {
                const int64_t pair = layer->transposed ? c * outs + k % outs : k * ins + i;
                const int64_t at[ROLES] = {
                    (n * layer->in_channels + c) * dense->pixels[ROLE_X] + pixel[ROLE_X],
                    pair * dense->pixels[ROLE_W] + pixel[ROLE_W],
                    (n * layer->out_channels + k) * dense->pixels[ROLE_Y] + pixel[ROLE_Y]};
                struct exact *sum = &dense->result[at[result]];
                if (pixel[first] < 0)
                    sum->pads_non_finite |= !isfinite(dense->values[second][at[second]]);
                else if (pixel[second] < 0)
                    sum->pads_non_finite |= !isfinite(dense->values[first][at[first]]);
                else
                    (is_bf16 ? add_bf16_product : add_product)(sum, dense->values[first][at[first]],
                                                               dense->values[second][at[second]]);
            }
}

static void add_all_terms(const convoy_problem *layer, const struct dense *dense) {
    const enum role near = layer->transposed ? ROLE_X : ROLE_Y;
    const enum role far = layer->transposed ? ROLE_Y : ROLE_X;
    const bool result_is_far = reference_result(layer) == far;
    int64_t pixel[ROLES];
    for (pixel[near] = 0; pixel[near] < dense->pixels[near]; pixel[near]++)
        for (pixel[ROLE_W] = 0; pixel[ROLE_W] < dense->pixels[ROLE_W]; pixel[ROLE_W]++) {
            pixel[far] = far_pixel(layer, dense, pixel[near], pixel[ROLE_W]);
            if (pixel[far] >= 0 || (!result_is_far && !dense->is_finite)) add_terms(layer, dense, pixel);
        }
    if (!result_is_far || dense->is_finite) return;
    pixel[near] = -1;
    for (pixel[far] = 0; pixel[far] < dense->pixels[far]; pixel[far]++)
        for (pixel[ROLE_W] = 0; pixel[ROLE_W] < dense->pixels[ROLE_W]; pixel[ROLE_W]++)
            if (is_near_padding(layer, dense, pixel[far], pixel[ROLE_W])) add_terms(layer, dense, pixel);
}

static void sum_bias_gradient(const convoy_problem *layer, const struct dense *dense,
                              struct exact *gradient) {
    for (int64_t i = 0; i < shape_elements(&dense->shapes[ROLE_Y]); i++)
        add_term(&gradient[i / dense->pixels[ROLE_Y] % layer->out_channels], dense->values[ROLE_Y][i]);
    for (int64_t k = 0; k < layer->out_channels; k++) gradient[k] = settled(gradient[k]);
}

struct exact *reference_convolve(const convoy_problem *layer, const struct inputs *inputs) {
    const enum role result = reference_result(layer);
    struct dense dense = {.is_finite = true};
    for (enum role role = 0; role < ROLES; role++) {
        const struct shape shape = dense.shapes[role] = reference_shape(layer, role);
        dense.pixels[role] = shape.extent[2] * shape.extent[3] * shape.extent[4];
        dense.values[role] = calloc((size_t)shape_elements(&shape) + 1, sizeof(double));
        for (int64_t i = 0; role != result && i < shape_elements(&shape); i++) {
            const int64_t plane = i / dense.pixels[role];
            dense.values[role][i] =
                element_load(reference_dtype(layer, role), inputs->tensors[role], shape_offset(&shape, i)) -
                zero_point(layer, inputs, role, plane / shape.extent[1], plane % shape.extent[1]);
            dense.is_finite &= isfinite(dense.values[role][i]) != 0;
        }
    }
    const int64_t count = shape_elements(&dense.shapes[result]);
    dense.result = calloc((size_t)(count + layer->out_channels), sizeof *dense.result);

    add_all_terms(layer, &dense);
    for (int64_t i = 0; i < count; i++)
        dense.result[i] = apply_epilogue(layer, inputs, &dense.shapes[result], i, dense.result[i]);
    if (layer->has_bias && result == ROLE_W) sum_bias_gradient(layer, &dense, dense.result + count);
    for (enum role role = 0; role < ROLES; role++) free(dense.values[role]);
    return dense.result;
}

/* A layer's tensors by their parts in the sum. The filter's first axis is the near tensor's channels. */
struct parts {
    const convoy_problem *layer;
    enum role near, far;
    struct shape shapes[ROLES];
    const struct inputs *inputs;
};

static double value_at(const struct parts *parts, enum role role, const int64_t at[5]) {
    int64_t offset = 0;
    for (int i = 0; i < 5; i++) offset += at[i] * parts->shapes[role].stride[i];
    return element_load(reference_dtype(parts->layer, role), parts->inputs->tensors[role], offset) -
           zero_point(parts->layer, parts->inputs, role, at[0], at[1]);
}

/* Finds the pixel of `sought`, near or far, that a tap joins to a pixel of the other. False for none. */
static bool join(const struct parts *parts, enum role sought, const int64_t known[5], const int64_t tap[5],
                 int64_t at[5]) {
    const convoy_problem *layer = parts->layer;
    for (int i = layer->spatial_rank - 1, axis = 4; i >= 0; i--, axis--) {
        const int64_t shift = tap[axis] * or_one(layer->dilation[i]) - layer->pad_begin[i];
        const int64_t stride = or_one(layer->stride[i]);
        if (sought == parts->near && (known[axis] - shift) % stride != 0) return false;
        at[axis] = sought == parts->far ? known[axis] * stride + shift : (known[axis] - shift) / stride;
        if (at[axis] < 0 || at[axis] >= parts->shapes[sought].extent[axis]) return false;
    }
    return true;
}

static struct exact image_element(const struct parts *parts, enum role result, const int64_t at[5]) {
    const int64_t *filter = parts->shapes[ROLE_W].extent;
    const int64_t nears = filter[0] / or_one(parts->layer->groups);
    const bool is_near = result == parts->near;
    const enum role source = is_near ? parts->far : parts->near;
    const int64_t group = at[1] / (is_near ? nears : filter[1]);
    const int64_t sources = is_near ? filter[1] : nears;
    struct exact sum = {0};
    for (int64_t t = 0; t < filter[2] * filter[3] * filter[4]; t++) {
        int64_t tap[5];
        int64_t from[5] = {at[0]};
        locate(filter + 2, 3, t, tap + 2);
        if (!join(parts, source, at, tap, from)) continue;
        for (int64_t i = 0; i < sources; i++) {
            from[1] = group * sources + i;
            tap[0] = is_near ? at[1] : from[1];
            tap[1] = is_near ? i : at[1] % filter[1];
            add_term(&sum, value_at(parts, source, from) * value_at(parts, ROLE_W, tap));
        }
    }
    return sum;
}

/* Moves to the next pixel of the batch, and returns false after the last. */
static bool next_pixel(const struct shape *shape, int64_t at[5]) {
    for (int axis = 4; axis >= 2; axis--) {
        if (++at[axis] < shape->extent[axis]) return true;
        at[axis] = 0;
    }
    return ++at[0] < shape->extent[0];
}

static struct exact filter_element(const struct parts *parts, const int64_t tap[5]) {
    const int64_t *filter = parts->shapes[ROLE_W].extent;
    const int64_t group = tap[0] / (filter[0] / or_one(parts->layer->groups));
    int64_t near[5] = {0, tap[0]};
    int64_t far[5] = {0, group * filter[1] + tap[1]};
    struct exact sum = {0};
    for (bool more = parts->layer->batch > 0; more; more = next_pixel(&parts->shapes[parts->near], near)) {
        far[0] = near[0];
        if (join(parts, parts->far, near, tap, far))
            add_term(&sum, value_at(parts, parts->near, near) * value_at(parts, parts->far, far));
    }
    return sum;
}

static struct exact bias_element(const struct parts *parts, int64_t channel) {
    int64_t at[5] = {0, channel};
    struct exact sum = {0};
    for (bool more = parts->layer->batch > 0; more; more = next_pixel(&parts->shapes[ROLE_Y], at))
        add_term(&sum, value_at(parts, ROLE_Y, at));
    return settled(sum);
}

struct exact reference_element(const convoy_problem *layer, const struct inputs *inputs, int64_t index) {
    struct parts parts = {.layer = layer,
                          .near = layer->transposed ? ROLE_X : ROLE_Y,
                          .far = layer->transposed ? ROLE_Y : ROLE_X,
                          .inputs = inputs};
    for (enum role role = 0; role < ROLES; role++) parts.shapes[role] = reference_shape(layer, role);
    const enum role result = reference_result(layer);
    const int64_t count = shape_elements(&parts.shapes[result]);
    if (index >= count) return bias_element(&parts, index - count);

    int64_t at[5];
    shape_locate(&parts.shapes[result], index, at);
    const struct exact sum =
        result == ROLE_W ? filter_element(&parts, at) : image_element(&parts, result, at);
    return apply_epilogue(layer, inputs, &parts.shapes[result], index, sum);
}

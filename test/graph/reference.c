#include "test/graph/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/element.h"
#include "problem/activation.h"

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): a node has the inputs that its operation needs */

#define ROUNDING 4e-6 /* of the few steps in f32 that an operation takes */
#define PROMISE 1e-4  /* of a sum's magnitude */
#define STEEPEST 1.5  /* of the activations */

enum { RANK = CONVOY_MAX_RANK };

typedef const struct exact_tensor *operand;

/* One node's inputs, of which absent ones are null. */
struct call {
    const convoy_node *node;
    operand in[8];
};

int64_t exact_count(const struct exact_tensor *tensor) {
    int64_t count = 1;
    for (int a = 0; a < tensor->rank; a++) count *= tensor->shape[a];
    return count;
}

void exact_locate(const struct exact_tensor *tensor, int64_t index, int64_t at[CONVOY_MAX_RANK]) {
    for (int a = RANK - 1; a >= 0; a--) {
        at[a] = a < tensor->rank ? index % tensor->shape[a] : 0;
        if (a < tensor->rank) index /= tensor->shape[a];
    }
}

bool estimate_admits(struct estimate estimate, double found) {
    if (isinf(estimate.error)) return true;
    if (isnan(estimate.value)) return isnan(found);
    return found == estimate.value || fabs(found - estimate.value) <= estimate.error;
}

/* It broadcasts along axes of extent 1. */
static struct estimate element(operand of, const int64_t *at) {
    int64_t index = 0;
    for (int a = 0; a < of->rank; a++) index = index * of->shape[a] + (of->shape[a] > 1 ? at[a] : 0);
    return of->elements[index];
}

static struct estimate exactly(double value) { return (struct estimate){value, 0}; }

static struct estimate entry(operand vector, int64_t index, double otherwise) {
    return vector ? vector->elements[index] : exactly(otherwise);
}

/* ---- Arithmetic on estimates ---- */

static double size_of(double value) { return isfinite(value) ? fabs(value) : 0; }

static struct estimate plus(struct estimate a, struct estimate b) {
    return (struct estimate){a.value + b.value,
                             a.error + b.error + ROUNDING * (size_of(a.value) + size_of(b.value))};
}

static struct estimate minus(struct estimate a, struct estimate b) {
    return plus(a, (struct estimate){-b.value, b.error});
}

static bool may_be_zero(struct estimate a) { return a.error > 0 && fabs(a.value) <= a.error; }

static struct estimate times(struct estimate a, struct estimate b) {
    const bool is_open = isinf(a.error) || isinf(b.error) || (isinf(a.value) && may_be_zero(b)) ||
                         (isinf(b.value) && may_be_zero(a));
    const double error = a.error * (size_of(b.value) + b.error) + b.error * size_of(a.value);
    return (struct estimate){a.value * b.value,
                             is_open ? INFINITY : error + ROUNDING * size_of(a.value * b.value)};
}

static void add_term(struct estimate *sum, struct estimate term) {
    sum->value += term.value;
    sum->error += term.error + PROMISE * size_of(term.value);
}

static void add_maximum(struct estimate *most, struct estimate term) {
    if (term.value > most->value || isnan(term.value)) most->value = term.value;
    most->error = fmax(most->error, term.error);
}

static struct estimate inverse_root(struct estimate a, double epsilon) {
    const double value = 1 / sqrt(a.value + epsilon),
                 share = (a.error + 1e-7 * size_of(a.value)) / (a.value + epsilon);
    return (struct estimate){value,
                             isinf(a.error) || share > 0.25 ? INFINITY : size_of(value * (share + ROUNDING))};
}

static double function_value(const convoy_node *node, double x) {
    const double line = node->alpha * x + node->beta;
    switch (node->operation) {
    case CONVOY_OP_SIGMOID: return 1 / (1 + exp(-x));
    case CONVOY_OP_TANH: return tanh(x);
    case CONVOY_OP_HARD_SIGMOID: return line < 0 ? 0 : line > 1 ? 1 : line;
    case CONVOY_OP_CLIP: return x < node->alpha ? node->alpha : x > node->beta ? node->beta : x;
    default: return activation_apply((enum convoy_activation)node->activation, node->alpha, x);
    }
}

static struct estimate apply_function(const convoy_node *node, struct estimate x) {
    const double value = function_value(node, x.value);
    const double least = node->operation == CONVOY_OP_HARD_SIGMOID ? 1 : size_of(value);
    return (struct estimate){value, STEEPEST * x.error + ROUNDING * (least + fmin(size_of(x.value), 10))};
}

/* By differences, and open next to a kink. */
static struct estimate derivative(const convoy_node *node, struct estimate x) {
    const double step = 1e-5 + x.error, here = function_value(node, x.value);
    const double left = (here - function_value(node, x.value - step)) / step,
                 right = (function_value(node, x.value + step) - here) / step;
    return (struct estimate){(left + right) / 2,
                             fabs(left - right) < 0.01 ? 4 * fabs(left - right) + ROUNDING : INFINITY};
}

/* ---- Windows ---- */

static int64_t one_or(int64_t value) { return value ? value : 1; }

static int64_t tap_position(const convoy_node *node, int a, int64_t position, int64_t tap) {
    return position * one_or(node->stride[a]) + tap * one_or(node->dilation[a]) - node->pad_begin[a];
}

/* Finds where one tap of a transposed layer reads. */
static int64_t transposed_position(const convoy_node *node, int a, int64_t position, int64_t tap) {
    const int64_t distance = position - tap_position(node, a, 0, tap);
    return distance % one_or(node->stride[a]) == 0 ? distance / one_or(node->stride[a]) : -1;
}

static bool is_inside(operand x, const int64_t *at) {
    for (int a = 0; a < x->rank; a++)
        if (at[a] < 0 || at[a] >= x->shape[a]) return false;
    return true;
}

/* Integers are exact, and so is what is left of one without its zero point. */
static struct estimate less_zero(struct estimate a, operand zeros, int64_t index) {
    a.value -= entry(zeros, index, 0).value;
    return a;
}

static struct estimate convolve(const struct call *call, operand y, const int64_t *at) {
    const convoy_node *node = call->node;
    operand x = call->in[0], w = call->in[1];
    const int64_t inputs = x->shape[1] / one_or(node->groups), outputs = y->shape[1] / one_or(node->groups);
    struct exact_tensor terms = *w;
    terms.shape[0] = 1;
    terms.shape[1] = inputs;
    struct estimate sum = {0, 0};
    add_term(&sum, entry(call->in[2], at[1], 0));
    for (int64_t i = 0, tap[RANK]; i < exact_count(&terms); i++) {
        exact_locate(&terms, i, tap);
        int64_t from[RANK] = {at[0], at[1] / outputs * inputs + tap[1]};
        for (int a = 2; a < x->rank; a++)
            from[a] = (node->transposed ? transposed_position : tap_position)(node, a - 2, at[a], tap[a]);
        tap[0] = node->transposed ? from[1] : at[1];
        if (node->transposed) tap[1] = at[1] % outputs;
        const struct estimate weight = less_zero(element(w, tap), call->in[4], at[1]);
        if (is_inside(x, from))
            add_term(&sum, times(less_zero(element(x, from), call->in[3], 0), weight));
        else if (!isfinite(weight.value) || isinf(weight.error))
            sum.error = INFINITY;
    }
    return sum;
}

static struct estimate multiply_matrix(const struct call *call, int64_t *at) {
    const int last = call->in[0]->rank - 1;
    const int64_t output = at[last];
    struct estimate sum = {0, 0};
    add_term(&sum, entry(call->in[2], output, 0));
    for (at[last] = 0; at[last] < call->in[0]->shape[last]; at[last]++)
        add_term(&sum,
                 times(less_zero(element(call->in[0], at), call->in[3], 0),
                       less_zero(element(call->in[1], (int64_t[]){output, at[last]}), call->in[4], output)));
    return sum;
}

static struct estimate pool(const struct call *call, const int64_t *at) {
    const convoy_node *node = call->node;
    operand x = call->in[0];
    const bool is_global = node->operation >= CONVOY_OP_GLOBAL_MAX_POOL;
    const bool is_max = node->operation == CONVOY_OP_MAX_POOL || node->operation == CONVOY_OP_GLOBAL_MAX_POOL;
    struct exact_tensor window = {.rank = x->rank - 2};
    memcpy(window.shape, is_global ? x->shape + 2 : node->window, (size_t)window.rank * sizeof(int64_t));
    struct estimate result = exactly(is_max ? -INFINITY : 0);
    double count = 0;
    for (int64_t i = 0, tap[RANK]; i < exact_count(&window); i++) {
        exact_locate(&window, i, tap);
        int64_t from[RANK] = {at[0], at[1]};
        bool is_counted = node->counts_padding;
        for (int a = 0; a < window.rank; a++) {
            from[2 + a] = is_global ? tap[a] : tap_position(node, a, at[2 + a], tap[a]);
            is_counted = is_counted && from[2 + a] < x->shape[2 + a] + node->pad_end[a];
        }
        if (is_inside(x, from)) (is_max ? add_maximum : add_term)(&result, element(x, from));
        count += is_inside(x, from) || is_counted;
    }
    return is_max ? result : times(result, exactly(1 / count));
}

static struct estimate pad(const struct call *call, int64_t *at) {
    for (int a = 2; a < call->in[0]->rank; a++) {
        const int64_t extent = call->in[0]->shape[a];
        at[a] -= call->node->pad_begin[a - 2];
        if (call->node->mode == CONVOY_PAD_EDGE) at[a] = clamp64(at[a], 0, extent - 1);
        if (call->node->mode == CONVOY_PAD_WRAP) at[a] = (at[a] + extent) % extent;
        if (call->node->mode == CONVOY_PAD_REFLECT) at[a] = extent - 1 - abs64(extent - 1 - abs64(at[a]));
    }
    return is_inside(call->in[0], at) ? element(call->in[0], at) : exactly(call->node->alpha);
}

/* The share of one position of x in one of a resized axis. */
static double resizing_weight(const convoy_node *node, int a, int64_t in, int64_t out, int64_t to,
                              int64_t from) {
    const int64_t first = to * in / out, end = ((to + 1) * in + out - 1) / out;
    if (node->mode == CONVOY_RESIZE_AREA) return from >= first && from < end ? 1 / (double)(end - first) : 0;
    const float step = node->scales[a] > 0 ? (float)(1 / node->scales[a]) : (float)in / (float)out;
    float place =
        node->coordinates == CONVOY_HALF_PIXEL ? ((float)to + 0.5F) * step - 0.5F : (float)to * step;
    if (node->coordinates == CONVOY_ALIGN_CORNERS)
        place = out > 1 ? (float)to * ((float)(in - 1) / (float)(out - 1)) : 0;
    if (node->mode == CONVOY_RESIZE_NEAREST)
        place = floorf(node->coordinates == CONVOY_ASYMMETRIC ? place : place + 0.5F);
    return fmax(1 - fabs(fmin(fmax(place, 0), (double)(in - 1)) - (double)from), 0);
}

static struct estimate resize(const struct call *call, operand y, const int64_t *at, int a, int64_t *from) {
    operand x = call->in[0];
    if (a >= x->rank || a >= RANK) return element(x, from);
    struct estimate sum = {0, 0};
    for (from[a] = 0; from[a] < x->shape[a]; from[a]++) {
        const double weight = resizing_weight(call->node, a - 2, x->shape[a], y->shape[a], at[a], from[a]);
        if (weight > 0) add_term(&sum, times(resize(call, y, at, a + 1, from), exactly(weight)));
    }
    return sum;
}

/* ---- Norms ---- */

static int axis_of(const struct call *call) {
    return (int)(call->node->axis + (call->node->axis < 0 ? call->in[0]->rank : 0));
}

/* The elements that share their moments: `runs` of `length`, `spacing` apart. */
struct population {
    int64_t first, length, runs, spacing;
};

static int64_t member(struct population population, int64_t i) {
    return population.first + i / population.length * population.spacing + i % population.length;
}

static struct population channel_of(operand x, int64_t channel) {
    const int64_t pixels = exact_count(x) / x->shape[0] / x->shape[1];
    return (struct population){channel * pixels, pixels, x->shape[0], x->shape[1] * pixels};
}

/* The mean and the variance. Of values that are not finite, it is open which kind of NaN or infinity they
 * are. */
static void find_moments(operand x, struct population population, struct estimate moments[2]) {
    const int64_t count = population.length * population.runs;
    double mean = 0, variance = 0, error = 0;
    for (int64_t i = 0; i < count; i++) mean += x->elements[member(population, i)].value / (double)count;
    for (int64_t i = 0; i < count; i++) {
        const struct estimate each = x->elements[member(population, i)];
        variance += (each.value - mean) * (each.value - mean) / (double)count;
        error = fmax(error, each.error);
    }
    const double deviation = size_of(sqrt(variance));
    moments[0] =
        (struct estimate){isfinite(mean) ? mean : NAN, error + 1e-7 * size_of(mean) + ROUNDING * deviation};
    moments[1] = (struct estimate){variance, isinf(error) ? error
                                                          : 4 * error * (deviation + error) +
                                                                1e-5 * size_of(variance) +
                                                                1e-12 * size_of(mean * mean)};
}

static struct estimate normalize(const struct call *call, int64_t index, const int64_t *at) {
    operand x = call->in[0];
    const int64_t groups = call->node->groups ? call->node->groups : x->shape[1];
    int64_t length = 1, parameter = at[1];
    for (int a = call->node->operation == CONVOY_OP_LAYER_NORM ? axis_of(call) : 1; a < x->rank; a++)
        length *= x->shape[a];
    if (call->node->operation == CONVOY_OP_LAYER_NORM)
        parameter = index % length;
    else
        length /= groups;
    static struct estimate moments[2]; /* of the run that the last index was in */
    if (index % length == 0) find_moments(x, (struct population){index, length, 1, 0}, moments);
    const struct estimate own = x->elements[index];
    const struct estimate deviation = {own.value - moments[0].value, own.error + moments[0].error};
    const struct estimate normal = times(deviation, inverse_root(moments[1], call->node->epsilon));
    return plus(times(normal, entry(call->in[1], parameter, 1)), entry(call->in[2], parameter, 0));
}

static struct estimate batch_norm(const struct call *call, struct estimate x, int64_t channel) {
    const struct estimate scale = times(entry(call->in[1], channel, 1),
                                        inverse_root(entry(call->in[4], channel, 0), call->node->epsilon));
    return plus(times(x, scale),
                minus(entry(call->in[2], channel, 0), times(entry(call->in[3], channel, 0), scale)));
}

static struct estimate normal_value(const struct call *call, int64_t index, int64_t channel) {
    const struct estimate *moments = call->in[2]->elements;
    return times(minus(call->in[0]->elements[index], moments[channel]),
                 inverse_root(moments[call->in[0]->shape[1] + channel], call->node->epsilon));
}

static struct estimate parameter_gradient(const struct call *call, const int64_t *at) {
    const struct population population = channel_of(call->in[0], at[1]);
    struct estimate sum = {0, 0};
    for (int64_t i = 0; i < population.length * population.runs; i++) {
        const int64_t index = member(population, i);
        add_term(&sum, times(call->in[1]->elements[index],
                             at[0] == 0 ? normal_value(call, index, at[1]) : exactly(1)));
    }
    return sum;
}

static struct estimate norm_gradient(const struct call *call, int64_t index, int64_t channel) {
    const int64_t channels = call->in[0]->shape[1];
    const struct estimate *sums = call->in[3]->elements,
                          share = exactly((double)channels / (double)exact_count(call->in[0]));
    const struct estimate mean = times(
        plus(sums[channels + channel], times(normal_value(call, index, channel), sums[channel])), share);
    return times(times(minus(call->in[1]->elements[index], mean), entry(call->in[4], channel, 1)),
                 inverse_root(call->in[2]->elements[channels + channel], call->node->epsilon));
}

/* ---- All operations ---- */

static int64_t slice_bound(int64_t index, int64_t extent) {
    return clamp64(index < 0 ? index + extent : index, 0, extent);
}

static struct estimate rearrange(const struct call *call, int64_t *at) {
    const convoy_node *node = call->node;
    const int axis = axis_of(call);
    int64_t from[RANK] = {0};
    int part = 0;
    if (node->operation == CONVOY_OP_TRANSPOSE) {
        for (int a = 0; a < node->rank; a++) from[node->order[a]] = at[a];
        return element(call->in[0], from);
    }
    if (node->operation == CONVOY_OP_SLICE)
        at[axis] = slice_bound(node->begin, call->in[0]->shape[axis]) + at[axis] * one_or(node->step);
    while (at[axis] >= call->in[part]->shape[axis]) at[axis] -= call->in[part++]->shape[axis];
    return element(call->in[part], at);
}

static struct estimate broadcast(operand of, operand y, const int64_t *at) {
    return element(of, at + y->rank - of->rank);
}

static double quantized(const convoy_node *node, double x) {
    return integer_narrow((enum convoy_dtype)node->dtype, rint(x / node->alpha) + node->beta);
}

/* Next to a tie it may go either way. */
static struct estimate quantize(const convoy_node *node, struct estimate x) {
    const double error = x.error + ROUNDING * size_of(x.value);
    const double low = quantized(node, x.value - error), high = quantized(node, x.value + error);
    return (struct estimate){(low + high) / 2, (high - low) / 2};
}

static struct estimate compute(const struct call *call, operand y, int64_t index) {
    operand x = call->in[0];
    int64_t at[RANK];
    struct estimate moments[2];
    exact_locate(y, index, at);
    switch (call->node->operation) {
    case CONVOY_OP_CONVOLUTION: return convolve(call, y, at);
    case CONVOY_OP_MATRIX_PRODUCT: return multiply_matrix(call, at);
    case CONVOY_OP_SCALE_SHIFT:
        return plus(times(x->elements[index], entry(call->in[1], at[1], 1)), entry(call->in[2], at[1], 0));
    case CONVOY_OP_BATCH_NORM: return batch_norm(call, x->elements[index], at[1]);
    case CONVOY_OP_LAYER_NORM:
    case CONVOY_OP_GROUP_NORM: return normalize(call, index, at);
    case CONVOY_OP_QUANTIZE: return quantize(call->node, x->elements[index]);
    case CONVOY_OP_CAST:
    case CONVOY_OP_RESHAPE: return x->elements[index];
    case CONVOY_OP_ADD: return plus(broadcast(x, y, at), broadcast(call->in[1], y, at));
    case CONVOY_OP_SUBTRACT: return minus(broadcast(x, y, at), broadcast(call->in[1], y, at));
    case CONVOY_OP_MULTIPLY: return times(broadcast(x, y, at), broadcast(call->in[1], y, at));
    case CONVOY_OP_MAX_POOL:
    case CONVOY_OP_AVERAGE_POOL:
    case CONVOY_OP_GLOBAL_MAX_POOL:
    case CONVOY_OP_GLOBAL_AVERAGE_POOL: return pool(call, at);
    case CONVOY_OP_PAD: return pad(call, at);
    case CONVOY_OP_RESIZE: return resize(call, y, at, 2, (int64_t[RANK]){at[0], at[1]});
    case CONVOY_OP_CONCATENATE:
    case CONVOY_OP_SLICE:
    case CONVOY_OP_TRANSPOSE: return rearrange(call, at);
    case CONVOY_OP_MOMENTS: find_moments(x, channel_of(x, at[1]), moments); return moments[at[0]];
    case CONVOY_OP_ACTIVATION_GRADIENT:
        return times(derivative(call->node, x->elements[index]), call->in[1]->elements[index]);
    case CONVOY_OP_NORM_PARAMETER_GRADIENTS: return parameter_gradient(call, at);
    case CONVOY_OP_NORM_GRADIENT: return norm_gradient(call, index, at[1]);
    default: return apply_function(call->node, x->elements[index]);
    }
}

static int64_t spatial_extent(const struct call *call, int a) {
    const convoy_node *node = call->node;
    const int64_t in = call->in[0]->shape[2 + a], padding = node->pad_begin[a] + node->pad_end[a],
                  stride = one_or(node->stride[a]);
    const bool is_convolution = node->operation == CONVOY_OP_CONVOLUTION;
    const int64_t span =
        ((is_convolution ? call->in[1]->shape[2 + a] : node->window[a]) - 1) * one_or(node->dilation[a]) + 1;
    if (node->operation == CONVOY_OP_PAD) return in + padding;
    if (node->operation == CONVOY_OP_RESIZE)
        return call->in[1] ? call->in[1]->shape[call->in[1]->rank - call->in[0]->rank + 2 + a]
                           : (int64_t)((double)in * node->scales[a]);
    if (node->transposed) return (in - 1) * stride + span + node->output_padding[a] - padding;
    const int64_t count =
        (in + padding - span + (node->rounding == CONVOY_ROUND_UP ? stride - 1 : 0)) / stride + 1;
    return node->rounding == CONVOY_ROUND_UP && (count - 1) * stride >= in + node->pad_begin[a] ? count - 1
                                                                                                : count;
}

static void find_reshaped(const struct call *call, struct exact_tensor *y) {
    if (call->in[1]) {
        *y = *call->in[1];
        return;
    }
    y->rank = call->node->rank;
    for (int a = 0; a < y->rank; a++)
        y->shape[a] = call->node->shape[a] ? abs64(call->node->shape[a]) : y->shape[a];
    for (int a = 0; a < y->rank; a++)
        if (call->node->shape[a] < 0) y->shape[a] = exact_count(call->in[0]) / exact_count(y);
}

static void find_shape(const struct call *call, struct exact_tensor *y) {
    const convoy_node *node = call->node;
    const int operation = node->operation, axis = axis_of(call);
    operand x = call->in[0], other = call->in[1];
    const bool is_binary = operation >= CONVOY_OP_ADD && operation <= CONVOY_OP_MULTIPLY;
    *y = is_binary && other->rank > x->rank ? *other : *x;
    for (int i = 0; is_binary && i < 2; i++)
        for (int a = 0; a < call->in[i]->rank; a++)
            if (call->in[i]->shape[a] != 1) y->shape[y->rank - call->in[i]->rank + a] = call->in[i]->shape[a];
    if (operation == CONVOY_OP_CONVOLUTION)
        y->shape[1] = node->transposed ? other->shape[1] * one_or(node->groups) : other->shape[0];
    if (operation == CONVOY_OP_MATRIX_PRODUCT) y->shape[y->rank - 1] = other->shape[0];
    const bool is_global =
        operation == CONVOY_OP_GLOBAL_MAX_POOL || operation == CONVOY_OP_GLOBAL_AVERAGE_POOL;
    if (operation == CONVOY_OP_CONVOLUTION ||
        (operation >= CONVOY_OP_MAX_POOL && operation <= CONVOY_OP_RESIZE))
        for (int a = 2; a < y->rank; a++) y->shape[a] = is_global ? 1 : spatial_extent(call, a - 2);
    for (int i = 1; operation == CONVOY_OP_CONCATENATE && i < node->input_count; i++)
        y->shape[axis] += call->in[i]->shape[axis];
    if (operation == CONVOY_OP_SLICE)
        y->shape[axis] =
            ceil_div(slice_bound(node->end, x->shape[axis]) - slice_bound(node->begin, x->shape[axis]),
                     one_or(node->step));
    for (int a = 0; operation == CONVOY_OP_TRANSPOSE && a < y->rank; a++)
        y->shape[a] = x->shape[node->order[a]];
    if (operation == CONVOY_OP_RESHAPE) find_reshaped(call, y);
    if (operation == CONVOY_OP_MOMENTS || operation == CONVOY_OP_NORM_PARAMETER_GRADIENTS)
        *y = (struct exact_tensor){2, .shape = {2, x->shape[1]}};
}

/* A result that may overflow its type is open, and one that may underflow it can be 0. */
static struct estimate stored_as(int32_t type, struct estimate estimate) {
    if (type == CONVOY_I32) return exactly(estimate.value);
    const double largest = type == CONVOY_F16 ? 6e4 : 1e37, size = size_of(estimate.value) + estimate.error;
    const double unit = type == CONVOY_F16 ? 0x1p-11 : type == CONVOY_BF16 ? 0x1p-8 : 0;
    estimate.error += unit * size + (size > 0 ? (type == CONVOY_F16 ? 0x1p-24 : 1e-36) : 0);
    return (struct estimate){estimate.value, size < largest ? estimate.error : INFINITY};
}

struct exact_tensor exact_result(const convoy_node *node, const struct exact_tensor *tensors) {
    struct call call = {node, {&tensors[node->inputs[0]]}};
    for (int i = 1; i < node->input_count; i++)
        call.in[i] = node->inputs[i] ? &tensors[node->inputs[i]] : NULL;
    struct exact_tensor y;
    find_shape(&call, &y);
    y.elements = calloc((size_t)exact_count(&y) + 1, sizeof *y.elements);
    const bool is_view = node->operation >= CONVOY_OP_CONCATENATE && node->operation <= CONVOY_OP_RESHAPE;
    for (int64_t i = 0; y.elements && i < exact_count(&y); i++)
        y.elements[i] = is_view ? compute(&call, &y, i) : stored_as(node->dtype, compute(&call, &y, i));
    return y;
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */

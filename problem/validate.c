/* Checks a caller's problem and makes it canonical. Whatever passes is small enough that solvers can compute
 * any offset in it, padding included, and count any pieces of its work, in 64 bits. */
#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "problem/activation.h"
#include "problem/overlap.h"
#include "problem/types.h"

/* One of the caller's tensors. */
struct argument {
    const char *name;
    int32_t layout;
    const int64_t *strides;
};

static convoy_status check_kinds(const convoy_problem *layer) {
    if (!name_of(pass_names, layer->pass))
        return FAIL(CONVOY_INVALID,
                    "problem.pass is %d, but must be CONVOY_FORWARD, CONVOY_BACKWARD_DATA or "
                    "CONVOY_BACKWARD_FILTER",
                    layer->pass);
    if (!name_of(dtype_names, layer->dtype))
        return FAIL(CONVOY_INVALID, "problem.dtype is %d, but must be a type such as CONVOY_F32",
                    layer->dtype);
    if (layer->spatial_rank < 1 || layer->spatial_rank > AXES)
        return FAIL(CONVOY_INVALID, "problem.spatial_rank is %d, but must be 1, 2 or 3", layer->spatial_rank);
    if (!name_of(activation_names, layer->activation))
        return FAIL(CONVOY_INVALID,
                    "problem.activation is %d, but must be one such as CONVOY_IDENTITY or CONVOY_RELU",
                    layer->activation);
    if (layer->pass != CONVOY_FORWARD && (layer->activation != CONVOY_IDENTITY || layer->has_scale))
        return FAIL(CONVOY_INVALID, "problem.%s is set, but only the forward pass takes one",
                    layer->has_scale ? "has_scale" : "activation");
    if (layer->activation == CONVOY_LEAKY_RELU && !isfinite(layer->leaky_slope))
        return FAIL(CONVOY_INVALID, "problem.leaky_slope is %g, but must be finite", layer->leaky_slope);
    return CONVOY_OK;
}

/* `index` is that of an array's element, or negative for a scalar. */
static convoy_status check_number(const char *name, int index, int64_t value, int64_t least) {
    if (value >= least && value <= MAX_ELEMENTS) return CONVOY_OK;
    const char subscript[] = {index < 0 ? '\0' : '[', (char)('0' + index), ']', '\0'};
    if (value < least)
        return FAIL(CONVOY_INVALID, "problem.%s%s is %" PRId64 ", but must be at least %" PRId64, name,
                    subscript, value, least);
    return FAIL(CONVOY_INVALID, "problem.%s%s is %" PRId64 ", which overflows the limit of 2^48", name,
                subscript, value);
}

static convoy_status check_numbers(const convoy_problem *layer) {
    const struct {
        const char *name;
        const int64_t *values;
        int64_t least;
        bool is_array;
    } fields[] = {
        {"batch", &layer->batch, 0, false},
        {"in_channels", &layer->in_channels, 1, false},
        {"out_channels", &layer->out_channels, 1, false},
        {"groups", &layer->groups, 0, false},
        {"in_size", layer->in_size, 1, true},
        {"filter_size", layer->filter_size, 1, true},
        {"stride", layer->stride, 0, true},
        {"dilation", layer->dilation, 0, true},
        {"pad_begin", layer->pad_begin, 0, true},
        {"pad_end", layer->pad_end, 0, true},
        {"output_padding", layer->output_padding, 0, true},
    };
    for (size_t f = 0; f < COUNT_OF(fields); f++)
        for (int i = 0; i < (fields[f].is_array ? layer->spatial_rank : 1); i++) {
            const convoy_status status = check_number(fields[f].name, fields[f].is_array ? i : -1,
                                                      fields[f].values[i], fields[f].least);
            if (status != CONVOY_OK) return status;
        }
    return CONVOY_OK;
}

static convoy_status read_channels(const convoy_problem *layer, struct problem *problem) {
    const int64_t groups = max64(layer->groups, 1);
    const bool in_divides = layer->in_channels % groups == 0;
    if (!in_divides || layer->out_channels % groups != 0)
        return FAIL(CONVOY_INVALID, "problem.%s is %" PRId64 ", which groups (%" PRId64 ") does not divide",
                    in_divides ? "out_channels" : "in_channels",
                    in_divides ? layer->out_channels : layer->in_channels, groups);
    problem->groups = groups;
    problem->in_channels = (layer->transposed ? layer->out_channels : layer->in_channels) / groups;
    problem->out_channels = (layer->transposed ? layer->in_channels : layer->out_channels) / groups;
    return CONVOY_OK;
}

static convoy_status read_axis(const convoy_problem *layer, int i, struct axis *axis) {
    *axis = (struct axis){.taps = layer->filter_size[i],
                          .stride = max64(layer->stride[i], 1),
                          .dilation = max64(layer->dilation[i], 1),
                          .pad = layer->pad_begin[i]};
    const int64_t size = layer->in_size[i];
    const int64_t padding = layer->pad_begin[i] + layer->pad_end[i];
    const int64_t window = saturating_add(saturating_multiply(axis->taps - 1, axis->dilation), 1);
    if (window > MAX_ELEMENTS)
        return FAIL(CONVOY_INVALID, "problem.filter_size[%d] times dilation[%d] overflows the limit of 2^48",
                    i, i);

    if (!layer->transposed) {
        if (layer->output_padding[i] != 0)
            return FAIL(CONVOY_INVALID, "problem.output_padding[%d] is set, but the layer is not transposed",
                        i);
        if (size + padding < window)
            return FAIL(CONVOY_INVALID,
                        "problem.filter_size[%d] spans %" PRId64
                        " with its dilation, but in_size[%d] is only "
                        "%" PRId64 " with its padding, so there is no output",
                        i, window, i, size + padding);
        axis->in = size;
        axis->out = (size + padding - window) / axis->stride + 1;
        return CONVOY_OK;
    }
    const int64_t reach = saturating_multiply(size - 1, axis->stride);
    if (reach > MAX_ELEMENTS)
        return FAIL(CONVOY_INVALID, "problem.in_size[%d] times stride[%d] overflows the limit of 2^48", i, i);
    axis->in = reach + window + layer->output_padding[i] - padding;
    axis->out = size;
    if (axis->in < 1)
        return FAIL(CONVOY_INVALID,
                    "problem.pad_begin[%d] and pad_end[%d] remove %" PRId64 " of %" PRId64
                    " positions, so there is no output",
                    i, i, padding, axis->in + padding);
    return CONVOY_OK;
}

static convoy_status check_elements(const struct problem *problem, enum tensor tensor, const char *name) {
    const struct view view = view_of(problem, tensor);
    int64_t elements = 1;
    for (int i = 0; i < VIEW_RANK; i++) elements = saturating_multiply(elements, max64(view.extent[i], 1));
    if (elements <= MAX_ELEMENTS) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "the size of %s overflows the limit of 2^48 elements: check problem.%s", name,
                tensor == TENSOR_W ? "in_channels, out_channels and filter_size"
                                   : "batch, in_channels, out_channels and in_size");
}

static convoy_status check_products(const struct problem *problem) {
    if (problem_products_fit(problem)) return CONVOY_OK;
    return FAIL(CONVOY_INVALID,
                "the number of multiply-adds overflows the limit of 2^60: check problem.batch, "
                "in_channels, out_channels, in_size and filter_size");
}

static convoy_status read_strides(const struct argument *argument, int rank, enum tensor tensor,
                                  struct problem *problem) {
    int64_t extents[2 + AXES], strides[2 + AXES] = {0};
    problem_extents(problem, tensor, rank, extents);
    int64_t span = 0;
    for (int i = 0; i < rank + 2; i++) {
        if (extents[i] <= 1) continue; /* its stride is never used */
        strides[i] = argument->strides[i];
        span =
            saturating_add(span, saturating_multiply(abs64(max64(strides[i], -INT64_MAX)), extents[i] - 1));
    }
    if (span > MAX_ELEMENTS)
        return FAIL(CONVOY_INVALID, "the span of problem.%s_strides overflows the limit of 2^48 elements",
                    argument->name);
    problem_set_strides(problem, tensor, rank, strides);
    return CONVOY_OK;
}

static convoy_status read_layout(const struct argument *argument, int rank, enum tensor tensor,
                                 struct problem *problem) {
    if (argument->layout == CONVOY_CHANNELS_FIRST || argument->layout == CONVOY_CHANNELS_LAST) {
        problem_set_layout(problem, tensor, (enum convoy_layout)argument->layout);
        return CONVOY_OK;
    }
    if (argument->layout != CONVOY_STRIDED)
        return FAIL(CONVOY_INVALID,
                    "problem.%s_layout is %d, but must be CONVOY_CHANNELS_FIRST, CONVOY_CHANNELS_LAST or "
                    "CONVOY_STRIDED",
                    argument->name, argument->layout);
    const convoy_status status = read_strides(argument, rank, tensor, problem);
    if (status != CONVOY_OK || tensor != problem_result(problem)) return status;

    const struct view view = view_of(problem, tensor);
    const enum overlap overlap = view_overlap(&view);
    if (overlap == OVERLAP_FOUND)
        return FAIL(CONVOY_INVALID, "problem.%s_strides makes elements of the result overlap",
                    argument->name);
    if (overlap == OVERLAP_UNDECIDED)
        return FAIL(CONVOY_UNSUPPORTED,
                    "problem.%s_strides interleaves the result's axes too finely to rule out an overlap",
                    argument->name);
    return CONVOY_OK;
}

static void read_pass(const convoy_problem *layer, struct problem *problem) {
    problem->pass = (enum convoy_pass)layer->pass;
    if (layer->transposed && layer->pass != CONVOY_BACKWARD_FILTER)
        problem->pass = layer->pass == CONVOY_FORWARD ? CONVOY_BACKWARD_DATA : CONVOY_FORWARD;
    if (layer->has_bias && layer->pass != CONVOY_BACKWARD_DATA)
        problem->bias = layer->transposed ? BIAS_ON_X : BIAS_ON_Y;
    problem->activation = (enum convoy_activation)layer->activation;
    problem->has_scale = layer->has_scale != 0;
    problem->has_residual = layer->has_residual != 0;
    problem->leaky_slope = layer->activation == CONVOY_LEAKY_RELU ? layer->leaky_slope : 0;
}

convoy_status problem_from_public(const convoy_problem *layer, struct problem *problem) {
    convoy_status status = check_kinds(layer);
    if (status == CONVOY_OK) status = check_numbers(layer);
    if (status != CONVOY_OK) return status;

    *problem = (struct problem){.batch = layer->batch};
    read_pass(layer, problem);
    status = types_from_public(layer, problem);
    if (status == CONVOY_OK) status = read_channels(layer, problem);
    const int rank = layer->spatial_rank;
    for (int a = 0; a < AXES && status == CONVOY_OK; a++) {
        problem->axes[a] = (struct axis){.in = 1, .out = 1, .taps = 1, .stride = 1, .dilation = 1};
        if (a >= AXES - rank) status = read_axis(layer, a - (AXES - rank), &problem->axes[a]);
    }

    const struct argument x = {"x", layer->x_layout, layer->x_strides};
    const struct argument y = {"y", layer->y_layout, layer->y_strides};
    const struct argument arguments[TENSORS] = {[TENSOR_X] = layer->transposed ? y : x,
                                                [TENSOR_W] = {"w", layer->w_layout, layer->w_strides},
                                                [TENSOR_Y] = layer->transposed ? x : y};
    for (enum tensor t = 0; t < TENSORS && status == CONVOY_OK; t++)
        status = check_elements(problem, t, arguments[t].name);
    if (status == CONVOY_OK) status = check_products(problem);
    for (enum tensor t = 0; t < TENSORS && status == CONVOY_OK; t++)
        status = read_layout(&arguments[t], rank, t, problem);
    if (status != CONVOY_OK || problem_offsets_fit(problem)) return status;
    return FAIL(CONVOY_INVALID, "problem.stride, dilation or pad_begin is so large that an offset overflows");
}

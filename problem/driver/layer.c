#include "problem/driver/layer.h"

#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "problem/view.h"

#define SPELLED(field) driver_flag_spelling(field).text

/* PyTorch's and ONNX's. */
#define DEFAULT_LEAKY_SLOPE 0.01

struct driver_values driver_default_values(void) {
    struct driver_values values = {.leaky_slope = DEFAULT_LEAKY_SLOPE};
    for (int field = 0; field < FIELDS; field++) values.of[field] = driver_flags[field].fallback;
    return values;
}

bool driver_field_is_used(const struct driver_values *values, int field) {
    if (field < FIELD_IN_SIZE || field >= FIELD_LAYOUT) return true;
    if (field >= FIELD_OUTPUT_PADDING && !values->of[FIELD_TRANSPOSED]) return false;
    return (field - FIELD_IN_SIZE) % AXES >= AXES - values->of[FIELD_RANK];
}

static convoy_status check_ranges(const struct driver_values *values) {
    for (int field = 0; field < FIELDS; field++) {
        const struct driver_flag *flag = &driver_flags[field];
        const int64_t value = values->of[field];
        if (!values->given[field] || flag->kind != FLAG_NUMBER || !driver_field_is_used(values, field))
            continue;
        if (value < flag->least)
            return FAIL(CONVOY_INVALID, "%s is %" PRId64 ", but must be at least %" PRId64, SPELLED(field),
                        value, flag->least);
        if (value > flag->most)
            return FAIL(CONVOY_INVALID, "%s is too large: it must be at most %" PRId64, SPELLED(field),
                        flag->most);
    }
    for (int field = FIELD_IN_SIZE + HEIGHT; field < FIELD_PAD; field += AXES)
        if (values->of[FIELD_RANK] == 1 && values->given[field] && values->of[field] != 1)
            return FAIL(CONVOY_INVALID, "%s must be 1 with --spatial_dim 1, whose one axis is the width",
                        SPELLED(field));
    return CONVOY_OK;
}

static convoy_status read_channels(const struct driver_values *values, convoy_problem *layer) {
    layer->groups = max64(values->of[FIELD_GROUPS], 1);
    layer->in_channels = values->of[FIELD_IN_CHANNELS];
    layer->out_channels = values->of[FIELD_OUT_CHANNELS];
    /* The logger takes -k from the filter's second axis, which for a transposed layer is one group's. */
    if (values->from_logger && layer->transposed)
        layer->out_channels = saturating_multiply(layer->out_channels, layer->groups);

    const bool in_divides = layer->in_channels % layer->groups == 0;
    if (in_divides && layer->out_channels % layer->groups == 0) return CONVOY_OK;
    const int field = in_divides ? FIELD_OUT_CHANNELS : FIELD_IN_CHANNELS;
    return FAIL(CONVOY_INVALID,
                "%s is %" PRId64 ", which the number of groups (-g %" PRId64 ") does not divide",
                SPELLED(field), values->of[field], layer->groups);
}

static int64_t window_of(const convoy_problem *layer, int i) {
    return saturating_add(saturating_multiply(layer->filter_size[i] - 1, layer->dilation[i]), 1);
}

/* Half of the padding with which TensorFlow scales a size by exactly the stride. */
static int64_t same_padding(const convoy_problem *layer, int i) {
    const int64_t rest = layer->transposed ? 0 : layer->in_size[i] % layer->stride[i];
    return max64(window_of(layer, i) - (rest ? rest : layer->stride[i]), 0) / 2;
}

static convoy_status check_output(const convoy_problem *layer, int i, int axis) {
    const int64_t padding = saturating_add(layer->pad_begin[i], layer->pad_end[i]);
    const int64_t window = window_of(layer, i);
    if (layer->transposed) {
        const int64_t reach = saturating_multiply(layer->in_size[i] - 1, layer->stride[i]);
        const int64_t positions = saturating_add(saturating_add(reach, window), layer->output_padding[i]);
        if (positions > padding) return CONVOY_OK;
        return FAIL(CONVOY_INVALID, "there is no output: %s %" PRId64 " removes all %" PRId64 " positions",
                    SPELLED(FIELD_PAD + axis), layer->pad_begin[i], positions);
    }
    const int64_t padded = saturating_add(layer->in_size[i], padding);
    if (padded >= window) return CONVOY_OK;
    return FAIL(CONVOY_INVALID,
                "there is no output: the filter (%s %" PRId64 ") spans %" PRId64
                ", but the input (%s %" PRId64 ") only %" PRId64 " with its padding",
                SPELLED(FIELD_FILTER_SIZE + axis), layer->filter_size[i], window,
                SPELLED(FIELD_IN_SIZE + axis), layer->in_size[i], padded);
}

static convoy_status read_axis(const struct driver_values *values, int i, convoy_problem *layer) {
    const int axis = AXES - layer->spatial_rank + i;
    layer->in_size[i] = values->of[FIELD_IN_SIZE + axis];
    layer->filter_size[i] = values->of[FIELD_FILTER_SIZE + axis];
    layer->stride[i] = values->of[FIELD_STRIDE + axis];
    layer->dilation[i] = values->of[FIELD_DILATION + axis];
    if (layer->transposed) layer->output_padding[i] = values->of[FIELD_OUTPUT_PADDING + axis];
    if (values->of[FIELD_PAD_MODE] == PAD_SAME) {
        layer->pad_begin[i] = layer->pad_end[i] = same_padding(layer, i);
    } else if (values->of[FIELD_PAD_MODE] == PAD_DEFAULT) {
        layer->pad_begin[i] = values->of[FIELD_PAD + axis];
        layer->pad_end[i] =
            values->of[(values->given[FIELD_PAD_END + axis] ? FIELD_PAD_END : FIELD_PAD) + axis];
    }
    return check_output(layer, i, axis);
}

static convoy_status read_layout(const struct driver_values *values, enum tensor tensor,
                                 convoy_problem *layer) {
    int32_t *const layouts[TENSORS] = {&layer->x_layout, &layer->w_layout, &layer->y_layout};
    int64_t *const strides[TENSORS] = {layer->x_strides, layer->w_strides, layer->y_strides};
    int64_t layout = values->of[FIELD_LAYOUT + tensor];
    if (layout == LAYOUT_BATCH_LAST) {
        const struct shape shape = layer_shape(layer, tensor);
        if (shape.rank == 0) return CONVOY_INVALID;
        dense_strides(shape.extent, shape.rank, 0, strides[tensor]);
        layout = CONVOY_STRIDED;
    } else if (layout == CONVOY_STRIDED) {
        const int64_t count = values->of[FIELD_STRIDES + tensor];
        if (count != layer->spatial_rank + 2)
            return FAIL(CONVOY_INVALID, "%s has %" PRId64 " numbers, but the tensor has %d axes",
                        SPELLED(FIELD_STRIDES + tensor), count, layer->spatial_rank + 2);
        memcpy(strides[tensor], values->strides[tensor], (size_t)count * sizeof(int64_t));
    }
    *layouts[tensor] = (int32_t)layout;
    return CONVOY_OK;
}

static bool lies_as(const struct problem *problem, enum tensor tensor, enum convoy_layout layout) {
    struct problem dense = *problem;
    problem_set_layout(&dense, tensor, layout);
    problem_normalize(&dense);
    return problem_equals(&dense, problem);
}

void layer_name_layouts(convoy_problem *layer) {
    int32_t *const layouts[TENSORS] = {&layer->x_layout, &layer->w_layout, &layer->y_layout};
    int64_t *const strides[TENSORS] = {layer->x_strides, layer->w_strides, layer->y_strides};
    struct problem problem;
    const bool has_strides =
        *layouts[0] == CONVOY_STRIDED || *layouts[1] == CONVOY_STRIDED || *layouts[2] == CONVOY_STRIDED;
    if (!has_strides || problem_from_public(layer, &problem) != CONVOY_OK) return;
    bool is_first[TENSORS], is_last[TENSORS], prefers_last = false;
    for (enum tensor t = 0; t < TENSORS; t++) {
        const enum tensor canonical = layer->transposed ? TENSOR_Y - t : t;
        is_first[t] = lies_as(&problem, canonical, CONVOY_CHANNELS_FIRST);
        is_last[t] = lies_as(&problem, canonical, CONVOY_CHANNELS_LAST);
        prefers_last |= is_last[t] && !is_first[t];
    }
    for (enum tensor t = 0; t < TENSORS; t++) {
        if (*layouts[t] != CONVOY_STRIDED || !(is_first[t] || is_last[t])) continue;
        *layouts[t] =
            is_last[t] && (prefers_last || !is_first[t]) ? CONVOY_CHANNELS_LAST : CONVOY_CHANNELS_FIRST;
        memset(strides[t], 0, sizeof layer->x_strides);
    }
}

static void read_epilogue(const struct driver_values *values, convoy_problem *layer) {
    layer->has_bias = values->of[FIELD_BIAS] != 0 && layer->pass != CONVOY_BACKWARD_DATA;
    layer->has_residual = (int32_t)values->of[FIELD_RESIDUAL];
    if (layer->pass != CONVOY_FORWARD) return;
    layer->has_scale = (int32_t)values->of[FIELD_SCALE];
    layer->activation = (int32_t)values->of[FIELD_ACTIVATION];
    if (layer->activation == CONVOY_LEAKY_RELU) layer->leaky_slope = values->leaky_slope;
}

/* `dtype` becomes x's type, and only a tensor of another type names its own, so that equal layers match. */
static void read_types(const struct driver_values *values, convoy_problem *layer) {
    int32_t types[TYPED_TENSORS];
    for (int t = 0; t < TYPED_TENSORS; t++)
        types[t] = values->given[FIELD_TENSOR_DTYPE + t] ? (int32_t)values->of[FIELD_TENSOR_DTYPE + t]
                                                         : default_dtype((int32_t)values->of[FIELD_DTYPE], t);
    layer->dtype = types[TENSOR_X];
    int32_t *const own[TYPED_TENSORS] = {&layer->x_dtype, &layer->w_dtype, &layer->y_dtype,
                                         &layer->bias_dtype};
    for (int t = TENSOR_W; t < (layer->has_bias ? TYPED_TENSORS : TENSORS); t++)
        if (types[t] != default_dtype(layer->dtype, t)) *own[t] = types[t];
    layer->has_w_zero = values->of[FIELD_W_ZERO] && dtype_is_byte(types[TENSOR_W]);
}

convoy_status driver_layer(const struct driver_values *values, enum convoy_pass pass, convoy_problem *layer) {
    convoy_status status = check_ranges(values);
    if (status != CONVOY_OK) return status;
    *layer = (convoy_problem){.size = sizeof *layer,
                              .pass = (int32_t)pass,
                              .spatial_rank = (int32_t)values->of[FIELD_RANK],
                              .transposed = (int32_t)values->of[FIELD_TRANSPOSED],
                              .batch = values->of[FIELD_BATCH]};
    read_epilogue(values, layer);
    read_types(values, layer);
    status = read_channels(values, layer);
    for (int i = 0; i < layer->spatial_rank && status == CONVOY_OK; i++) status = read_axis(values, i, layer);
    for (enum tensor t = 0; t < TENSORS && status == CONVOY_OK; t++) status = read_layout(values, t, layer);
    if (status == CONVOY_OK) layer_name_layouts(layer);
    return status;
}

struct shape layer_shape(const convoy_problem *layer, enum tensor tensor) {
    convoy_problem dense = *layer;
    dense.x_layout = dense.w_layout = dense.y_layout = CONVOY_CHANNELS_FIRST;
    struct problem problem;
    if (problem_from_public(&dense, &problem) != CONVOY_OK) return (struct shape){0};
    struct shape shape = {.rank = layer->spatial_rank + 2};
    if (layer->transposed && tensor != TENSOR_W) tensor = tensor == TENSOR_X ? TENSOR_Y : TENSOR_X;
    problem_extents(&problem, tensor, layer->spatial_rank, shape.extent);
    return shape;
}

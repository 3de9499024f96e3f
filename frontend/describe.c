#include "frontend/describe.h"

#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/text/decimal.h"
#include "problem/activation.h"

static void append_numbers(struct phrase *phrase, const int64_t *numbers, int count, const char *separator) {
    for (int i = 0; i < count; i++) phrase_append(phrase, "%s%" PRId64, i ? separator : "", numbers[i]);
}

/* Nothing if every axis has the usual value, and one number if they all have the same. */
static void append_setting(struct phrase *phrase, const char *label, const int64_t *values, int rank,
                           int64_t usual) {
    bool all_same = true;
    for (int i = 1; i < rank; i++) all_same &= values[i] == values[0];
    if (all_same && max64(values[0], usual) == usual) return;
    phrase_append(phrase, "%s", label);
    append_numbers(phrase, values, all_same ? 1 : rank, ",");
}

static void append_padding(struct phrase *phrase, const convoy_problem *layer) {
    const int rank = layer->spatial_rank;
    if (memcmp(layer->pad_begin, layer->pad_end, (size_t)rank * sizeof *layer->pad_end) == 0) {
        append_setting(phrase, " p", layer->pad_begin, rank, 0);
    } else {
        append_setting(phrase, " p", layer->pad_begin, rank, -1);
        append_setting(phrase, "+", layer->pad_end, rank, -1);
    }
}

static void append_layouts(struct phrase *phrase, const convoy_problem *layer) {
    static const char *const names[] = {
        [CONVOY_CHANNELS_FIRST] = "nchw", [CONVOY_CHANNELS_LAST] = "nhwc", [CONVOY_STRIDED] = "strided"};
    if (layer->x_layout != layer->w_layout || layer->x_layout != layer->y_layout)
        phrase_append(phrase, " %s/%s/%s", names[layer->x_layout], names[layer->w_layout],
                      names[layer->y_layout]);
    else if (layer->x_layout != CONVOY_CHANNELS_FIRST)
        phrase_append(phrase, " %s", names[layer->x_layout]);
}

static void append_types(struct phrase *phrase, const convoy_problem *layer) {
    const int32_t x = layer_dtype(layer, TENSOR_X);
    const int32_t w = layer_dtype(layer, TENSOR_W);
    const int32_t y = layer_dtype(layer, TENSOR_Y);
    if (x != w || y != default_dtype(x, TENSOR_Y))
        phrase_append(phrase, " %s/%s/%s", name_of(dtype_names, x), name_of(dtype_names, w),
                      name_of(dtype_names, y));
    else if (x != CONVOY_F32)
        phrase_append(phrase, " %s", name_of(dtype_names, x));
    if (layer->has_w_zero) phrase_append(phrase, " w-zero");
}

static void append_epilogue(struct phrase *phrase, const convoy_problem *layer) {
    if (layer->has_scale) phrase_append(phrase, " scale");
    if (layer->has_bias) phrase_append(phrase, " bias");
    if (layer->has_bias &&
        layer_dtype(layer, TYPED_BIAS) != default_dtype(layer_dtype(layer, TENSOR_X), TYPED_BIAS))
        phrase_append(phrase, ":%s", name_of(dtype_names, layer_dtype(layer, TYPED_BIAS)));
    if (layer->has_residual) phrase_append(phrase, " residual");
    if (layer->activation != CONVOY_IDENTITY)
        phrase_append(phrase, " %s", name_of(activation_names, layer->activation));
    if (layer->activation == CONVOY_LEAKY_RELU)
        phrase_append(phrase, ":%s", decimal_write(layer->leaky_slope).text);
}

struct phrase describe_layer(const convoy_problem *layer, bool constant_filter) {
    const int rank = layer->spatial_rank;
    struct phrase phrase = phrase_of("%" PRId64 "x%" PRId64 "x", layer->batch, layer->in_channels);
    append_numbers(&phrase, layer->in_size, rank, "x");
    phrase_append(&phrase, " k%" PRId64 " ", layer->out_channels);
    append_numbers(&phrase, layer->filter_size, rank, "x");
    append_setting(&phrase, " s", layer->stride, rank, 1);
    append_setting(&phrase, " d", layer->dilation, rank, 1);
    append_padding(&phrase, layer);
    append_setting(&phrase, " g", &layer->groups, 1, 1);
    if (layer->transposed) phrase_append(&phrase, " trans");
    append_setting(&phrase, " op", layer->output_padding, rank, 0);
    append_types(&phrase, layer);
    append_layouts(&phrase, layer);
    append_epilogue(&phrase, layer);
    if (constant_filter) phrase_append(&phrase, " const");
    if (layer->pass != CONVOY_FORWARD) phrase_append(&phrase, " %s", name_of(pass_names, layer->pass));
    return phrase;
}

struct phrase describe_tensor(const convoy_problem *layer, enum tensor tensor) {
    const struct shape shape = layer_shape(layer, tensor);
    struct phrase phrase = {""};
    append_numbers(&phrase, shape.extent, shape.rank, "x");
    return phrase;
}

struct phrase describe_device_key(struct device_key device) {
    return phrase_of("%s %s x%" PRId64 " %s", device.backend, device.architecture, device.units,
                     device.model);
}

double layer_operations(const convoy_problem *layer) {
    struct problem problem;
    return problem_from_public(layer, &problem) == CONVOY_OK ? 2 * problem_products(&problem) : 0;
}

double gigaflops(double operations, double seconds) { return seconds > 0 ? operations / seconds / 1e9 : 0; }

/* Convolutions and matrix products, in floating point and in 8 bits. */
#include <stdlib.h>
#include <string.h>

#include "onnx/operators/operators.h"

/* The products of two differences of bytes that an i32 is sure to hold the sum of. */
enum { MOST_INTEGER_TERMS = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

/* ---- Attributes ---- */

static void read_each_axis(struct builder *builder, const char *name, int count, int64_t least,
                           int64_t *values) {
    const struct onnx_list list = known_list(builder, name, -1);
    if (!require(builder, list.count == 0 || list.count == count, "%s does not have %d values", name, count))
        return;
    for (int a = 0; a < count; a++) {
        values[a] = list.count ? list.of[a] : least;
        if (!require(builder, values[a] >= least && values[a] <= 1 << 30, "%s is out of range", name))
            values[a] = least;
    }
}

void read_sliding(struct builder *builder, int rank, convoy_node *node) {
    if (!require(builder, rank >= 1 && rank <= 3, "it has %d spatial axes, and not 1 to 3", rank)) return;
    int64_t pads[6] = {0};
    node->rank = rank;
    read_each_axis(builder, "kernel_shape", rank, 1, node->window);
    read_each_axis(builder, "strides", rank, 1, node->stride);
    read_each_axis(builder, "dilations", rank, 1, node->dilation);
    read_each_axis(builder, "output_padding", rank, 0, node->output_padding);
    read_each_axis(builder, "pads", 2 * rank, 0, pads);
    const char *rule = onnx_text(builder->node, "auto_pad", "NOTSET");
    if (strcmp(rule, "NOTSET") == 0) {
        memcpy(node->pad_begin, pads, (size_t)rank * sizeof *pads);
        memcpy(node->pad_end, pads + rank, (size_t)rank * sizeof *pads);
    } else if (strcmp(rule, "SAME_UPPER") == 0) {
        node->mode = CONVOY_PADDING_SAME_UPPER;
    } else if (strcmp(rule, "SAME_LOWER") == 0) {
        node->mode = CONVOY_PADDING_SAME_LOWER;
    } else {
        (void)require(builder, strcmp(rule, "VALID") == 0, "auto_pad is \"%s\"", rule);
    }
}

/* `w` is the index of the filter. */
static convoy_node convolution_node(struct builder *builder, int w) {
    convoy_node node = NODE(CONVOLUTION, .groups = onnx_integer(builder->node, "group", 1));
    const int taps = known_list(builder, "kernel_shape", -1).count;
    read_sliding(builder, taps ? taps : known_rank(builder, w) - 2, &node);
    (void)require(builder, node.groups > 0, "group is not positive");
    for (int a = 0; node.mode && a < node.rank && !onnx_is(builder->node, "ConvTranspose"); a++)
        if (node.stride[a] > 2) /* the runtime would move the image by half of that */
            (void)require(builder, known_extent(builder, w, 2 + a) >= node.stride[a] - 1,
                          "its padding could be negative");
    return node;
}

/* What a transposed layer crops does not depend on the image, unless the result's shape is given. */
static void crop_to_shape(struct builder *builder, convoy_node *node) {
    const struct onnx_list shape = known_list(builder, "output_shape", -1);
    if (!require(builder, shape.count == 0 || shape.count == node->rank, "output_shape has the wrong length"))
        return;
    for (int a = 0; (shape.count || node->mode) && a < node->rank; a++) {
        const int64_t taps = known_extent(builder, 1, 2 + a),
                      pixels = shape.count ? certain_extent(builder, 0, 2 + a) : 1;
        const int64_t wanted = shape.count ? shape.of[a] : node->stride[a];
        if (!require(builder, (taps | pixels | wanted) >> 30 == 0, "its sizes are out of range")) return;
        const int64_t crop = (pixels - 1) * node->stride[a] + (taps - 1) * node->dilation[a] + 1 +
                             node->output_padding[a] - wanted;
        (void)require(builder, crop >= 0, "its result would need negative padding");
        node->pad_begin[a] = node->mode == CONVOY_PADDING_SAME_UPPER ? crop / 2 : crop - crop / 2;
        node->pad_end[a] = crop - node->pad_begin[a];
    }
    node->mode = CONVOY_PADDING_GIVEN;
}

/* ---- 8 bits ---- */

static bool is_byte(struct tensor tensor) { return tensor.dtype == CONVOY_U8 || tensor.dtype == CONVOY_I8; }

/* A vector of w's type, or 0 if it would hold only zeros. */
static int32_t add_filter_zeros(struct builder *builder, struct tensor w, int64_t channels) {
    if (!w.zero || !require(builder, w.zero->constant, "the filter's zero point is no constant")) return 0;
    const int64_t count = onnx_count(&w.zero->shape);
    (void)require(builder, count == 1 || count == channels, "the filter's zero points do not fit it");
    uint8_t *zeros = room_for(builder, channels, 1), any = 0;
    for (int64_t c = 0; zeros && c < channels; c++)
        any |= zeros[c] = (uint8_t)(int)onnx_element(w.zero, c % count);
    const convoy_node node =
        NODE(CONSTANT, .dtype = w.dtype, .values = zeros, .rank = 1, .shape = {channels});
    const int32_t number = any ? add_node(builder, node, NULL, 0) : 0;
    free(zeros);
    return number;
}

static int32_t add_integer_sums(struct builder *builder, convoy_node node, struct tensor x, struct tensor w,
                                int64_t channels, int32_t bias) {
    const int32_t x_zero = tensor_of(builder, x.zero).number, w_zero = add_filter_zeros(builder, w, channels);
    return ADD_NODE(builder, node, x.number, w.number, bias, x_zero, w_zero);
}

/* In f32. The bias counts in the units of the sums. */
static int32_t add_scaled_sums(struct builder *builder, convoy_node node, struct tensor x, struct tensor w,
                               int64_t channels, int32_t bias) {
    const int64_t count = onnx_count(&w.scale->shape);
    (void)require(builder, count == 1 || count == channels, "the filter's scales do not fit it");
    node.dtype = CONVOY_F32;
    const int32_t sums = add_integer_sums(builder, node, x, w, channels, bias);
    float *scales = room_for(builder, count, sizeof *scales);
    for (int64_t c = 0; scales && c < count; c++)
        scales[c] = (float)(onnx_element(x.scale, 0) * onnx_element(w.scale, c));
    const int32_t scale = add_floats(builder, scales, count, node.rank);
    free(scales);
    return ADD_NODE(builder, NODE(MULTIPLY, .dtype = CONVOY_F32), sums, scale);
}

/* Whether a floating layer's first two inputs come from integers that can stand in for them. */
static bool can_use_integers(const struct builder *builder, struct tensor x, struct tensor w,
                             int channel_axis) {
    const struct onnx_shape *shape = &builder->node->inputs[1]->shape;
    const int64_t weights = onnx_count(shape);
    return is_per_tensor(x) && is_byte(x) && w.scale && is_byte(w) &&
           (is_per_tensor(w) || w.axis == channel_axis) && weights > 0 && shape->rank > channel_axis &&
           weights / shape->of[channel_axis] <= MOST_INTEGER_TERMS;
}

static void translate_quantized_convolution(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct tensor x = quantized_input(builder, 0, 1), w = quantized_input(builder, 3, 0);
    const convoy_node node = convolution_node(builder, 3);
    const int64_t channels = known_extent(builder, 3, 0);
    const int32_t given = input(builder, 8),
                  bias = given ? ADD_NODE(builder, NODE(CAST, .dtype = CONVOY_F32), given) : 0;
    if (require(builder, is_per_tensor(x), "x has several scales"))
        give_quantized(builder, add_scaled_sums(builder, node, x, w, channels, bias), 6);
}

static void translate_integer_convolution(struct builder *builder, int32_t variant) {
    (void)variant;
    struct tensor x = tensor_of(builder, builder->node->inputs[0]),
                  w = tensor_of(builder, builder->node->inputs[1]);
    x.zero = onnx_input(builder->node, 2);
    w.zero = onnx_input(builder->node, 3);
    const convoy_node node = convolution_node(builder, 1);
    give(builder, add_integer_sums(builder, node, x, w, w.zero ? known_extent(builder, 1, 0) : 0, 0));
}

/* ---- Floating point ---- */

static void translate_convolution(struct builder *builder, int32_t is_transposed) {
    const struct tensor x = tensor_of(builder, builder->node->inputs[0]),
                        w = tensor_of(builder, builder->node->inputs[1]);
    const int32_t bias = input(builder, 2);
    convoy_node node = convolution_node(builder, 1);
    node.transposed = is_transposed;
    if (is_transposed) crop_to_shape(builder, &node);
    if (!is_transposed && can_use_integers(builder, x, w, 0)) {
        const int32_t sums = add_scaled_sums(builder, node, x, w, known_extent(builder, 1, 0), 0);
        give(builder, bias ? ADD_NODE(builder, NODE(SCALE_SHIFT), sums, 0, bias) : sums);
        return;
    }
    const int32_t image = node_for(builder, x), filter = node_for(builder, w);
    give(builder, ADD_NODE(builder, node, image, filter, bias));
}

static int32_t add_swapped(struct builder *builder, int32_t matrix, int32_t dtype) {
    return ADD_NODE(builder, NODE(TRANSPOSE, .dtype = dtype, .rank = 2, .order = {1, 0}), matrix);
}

static int32_t add_times(struct builder *builder, int32_t x, const char *attribute) {
    const double factor = onnx_number(builder->node, attribute, 1);
    return factor == 1 ? x : ADD_NODE(builder, NODE(MULTIPLY), x, add_number(builder, factor));
}

/* Gemm, and MatMul, which is one with none of its attributes. */
static void translate_product(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_node *node = builder->node;
    const int rank = known_rank(builder, 0), channel_axis = !onnx_integer(node, "transB", 0);
    (void)require(builder, known_rank(builder, 1) == 2, "its second input is not one matrix");
    (void)require(builder, rank >= 1 && rank <= 5, "its first input has %d axes", rank);
    struct tensor x = tensor_of(builder, node->inputs[0]), w = tensor_of(builder, node->inputs[1]);
    const bool uses_integers = can_use_integers(builder, x, w, channel_axis);
    if (!uses_integers) {
        x = (struct tensor){.number = node_for(builder, x)};
        w = (struct tensor){.number = node_for(builder, w)};
    }
    if (onnx_integer(node, "transA", 0)) x.number = add_swapped(builder, x.number, x.dtype);
    if (channel_axis == 1) w.number = add_swapped(builder, w.number, w.dtype);
    const int32_t product = uses_integers ? add_scaled_sums(builder, NODE(MATRIX_PRODUCT), x, w,
                                                            known_extent(builder, 1, channel_axis), 0)
                                          : ADD_NODE(builder, NODE(MATRIX_PRODUCT), x.number, w.number);
    const int32_t scaled = add_times(builder, product, "alpha");
    const int32_t addend = onnx_number(node, "beta", 1) == 0 ? 0 : input(builder, 2);
    give(builder, addend ? ADD_NODE(builder, NODE(ADD), scaled, add_times(builder, addend, "beta")) : scaled);
}

const struct onnx_operator layer_operators[] = {
    {"Conv", translate_convolution, false, 2, 3, SLIDING_ATTRIBUTES "group "},
    {"ConvTranspose", translate_convolution, true, 2, 3,
     SLIDING_ATTRIBUTES "group output_padding output_shape "},
    {"ConvInteger", translate_integer_convolution, 0, 2, 4, SLIDING_ATTRIBUTES "group "},
    {"QLinearConv", translate_quantized_convolution, 0, 8, 9, SLIDING_ATTRIBUTES "group "},
    {"Gemm", translate_product, 0, 2, 3, "alpha beta transA transB "},
    {"MatMul", translate_product, 0, 2, 2, ""},
    {0},
};

/* Pools, means, padding and resizing. */
#include <math.h>
#include <string.h>

#include "onnx/operators/operators.h"

/* ---- Pools ---- */

/* ONNX does not say what a window gives that meets only padding, nor how VALID rounds up. Its tests and its
 * runtime differ on whether an average counts what lies past the padding, and on SAME with a dilation. */
static void read_window(struct builder *builder, convoy_node *node) {
    read_sliding(builder, known_list(builder, "kernel_shape", -1).count, node);
    const bool rounds_up = !node->mode && onnx_integer(builder->node, "ceil_mode", 0);
    node->rounding = rounds_up ? CONVOY_ROUND_UP : CONVOY_ROUND_TO_ZERO;
    node->counts_padding = onnx_integer(builder->node, "count_include_pad", 0) != 0;
    (void)require(builder, !rounds_up || strcmp(onnx_text(builder->node, "auto_pad", ""), "VALID") != 0,
                  "it has both ceil_mode and VALID");
    (void)require(builder, !rounds_up || !node->counts_padding,
                  "it has both ceil_mode and count_include_pad");
    for (int a = 0; a < node->rank; a++) {
        const int64_t padding = node->pad_begin[a] > node->pad_end[a] ? node->pad_begin[a] : node->pad_end[a];
        const bool may_straddle = node->dilation[a] > 1 && (padding > 0 || node->mode);
        (void)require(builder,
                      padding < node->window[a] &&
                          (!may_straddle || known_extent(builder, 0, 2 + a) >= node->dilation[a]),
                      "a window could meet only padding");
        (void)require(builder, !node->mode || node->window[a] >= node->stride[a],
                      "its padding could be negative");
        (void)require(builder, !node->mode || node->dilation[a] == 1, "it has both SAME and a dilation");
    }
}

int32_t add_pool(struct builder *builder, int32_t operation, int32_t x, int32_t dtype) {
    convoy_node node = {.operation = operation, .dtype = dtype};
    const int rank = builder->node->inputs[0]->shape.rank;
    (void)require(builder, rank == ONNX_UNKNOWN || rank > 2, "its input has no spatial axis");
    if (operation == CONVOY_OP_MAX_POOL || operation == CONVOY_OP_AVERAGE_POOL) read_window(builder, &node);
    return ADD_NODE(builder, node, x);
}

/* A scale is positive, so the greatest integer is the greatest value. */
static void translate_maximum(struct builder *builder, int32_t operation) {
    struct tensor x = movable_input(builder);
    x.number = add_pool(builder, operation, x.number, x.dtype);
    give_tensor(builder, 0, x);
}

static void translate_average(struct builder *builder, int32_t operation) {
    give(builder, add_pool(builder, operation, input(builder, 0), 0));
}

/* Over all axes but two, which a transposition makes the batch and the channels. */
static void translate_mean(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_list axes = known_list(builder, "axes", 1);
    convoy_node there = NODE(TRANSPOSE, .rank = known_rank(builder, 0)), back = there;
    unsigned reduced = 0;
    for (int i = 0; i < axes.count; i++) reduced |= 1U << checked_axis(builder, axes.of[i], there.rank);
    if (!require(builder, reduced && there.rank - __builtin_popcount(reduced) == 2,
                 "it does not keep just two axes"))
        return;
    for (int a = 0, kept = 0, dropped = 2; a < there.rank; a++) {
        back.order[a] = reduced >> a & 1 ? dropped++ : kept++;
        there.order[back.order[a]] = a;
    }
    const int32_t mean =
        ADD_NODE(builder, NODE(GLOBAL_AVERAGE_POOL), ADD_NODE(builder, there, input(builder, 0)));
    give(builder,
         ADD_NODE(builder, onnx_integer(builder->node, "keepdims", 1) ? back : NODE(RESHAPE, .rank = 2),
                  mean));
}

/* ---- Padding and resizing ---- */

/* The place of a word in a list that ends with null. */
static int32_t choice_of(struct builder *builder, const char *attribute, const char *const *words) {
    const char *word = onnx_text(builder->node, attribute, words[0]);
    int32_t place = 0;
    while (words[place] && strcmp(words[place], word) != 0) place++;
    return require(builder, words[place], "%s is \"%s\"", attribute, word) ? place : 0;
}

#define CHOICE(builder, attribute, ...) \
    choice_of(builder, attribute, (const char *const[]){__VA_ARGS__, NULL})

/* The axes that `count` values are for, counted from the start, with the rank. Without a list they are all.
 */
static int read_axes(struct builder *builder, int input, int count, struct onnx_list *axes) {
    *axes = known_list(builder, "axes", input);
    const int rank = axes->count ? known_rank(builder, 0) : count;
    (void)require(builder, rank >= 3 && rank <= 5, "its input is no image");
    if (!require(builder, axes->count == 0 || axes->count == count, "its lists differ in length")) return 0;
    for (int i = 0; i < count; i++) axes->of[i] = axes->count ? checked_axis(builder, axes->of[i], rank) : i;
    return rank;
}

static void translate_padding(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_list pads = known_list(builder, "pads", 1);
    const struct onnx_shape *shape = &builder->node->inputs[0]->shape;
    struct onnx_list axes;
    convoy_node node = NODE(PAD, .mode = CHOICE(builder, "mode", "constant", "reflect", "edge", "wrap"),
                            .alpha = known_number(builder, 2, onnx_number(builder->node, "value", 0)));
    node.rank = read_axes(builder, 3, pads.count / 2, &axes) - 2;
    for (int i = 0; i < pads.count / 2 && builder->status == CONVOY_OK; i++) {
        const int64_t begin = pads.of[i], end = pads.of[pads.count / 2 + i], most = begin > end ? begin : end;
        const int axis = (int)axes.of[i];
        if (!(begin | end) || !require(builder, axis >= 2, "it pads the batch or the channels")) continue;
        (void)require(builder, (begin | end) >= 0, "it crops");
        if (node.mode == CONVOY_PAD_WRAP ||
            (node.mode == CONVOY_PAD_REFLECT && shape->rank > axis && shape->of[axis] > 0))
            (void)require(builder, most < known_extent(builder, 0, axis), "it repeats the whole image");
        node.pad_begin[axis - 2] = begin;
        node.pad_end[axis - 2] = end;
    }
    give(builder, ADD_NODE(builder, node, input(builder, 0)));
}

enum transformation { HALF_PIXEL, PYTORCH_HALF_PIXEL, ASYMMETRIC, ALIGN_CORNERS };
enum rounding { PREFER_FLOOR, PREFER_CEIL, FLOOR };

/* Ties and the rounding of a coordinate can move a whole pixel, so the nearest one is taken only where the
 * rule comes to repeating each. A scale is NaN if it depends on the image, and `size` is 0 unless it is
 * given. */
static void check_axis(struct builder *builder, int32_t mode, enum transformation transformation,
                       double scale, int64_t size) {
    const bool is_whole = scale >= 1 && scale == floor(scale);
    if (mode == CONVOY_RESIZE_LINEAR) {
        (void)require(builder, transformation != PYTORCH_HALF_PIXEL || scale >= 1 || size > 1,
                      "its result could be one pixel");
        (void)require(builder, transformation != ALIGN_CORNERS || is_whole || size > 0,
                      "its scale is no whole number");
        /* The runtime rounds the size in f32, and only copies an image whose size stays. */
        (void)require(
            builder, is_whole || size > 0 || (16 * scale == floor(16 * scale) && (scale < 1 || scale >= 1.5)),
            "its result depends on how its size is rounded");
        return;
    }
    const int32_t rounding =
        CHOICE(builder, "nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor");
    const bool repeats = transformation == ASYMMETRIC
                             ? rounding == FLOOR || (rounding == PREFER_FLOOR && scale == 2)
                             : transformation != ALIGN_CORNERS && rounding != FLOOR;
    (void)require(builder, scale == 1 || (is_whole && repeats), "it does not just repeat each pixel");
}

static void translate_resizing(struct builder *builder, int32_t variant) {
    (void)variant;
    const struct onnx_node *node = builder->node;
    const struct onnx_value *scales = onnx_input(node, 2);
    const struct onnx_shape *shape = &node->inputs[0]->shape;
    const struct onnx_list sizes = known_list(builder, "sizes", 3);
    (void)require(builder, !onnx_integer(node, "antialias", 0), "it filters against aliasing");
    (void)CHOICE(builder, "keep_aspect_ratio_policy", "stretch");
    const enum transformation transformation =
        (enum transformation)CHOICE(builder, "coordinate_transformation_mode", "half_pixel",
                                    "pytorch_half_pixel", "asymmetric", "align_corners");
    convoy_node resize =
        NODE(RESIZE, .mode = CHOICE(builder, "mode", "nearest", "linear"), .scales = {1, 1, 1});
    const bool is_linear = resize.mode == CONVOY_RESIZE_LINEAR;
    resize.coordinates = is_linear && transformation == ASYMMETRIC      ? CONVOY_ASYMMETRIC
                         : is_linear && transformation == ALIGN_CORNERS ? CONVOY_ALIGN_CORNERS
                                                                        : CONVOY_HALF_PIXEL;
    const int64_t count = sizes.count                  ? sizes.count
                          : scales && scales->constant ? onnx_count(&scales->shape)
                                                       : 0;
    if (!require(builder, count > 0 && count <= ONNX_MOST_AXES, "it has no constant scales or sizes")) return;
    struct onnx_list axes;
    const int rank = read_axes(builder, -1, (int)count, &axes);
    for (int i = 0; i < count && builder->status == CONVOY_OK; i++) {
        const int axis = (int)axes.of[i];
        const int64_t size = sizes.count ? sizes.of[i] : 0,
                      extent =
                          shape->rank == rank && (axis < 2 || is_certain(builder, 0)) ? shape->of[axis] : 0;
        const double scale = !sizes.count ? onnx_element(scales, i)
                             : extent > 0 ? (double)size / (double)extent
                                          : NAN;
        (void)require(builder, sizes.count ? size > 0 : scale > 0, "its result is empty");
        if (axis < 2) {
            (void)require(builder, scale == 1, "it could resize the batch or the channels");
            continue;
        }
        check_axis(builder, resize.mode, transformation, scale, size);
        resize.shape[axis - 2] = size;
        resize.scales[axis - 2] = size ? 0 : scale;
    }
    resize.rank = sizes.count ? rank - 2 : 0;
    for (int a = 0; a < resize.rank; a++)
        (void)require(builder, resize.shape[a], "it has sizes for only some axes");
    give(builder, ADD_NODE(builder, resize, input(builder, 0)));
}

const struct onnx_operator pixel_operators[] = {
    {"MaxPool", translate_maximum, CONVOY_OP_MAX_POOL, 1, 1, SLIDING_ATTRIBUTES "ceil_mode storage_order "},
    {"GlobalMaxPool", translate_maximum, CONVOY_OP_GLOBAL_MAX_POOL, 1, 1, ""},
    {"AveragePool", translate_average, CONVOY_OP_AVERAGE_POOL, 1, 1,
     SLIDING_ATTRIBUTES "ceil_mode count_include_pad "},
    {"GlobalAveragePool", translate_average, CONVOY_OP_GLOBAL_AVERAGE_POOL, 1, 1, ""},
    {"ReduceMean", translate_mean, 0, 1, 2, "axes keepdims noop_with_empty_axes "},
    {"Pad", translate_padding, 0, 1, 4, "mode pads value "},
    {"Resize", translate_resizing, 0, 1, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode "},
    {0},
};

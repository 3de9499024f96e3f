#include "test/solvers/support/layers.h"

#include <stdbool.h>

#include "base/arithmetic.h"
#include "base/element.h"

enum { MOST_PRODUCTS = 1500000, MOST_ELEMENTS = 60000 };

int64_t draw(uint64_t *seed, int64_t low, int64_t high) {
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return low + (int64_t)((*seed >> 33) % (uint64_t)(high - low + 1));
}

static bool one_in(uint64_t *seed, int64_t count) { return draw(seed, 1, count) == 1; }

convoy_problem plain_layer(struct plain plain) {
    return (convoy_problem){.size = sizeof(convoy_problem),
                            .dtype = CONVOY_F32,
                            .spatial_rank = 2,
                            .batch = plain.batch,
                            .groups = plain.groups,
                            .in_channels = plain.groups * plain.in,
                            .out_channels = plain.groups * plain.out,
                            .in_size = {plain.height, plain.width},
                            .filter_size = {plain.filter, plain.filter},
                            .stride = {plain.stride, plain.stride},
                            .pad_begin = {plain.pad, plain.pad},
                            .pad_end = {plain.pad, plain.pad},
                            .x_layout = CONVOY_CHANNELS_LAST,
                            .w_layout = CONVOY_CHANNELS_LAST,
                            .y_layout = CONVOY_CHANNELS_LAST,
                            .has_bias = 1};
}

convoy_problem line_layer(struct plain plain) {
    convoy_problem layer = plain_layer(plain);
    layer.spatial_rank = 1;
    layer.in_size[0] = plain.width;
    return layer;
}

convoy_problem volume_layer(struct plain plain, int64_t depth) {
    convoy_problem layer = plain_layer(plain);
    layer.spatial_rank = 3;
    layer.in_size[0] = depth;
    layer.in_size[1] = plain.height;
    layer.in_size[2] = plain.width;
    layer.filter_size[2] = plain.filter;
    layer.stride[2] = plain.stride;
    layer.pad_begin[2] = layer.pad_end[2] = plain.pad;
    return layer;
}

convoy_problem in_pass(convoy_problem layer, enum convoy_pass pass) {
    layer.pass = (int32_t)pass;
    if (pass != CONVOY_FORWARD) {
        layer.activation = CONVOY_IDENTITY;
        layer.has_scale = 0;
    }
    return layer;
}

convoy_problem in_layout(convoy_problem layer, enum convoy_layout layout) {
    layer.x_layout = layer.w_layout = layer.y_layout = (int32_t)layout;
    return layer;
}

int mix_count(enum convoy_pass pass) {
    return pass == CONVOY_FORWARD ? 14 : pass == CONVOY_BACKWARD_DATA ? 16 : 18;
}

convoy_problem in_mix(convoy_problem layer, int index) {
    /* After f32 and f64, each row serves f16 and then bf16. It says which of x, w, y and the bias are f32. */
    static const bool shared[][ROLES + 1] = {{0, 0, 0, 0}, {0, 0, 0, 1}, {0, 0, 1, 0},
                                             {0, 0, 1, 1}, {1, 0, 1, 0}, {1, 0, 1, 1}};
    static const bool wide_x[] = {1, 0, 0, 0};
    static const bool wide_w[][ROLES + 1] = {{0, 1, 0, 0}, {0, 1, 0, 1}};
    if (index < 2) return in_dtype(layer, index == 0 ? CONVOY_F32 : CONVOY_F64);
    const size_t row = (size_t)index / 2 - 1;
    const bool *is_wide = row < COUNT_OF(shared)               ? shared[row]
                          : layer.pass == CONVOY_BACKWARD_DATA ? wide_x
                                                               : wide_w[row - COUNT_OF(shared)];
    layer = in_dtype(layer, index % 2 ? CONVOY_BF16 : CONVOY_F16);
    int32_t *const types[] = {&layer.x_dtype, &layer.w_dtype, &layer.y_dtype, &layer.bias_dtype};
    for (size_t t = 0; t < COUNT_OF(types); t++)
        if (is_wide[t]) *types[t] = CONVOY_F32;
    return layer;
}

convoy_problem in_integer_mix(convoy_problem layer, int index) {
    static const int32_t results[] = {0, CONVOY_F32, CONVOY_I8, CONVOY_U8};
    layer = in_dtype(layer, index & 1 ? CONVOY_U8 : CONVOY_I8);
    layer.w_dtype = index & 2 ? CONVOY_U8 : CONVOY_I8;
    layer.y_dtype = results[index >> 2 & 3];
    layer.bias_dtype = index & 16 ? CONVOY_F32 : 0;
    layer.has_w_zero = index >> 5 & 1;
    return layer;
}

convoy_problem in_dtype(convoy_problem layer, enum convoy_dtype dtype) {
    layer.dtype = (int32_t)dtype;
    layer.x_dtype = layer.w_dtype = layer.y_dtype = layer.bias_dtype = 0;
    return layer;
}

convoy_problem with_whole_epilogue(convoy_problem layer, enum convoy_activation activation) {
    layer.has_scale = layer.has_bias = layer.has_residual = 1;
    layer.activation = (int32_t)activation;
    layer.leaky_slope = 0.3;
    return in_pass(layer, (enum convoy_pass)layer.pass);
}

convoy_problem typical_layer(int index) {
    enum { DILATED = 6, TRANSPOSED, CHANNELS_FIRST };
    static const struct plain layers[TYPICAL_LAYERS] = {{2, 1, 12, 20, 7, 9, 3, 1, 1},
                                                        {2, 19, 1, 1, 7, 9, 3, 1, 1},
                                                        {2, 11, 1, 1, 7, 9, 3, 2, 1},
                                                        {2, 5, 4, 4, 7, 9, 3, 1, 1},
                                                        {2, 1, 3, 20, 11, 13, 5, 2, 2},
                                                        {2, 1, 20, 3, 7, 9, 1, 1, 0},
                                                        [DILATED] = {2, 1, 6, 10, 7, 9, 3, 1, 2},
                                                        [TRANSPOSED] = {2, 1, 6, 10, 5, 7, 4, 2, 1},
                                                        [CHANNELS_FIRST] = {2, 1, 6, 10, 7, 9, 3, 1, 1},
                                                        {2, 1, 2, 3, 7, 9, 8, 1, 3}};
    convoy_problem layer = plain_layer(layers[index]);
    layer.dilation[0] = layer.dilation[1] = index == DILATED ? 2 : 1;
    layer.transposed = index == TRANSPOSED;
    return index == CHANNELS_FIRST ? in_layout(layer, CONVOY_CHANNELS_FIRST) : layer;
}

/* Each kind is some solver's own ground. */
static void draw_channels(uint64_t *seed, convoy_problem *layer) {
    static const struct {
        int64_t groups[2], in[2], out[2];
    } kinds[] = {
        {{1, 1}, {4, 40}, {4, 80}}, {{1, 1}, {4, 24}, {4, 24}},   {{2, 5}, {1, 20}, {1, 40}},
        {{1, 70}, {1, 1}, {1, 1}},  {{2, 9}, {1, 1}, {2, 3}},     {{1, 1}, {1, 4}, {5, 70}},
        {{1, 2}, {5, 70}, {1, 7}},  {{1, 1}, {250, 600}, {4, 9}}, {{2, 19}, {0, 0}, {0, 0}},
    };
    const size_t kind = (size_t)draw(seed, 0, COUNT_OF(kinds) - 1);
    const int64_t small_group = INT64_C(1) << draw(seed, 1, 4);
    const int64_t in = draw(seed, kinds[kind].in[0], kinds[kind].in[1]);
    const int64_t out = draw(seed, kinds[kind].out[0], kinds[kind].out[1]);
    layer->groups = draw(seed, kinds[kind].groups[0], kinds[kind].groups[1]);
    layer->in_channels = layer->groups * (in ? in : small_group);
    layer->out_channels = layer->groups * (out ? out : small_group);
}

static void draw_axis(uint64_t *seed, convoy_problem *layer, int i) {
    static const int64_t largest[] = {0, 300, 30, 11};
    const int64_t taps = one_in(seed, 3) ? 3 : draw(seed, 1, one_in(seed, 4) ? 13 : 5);
    layer->in_size[i] = draw(seed, 1, largest[layer->spatial_rank]);
    layer->filter_size[i] = taps;
    layer->stride[i] = one_in(seed, 3) ? draw(seed, 2, one_in(seed, 3) ? 5 : 2) : 1;
    layer->dilation[i] = one_in(seed, 4) ? draw(seed, 2, 4) : 1;
    layer->pad_begin[i] = draw(seed, 0, one_in(seed, 5) ? taps + 3 : taps / 2);
    layer->pad_end[i] = draw(seed, 0, one_in(seed, 5) ? taps + 3 : taps / 2);
    layer->output_padding[i] = layer->transposed && one_in(seed, 2) ? draw(seed, 0, layer->stride[i] + 1) : 0;
}

void draw_strides(uint64_t *seed, convoy_problem *layer, enum role role) {
    int64_t *const all_strides[ROLES] = {layer->x_strides, layer->w_strides, layer->y_strides};
    int64_t *strides = all_strides[role];
    const struct shape shape = reference_shape(layer, role);
    const int count = layer->spatial_rank + 2;
    const bool keeps_channels_last = one_in(seed, 2);
    int order[5] = {1, 0, 2, 3, 4};
    for (int i = keeps_channels_last; i < count; i++) {
        const int64_t other = draw(seed, i, count - 1);
        const int axis = order[other];
        order[other] = order[i];
        order[i] = axis;
    }
    int64_t step = 1;
    for (int i = 0; i < count; i++) {
        const int axis = order[i];
        strides[axis] = step;
        if (i > 0 || !keeps_channels_last) {
            step += one_in(seed, 3) ? draw(seed, 1, 3) : 0;
            strides[axis] = one_in(seed, 5) ? -step : step;
            if (role != reference_result(layer) && one_in(seed, 8)) strides[axis] = 0;
        }
        step *= shape.extent[axis < 2 ? axis : axis + 3 - layer->spatial_rank];
    }
}

static bool is_small_and_valid(const convoy_problem *layer, int shrink) {
    int64_t size[3];
    if (convoy_problem_output_size(layer, size) != CONVOY_OK) return false;
    const struct shape w = reference_shape(layer, ROLE_W);
    const struct shape near = reference_shape(layer, layer->transposed ? ROLE_X : ROLE_Y);
    const struct shape far = reference_shape(layer, layer->transposed ? ROLE_Y : ROLE_X);
    return shape_elements(&near) / near.extent[1] * shape_elements(&w) <= MOST_PRODUCTS / shrink &&
           shape_elements(&far) <= MOST_ELEMENTS / shrink && shape_elements(&w) <= MOST_ELEMENTS;
}

convoy_problem random_shrunk_layer(uint64_t *seed, enum convoy_pass pass, int shrink) {
    convoy_problem layer = {.size = sizeof layer, .pass = (int32_t)pass, .dtype = CONVOY_F32};
    layer.spatial_rank = (int32_t)draw(seed, 1, 3);
    layer.transposed = one_in(seed, 4);
    layer.has_bias = one_in(seed, 2);
    layer.activation = pass == CONVOY_FORWARD && one_in(seed, 3) ? CONVOY_RELU : CONVOY_IDENTITY;
    draw_channels(seed, &layer);
    do {
        layer.batch = draw(seed, 1, 3);
        for (int i = 0; i < layer.spatial_rank; i++) draw_axis(seed, &layer, i);
    } while (!is_small_and_valid(&layer, shrink));

    int32_t *layouts[ROLES] = {&layer.x_layout, &layer.w_layout, &layer.y_layout};
    const bool is_mixed = one_in(seed, 2);
    for (enum role role = 0; role < ROLES; role++) {
        draw_strides(seed, &layer, role);
        *layouts[role] = is_mixed ? (int32_t)draw(seed, 0, CONVOY_STRIDED) : CONVOY_CHANNELS_LAST;
    }
    return layer;
}

convoy_problem random_layer(uint64_t *seed, enum convoy_pass pass) {
    return random_shrunk_layer(seed, pass, 1);
}

convoy_problem in_random_types(uint64_t *seed, convoy_problem layer) {
    const enum convoy_pass pass = (enum convoy_pass)layer.pass;
    if (one_in(seed, 2)) layer = in_mix(layer, (int)draw(seed, 1, mix_count(pass) - 1));
    layer.has_scale = one_in(seed, 3);
    layer.has_residual = one_in(seed, 3);
    if (one_in(seed, 3)) layer.activation = (int32_t)draw(seed, CONVOY_RELU6, CONVOY_HARD_SWISH);
    layer.leaky_slope = (double)draw(seed, -10, 10) / 10;
    return in_pass(layer, pass);
}

convoy_problem random_typed_layer(uint64_t *seed, enum convoy_pass pass) {
    return in_random_types(seed, random_layer(seed, pass));
}

convoy_problem in_random_integers(uint64_t *seed, convoy_problem layer) {
    layer = in_integer_mix(layer, (int)draw(seed, 0, INTEGER_MIXES - 1));
    layer.has_scale |= dtype_is_byte(layer.y_dtype) && draw(seed, 0, 7) > 0;
    return layer;
}

#include "test/support/reference.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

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

/* Every tensor in channels-first order. */
struct dense {
    struct shape shapes[ROLES];
    int64_t pixels[ROLES];
    double *values[ROLES];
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

/* Adds the terms of one pixel of x, one of y and one tap, for all images and channels. */
static void add_terms(const convoy_problem *layer, const struct dense *dense, const int64_t pixel[ROLES]) {
    const enum role result = reference_result(layer);
    const enum role first = result == ROLE_X ? ROLE_W : ROLE_X;
    const enum role second = result == ROLE_Y ? ROLE_W : ROLE_Y;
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
                const double term = dense->values[first][at[first]] * dense->values[second][at[second]];
                dense->result[at[result]].value += term;
                dense->result[at[result]].magnitude += fabs(term);
            }
}

static void apply_bias(const convoy_problem *layer, const struct dense *dense, const float *bias) {
    for (int64_t i = 0; i < shape_elements(&dense->shapes[ROLE_Y]); i++) {
        const int64_t channel = i / dense->pixels[ROLE_Y] % layer->out_channels;
        const bool forward = layer->pass == CONVOY_FORWARD;
        struct exact *sum = &dense->result[forward ? i : shape_elements(&dense->shapes[ROLE_W]) + channel];
        const double term = forward ? bias[channel] : dense->values[ROLE_Y][i];
        sum->value += term;
        sum->magnitude += fabs(term);
    }
}

struct exact *reference_convolve(const convoy_problem *layer, const float *const tensors[ROLES],
                                 const float *bias) {
    const enum role result = reference_result(layer);
    struct dense dense;
    for (enum role role = 0; role < ROLES; role++) {
        const struct shape shape = dense.shapes[role] = reference_shape(layer, role);
        dense.pixels[role] = shape.extent[2] * shape.extent[3] * shape.extent[4];
        dense.values[role] = calloc((size_t)shape_elements(&shape) + 1, sizeof(double));
        for (int64_t i = 0; role != result && i < shape_elements(&shape); i++)
            dense.values[role][i] = tensors[role][shape_offset(&shape, i)];
    }
    const int64_t count = shape_elements(&dense.shapes[result]);
    dense.result = calloc((size_t)(count + layer->out_channels), sizeof *dense.result);

    for (int64_t near = 0; near < dense.pixels[layer->transposed ? ROLE_X : ROLE_Y]; near++)
        for (int64_t tap = 0; tap < dense.pixels[ROLE_W]; tap++) {
            const int64_t far = far_pixel(layer, &dense, near, tap);
            const int64_t pixel[ROLES] = {layer->transposed ? near : far, tap,
                                          layer->transposed ? far : near};
            if (far >= 0) add_terms(layer, &dense, pixel);
        }
    if (layer->has_bias && layer->pass != CONVOY_BACKWARD_DATA) apply_bias(layer, &dense, bias);
    for (int64_t i = 0; i < count && layer->activation == CONVOY_RELU; i++)
        if (dense.result[i].value < 0) dense.result[i].value = 0;
    for (enum role role = 0; role < ROLES; role++) free(dense.values[role]);
    return dense.result;
}

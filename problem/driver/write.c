#include "problem/driver/write.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/text/append.h"
#include "base/text/decimal.h"
#include "problem/driver/layer.h"

static void write_number(struct driver_line *line, int field, int64_t value) {
    APPEND(line->text, " %s %" PRId64, driver_flag_spelling(field).text, value);
}

static void write_name(struct driver_line *line, int field, int value) {
    APPEND(line->text, " %s %s", driver_flag_spelling(field).text, name_of(driver_flags[field].names, value));
}

/* A 1-D layer gets a height of 1, as MIOpen has it. A value below the flag's least is a zero that means 1. */
static void write_axes(struct driver_line *line, int field, int rank, const int64_t *values) {
    for (int axis = rank == AXES ? DEPTH : HEIGHT; axis < AXES; axis++) {
        const int i = axis - (AXES - rank);
        write_number(line, field + axis, max64(i < 0 ? 0 : values[i], driver_flags[field + axis].least));
    }
}

static void write_shape(struct driver_line *line, const convoy_problem *layer) {
    const int rank = layer->spatial_rank;
    write_number(line, FIELD_BATCH, layer->batch);
    write_number(line, FIELD_IN_CHANNELS, layer->in_channels);
    write_axes(line, FIELD_IN_SIZE, rank, layer->in_size);
    write_number(line, FIELD_OUT_CHANNELS, layer->out_channels);
    write_axes(line, FIELD_FILTER_SIZE, rank, layer->filter_size);
    write_axes(line, FIELD_PAD, rank, layer->pad_begin);
    for (int i = 0; i < rank; i++)
        if (layer->pad_end[i] != layer->pad_begin[i])
            write_number(line, FIELD_PAD_END + AXES - rank + i, layer->pad_end[i]);
    write_axes(line, FIELD_STRIDE, rank, layer->stride);
    write_axes(line, FIELD_DILATION, rank, layer->dilation);
    if (layer->transposed) write_axes(line, FIELD_OUTPUT_PADDING, rank, layer->output_padding);
    if (rank != 2) write_number(line, FIELD_RANK, rank);
}

static void write_layout(struct driver_line *line, enum tensor tensor, int rank, int32_t layout,
                         const int64_t *strides) {
    if (layout == CONVOY_CHANNELS_LAST)
        APPEND(line->text, " --%s %s", driver_flags[FIELD_LAYOUT + tensor].name,
               rank == AXES ? "NDHWC" : "NHWC");
    if (layout != CONVOY_STRIDED) return;
    write_number(line, FIELD_STRIDES + (int)tensor, strides[0]);
    for (int i = 1; i < rank + 2; i++) APPEND(line->text, ",%" PRId64, strides[i]);
}

/* The line's own type is that of x. */
static void write_types(struct driver_line *line, const convoy_problem *layer) {
    const int32_t dtype = layer_dtype(layer, TENSOR_X);
    if (!name_of(driver_operation_names, dtype)) write_name(line, FIELD_DTYPE, dtype);
    for (int t = TENSOR_W; t < (layer->has_bias ? TYPED_TENSORS : TENSORS); t++)
        if (layer_dtype(layer, t) != default_dtype(dtype, t))
            write_name(line, FIELD_TENSOR_DTYPE + t, layer_dtype(layer, t));
    if (layer->has_w_zero) write_number(line, FIELD_W_ZERO, 1);
}

static void write_epilogue(struct driver_line *line, const convoy_problem *layer) {
    if (layer->has_bias) write_number(line, FIELD_BIAS, 1);
    if (layer->has_scale) write_number(line, FIELD_SCALE, 1);
    if (layer->has_residual) write_number(line, FIELD_RESIDUAL, 1);
    if (layer->activation != CONVOY_IDENTITY) write_name(line, FIELD_ACTIVATION, layer->activation);
    if (layer->activation == CONVOY_LEAKY_RELU)
        APPEND(line->text, " %s %s", driver_flag_spelling(FIELD_LEAKY_SLOPE).text,
               decimal_write(layer->leaky_slope).text);
}

struct driver_line driver_write(const convoy_problem *given, bool constant_filter, int64_t calls) {
    convoy_problem named = *given;
    layer_name_layouts(&named);
    const convoy_problem *layer = &named;
    struct driver_line line = {""};
    const char *operation = name_of(driver_operation_names, layer_dtype(layer, TENSOR_X));
    APPEND(line.text, "%s", operation ? operation : "conv");
    write_shape(&line, layer);
    write_layout(&line, TENSOR_X, layer->spatial_rank, layer->x_layout, layer->x_strides);
    write_layout(&line, TENSOR_W, layer->spatial_rank, layer->w_layout, layer->w_strides);
    write_layout(&line, TENSOR_Y, layer->spatial_rank, layer->y_layout, layer->y_strides);
    write_name(&line, FIELD_TRANSPOSED, layer->transposed != 0);
    write_number(&line, FIELD_GROUPS, max64(layer->groups, 1));
    write_number(&line, FIELD_PASSES, 1 << layer->pass);
    write_epilogue(&line, layer);
    write_types(&line, layer);
    if (constant_filter) write_number(&line, FIELD_CONSTANT_FILTER, 1);
    if (calls != 1) write_number(&line, FIELD_CALLS, calls);
    return line;
}

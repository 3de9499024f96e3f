#include "db/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "problem/activation.h"

/* Above any extent or stride that validation lets through. */
#define MAX_EXTENT (INT64_C(1) << 56)

enum { MAX_LONG_TEXT = 1 << 16 };

const struct name effort_names[] = {
    {"reduced", EFFORT_REDUCED}, {"normal", EFFORT_NORMAL}, {"tuned", EFFORT_TUNED}, {NULL, 0}};

static const struct name bias_names[] = {{"none", BIAS_NONE}, {"y", BIAS_ON_Y}, {"x", BIAS_ON_X}, {NULL, 0}};

static const struct name layout_names[] = {{"channels-last", STORED_CHANNELS_LAST},
                                           {"channels-first", STORED_CHANNELS_FIRST},
                                           {"channels-last-view", STORED_CHANNELS_LAST_VIEW},
                                           {"channels-first-view", STORED_CHANNELS_FIRST_VIEW},
                                           {"strided", STORED_STRIDED},
                                           {NULL, 0}};

#define MEMBER(type, member) .offset = offsetof(type, member), .size = sizeof((type *)NULL)->member
#define RECORD(member) MEMBER(struct record, member)
#define PROBLEM(member) RECORD(key.problem.member)

const struct record_field record_fields[] = {
    {"pass", PART_LAYER, KIND_NAME, PROBLEM(pass), .names = pass_names},
    {"x_dtype", PART_LAYER, KIND_NAME, PROBLEM(types[TENSOR_X]), .names = dtype_names},
    {"w_dtype", PART_LAYER, KIND_NAME, PROBLEM(types[TENSOR_W]), .names = dtype_names},
    {"y_dtype", PART_LAYER, KIND_NAME, PROBLEM(types[TENSOR_Y]), .names = dtype_names},
    {"bias_dtype", PART_LAYER, KIND_NAME, PROBLEM(bias_type), .names = dtype_names},
    {"scale", PART_LAYER, KIND_FLAG, PROBLEM(has_scale)},
    {"w_zero", PART_LAYER, KIND_FLAG, PROBLEM(has_w_zero)},
    {"bias", PART_LAYER, KIND_NAME, PROBLEM(bias), .names = bias_names},
    {"residual", PART_LAYER, KIND_FLAG, PROBLEM(has_residual)},
    {"activation", PART_LAYER, KIND_NAME, PROBLEM(activation), .names = activation_names},
    {"constant_filter", PART_LAYER, KIND_FLAG, PROBLEM(constant_filter)},
    {"group_count", PART_LAYER, KIND_EXTENT, PROBLEM(groups), .least = 1},
    {"in_channels", PART_LAYER, KIND_EXTENT, PROBLEM(in_channels), .least = 1},
    {"out_channels", PART_LAYER, KIND_EXTENT, PROBLEM(out_channels), .least = 1},
    {"filter_d", PART_LAYER, KIND_EXTENT, PROBLEM(axes[DEPTH].taps), .least = 1},
    {"stride_d", PART_LAYER, KIND_EXTENT, PROBLEM(axes[DEPTH].stride), .least = 1},
    {"dilation_d", PART_LAYER, KIND_EXTENT, PROBLEM(axes[DEPTH].dilation), .least = 1},
    {"pad_d", PART_LAYER, KIND_EXTENT, PROBLEM(axes[DEPTH].pad), .least = 0},
    {"filter_h", PART_LAYER, KIND_EXTENT, PROBLEM(axes[HEIGHT].taps), .least = 1},
    {"stride_h", PART_LAYER, KIND_EXTENT, PROBLEM(axes[HEIGHT].stride), .least = 1},
    {"dilation_h", PART_LAYER, KIND_EXTENT, PROBLEM(axes[HEIGHT].dilation), .least = 1},
    {"pad_h", PART_LAYER, KIND_EXTENT, PROBLEM(axes[HEIGHT].pad), .least = 0},
    {"filter_w", PART_LAYER, KIND_EXTENT, PROBLEM(axes[WIDTH].taps), .least = 1},
    {"stride_w", PART_LAYER, KIND_EXTENT, PROBLEM(axes[WIDTH].stride), .least = 1},
    {"dilation_w", PART_LAYER, KIND_EXTENT, PROBLEM(axes[WIDTH].dilation), .least = 1},
    {"pad_w", PART_LAYER, KIND_EXTENT, PROBLEM(axes[WIDTH].pad), .least = 0},
    {"x_layout", PART_LAYER, KIND_NAME, RECORD(key.layouts[TENSOR_X]), .names = layout_names},
    {"w_layout", PART_LAYER, KIND_NAME, RECORD(key.layouts[TENSOR_W]), .names = layout_names},
    {"y_layout", PART_LAYER, KIND_NAME, RECORD(key.layouts[TENSOR_Y]), .names = layout_names},
    {"w_strides", PART_LAYER, KIND_STRIDES, PROBLEM(w)},

    {"backend", PART_ARCHITECTURE, KIND_TEXT, RECORD(key.backend), .least = 1},
    {"architecture", PART_ARCHITECTURE, KIND_TEXT, RECORD(key.architecture), .least = 1},
    {"model", PART_DEVICE, KIND_TEXT, RECORD(key.model), .least = 0},
    {"units", PART_DEVICE, KIND_EXTENT, RECORD(key.units), .least = 1},

    {"pixels", PART_SIZE, KIND_EXTENT, RECORD(key.pixels), .least = 0},
    {"batch", PART_SIZE, KIND_EXTENT, PROBLEM(batch), .least = 0},
    {"in_d", PART_SIZE, KIND_EXTENT, PROBLEM(axes[DEPTH].in), .least = 1},
    {"out_d", PART_SIZE, KIND_EXTENT, PROBLEM(axes[DEPTH].out), .least = 1},
    {"in_h", PART_SIZE, KIND_EXTENT, PROBLEM(axes[HEIGHT].in), .least = 1},
    {"out_h", PART_SIZE, KIND_EXTENT, PROBLEM(axes[HEIGHT].out), .least = 1},
    {"in_w", PART_SIZE, KIND_EXTENT, PROBLEM(axes[WIDTH].in), .least = 1},
    {"out_w", PART_SIZE, KIND_EXTENT, PROBLEM(axes[WIDTH].out), .least = 1},
    {"x_strides", PART_SIZE, KIND_STRIDES, PROBLEM(x)},
    {"y_strides", PART_SIZE, KIND_STRIDES, PROBLEM(y)},

    {"effort", PART_SEARCH, KIND_NAME, RECORD(effort), .names = effort_names},
    {"workspace_limit", PART_SEARCH, KIND_INTEGER, RECORD(limits.workspace), .least = 0},
    {"packed_filter_id", PART_SEARCH, KIND_INTEGER, RECORD(limits.packed_id), .least = INT64_MIN},
    {"skip_slow_narrow_solvers", PART_SEARCH, KIND_FLAG, RECORD(limits.skip_slow_narrow_solvers)},
    {"dynamic_solvers_only", PART_SEARCH, KIND_FLAG, RECORD(limits.dynamic_solvers_only)},
    {"allow_winograd", PART_SEARCH, KIND_FLAG, RECORD(limits.allow_winograd)},
    {"allow_tf32", PART_SEARCH, KIND_FLAG, RECORD(limits.allow_tf32)},
    {"offered", PART_SEARCH, KIND_LONG_TEXT, RECORD(offered)},

    {"found_at", PART_DATE, KIND_INTEGER, RECORD(found_at), .least = 0},
    {0}};

const struct record_field row_fields[] = {
    {"solver", PART_CANDIDATE, KIND_TEXT, MEMBER(struct row, text.solver), .least = 1},
    {"configuration", PART_CANDIDATE, KIND_TEXT, MEMBER(struct row, text.configuration), .least = 1},
    {"revision", PART_CANDIDATE, KIND_TEXT, MEMBER(struct row, text.revision), .least = 1},
    {"seconds", PART_CANDIDATE, KIND_SECONDS, MEMBER(struct row, seconds)},
    {"workspace", PART_CANDIDATE, KIND_INTEGER, MEMBER(struct row, workspace), .least = 0},
    {0}};

/* ---- Out of a struct ---- */

static int64_t load_integer(const void *place, size_t size) {
    if (size == sizeof(bool)) return *(const bool *)place;
    return size == sizeof(int32_t) ? *(const int32_t *)place : *(const int64_t *)place;
}

static const char *write_strides(const int64_t *strides, size_t count, struct value_buffer *buffer) {
    for (size_t i = 0, used = 0; i < count; i++)
        used += (size_t)snprintf(buffer->text + used, sizeof buffer->text - used, "%s%" PRId64, i ? "," : "",
                                 strides[i]);
    return buffer->text;
}

struct value field_get(const struct record_field *field, const void *owner, struct value_buffer *buffer) {
    const void *place = (const char *)owner + field->offset;
    switch (field->kind) {
    case KIND_SECONDS: return (struct value){VALUE_REAL, .real = *(const double *)place};
    case KIND_NAME:
        return (struct value){VALUE_TEXT,
                              .text = name_of(field->names, (int)load_integer(place, field->size))};
    case KIND_STRIDES:
        return (struct value){VALUE_TEXT,
                              .text = write_strides(place, field->size / sizeof(int64_t), buffer)};
    case KIND_TEXT: return (struct value){VALUE_TEXT, .text = place};
    case KIND_LONG_TEXT: return (struct value){VALUE_TEXT, .text = *(char *const *)place};
    default: return (struct value){VALUE_INTEGER, .integer = load_integer(place, field->size)};
    }
}

/* ---- Into a struct ---- */

static void store_integer(void *place, size_t size, int64_t integer) {
    if (size == sizeof(bool))
        *(bool *)place = integer;
    else if (size == sizeof(int32_t))
        *(int32_t *)place = (int32_t)integer;
    else
        *(int64_t *)place = integer;
}

static convoy_status set_integer(const struct record_field *field, void *place, struct value value,
                                 int64_t most) {
    if (value.type != VALUE_INTEGER || value.integer < field->least || value.integer > most)
        return FAIL(CONVOY_INVALID, "%s must be a whole number from %" PRId64 " to %" PRId64, field->name,
                    field->least, most);
    store_integer(place, field->size, value.integer);
    return CONVOY_OK;
}

static convoy_status set_seconds(const struct record_field *field, double *place, struct value value) {
    if (value.type != VALUE_REAL || !isfinite(value.real) || value.real <= 0)
        return FAIL(CONVOY_INVALID, "%s must be a number above 0", field->name);
    *place = value.real;
    return CONVOY_OK;
}

static convoy_status set_name(const struct record_field *field, void *place, const char *text) {
    int number = 0;
    const convoy_status status = name_parse(field->names, field->name, text, &number);
    store_integer(place, field->size, number);
    return status;
}

static convoy_status set_strides(const struct record_field *field, int64_t *strides, const char *text) {
    const size_t count = field->size / sizeof *strides;
    for (size_t i = 0; i < count; i++) {
        char *end = NULL;
        strides[i] = strtoll(text, &end, 10);
        if (end == text || *end != (i + 1 < count ? ',' : '\0') || strides[i] < -MAX_EXTENT ||
            strides[i] > MAX_EXTENT)
            return FAIL(CONVOY_INVALID, "%s must be %zu strides with commas between them", field->name,
                        count);
        text = end + 1;
    }
    return CONVOY_OK;
}

static convoy_status set_text(const struct record_field *field, void *place, const char *text) {
    const size_t length = strlen(text);
    const size_t most = field->kind == KIND_TEXT ? field->size - 1 : MAX_LONG_TEXT;
    if (length < (size_t)field->least || length > most)
        return FAIL(CONVOY_INVALID, "%s must have %" PRId64 " to %zu bytes", field->name, field->least, most);
    if (field->kind == KIND_LONG_TEXT) place = *(char **)place = memory_allocate(length + 1, 1);
    if (!place) return CONVOY_OUT_OF_MEMORY;
    memcpy(place, text, length + 1);
    return CONVOY_OK;
}

convoy_status field_set(const struct record_field *field, void *owner, struct value value) {
    void *place = (char *)owner + field->offset;
    switch (field->kind) {
    case KIND_INTEGER: return set_integer(field, place, value, INT64_MAX);
    case KIND_EXTENT: return set_integer(field, place, value, MAX_EXTENT);
    case KIND_FLAG: return set_integer(field, place, value, 1);
    case KIND_SECONDS: return set_seconds(field, place, value);
    default: break;
    }
    if (value.type != VALUE_TEXT) return FAIL(CONVOY_INVALID, "%s must be text", field->name);
    if (field->kind == KIND_NAME) return set_name(field, place, value.text);
    return field->kind == KIND_STRIDES ? set_strides(field, place, value.text)
                                       : set_text(field, place, value.text);
}

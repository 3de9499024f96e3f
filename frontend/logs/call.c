#include "frontend/logs/call.h"

#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "problem/driver/layer.h"

/* So that no arithmetic on an axis can overflow. */
#define LARGEST INT64_C(2147483647)

static const char *const axis_names[AXES] = {"depth", "height", "width"};

static convoy_status check_number(const char *name, const char *axis, int64_t value, int64_t least) {
    if (value >= least && value <= LARGEST) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "the %s%s%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, name,
                *axis ? " in " : "", axis, value, least, LARGEST);
}

static convoy_status check_channels(const struct call *call) {
    if (check_number("batch", "", call->batch, 0) != CONVOY_OK ||
        check_number("number of groups", "", call->groups, 1) != CONVOY_OK ||
        check_number("number of input channels", "", call->in_channels, 1) != CONVOY_OK ||
        check_number("number of output channels", "", call->out_channels, 1) != CONVOY_OK)
        return CONVOY_INVALID;
    if (call->in_channels % call->groups == 0 && call->out_channels % call->groups == 0) return CONVOY_OK;
    return FAIL(CONVOY_INVALID,
                "%" PRId64 " groups do not divide %" PRId64 " input and %" PRId64 " output channels",
                call->groups, call->in_channels, call->out_channels);
}

static convoy_status check_axis(const struct call_axis *axis, const char *name) {
    const struct {
        const char *name;
        int64_t value, least;
    } numbers[] = {{"input's size", axis->in, 1},   {"filter's size", axis->taps, 1},
                   {"stride", axis->stride, 1},     {"dilation", axis->dilation, 1},
                   {"padding", axis->pad, 0},       {"padding", axis->pad_end, 0},
                   {"output's size", axis->out, 0}, {"output padding", axis->output_padding, 0}};
    convoy_status status = CONVOY_OK;
    for (size_t i = 0; i < COUNT_OF(numbers) && status == CONVOY_OK; i++)
        status = check_number(numbers[i].name, name, numbers[i].value, numbers[i].least);
    return status;
}

/* Chooses the end of an axis so that y has its size. The same padding on both sides comes first, as
 * frameworks have it. */
static convoy_status fit_end(const struct call *call, struct call_axis *axis, const char *name) {
    const bool transposed = call->transposed;
    const int64_t window = (axis->taps - 1) * axis->dilation + 1;
    const int64_t small = transposed ? axis->in : axis->out, large = transposed ? axis->out : axis->in;
    const int64_t least_end = (small - 1) * axis->stride + window - axis->pad - large;
    if (transposed) {
        axis->pad_end = max64(axis->pad_end, least_end);
        axis->output_padding = axis->pad_end - least_end;
        return CONVOY_OK;
    }
    if (axis->pad_end >= least_end && axis->pad_end < least_end + axis->stride) return CONVOY_OK;
    if (!call->lacks_pad_end)
        return FAIL(CONVOY_INVALID,
                    "the output's %s is %" PRId64 ", which an input of %" PRId64
                    " does not give with this filter and padding",
                    name, axis->out, axis->in);
    axis->pad_end = max64(least_end, 0);
    if (axis->pad_end < least_end + axis->stride) return CONVOY_OK;
    return FAIL(CONVOY_UNSUPPORTED,
                "the output's %s is %" PRId64 ", but an input of %" PRId64 " gives at least %" PRId64
                ", and negative padding is not supported",
                name, axis->out, axis->in, (axis->in + axis->pad - window) / axis->stride + 1);
}

static void set(struct driver_values *values, int field, int64_t value) {
    values->of[field] = value;
    values->given[field] = true;
}

static convoy_status set_axis(struct driver_values *values, int a, struct call_axis axis,
                              const struct call *call) {
    convoy_status status = check_axis(&axis, axis_names[a]);
    if (status == CONVOY_OK && axis.out > 0) status = fit_end(call, &axis, axis_names[a]);
    set(values, FIELD_IN_SIZE + a, axis.in);
    set(values, FIELD_FILTER_SIZE + a, axis.taps);
    set(values, FIELD_STRIDE + a, axis.stride);
    set(values, FIELD_DILATION + a, axis.dilation);
    set(values, FIELD_PAD + a, axis.pad);
    set(values, FIELD_PAD_END + a, axis.pad_end);
    set(values, FIELD_OUTPUT_PADDING + a, axis.output_padding);
    return status;
}

static void set_tensors(struct driver_values *values, const struct call *call) {
    for (int t = 0; t < TENSORS; t++) {
        const struct call_tensor *tensor = &call->tensors[t];
        set(values, FIELD_TENSOR_DTYPE + t, tensor->type);
        set(values, FIELD_LAYOUT + t, tensor->layout);
        set(values, FIELD_STRIDES + t, call->rank + 2);
        memcpy(values->strides[t], tensor->strides, sizeof tensor->strides);
    }
    set(values, FIELD_DTYPE, call->tensors[TENSOR_X].type);
    set(values, FIELD_BIAS, call->bias_type != 0);
    if (call->bias_type) set(values, FIELD_TENSOR_DTYPE + TYPED_BIAS, call->bias_type);
}

convoy_status call_add(struct source *source, const struct call *call) {
    struct driver_values values = driver_default_values();
    convoy_status status = check_channels(call);
    for (int i = 0; i < call->rank && status == CONVOY_OK; i++)
        status = set_axis(&values, AXES - call->rank + i, call->axes[i], call);
    if (status != CONVOY_OK) return status;

    set(&values, FIELD_PASSES, call->passes);
    set(&values, FIELD_CALLS, call->count);
    set(&values, FIELD_TRANSPOSED, call->transposed);
    set(&values, FIELD_MATH_TYPE, call->allow_tf32 ? MATH_ALLOW_TF32 : MATH_DEFAULT);
    set(&values, FIELD_BATCH, call->batch);
    set(&values, FIELD_GROUPS, call->groups);
    set(&values, FIELD_IN_CHANNELS, call->in_channels);
    set(&values, FIELD_OUT_CHANNELS, call->out_channels);
    set(&values, FIELD_RANK, call->rank);
    set(&values, FIELD_PAD_MODE, call->pad_mode);
    set(&values, FIELD_SCALE, call->epilogue.has_scale);
    set(&values, FIELD_RESIDUAL, call->epilogue.has_residual);
    set(&values, FIELD_ACTIVATION, call->epilogue.activation);
    values.leaky_slope = call->epilogue.leaky_slope;
    set_tensors(&values, call);

    struct driver_command command;
    status = driver_command_of(&source->workload->overrides, &values, &command);
    if (status == CONVOY_OK) source_add(source, &command);
    return status;
}

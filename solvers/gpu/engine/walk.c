#include "solvers/gpu/engine/walk.h"

#include <string.h>

#include "base/arithmetic.h"

enum { MAX_PHASES = 4096, WINDOW_BITS = 16 };

static int64_t axis_phases(const struct problem *problem, int a) {
    return problem->pass == CONVOY_BACKWARD_DATA ? problem->axes[a].stride : 1;
}

static int64_t tap_step(const struct problem *problem, int a) {
    return problem->pass == CONVOY_BACKWARD_DATA ? axis_tap_step(&problem->axes[a]) : 1;
}

/* With its guard bit. */
static int window_bits(const struct problem *problem, int a) {
    return shift_for(ceil_div(problem->axes[a].taps, tap_step(problem, a))) + 1;
}

const char *walk_unsuited(const struct problem *problem) {
    int64_t phases = 1;
    int bits = 0;
    for (int a = 0; a < AXES; a++) {
        const struct axis *axis = &problem->axes[a];
        const int64_t reach = saturating_add(saturating_multiply(axis->out + MAX_STRIP, axis->stride),
                                             saturating_multiply(axis->taps + MAX_STRIP, axis->dilation));
        if (saturating_add(reach, axis->in + abs64(axis->pad)) > MAX_COUNT)
            return "an axis has over 2^30 positions";
        phases = saturating_multiply(phases, axis_phases(problem, a));
        bits += window_bits(problem, a);
    }
    if (phases > MAX_PHASES) return "there are too many phases";
    return bits > WINDOW_BITS ? "the filter has too many taps" : NULL;
}

/* Every byte is set, since a build for the exact shape takes them all. */
static void describe_axis(struct walk_axis *to, const struct problem *problem, int a, int strip) {
    const struct axis *axis = &problem->axes[a];
    const bool is_backward = problem->pass == CONVOY_BACKWARD_DATA;
    const int64_t phases = axis_phases(problem, a);
    const int64_t step = tap_step(problem, a);
    const int64_t whole_strides = floor_div(-axis->pad, phases);
    to->source_stride = (is_backward ? problem->y : problem->x).axis[a];
    to->target_stride = (is_backward ? problem->x : problem->y).axis[a];
    to->filter_stride = problem->w.axis[a];
    to->source_extent = (int)(is_backward ? axis->out : axis->in);
    to->target_extent = (int)(is_backward ? axis->in : axis->out);
    to->rows = divisor_of(ceil_div(to->target_extent, phases * strip));
    to->phases = divisor_of(phases);
    to->tap_step = divisor_of(step);
    to->spacing = divisor_of(is_backward ? axis_output_step(axis) : axis->dilation);
    to->taps[0] = divisor_of(ceil_div(axis->taps, step));
    to->taps[1] = divisor_of(axis->taps / step);
    to->long_phases = (int)(axis->taps % step);
    to->step = is_backward ? 1 : (int)axis->stride;
    to->origin = (int)(is_backward ? -whole_strides : whole_strides);
    to->dilation = (int)axis->dilation;
    to->remainder = (int)(-axis->pad - whole_strides * phases);
}

struct walk walk_in_strips(const struct problem *problem, int strip_height, int strip_width) {
    const bool is_backward = problem->pass == CONVOY_BACKWARD_DATA;
    const struct strides *source = is_backward ? &problem->y : &problem->x;
    const struct strides *target = is_backward ? &problem->x : &problem->y;
    const int strips[AXES] = {1, strip_height, strip_width};
    struct walk walk;
    memset(&walk, 0, sizeof walk);
    int64_t rows = problem->batch;
    int64_t phases = 1;
    unsigned unit = 1;
    for (int a = WIDTH; a >= 0; a--) {
        describe_axis(&walk.axes[a], problem, a, strips[a]);
        rows *= walk.axes[a].rows.value;
        phases *= walk.axes[a].phases.value;
        walk.axes[a].window_unit = unit;
        unit <<= window_bits(problem, a);
        walk.window_guards |= unit >> 1 | unit << (WINDOW_BITS - 1);
    }
    walk.source_batch = source->batch;
    walk.target_batch = target->batch;
    walk.source_channel = source->channel;
    walk.target_channel = target->channel;
    walk.filter_group = problem->w.group;
    walk.filter_source = is_backward ? problem->w.out : problem->w.in;
    walk.filter_target = is_backward ? problem->w.in : problem->w.out;
    walk.source_channels = divisor_of(is_backward ? problem->out_channels : problem->in_channels);
    walk.target_channels = (int)(is_backward ? problem->in_channels : problem->out_channels);
    walk.phases = divisor_of(phases);
    walk.rows = (int)rows;
    walk.is_backward = is_backward;
    return walk;
}

int64_t walk_taps(const struct walk *walk) {
    int64_t taps = 1;
    for (int a = 0; a < AXES; a++) taps *= walk->axes[a].taps[0].value;
    return taps;
}

/* Kernels also work out offsets that they do not use, in the padding. */
bool has_long_strides(const struct problem *problem) {
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        struct view view = view_of(problem, tensor);
        for (int a = 0; a < AXES && tensor != TENSOR_W; a++) {
            const struct axis *axis = &problem->axes[a];
            view.extent[FIRST_SPATIAL_AXIS + a] += abs64(axis->pad) + axis->taps * axis->dilation;
        }
        int64_t span = 0;
        for (int i = 0; i < VIEW_RANK; i++)
            span = saturating_add(span, saturating_multiply(view.extent[i] - 1, abs64(view.stride[i])));
        if (span > INT32_MAX) return true;
    }
    return false;
}

#include "problem/view.h"

#include <string.h>

#include "base/arithmetic.h"

enum { SPATIAL = VIEW_RANK - AXES };

struct view view_of(const struct problem *problem, enum tensor tensor) {
    if (tensor == TENSOR_W) {
        struct view view = {{problem->groups, problem->out_channels, problem->in_channels},
                            {problem->w.group, problem->w.out, problem->w.in}};
        for (int a = 0; a < AXES; a++) {
            view.extent[SPATIAL + a] = problem->axes[a].taps;
            view.stride[SPATIAL + a] = problem->w.axis[a];
        }
        return view;
    }
    const bool is_x = tensor == TENSOR_X;
    const struct strides *strides = is_x ? &problem->x : &problem->y;
    const int64_t channels = is_x ? problem->in_channels : problem->out_channels;
    struct view view = {{problem->batch, problem->groups, channels},
                        {strides->batch, channels * strides->channel, strides->channel}};
    for (int a = 0; a < AXES; a++) {
        view.extent[SPATIAL + a] = is_x ? problem->axes[a].in : problem->axes[a].out;
        view.stride[SPATIAL + a] = strides->axis[a];
    }
    return view;
}

int64_t view_elements(const struct view *view) {
    int64_t elements = 1;
    for (int i = 0; i < VIEW_RANK; i++) elements *= view->extent[i];
    return elements;
}

int64_t view_offset(const struct view *view, int64_t index) {
    int64_t offset = 0;
    for (int i = VIEW_RANK - 1; i >= 0; i--) {
        offset += index % view->extent[i] * view->stride[i];
        index /= view->extent[i];
    }
    return offset;
}

struct range view_span(const struct view *view) {
    if (view_elements(view) == 0) return (struct range){0, 0};
    struct range span = {0, 1};
    for (int i = 0; i < VIEW_RANK; i++) {
        const int64_t reach = (view->extent[i] - 1) * view->stride[i];
        *(reach < 0 ? &span.begin : &span.end) += reach;
    }
    return span;
}

void problem_extents(const struct problem *problem, enum tensor tensor, int rank, int64_t *extents) {
    const struct view view = view_of(problem, tensor);
    extents[0] = tensor == TENSOR_W ? view.extent[0] * view.extent[1] : view.extent[0];
    extents[1] = tensor == TENSOR_W ? view.extent[2] : view.extent[1] * view.extent[2];
    memcpy(extents + 2, view.extent + VIEW_RANK - rank, (size_t)rank * sizeof *extents);
}

void problem_set_strides(struct problem *problem, enum tensor tensor, int rank, const int64_t *strides) {
    struct strides set = {strides[0], strides[1], {0}};
    memcpy(set.axis + AXES - rank, strides + 2, (size_t)rank * sizeof *strides);
    if (tensor == TENSOR_W)
        problem->w = (struct filter_strides){set.batch * problem->out_channels,
                                             set.batch,
                                             set.channel,
                                             {set.axis[DEPTH], set.axis[HEIGHT], set.axis[WIDTH]}};
    else
        *(tensor == TENSOR_X ? &problem->x : &problem->y) = set;
    problem_normalize(problem);
}

void dense_strides(const int64_t *extents, int count, int innermost, int64_t *strides) {
    int64_t step = max64(extents[innermost], 1);
    for (int i = count - 1; i >= 0; i--) {
        strides[i] = i == innermost ? 1 : step;
        if (i != innermost) step *= extents[i];
    }
}

void problem_set_layout(struct problem *problem, enum tensor tensor, enum convoy_layout layout) {
    int64_t extents[2 + AXES], strides[2 + AXES];
    problem_extents(problem, tensor, AXES, extents);
    dense_strides(extents, 2 + AXES, layout == CONVOY_CHANNELS_LAST ? 1 : 2 + WIDTH, strides);
    problem_set_strides(problem, tensor, AXES, strides);
}

static bool has_layout(const struct problem *problem, enum tensor tensor, enum convoy_layout layout) {
    struct problem dense = *problem;
    problem_set_layout(&dense, tensor, layout);
    return problem_equals(&dense, problem);
}

enum convoy_layout problem_layout(const struct problem *problem, enum tensor tensor) {
    if (has_layout(problem, tensor, CONVOY_CHANNELS_LAST)) return CONVOY_CHANNELS_LAST;
    return has_layout(problem, tensor, CONVOY_CHANNELS_FIRST) ? CONVOY_CHANNELS_FIRST : CONVOY_STRIDED;
}

static bool is_pointwise(const struct axis *axis) {
    return axis->taps == 1 && axis->pad == 0 && axis->in == axis->out && axis->stride == 1;
}

bool problem_offsets_fit(const struct problem *problem) {
    for (int a = 0; a < AXES; a++) {
        const struct axis *axis = &problem->axes[a];
        const int64_t positions =
            saturating_add(saturating_add(saturating_multiply(axis->out, axis->stride),
                                          saturating_multiply(axis->taps, axis->dilation)),
                           abs64(axis->pad));
        const int64_t step =
            max64(abs64(problem->x.axis[a]), max64(abs64(problem->y.axis[a]), abs64(problem->w.axis[a])));
        if (saturating_multiply(positions, max64(step, 1)) > MAX_ELEMENTS << 8) return false;
    }
    return true;
}

struct stretch problem_stretch(const struct problem *problem, const struct strides *strides) {
    struct stretch stretch = {1, 1};
    for (int a = AXES - 1; a >= -1; a--) { /* the batch comes last */
        const int64_t extent = a < 0 ? problem->batch : problem->axes[a].out;
        const int64_t step = a < 0 ? strides->batch : strides->axis[a];
        if (extent == 1) continue;
        if (stretch.count == 1) stretch.step = step;
        if (step != stretch.count * stretch.step) break;
        stretch.count *= extent;
    }
    return stretch;
}

bool problem_is_pointwise(const struct problem *problem) {
    return is_pointwise(&problem->axes[DEPTH]) && is_pointwise(&problem->axes[HEIGHT]) &&
           is_pointwise(&problem->axes[WIDTH]);
}

/* Backward data has to write all of x, and a copy is slow where its only step of 1 is lost. */
static void skip_unread_inputs(struct problem *problem) {
    if (problem_taps(problem) > 1 || problem->pass == CONVOY_BACKWARD_DATA) return;
    for (int a = 0; a < (problem->x.channel == 1 ? AXES : WIDTH); a++) {
        struct axis *axis = &problem->axes[a];
        if (axis->pad != 0 || axis_input(axis, axis->out - 1, 0) >= axis->in) continue;
        problem->x.axis[a] *= axis->stride;
        axis->in = axis->out;
        axis->stride = 1;
    }
}

/* Takes an outer axis into the width if its steps continue the width's. */
static bool join_width(struct problem *problem, int64_t extent, int64_t x_step, int64_t y_step) {
    struct axis *width = &problem->axes[WIDTH];
    if (width->out == 1) {
        problem->x.axis[WIDTH] = x_step;
        problem->y.axis[WIDTH] = y_step;
    } else if (extent > 1 && (x_step != width->in * problem->x.axis[WIDTH] ||
                              y_step != width->out * problem->y.axis[WIDTH])) {
        return false;
    }
    width->in = width->out *= extent;
    return true;
}

struct problem problem_flattened(const struct problem *problem) {
    struct problem flat = *problem;
    skip_unread_inputs(&flat);
    int a = HEIGHT;
    for (; a >= 0 && is_pointwise(&flat.axes[WIDTH]) && is_pointwise(&flat.axes[a]); a--) {
        if (!join_width(&flat, flat.axes[a].out, flat.x.axis[a], flat.y.axis[a])) break;
        flat.axes[a].in = flat.axes[a].out = 1;
    }
    if (a < 0 && flat.batch > 0 && join_width(&flat, flat.batch, flat.x.batch, flat.y.batch)) flat.batch = 1;
    problem_normalize(&flat);
    return flat;
}

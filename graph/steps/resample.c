/* Pools, padding and resizing: each pixel of the result draws on a box of x, which each axis decides by
 * itself. */
#include <math.h>

#include "base/arithmetic.h"
#include "graph/steps/step.h"

/* What one position draws on along an axis: none for the constant of a padding. The next positions, up to
 * `repeats` in all, draw alike, each `advance` further on. */
struct draw {
    int64_t first, count, spacing;
    float weights[2], divisor;
    int64_t repeats, advance;
};

static struct draw one_pixel(int64_t index) { return (struct draw){index, 1, 1, {1, 0}, 1, 1, 0}; }

static struct draw draw_window(const struct resampling *resampling, int a, int64_t position) {
    const struct axis *axis = &resampling->axes[a];
    const struct range taps = axis_taps_inside(axis, position), interior = axis_interior(axis);
    const struct axis counted = {resampling->counted[a], axis->out,      axis->taps,
                                 axis->stride,           axis->dilation, 0};
    return (struct draw){axis_input(axis, position, taps.begin),
                         range_count(taps),
                         axis->dilation,
                         .divisor =
                             (float)range_count(counted.in ? axis_taps_inside(&counted, position) : taps),
                         .repeats = range_contains(interior, position) ? interior.end - position : 1,
                         axis->stride};
}

static struct draw draw_padded(const struct resampling *resampling, int a, int64_t position) {
    const struct axis *axis = &resampling->axes[a];
    const int64_t index = position - axis->pad, last = axis->in - 1;
    if (axis_contains(axis, index)) return (struct draw){index, 1, 1, .repeats = axis->in - index, 1};
    switch (resampling->mode) {
    case CONVOY_PAD_REFLECT: return one_pixel(index < 0 ? -index : 2 * last - index);
    case CONVOY_PAD_EDGE: return one_pixel(clamp64(index, 0, last));
    case CONVOY_PAD_WRAP: return one_pixel(floor_mod(index, axis->in));
    default: return (struct draw){.repeats = index < 0 ? -index : axis->out};
    }
}

static struct draw draw_resized(const struct resampling *resampling, int a, int64_t position) {
    const struct axis *axis = &resampling->axes[a];
    if (resampling->mode == CONVOY_RESIZE_AREA) {
        const int64_t first = position * axis->in / axis->out;
        const int64_t count = ceil_div((position + 1) * axis->in, axis->out) - first;
        return (struct draw){first, count, 1, .divisor = (float)count, .repeats = 1};
    }
    const float step = resampling->steps[a], last = (float)(axis->in - 1);
    const bool is_half_pixel = resampling->coordinates == CONVOY_HALF_PIXEL;
    const float place = ((float)position + (is_half_pixel ? 0.5F : 0)) * step;
    if (resampling->mode == CONVOY_RESIZE_NEAREST) {
        const float rounded = resampling->coordinates == CONVOY_ALIGN_CORNERS ? place + 0.5F : place;
        return one_pixel(min64((int64_t)fminf(rounded, last), axis->in - 1));
    }
    const float inside = fminf(fmaxf(is_half_pixel ? place - 0.5F : place, 0), last);
    const int64_t first = min64((int64_t)inside, axis->in - 1);
    const float share = inside - (float)first;
    return share > 0 && first < axis->in - 1 ? (struct draw){first, 2, 1, {1 - share, share}, .repeats = 1}
                                             : one_pixel(first);
}

static struct draw draw_at(const struct resampling *resampling, int a, int64_t position) {
    if (resampling->operation == CONVOY_OP_RESIZE) return draw_resized(resampling, a, position);
    return (resampling->operation == CONVOY_OP_PAD ? draw_padded : draw_window)(resampling, a, position);
}

/* From the least to the greatest, since padding and dilation can lead backwards. */
static struct range rows_read(const struct graph_step *step, struct range rows) {
    struct range read = {INT64_MAX, 0};
    for (int64_t row = rows.begin, count = 0; row < rows.end; row += count) {
        const struct draw draw = draw_at(&step->resampling, step->axis - 1, row);
        count = min64(draw.repeats, rows.end - row);
        if (draw.count == 0) continue;
        read.begin = min64(read.begin, draw.first);
        read.end =
            max64(read.end, draw.first + (count - 1) * draw.advance + (draw.count - 1) * draw.spacing + 1);
    }
    return (struct range){min64(read.begin, read.end), read.end};
}

/* The maximum of one tap is an exact copy. */
static enum combination combination_of(const struct resampling *resampling) {
    if (resampling->operation == CONVOY_OP_AVERAGE_POOL) return COMBINE_MEAN;
    if (resampling->operation != CONVOY_OP_RESIZE || resampling->mode == CONVOY_RESIZE_NEAREST)
        return COMBINE_MAX;
    return resampling->mode == CONVOY_RESIZE_AREA ? COMBINE_MEAN : COMBINE_BLEND;
}

/* One strip. `axes` lists the spatial axes so that the last is the longest way to go. */
struct walk {
    const struct graph_step *step;
    const struct cpu_kernels *kernels;
    const struct strip *strip;
    int axes[AXES];
    int64_t first_read;
};

/* What the outer axes have settled. */
struct position {
    struct pooling pooling;
    int64_t x, out;
    bool is_constant;
};

static void compute_pixels(const struct walk *walk, struct position *at) {
    struct pooling *pooling = &at->pooling;
    pooling->out.values = writable_element_at(pooling->out.type, walk->strip->at[SLOT_RESULT], at->out);
    if (at->is_constant) {
        float constant = walk->step->resampling.constant;
        walk->kernels->graph.map(&(struct map){
            pooling->rows, pooling->columns, {{&constant, CONVOY_F32, true, 0}}, .out = pooling->out});
        return;
    }
    pooling->x.values = writable_element_at(pooling->x.type, walk->strip->at[TERM_X], at->x);
    walk->kernels->graph.pool(pooling);
}

static void walk_axis(const struct walk *walk, int level, const struct position *outer) {
    const struct graph_step *step = walk->step;
    const int axis = walk->axes[level];
    const int64_t x_step = step->arrays[TERM_X].strides[axis],
                  out_step = step->arrays[SLOT_RESULT].strides[axis];
    const bool is_rows = axis == step->axis, is_last = level == AXES - 1;
    const struct range all =
        is_rows ? walk->strip->rows : (struct range){0, step->resampling.axes[axis - 1].out};
    struct position at = *outer;
    for (int64_t position = all.begin; position < all.end; position += at.pooling.rows) {
        const struct draw draw = draw_at(&step->resampling, axis - 1, position);
        at.x = outer->x + (draw.first - (is_rows ? walk->first_read : 0)) * x_step;
        at.out = outer->out + (position - all.begin) * out_step;
        at.is_constant = outer->is_constant || draw.count == 0;
        at.pooling.taps[level] = (struct window_taps){
            draw.count, draw.count > 1 ? draw.spacing * x_step : 0, {draw.weights[0], draw.weights[1]}};
        at.pooling.divisor = outer->pooling.divisor * draw.divisor;
        at.pooling.rows = is_last ? min64(draw.repeats, all.end - position) : 1;
        at.pooling.x.step = at.pooling.rows > 1 ? draw.advance * x_step : 0;
        at.pooling.out.step = out_step;
        if (is_last)
            compute_pixels(walk, &at);
        else
            walk_axis(walk, level + 1, &at);
    }
}

static void run_strip(const struct graph_step *step, const struct cpu_kernels *kernels,
                      const struct strip *strip) {
    const struct array *x = &step->arrays[TERM_X], *result = &step->arrays[SLOT_RESULT];
    struct walk walk = {step, kernels, strip, {1, 2, 3}, rows_read(step, strip->rows).begin};
    for (int turns = 1; turns < AXES && x->extents.of[walk.axes[2]] * result->extents.of[walk.axes[2]] == 1;
         turns++)
        walk =
            (struct walk){step, kernels, strip, {walk.axes[2], walk.axes[0], walk.axes[1]}, walk.first_read};
    walk_axis(&walk, 0,
              &(struct position){.pooling = {.columns = result->extents.of[INNER],
                                             .x.type = x->type,
                                             .out.type = result->type,
                                             .combination = combination_of(&step->resampling),
                                             .divisor = 1}});
}

const struct step_kind resample_step = {"resample", rows_read, .run_strip = run_strip};

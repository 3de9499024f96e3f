/* Moves one box between the tensors and a worker's stages. */
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "solvers/cpu/engine/box.h"
#include "solvers/cpu/planar/boxes.h"

enum { CHANNEL = VIEW_RANK - BOX_AXES - 1, FIRST_AXIS = CHANNEL + 1 }; /* in the views of this file */

size_t planar_offsets_size(const struct planar_boxes *boxes, const struct problem *problem) {
    return (size_t)round_up(boxes->use.channels * problem_taps(problem) * (int64_t)sizeof(int32_t),
                            CACHE_LINE);
}

static void repeat_offsets(int32_t *offsets, int64_t count, int64_t index, int64_t moved) {
    for (int64_t i = 0; i < count; i++) offsets[index * count + i] = offsets[i] + (int32_t)moved;
}

void planar_list_offsets(const struct planar_boxes *boxes, int32_t *offsets) {
    int64_t count = 1;
    offsets[0] = 0;
    for (int a = BOX_WIDTH; a > 0; count *= boxes->axes[a--].axis.taps) {
        const struct box_axis *each = &boxes->axes[a];
        for (int64_t tap = 1; tap < each->axis.taps; tap++)
            repeat_offsets(offsets, count, tap,
                           tap % each->copies * each->copy_step +
                               tap / each->copies * each->shift * each->x_stage_step);
    }
    for (int64_t channel = 1; channel < boxes->use.channels; channel++)
        repeat_offsets(offsets, count, channel, channel * boxes->x_pitch);
}

/* An axis as one box's stage sees it: its outputs are the positions of a copy, and its taps the copies. */
static struct axis staged_axis(const struct box_axis *each, struct range outputs) {
    struct axis axis = each->axis;
    axis.out = range_count(outputs) + each->halo;
    axis.pad -= outputs.begin * axis.stride;
    return axis;
}

static bool meets_padding(const struct box_axis *each, struct range outputs) {
    const struct axis axis = staged_axis(each, outputs);
    return axis.pad > 0 || axis_input(&axis, axis.out - 1, each->copies - 1) >= axis.in;
}

/* Continues the last run, if the line follows it on both sides. */
static void add_line(struct planar_box *box, struct pixel_run line, int32_t longest) {
    struct pixel_run *next = box->runs + box->run_count;
    if (box->run_count > 0 && next[-1].x + next[-1].count == line.x &&
        next[-1].y + next[-1].count == line.y) {
        next--;
        line = (struct pixel_run){next->y, next->x, next->count + line.count};
    }
    for (; line.count > longest; line.x += longest, line.y += longest, line.count -= longest)
        *next++ = (struct pixel_run){line.y, line.x, longest};
    *next++ = line;
    box->run_count = next - box->runs;
}

static void add_lines(const struct box_axis *axes, struct planar_box *box, int a, struct pixel_run line,
                      int32_t longest) {
    for (int64_t i = range_count(box->outputs[a]); i > 0; i--) {
        if (a + 1 < BOX_WIDTH)
            add_lines(axes, box, a + 1, line, longest);
        else
            add_line(box, line, longest);
        line.x += (int32_t)axes[a].x_stage_step;
        line.y += axes[a].y_stage_step;
    }
}

/* Spare lanes are dropped, but old contents there could be subnormal, which some cores are slow with. */
static void clear_spare_lanes(const struct planar_boxes *boxes, const struct planar_box *box) {
    const struct pixel_run last = box->runs[box->run_count - 1];
    const int64_t lanes = boxes->planar->lanes;
    if (last.count == lanes) return;
    const bool is_one_line = last.x == (box->run_count - 1) * lanes && boxes->x_pitch < last.x + 3 * lanes;
    if (!is_one_line) memset(box->x_stage, 0, boxes->y_offset);
    for (int64_t c = 0; is_one_line && c < boxes->groups * boxes->use.channels; c++)
        memset(writable_element_at(boxes->type, box->x_stage, c * boxes->x_pitch + last.x), 0,
               (size_t)(boxes->x_pitch - last.x) * dtype_size(boxes->type));
}

struct planar_box planar_box_open(const struct planar_boxes *boxes, int64_t index, int64_t longest,
                                  void *scratch) {
    struct planar_box box = {.x_stage = scratch,
                             .y_stage = (char *)scratch + boxes->y_offset,
                             .runs = (void *)((char *)scratch + boxes->runs_offset)};
    bool has_padding = false;
    for (int a = BOX_WIDTH; a >= 0; index /= boxes->axes[a--].count) {
        const struct box_axis *each = &boxes->axes[a];
        box.outputs[a] = range_part(each->axis.out, each->size, index % each->count);
        if (boxes->use.reads_x_in_place) box.x_offset += box.outputs[a].begin * each->x_step;
        box.y_offset += box.outputs[a].begin * each->y_step;
        has_padding |= meets_padding(each, box.outputs[a]);
    }
    add_lines(boxes->axes, &box, 0, (struct pixel_run){.count = (int32_t)range_count(box.outputs[BOX_WIDTH])},
              (int32_t)longest);

    if (has_padding)
        memset(box.x_stage, 0, boxes->y_offset);
    else if (longest == boxes->planar->lanes && !boxes->use.reads_x_in_place)
        clear_spare_lanes(boxes, &box);
    return box;
}

static struct view view_of_channels(struct range channels, int64_t step) {
    return (struct view){.extent = {[0] = 1, [CHANNEL] = range_count(channels)},
                         .stride = {[CHANNEL] = step}};
}

struct staging {
    const struct planar_boxes *boxes;
    const struct planar_box *box;
    const void *x;
    enum convoy_dtype type;
    struct view from, to;
};

/* Makes the copies of axis `a` and of those after it. */
static void stage_copies(struct staging *staging, int a, int64_t from, int64_t to) {
    const struct planar_boxes *boxes = staging->boxes;
    if (a == BOX_AXES) {
        view_copy_alone(boxes->kernels,
                        (struct view_copy){element_at(staging->type, staging->x, from),
                                           writable_element_at(boxes->type, staging->box->x_stage, to),
                                           &staging->from, &staging->to, staging->type, boxes->type});
        return;
    }
    const struct box_axis *each = &boxes->axes[a];
    const struct axis axis = staged_axis(each, staging->box->outputs[a]);
    for (int64_t copy = 0; copy < each->copies; copy++) {
        const struct range inside = axis_outputs_inside(&axis, copy);
        if (range_count(inside) == 0) continue;
        staging->from.extent[FIRST_AXIS + a] = staging->to.extent[FIRST_AXIS + a] = range_count(inside);
        staging->from.stride[FIRST_AXIS + a] = range_count(inside) > 1 ? each->x_step * axis.stride : 0;
        staging->to.stride[FIRST_AXIS + a] = each->x_stage_step;
        stage_copies(staging, a + 1, from + axis_input(&axis, inside.begin, copy) * each->x_step,
                     to + copy * each->copy_step + inside.begin * each->x_stage_step);
    }
}

const void *planar_stage_x(const struct planar_boxes *boxes, const struct problem *problem,
                           const struct planar_box *box, const void *x, struct range channels) {
    if (boxes->use.reads_x_in_place)
        return element_at(boxes->type, x, box->x_offset + channels.begin * boxes->x_pitch);
    struct staging staging = {boxes,
                              box,
                              x,
                              problem->types[TENSOR_X],
                              view_of_channels(channels, problem->x.channel),
                              view_of_channels(channels, boxes->x_pitch)};
    stage_copies(&staging, 0, channels.begin * problem->x.channel, 0);
    return box->x_stage;
}

/* Adds a span through all the channels for each line, or for each run of lines that follow one another. */
static void add_spans(const struct box_axis *axes, const struct range *inputs, int a, struct span span,
                      ptrdiff_t size, struct readahead *ahead) {
    if (a == BOX_WIDTH) {
        struct span *last = ahead->count > 0 ? &ahead->spans[ahead->count - 1] : NULL;
        if (last && last->begin <= span.begin && span.begin <= last->end) {
            last->end = span.end;
            last->length = span.end - last->begin;
        } else if (ahead->count < MAX_SPANS) {
            ahead->spans[ahead->count++] = span;
        }
        return;
    }
    const int64_t step = axes[a].axis.taps == 1 ? axes[a].axis.stride : 1;
    for (int64_t i = inputs[a].begin; i < inputs[a].end && ahead->count < MAX_SPANS; i += step) {
        struct span moved = span;
        moved.begin += (uintptr_t)(i * axes[a].x_step * size);
        moved.end = moved.begin + span.length;
        add_spans(axes, inputs, a + 1, moved, size, ahead);
    }
}

void planar_read_ahead(const struct planar_boxes *boxes, const struct problem *problem, int64_t index,
                       const void *x, struct range channels, struct readahead *ahead) {
    if (boxes->axes[BOX_WIDTH].x_step != 1) return;
    struct range inputs[BOX_AXES];
    for (int a = BOX_WIDTH; a >= 0; index /= boxes->axes[a--].count) {
        const struct box_axis *each = &boxes->axes[a];
        inputs[a] =
            axis_inputs_read(&each->axis, range_part(each->axis.out, each->size, index % each->count));
    }
    const enum convoy_dtype type = problem->types[TENSOR_X];
    const ptrdiff_t size = (ptrdiff_t)dtype_size(type);
    const struct span line = {.begin = (uintptr_t)element_at(
                                  type, x, channels.begin * problem->x.channel + inputs[BOX_WIDTH].begin),
                              .length = (uintptr_t)(range_count(inputs[BOX_WIDTH]) * size + CACHE_LINE / 2),
                              .pitch = (uintptr_t)(problem->x.channel * size),
                              .repeats = range_count(channels) - 1};
    add_spans(boxes->axes, inputs, 0, line, size, ahead);
}

struct y_views {
    struct view tensor, stage;
    int64_t offset; /* in the tensor */
};

static struct y_views y_views_of(const struct planar_boxes *boxes, const struct problem *problem,
                                 const struct planar_box *box, struct range channels) {
    struct y_views views = {view_of_channels(channels, problem->y.channel),
                            view_of_channels(channels, boxes->y_pitch),
                            box->y_offset + channels.begin * problem->y.channel};
    for (int a = 0; a < BOX_AXES; a++) {
        views.tensor.extent[FIRST_AXIS + a] = views.stage.extent[FIRST_AXIS + a] =
            range_count(box->outputs[a]);
        views.tensor.stride[FIRST_AXIS + a] = boxes->axes[a].y_step;
        views.stage.stride[FIRST_AXIS + a] = boxes->axes[a].y_stage_step;
    }
    return views;
}

void planar_stage_y(const struct planar_boxes *boxes, const struct problem *problem,
                    const struct planar_box *box, const void *y, struct range channels) {
    const struct y_views views = y_views_of(boxes, problem, box, channels);
    const enum convoy_dtype type = problem->types[TENSOR_Y];
    view_copy_alone(boxes->kernels, (struct view_copy){element_at(type, y, views.offset), box->y_stage,
                                                       &views.tensor, &views.stage, type, boxes->type});
}

void planar_write_y(const struct planar_boxes *boxes, const struct problem *problem,
                    const struct planar_box *box, void *y, struct range channels) {
    const struct y_views views = y_views_of(boxes, problem, box, channels);
    const enum convoy_dtype type = problem->types[TENSOR_Y];
    view_copy_alone(boxes->kernels,
                    (struct view_copy){box->y_stage, writable_element_at(type, y, views.offset), &views.stage,
                                       &views.tensor, boxes->type, type});
}

/* Moves one box between the tensors and a worker's stages. */
#include <string.h>

#include "base/memory.h"
#include "solvers/cpu/planar/boxes.h"

size_t planar_offsets_size(const struct planar_boxes *boxes, const struct problem *problem) {
    return cpu_array_size(boxes->use.channels * problem_taps(problem), sizeof(int32_t));
}

static void repeat_offsets(int32_t *offsets, int64_t count, int64_t index, int64_t moved) {
    for (int64_t i = 0; i < count; i++) offsets[index * count + i] = offsets[i] + (int32_t)moved;
}

void planar_list_offsets(const struct planar_boxes *boxes, int32_t *offsets) {
    int64_t count = 1;
    offsets[0] = 0;
    for (int a = BOX_WIDTH; a > 0; count *= boxes->axes[a--].axis.taps) {
        const struct planar_axis *each = &boxes->axes[a];
        for (int64_t tap = 1; tap < each->axis.taps; tap++)
            repeat_offsets(offsets, count, tap,
                           tap % each->copies * each->copy_step +
                               tap / each->copies * each->shift * each->x_stage_step);
    }
    for (int64_t channel = 1; channel < boxes->use.channels; channel++)
        repeat_offsets(offsets, count, channel, channel * boxes->x_pitch);
}

static bool meets_padding(const struct planar_axis *each, struct range outputs) {
    return axis_input(&each->axis, outputs.begin, 0) < 0 ||
           axis_input(&each->axis, outputs.end + each->halo - 1, each->copies - 1) >= each->axis.in;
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

static void add_lines(const struct planar_axis *axes, struct planar_box *box, int a, struct pixel_run line,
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
        const struct planar_axis *each = &boxes->axes[a];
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

/* Each copy of the stage is a box of its own. */
const void *planar_stage_x(const struct planar_boxes *boxes, const struct problem *problem,
                           const struct planar_box *box, const void *x, struct range channels) {
    if (boxes->use.reads_x_in_place)
        return element_at(boxes->type, x, box->x_offset + channels.begin * boxes->x_pitch);
    struct box copy = {problem->types[TENSOR_X], boxes->type,
                       .axes[BOX_AXES] =
                           box_part(channels, channels.end, problem->x.channel, boxes->x_pitch)};
    int64_t at[BOX_AXES] = {0};
    for (int a = 0; a >= 0;) {
        int64_t to = 0;
        for (a = 0; a < BOX_AXES; a++) {
            const struct planar_axis *each = &boxes->axes[a];
            const struct range positions = {box->outputs[a].begin, box->outputs[a].end + each->halo};
            copy.axes[a] = box_window(&each->axis, positions, at[a], each->x_step, each->x_stage_step);
            to += at[a] * each->copy_step;
        }
        box_load(boxes->kernels, NULL, &copy, x, writable_element_at(boxes->type, box->x_stage, to));
        for (a = BOX_WIDTH; a >= 0 && ++at[a] == boxes->axes[a].copies; a--) at[a] = 0;
    }
    return box->x_stage;
}

/* Adds a span through all the channels for each line, or for each run of lines that follow one another. */
static void add_spans(const struct planar_axis *axes, const struct range *inputs, int a, struct span span,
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
        const struct planar_axis *each = &boxes->axes[a];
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

struct box planar_box_of_y(const struct planar_boxes *boxes, const struct problem *problem,
                           const struct planar_box *box, struct range channels) {
    struct box copy = {problem->types[TENSOR_Y], boxes->type,
                       .axes[BOX_AXES] =
                           box_part(channels, channels.end, problem->y.channel, boxes->y_pitch)};
    for (int a = 0; a < BOX_AXES; a++)
        copy.axes[a] = box_part(box->outputs[a], box->outputs[a].end, boxes->axes[a].y_step,
                                boxes->axes[a].y_stage_step);
    return copy;
}

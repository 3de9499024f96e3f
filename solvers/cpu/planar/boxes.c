/* Chooses the shape of the boxes, by a model of what staging and multiplying them costs. */
#include "solvers/cpu/planar/boxes.h"

#include <math.h>

#include "base/memory.h"
#include "solvers/cpu/engine/blocking.h"

enum { LEAST_LINE_IN_PLACE = 256, PIXELS_OF_JOINED_IMAGES = 1024 };
enum { MAX_TAPS = 1 << 20, MAX_SIDE = 256, MAX_WIDTH = 4096, SMALL_STAGE_BYTES = 16 << 10 };

const char *planar_unsuited(const struct context *context, const struct problem *problem,
                            enum convoy_pass pass) {
    const char *reason = cpu_unsuited_floating(context, problem, pass);
    if (reason) return reason;
    return problem_taps(problem) > MAX_TAPS ? "the filter has too many taps" : NULL;
}

bool planar_reaches_y(const struct problem *problem) {
    return problem->types[TENSOR_Y] == problem_sum_type(problem) &&
           (problem->y.axis[WIDTH] == 1 || problem->axes[WIDTH].out == 1);
}

static bool is_pointwise(const struct axis *axis) {
    return axis->taps == 1 && axis->stride == 1 && axis->pad == 0 && axis->in == axis->out;
}

/* Axes that the filter does not mix become part of the width, if they follow it in both tensors. */
static void list_axes(const struct problem *problem, struct planar_axis axes[BOX_AXES]) {
    axes[0] = (struct planar_axis){.axis = {problem->batch, problem->batch, 1, 1, 1, 0},
                                   .x_step = problem->x.batch,
                                   .y_step = problem->y.batch};
    for (int a = 0; a < AXES; a++)
        axes[1 + a] = (struct planar_axis){
            .axis = problem->axes[a], .x_step = problem->x.axis[a], .y_step = problem->y.axis[a]};
    struct planar_axis *width = &axes[BOX_WIDTH];
    for (int a = BOX_WIDTH - 1; a >= 0 && is_pointwise(&width->axis); a--) {
        struct planar_axis *next = &axes[a];
        const int64_t length = width->axis.out;
        if (!is_pointwise(&next->axis) || length == 1 || next->x_step != length * width->x_step ||
            next->y_step != length * width->y_step)
            continue;
        width->axis.in = width->axis.out = length * next->axis.out;
        next->axis.in = next->axis.out = 1;
    }
}

bool planar_reaches_x(const struct problem *problem) {
    if (!problem_is_pointwise(problem)) return false;
    struct planar_axis axes[BOX_AXES];
    list_axes(problem, axes);
    return problem->types[TENSOR_X] == problem_sum_type(problem) && axes[BOX_WIDTH].x_step == 1 &&
           axes[BOX_WIDTH].axis.out >= LEAST_LINE_IN_PLACE &&
           abs64(problem->x.channel) <= INT32_MAX / problem->in_channels;
}

static void choose_copies(struct planar_axis *each, bool for_each_tap) {
    const struct axis *axis = &each->axis;
    each->copies = each->shift = 1;
    each->halo = 0;
    if (axis->taps == 1) return;
    each->copies = min64(axis_tap_step(axis), axis->taps);
    each->shift = axis_output_step(axis);
    each->halo = (axis->taps - 1) / each->copies * each->shift;
    if (for_each_tap || each->halo > axis->taps * each->size / each->copies - each->size) {
        each->copies = axis->taps;
        each->halo = 0;
    }
}

static int64_t staggered_elements(const struct planar_boxes *boxes, int64_t elements) {
    const int64_t floats = (int64_t)(dtype_size(boxes->type) / sizeof(float));
    return staggered(elements * floats) / floats;
}

/* For one channel of a box, whose lines are `step` apart from element to element in the tensor. */
static double copy_cycles(const struct planar_boxes *boxes, double lines, double length, int64_t step,
                          int64_t channel_step, int64_t channels) {
    const double lanes = boxes->planar->lanes;
    const bool is_f32 = boxes->type == CONVOY_F32;
    if (channel_step == 1 && channels > 1 && step != 1)
        return lines * (is_f32 ? ceil(length / lanes) * ceil((double)channels / lanes) * PLANAR_TRANSPOSED *
                                     lanes / (double)channels
                               : PLANAR_LINE + PLANAR_COPIED * length);
    const double per_element = step == 1             ? PLANAR_COPIED / lanes
                               : step == 2 && is_f32 ? PLANAR_HALVED / lanes
                                                     : PLANAR_COPIED;
    const bool is_cut = boxes->axes[BOX_WIDTH].count > 1;
    return lines * (PLANAR_LINE + (is_cut ? PLANAR_STREAM : 0) + per_element * length);
}

static double estimate_cycles(const struct planar_boxes *boxes, const struct problem *problem) {
    const struct box_use *use = &boxes->use;
    const struct planar_axis *width = &boxes->axes[BOX_WIDTH];
    double copies = (double)width->copies;
    double x_lines = 1;
    double y_lines = 1;
    for (const struct planar_axis *each = boxes->axes; each < width; each++) {
        const double size = (double)each->axis.out / (double)each->count;
        copies *= (double)each->copies;
        x_lines *= size + (double)each->halo;
        y_lines *= size;
    }
    const double length = (double)width->axis.out / (double)width->count;
    const int64_t x_channels = boxes->groups * use->channels;
    const int64_t y_channels = boxes->groups * use->rows;
    const double x_copy =
        use->reads_x_in_place
            ? PLANAR_STREAM
            : copies * (PLANAR_COPY / (double)x_channels +
                        copy_cycles(boxes, x_lines, length + (double)width->halo,
                                    abs64(width->x_step) == 1 ? width->axis.stride : width->x_step,
                                    problem->x.channel, x_channels));
    const double y_copy = boxes->stages_y
                              ? PLANAR_COPY / (double)y_channels + copy_cycles(boxes, y_lines, length,
                                                                               width->y_step == 1 ? 1 : 0,
                                                                               problem->y.channel, y_channels)
                              : y_lines * (width->count > 1 ? PLANAR_STREAM : 0);
    const double per_box =
        use->cycles_per_box + PLANAR_COPY +
        (double)problem->groups * (x_copy * (double)(problem->in_channels * use->x_passes) +
                                   y_copy * (double)(problem->out_channels * use->y_passes));
    const double per_run = use->cycles_per_run +
                           use->cycles_per_vector * (double)ceil_div(boxes->run_length, boxes->planar->lanes);
    return (double)boxes->count * per_box +
           (double)problem_out_pixels(problem) / (double)boxes->run_length * per_run;
}

/* Works out all that follows from the sizes. */
static void lay_out(struct planar_boxes *boxes, const struct problem *problem) {
    const int64_t lanes = boxes->planar->lanes;
    int64_t staged = 1;
    boxes->count = boxes->pixels = boxes->run_length = 1;
    for (int a = BOX_WIDTH; a >= 0; a--) {
        struct planar_axis *each = &boxes->axes[a];
        choose_copies(each, a == BOX_WIDTH && boxes->copies_each_tap);
        each->count = ceil_div(each->axis.out, each->size);
        each->x_stage_step = staged;
        each->y_stage_step = boxes->stages_y ? boxes->pixels : each->y_step;
        if (staged == boxes->run_length && each->y_stage_step == boxes->run_length)
            boxes->run_length *= each->size;
        staged *= each->size + each->halo;
        boxes->pixels *= each->size;
        boxes->count *= each->count;
    }
    if (staged > 4 * lanes) staged = round_up(staged, lanes);
    for (int a = BOX_WIDTH; a >= 0; staged *= boxes->axes[a--].copies) boxes->axes[a].copy_step = staged;
    boxes->x_pitch = boxes->use.reads_x_in_place ? problem->x.channel : staggered_elements(boxes, staged);
    boxes->y_pitch = boxes->stages_y ? staggered_elements(boxes, boxes->pixels) : problem->y.channel;

    /* In a box that the end of an axis cuts short, each line may be a run of its own. */
    const int64_t width = boxes->axes[BOX_WIDTH].size;
    const int64_t most_runs = boxes->pixels / width * ceil_div(width, lanes);
    const size_t element = dtype_size(boxes->type);
    size_t *size = &boxes->worker_size;
    *size = boxes->use.reads_x_in_place
                ? 0
                : cpu_array_size(boxes->groups * boxes->use.channels * boxes->x_pitch + lanes, element);
    boxes->y_offset =
        cpu_add_array(size, boxes->stages_y ? boxes->groups * boxes->use.rows * boxes->y_pitch : 0, element);
    boxes->runs_offset = cpu_add_array(size, most_runs, sizeof(struct pixel_run));
    boxes->cycles = estimate_cycles(boxes, problem);
}

/* The size of equal parts of about `most`. Those of the width are whole tiles, or else halves of them, if
 * they can be. */
static int64_t part_of(const struct planar_boxes *boxes, int a, int64_t most) {
    const int64_t extent = boxes->axes[a].axis.out;
    const int64_t pair = 2 * boxes->planar->lanes;
    const int64_t unit = a != BOX_WIDTH || most < pair ? 1 : most < 2 * pair ? pair : 2 * pair;
    return min64(round_up(even_part(extent, most / unit * unit), unit), extent);
}

bool planar_boxes_shrink(struct planar_boxes *boxes, const struct problem *problem) {
    const size_t most = (size_t)boxes->use.most_bytes;
    const bool is_nearly_small = boxes->worker_size > most && boxes->worker_size < most + most / 2;
    struct planar_boxes best = {.cycles = INFINITY};
    for (int a = 0; a < BOX_AXES; a++) {
        const int64_t size = boxes->axes[a].size;
        if (size == 1) continue;
        struct planar_boxes smaller = *boxes;
        smaller.axes[a].size = part_of(boxes, a, is_nearly_small ? size * 3 / 4 : ceil_div(size, 2));
        lay_out(&smaller, problem);
        if (smaller.cycles < best.cycles) best = smaller;
    }
    if (!best.kernels) return false;
    *boxes = best;
    return true;
}

static bool fits(const struct planar_boxes *boxes) {
    const int64_t vectors =
        boxes->pixels / boxes->run_length * ceil_div(boxes->run_length, boxes->planar->lanes);
    return boxes->worker_size <= (size_t)boxes->use.most_bytes && vectors <= boxes->use.most_vectors;
}

/* A box of less than two vectors would waste more than the cache saves. */
static struct planar_boxes fitted(struct planar_boxes boxes, const struct problem *problem) {
    const int64_t channels = boxes.groups * (boxes.use.channels + (boxes.stages_y ? boxes.use.rows : 0));
    const int64_t least = 2 * boxes.planar->lanes;
    const int64_t pixels = max64(boxes.use.most_bytes / (int64_t)dtype_size(boxes.type) / channels, least);
    int64_t image = 1;
    for (int a = BOX_WIDTH; a >= 0; image *= boxes.axes[a--].size) {
        const int64_t most = a == BOX_WIDTH               ? min64(pixels, MAX_WIDTH)
                             : boxes.use.reads_x_in_place ? 1
                             : a > 0                      ? min64(pixels, MAX_SIDE)
                                                          : min64(pixels, PIXELS_OF_JOINED_IMAGES) / image;
        boxes.axes[a].size = part_of(&boxes, a, max64(most, 1));
    }
    lay_out(&boxes, problem);
    while (!fits(&boxes) && boxes.pixels > least) (void)planar_boxes_shrink(&boxes, problem);
    return boxes;
}

/* Enough to use the whole of each line of the cache where channels lie side by side, and enough to share the
 * fixed cost of a copy where the images are small. */
static int64_t groups_together(const struct problem *problem, const struct box_use *use, int64_t size) {
    if (use->channels < problem->in_channels || use->rows < problem->out_channels) return 1;
    const int64_t line = CACHE_LINE / size;
    const int64_t for_x = problem->x.channel == 1 ? ceil_div(line, use->channels) : 1;
    const int64_t for_y = problem->y.channel == 1 ? ceil_div(line, use->rows) : 1;
    const int64_t pixels = max64(max64(problem_in_pixels(problem), problem_out_pixels(problem)), line);
    const int64_t small = SMALL_STAGE_BYTES / size / max64(use->channels, use->rows) / pixels;
    return min64(max64(max64(for_x, for_y), small / ceil_div(problem_taps(problem), 64)), problem->groups);
}

struct planar_boxes planar_boxes_of(const struct context *context, const struct problem *problem,
                                    struct box_use use) {
    struct planar_boxes boxes = {
        .kernels = context->cpu.kernels, .type = problem_sum_type(problem), .use = use};
    boxes.planar = boxes.type == CONVOY_F64 ? boxes.kernels->planar_f64 : boxes.kernels->planar_f32;
    boxes.groups = groups_together(problem, &use, (int64_t)dtype_size(boxes.type));
    list_axes(problem, boxes.axes);

    /* Short lines fill their vectors badly, unless staging joins them. */
    const struct axis *width = &boxes.axes[BOX_WIDTH].axis;
    const bool is_short = width->out < 8 * boxes.planar->lanes;
    const int last_tap_choice = is_short && width->taps > axis_tap_step(width);
    const int first_y_choice = !planar_reaches_y(problem);
    struct planar_boxes best = {.cycles = INFINITY};
    for (int stages_y = first_y_choice; stages_y <= (first_y_choice || is_short); stages_y++)
        for (int each_tap = 0; each_tap <= last_tap_choice; each_tap++) {
            boxes.stages_y = stages_y;
            boxes.copies_each_tap = each_tap;
            const struct planar_boxes choice = fitted(boxes, problem);
            if (choice.cycles < best.cycles) best = choice;
        }
    return best;
}

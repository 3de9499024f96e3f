#include "solvers/cpu/guard/sparse_gradient.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "solvers/cpu/engine/blocking.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/guard/gradient_block.h"

/* A sum is taken over a box, then over a round of boxes, and then over the rounds. */
enum { MAX_BOX_PIXELS = PART_CHAIN / 2, ROUND_BOXES = PART_CHAIN / 4, MAX_ROUNDS = PART_CHAIN / 4 };
enum { MAX_PANEL_RUNS = 4, MAX_STAGE_FLOATS = 1 << 16 };

/* The positions that so many neighbouring outputs read, padding included. */
static int64_t reach(const struct axis *axis, int64_t outputs) {
    return (outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

static int64_t boxes_along(const struct sparse_gradient *plan, int axis) {
    return ceil_div(plan->problem.axes[axis].out, plan->box[axis]);
}

static int64_t box_count(const struct sparse_gradient *plan, int64_t planes) {
    return ceil_div(planes, plan->box[DEPTH]) * boxes_along(plan, HEIGHT) * boxes_along(plan, WIDTH);
}

static int64_t stage_floats(const struct sparse_gradient *plan) {
    return plan->staged[DEPTH] * plan->staged[HEIGHT] * plan->staged[WIDTH] * plan->panel_columns;
}

struct job {
    const struct sparse_gradient *plan;
    const struct operands *operands;
    atomic_bool *has_failed;
};

/* Some rows and columns of one group at one depth tap, for one part of the boxes. */
struct item {
    const struct sparse_gradient *plan;
    const struct cpu_kernels *kernels;
    const float *x, *y; /* from its first column and row on */
    int64_t rows, columns, depth_tap;
    struct range depths; /* of y, for which that tap falls inside x */
    float *stage, *sums, *totals;
    struct sparse_term *terms, *ends[MAX_SPARSE_ROWS];
};

struct sparse_box {
    struct range along[AXES];
};

static struct sparse_box box_at(const struct item *item, int64_t number) {
    const struct sparse_gradient *plan = item->plan;
    struct sparse_box box;
    for (int a = WIDTH; a > DEPTH; number /= boxes_along(plan, a--))
        box.along[a] = range_part(plan->problem.axes[a].out, plan->box[a], number % boxes_along(plan, a));
    box.along[DEPTH] = range_part(plan->problem.batch * range_count(item->depths), plan->box[DEPTH], number);
    return box;
}

static struct pixel corner_of(const struct item *item, struct sparse_box box, int64_t plane) {
    const int64_t depths = range_count(item->depths);
    return (struct pixel){
        plane / depths,
        {item->depths.begin + plane % depths, box.along[HEIGHT].begin, box.along[WIDTH].begin}};
}

/* The offset in the stage of a position that is counted from a plane's first. */
static ptrdiff_t staged_at(const struct sparse_gradient *plan, int64_t plane, int64_t line, int64_t pixel) {
    return ((plane * plan->staged[HEIGHT] + line) * plan->staged[WIDTH] + pixel) * plan->panel_columns;
}

static bool list_box(struct item *item, struct sparse_box box) {
    const struct sparse_gradient *plan = item->plan;
    const struct problem *problem = &plan->problem;
    struct pixel_rectangle rectangle = {.lines = range_count(box.along[HEIGHT]),
                                        .pixels = range_count(box.along[WIDTH]),
                                        .channels = item->rows,
                                        .steps = {problem->y.axis[HEIGHT], problem->y.axis[WIDTH]},
                                        .at_steps = {staged_at(plan, 0, problem->axes[HEIGHT].stride, 0),
                                                     staged_at(plan, 0, 0, problem->axes[WIDTH].stride)}};
    for (int64_t row = 0; row < item->rows; row++) item->ends[row] = item->terms + row * plan->terms_step;
    for (int64_t i = 0; i < range_count(box.along[DEPTH]); i++) {
        rectangle.from =
            item->y + pixel_offset(&problem->y, corner_of(item, box, box.along[DEPTH].begin + i));
        rectangle.at = staged_at(plan, i, 0, 0);
        if (!item->kernels->sparse->list_terms(&rectangle, item->ends)) return false;
    }
    return true;
}

/* It leaves the places of the padding as they are. */
static bool stage_panel(const struct item *item, struct sparse_box box, struct range columns) {
    const struct sparse_gradient *plan = item->plan;
    const struct problem *problem = &plan->problem;
    const struct range lines = axis_inputs_read(&problem->axes[HEIGHT], box.along[HEIGHT]);
    const struct range pixels = axis_inputs_read(&problem->axes[WIDTH], box.along[WIDTH]);
    struct pixel_rectangle rectangle = {.lines = range_count(lines),
                                        .pixels = range_count(pixels),
                                        .channels = range_count(columns),
                                        .steps = {problem->x.axis[HEIGHT], problem->x.axis[WIDTH]},
                                        .at_steps = {staged_at(plan, 0, 1, 0), staged_at(plan, 0, 0, 1)}};
    for (int64_t i = 0; i < range_count(box.along[DEPTH]) && rectangle.lines > 0 && rectangle.pixels > 0;
         i++) {
        const struct pixel corner = corner_of(item, box, box.along[DEPTH].begin + i);
        const struct pixel first = {corner.image,
                                    {axis_input(&problem->axes[DEPTH], corner.at[DEPTH], item->depth_tap),
                                     lines.begin, pixels.begin}};
        rectangle.from = item->x + pixel_offset(&problem->x, first) + columns.begin;
        rectangle.at =
            staged_at(plan, i, lines.begin - axis_input(&problem->axes[HEIGHT], corner.at[HEIGHT], 0),
                      pixels.begin - axis_input(&problem->axes[WIDTH], corner.at[WIDTH], 0));
        if (!item->kernels->sparse->stage(&rectangle, item->stage)) return false;
    }
    return true;
}

/* A run is some of the panel's columns at one tap. */
static void multiply_panel(const struct item *item, struct range columns) {
    const struct sparse_gradient *plan = item->plan;
    const struct axis *height = &plan->problem.axes[HEIGHT];
    const struct axis *width = &plan->problem.axes[WIDTH];
    const int64_t run_width = item->kernels->sparse->width;
    const int64_t tap_runs = ceil_div(range_count(columns), run_width);
    const int64_t total = block_taps(&plan->problem) * tap_runs;
    struct tap runs[MAX_SPARSE_RUNS];
    struct sparse_product product = {item->terms,      item->ends,      item->stage,     runs, item->sums,
                                     plan->terms_step, plan->sums_step, (int)item->rows, 0};
    for (int64_t run = 0; run < total; run++) {
        const int64_t tap = run / tap_runs;
        const int64_t column = run % tap_runs * run_width;
        runs[product.run_count++] = (struct tap){
            staged_at(plan, 0, tap / width->taps * height->dilation, tap % width->taps * width->dilation) +
                column,
            tap * plan->block_columns + columns.begin + column};
        if (product.run_count < even_part(total, MAX_SPARSE_RUNS) && run + 1 < total) continue;
        item->kernels->sparse->multiply(&product);
        product.run_count = 0;
    }
}

static bool add_box(struct item *item, struct sparse_box box) {
    if (!list_box(item, box)) return false;
    memset(item->stage, 0, (size_t)stage_floats(item->plan) * sizeof(float));
    for (int64_t panel = 0; panel * item->plan->panel_columns < item->columns; panel++) {
        const struct range columns = range_part(item->columns, item->plan->panel_columns, panel);
        if (!stage_panel(item, box, columns)) return false;
        multiply_panel(item, columns);
    }
    return true;
}

/* The first round sums into the totals themselves. */
static bool add_boxes(const struct job *job, struct item *item, struct range boxes) {
    const int64_t floats = item->rows * item->plan->sums_step;
    float *later_sums = item->sums;
    for (int64_t round = 0; round == 0 || round * ROUND_BOXES < range_count(boxes); round++) {
        item->sums = round == 0 ? item->totals : later_sums;
        memset(item->sums, 0, (size_t)floats * sizeof(float));
        const struct range own = range_part(range_count(boxes), ROUND_BOXES, round);
        for (int64_t b = own.begin; b < own.end; b++)
            if (atomic_load_explicit(job->has_failed, memory_order_relaxed) ||
                !add_box(item, box_at(item, boxes.begin + b)))
                return false;
        if (round > 0)
            item->kernels->add_rows(&(struct row_sum){item->sums, item->totals, 1, floats, 0, true});
    }
    return true;
}

static void write_totals(const struct item *item, float *to) {
    const struct sparse_gradient *plan = item->plan;
    const int64_t line = plan->problem.axes[WIDTH].taps;
    for (int64_t tap = 0; tap < block_taps(&plan->problem); tap++)
        item->kernels->copy(&(struct copy){.from = item->totals + tap * plan->block_columns,
                                           .to = to + tap / line * plan->order.axis[HEIGHT] +
                                                 tap % line * plan->order.axis[WIDTH],
                                           .rows = item->rows,
                                           .columns = item->columns,
                                           .from_steps = {plan->sums_step, 1},
                                           .to_steps = {plan->order.out, plan->order.in}});
}

static void run_item(const void *data, int64_t number, int worker) {
    const struct job *job = data;
    const struct sparse_gradient *plan = job->plan;
    const struct problem *problem = &plan->problem;
    const struct range rows =
        range_part(problem->out_channels, MAX_SPARSE_ROWS,
                   take_digit(&number, ceil_div(problem->out_channels, MAX_SPARSE_ROWS)));
    const struct range columns =
        range_part(problem->in_channels, plan->block_columns,
                   take_digit(&number, ceil_div(problem->in_channels, plan->block_columns)));
    const int64_t group = take_digit(&number, problem->groups);
    const int64_t depth_tap = take_digit(&number, problem->axes[DEPTH].taps);
    const int64_t part = number;

    const float *x = plan->is_mirrored ? job->operands->y : job->operands->x;
    const float *y = plan->is_mirrored ? job->operands->x : job->operands->y;
    char *scratch = (char *)job->operands->workspace + plan->sums->size + plan->worker_size * (size_t)worker;
    struct item item = {.plan = plan,
                        .kernels = plan->sums->kernels,
                        .x = x + group * problem->in_channels + columns.begin,
                        .y = y + group * problem->out_channels + rows.begin,
                        .rows = range_count(rows),
                        .columns = range_count(columns),
                        .depth_tap = depth_tap,
                        .depths = axis_outputs_inside(&problem->axes[DEPTH], depth_tap),
                        .stage = (void *)scratch,
                        .terms = (void *)(scratch + plan->terms_offset),
                        .sums = (void *)(scratch + plan->sums_offset),
                        .totals = (void *)(scratch + plan->totals_offset)};
    const int64_t boxes = box_count(plan, problem->batch * range_count(item.depths));
    if (add_boxes(job, &item, range_share(boxes, plan->sums->parts, part)))
        write_totals(&item, partial_sums_part(plan->sums, job->operands, part) + plan->origin +
                                group * plan->order.group + rows.begin * plan->order.out +
                                columns.begin * plan->order.in + depth_tap * plan->order.axis[DEPTH]);
    else
        atomic_store_explicit(job->has_failed, true, memory_order_relaxed);
}

bool sparse_gradient_run(const struct sparse_gradient *plan, const struct operands *operands) {
    atomic_bool has_failed = false;
    team_run(&operands->team, plan->items, run_item, &(struct job){plan, operands, &has_failed});
    return !has_failed;
}

/* Returns false under a stride, where a pixel of x meets only some of the taps. */
static bool mirror(struct sparse_gradient *plan) {
    const struct problem given = plan->problem;
    const struct filter_strides order = plan->order;
    plan->problem.in_channels = given.out_channels;
    plan->problem.out_channels = given.in_channels;
    plan->problem.x = given.y;
    plan->problem.y = given.x;
    plan->order.in = order.out;
    plan->order.out = order.in;
    for (int a = 0; a < AXES; a++) {
        const struct axis axis = given.axes[a];
        if (axis.stride > 1) return false;
        plan->problem.axes[a] = (struct axis){
            axis.out, axis.in, axis.taps, 1, axis.dilation, (axis.taps - 1) * axis.dilation - axis.pad};
        plan->order.axis[a] = -order.axis[a];
        plan->origin += (axis.taps - 1) * order.axis[a];
    }
    return true;
}

/* The most outputs along an axis whose reach is within `room`, or one, evened out over the axis. */
static int64_t outputs_within(const struct axis *axis, int64_t room, int64_t most) {
    return even_part(axis->out, clamp64((room - reach(axis, 1)) / axis->stride + 1, 1, most));
}

/* As nearly square as the planes allow, and of `pixels` in the stage unless one window needs more. */
static void shape_box(struct sparse_gradient *plan, int64_t pixels) {
    const struct axis *height = &plan->problem.axes[HEIGHT];
    const struct axis *width = &plan->problem.axes[WIDTH];
    const int64_t lines = outputs_within(height, (int64_t)sqrt((double)pixels), MAX_BOX_PIXELS);
    plan->box[WIDTH] = outputs_within(width, pixels / reach(height, lines), MAX_BOX_PIXELS);
    plan->staged[WIDTH] = reach(width, plan->box[WIDTH]);
    plan->box[HEIGHT] =
        outputs_within(height, pixels / plan->staged[WIDTH], MAX_BOX_PIXELS / plan->box[WIDTH]);
    plan->staged[HEIGHT] = reach(height, plan->box[HEIGHT]);
    plan->box[DEPTH] = plan->staged[DEPTH] =
        even_part(plan->problem.batch * plan->problem.axes[DEPTH].out,
                  min64(pixels / plan->staged[WIDTH] / plan->staged[HEIGHT],
                        MAX_BOX_PIXELS / plan->box[WIDTH] / plan->box[HEIGHT]));
}

static void lay_out(struct sparse_gradient *plan, const struct cpu *cpu, int64_t parts) {
    const struct problem *problem = &plan->problem;
    const int64_t rows = min64(problem->out_channels, MAX_SPARSE_ROWS);
    const int64_t column_bytes = rows * block_taps(problem) * (int64_t)sizeof(float);
    plan->block_columns =
        round_up(even_part(problem->in_channels, cpu->l2_bytes * 5 / 8 / column_bytes), plan->panel_columns);
    plan->items = ceil_div(problem->out_channels, rows) *
                  ceil_div(problem->in_channels, plan->block_columns) * problem->groups *
                  problem->axes[DEPTH].taps * parts;
    const int64_t box_pixels = plan->box[DEPTH] * plan->box[HEIGHT] * plan->box[WIDTH];
    plan->terms_step = staggered(2 * box_pixels) / 2;
    plan->sums_step = staggered(block_taps(problem) * plan->block_columns);
    plan->worker_size = cpu_scratch_size(stage_floats(plan));
    plan->terms_offset =
        cpu_add_array(&plan->worker_size, rows * plan->terms_step, sizeof(struct sparse_term));
    plan->totals_offset = cpu_add_array(&plan->worker_size, rows * plan->sums_step, sizeof(float));
    const bool has_rounds = box_count(plan, problem->batch * problem->axes[DEPTH].out) > ROUND_BOXES * parts;
    plan->sums_offset =
        cpu_add_array(&plan->worker_size, has_rounds ? rows * plan->sums_step : 0, sizeof(float));
}

static void estimate(struct sparse_gradient *plan, const struct cpu *cpu, int64_t parts) {
    const struct problem *problem = &plan->problem;
    const struct axis *depth = &problem->axes[DEPTH];
    const int64_t run_width = cpu->kernels->sparse->width;
    const double repeats = (double)(problem->groups * depth->taps) * axis_share_inside(depth);
    const double pixels = repeats * (double)problem_out_pixels(problem);
    const double boxes = repeats * (double)box_count(plan, problem->batch * depth->out);
    const double rows = (double)problem->out_channels;
    const double row_blocks = ceil(rows / MAX_SPARSE_ROWS);
    const double column_blocks = (double)ceil_div(problem->in_channels, plan->block_columns);
    const double panels = (double)ceil_div(problem->in_channels, plan->panel_columns);
    const double runs = (double)(block_taps(problem) * ceil_div(problem->in_channels, run_width));
    const double calls = panels * ceil(runs / panels / MAX_SPARSE_RUNS);
    const double vectors = runs * (double)run_width / cpu->kernels->lanes;
    const bool stays_near = stage_floats(plan) * (int64_t)sizeof(float) <= cpu->l1_bytes;
    plan->cycles_if_dense =
        pixels * rows *
        (fmax(vectors * (stays_near ? SPARSE_NEAR_VECTOR : SPARSE_FAR_VECTOR), MULTIPLY_ADD_LATENCY * calls) +
         SPARSE_LISTED_TERM * column_blocks);
    plan->cycles = pixels * row_blocks * column_blocks * SPARSE_LISTED_PIXEL +
                   boxes * rows * calls * SPARSE_ADDED_RUNS +
                   boxes * row_blocks * panels * (double)stage_floats(plan) / cpu->kernels->lanes *
                       SPARSE_STAGED_VECTOR +
                   (double)(parts * problem->groups * depth->taps) * rows * vectors * SPARSE_WRITTEN_VECTOR;
}

struct sparse_gradient sparse_gradient_of(const struct context *context, const struct problem *problem,
                                          const struct partial_sums *sums, enum tensor sparse) {
    const struct sparse_gradient none = {.cycles = INFINITY};
    const struct cpu *cpu = &context->cpu;
    struct sparse_gradient plan = {
        .sums = sums, .is_mirrored = sparse == TENSOR_X, .problem = *problem, .order = sums->order};
    if (plan.is_mirrored && !mirror(&plan)) return none;
    problem = &plan.problem;

    const int64_t run_width = cpu->kernels->sparse->width;
    plan.panel_columns =
        run_width * clamp64(MAX_SPARSE_RUNS / block_taps(problem), 1,
                            min64(MAX_PANEL_RUNS, ceil_div(problem->in_channels, run_width)));
    const int64_t window =
        saturating_multiply(reach(&problem->axes[HEIGHT], 1), reach(&problem->axes[WIDTH], 1));
    if (window > MAX_STAGE_FLOATS / plan.panel_columns) return none;
    shape_box(&plan, cpu->l1_bytes * 3 / 4 / (plan.panel_columns * (int64_t)sizeof(float)));
    if (box_count(&plan, problem->batch * problem->axes[DEPTH].out) > sums->parts * ROUND_BOXES * MAX_ROUNDS)
        return none;
    lay_out(&plan, cpu, sums->parts);
    estimate(&plan, cpu, sums->parts);
    return plan;
}

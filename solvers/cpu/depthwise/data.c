/* Backward data of a strided depthwise convolution. It is the same split into phases as `phases` makes, but a
 * row of x at a time: this pass is bound by memory, and one sweep over x and y costs far less than one for
 * each phase. */
#include "base/arithmetic.h"

#include "solvers/cpu/depthwise/boxes.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/engine/lane_filter.h"
#include "solvers/cpu/engine/readahead.h"

enum { COLUMNS_PER_ITEM = 448 }; /* of each phase */

struct data_plan {
    struct plan base;
    const struct cpu_kernels *kernels;
    int64_t row_parts, readahead_bytes;
};

struct job {
    const struct data_plan *plan;
    const struct operands *operands;
};

/* The output that a tap joins to a position of x, or a negative number if there is none. */
static int64_t output_of(const struct axis *axis, int64_t position, int64_t tap) {
    const int64_t start = position - axis_input(axis, 0, tap);
    return start % axis->stride == 0 && start / axis->stride < axis->out ? start / axis->stride : -1;
}

/* The lines of y that reach a row of x, with the first tap of each in the filter. */
static int64_t list_lines(const struct problem *problem, struct pixel row, struct tap *lines) {
    const struct axis *axes = problem->axes;
    int64_t count = 0;
    for (int64_t i = 0; i < axes[DEPTH].taps; i++) {
        const int64_t d = output_of(&axes[DEPTH], row.at[DEPTH], i);
        for (int64_t j = 0; d >= 0 && j < axes[HEIGHT].taps; j++) {
            const int64_t h = output_of(&axes[HEIGHT], row.at[HEIGHT], j);
            if (h >= 0)
                lines[count++] = (struct tap){pixel_offset(&problem->y, (struct pixel){row.image, {d, h, 0}}),
                                              (i * axes[HEIGHT].taps + j) * axes[WIDTH].taps};
        }
    }
    return count;
}

static int64_t phase_taps(const struct axis *width, int64_t phase) {
    return max64(ceil_div(width->taps - phase, width->stride), 0);
}

/* A packed line has the taps phase by phase, each phase in reverse. This is where one starts. */
static int64_t phase_start(const struct axis *width, int64_t phase) {
    return phase * (width->taps / width->stride) + min64(phase, width->taps % width->stride);
}

/* The next row of x, and the line of y that follows the furthest one in use. */
static void read_ahead(const struct job *job, struct pixel at, const struct depthwise_row *row) {
    const struct problem *problem = &job->plan->base.problem;
    const struct axis *width = &problem->axes[WIDTH];
    readahead_clear(row->readahead);
    at.at[HEIGHT]++;
    readahead_add(row->readahead, (struct channels){job->operands->out, row->channels, row->type},
                  pixel_offset(&problem->x, at), width->in, problem->x.axis[WIDTH]);
    if (row->line_count > 0 && at.at[HEIGHT] % problem->axes[HEIGHT].stride == 0)
        readahead_add(row->readahead, (struct channels){job->operands->y, row->channels, row->type},
                      row->lines[0].x + problem->y.axis[HEIGHT], width->out, problem->y.axis[WIDTH]);
    readahead_pace(row->readahead, (double)(width->in * row->channels), job->plan->readahead_bytes);
}

static void run_row(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct job *job = data;
    const struct data_plan *plan = job->plan;
    const struct problem *problem = &plan->base.problem;
    const struct axis *width = &problem->axes[WIDTH];
    struct pixel at = problem_in_line(problem, item / plan->row_parts);
    struct tap lines[MAX_LINES];
    struct readahead readahead;
    struct depthwise_row row = {.x = job->operands->y,
                                .type = problem->types[TENSOR_Y],
                                .lines = lines,
                                .line_count = list_lines(problem, at, lines),
                                .stride = 1,
                                .width = width->out,
                                .channels = problem->groups,
                                .x_step = problem->y.axis[WIDTH],
                                .y_step = width->stride * problem->x.axis[WIDTH],
                                .panel_stride = lane_filter_stride(plan->kernels, problem),
                                .readahead = plan->readahead_bytes ? &readahead : NULL};
    if (row.readahead) read_ahead(job, at, &row);

    const struct range columns =
        range_part(width->in, COLUMNS_PER_ITEM * width->stride, item % plan->row_parts);
    for (at.at[WIDTH] = columns.begin; at.at[WIDTH] < min64(columns.begin + width->stride, columns.end);
         at.at[WIDTH]++) {
        const int64_t last_output = floor_div(at.at[WIDTH] + width->pad, width->stride);
        const int64_t phase = at.at[WIDTH] + width->pad - last_output * width->stride;
        row.taps = phase_taps(width, phase);
        row.first = last_output - (row.taps - 1);
        row.outputs = ceil_div(columns.end - at.at[WIDTH], width->stride);
        row.factors = (const float *)job->operands->w + phase_start(width, phase) * plan->kernels->lanes;
        row_aim(&row, problem, job->operands, pixel_offset(&problem->x, at), 0);
        plan->kernels->depthwise(&row);
    }
}

static int64_t item_count(const struct data_plan *plan) {
    return problem_in_pixels(&plan->base.problem) / plan->base.problem.axes[WIDTH].in * plan->row_parts;
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct data_plan *plan = (const struct data_plan *)base;
    const struct operands widened = cpu_widen_bias(plan->kernels, &base->problem, operands, 0);
    team_run(&operands->team, item_count(plan), run_row, &(struct job){plan, &widened});
}

static void pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    (void)team;
    const struct axis *width = &plan->problem.axes[WIDTH];
    for (int64_t tap = 0; tap < problem_taps(&plan->problem); tap++) {
        const int64_t column = tap % width->taps;
        const int64_t phase = column % width->stride;
        const int64_t place =
            phase_start(width, phase) + phase_taps(width, phase) - 1 - column / width->stride;
        lane_filter_pack_tap(((const struct data_plan *)plan)->kernels, &plan->problem, w, tap,
                             tap - column + place, packed);
    }
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = boxes_unsuited(context, problem, CONVOY_BACKWARD_DATA);
    if (reason) return reason;
    if (problem->axes[WIDTH].stride == 1) return "needs a stride along the width";
    if (problem->axes[WIDTH].dilation != 1) return "needs no dilation along the width";
    return NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = pack, .run = run};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    struct data_plan *plan = plan_create(sizeof *plan, &functions, problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->kernels = context->cpu.kernels;
    plan->row_parts = ceil_div(problem->axes[WIDTH].in, COLUMNS_PER_ITEM * problem->axes[WIDTH].stride);
    plan->readahead_bytes = plan->row_parts == 1 ? boxes_readahead_bytes(context, problem) : 0;
    plan->base.scratch_size = cpu_bias_size(problem);
    lane_filter_describe(context, &plan->base);
    plan->base.packed_id =
        plan_packed_id(problem, "lanes by phase", problem->axes[WIDTH].stride << 8 | plan->kernels->lanes);

    const double vectors = (double)ceil_div(problem->groups, plan->kernels->lanes);
    const double cycles = vectors * boxes_type_cost(problem) *
                          (0.6 * (double)problem_out_pixels(problem) * (double)problem_taps(problem) +
                           2.0 * (double)problem_in_pixels(problem));
    plan->base.run_seconds =
        cpu_seconds(context, (struct cost){cycles, cpu_tensor_bytes(problem), item_count(plan)});
    *result = &plan->base;
    return CONVOY_OK;
}

const struct solver cpu_depthwise_data_solver = {
    .name = "cpu.depthwise_data",
    .summary = "backward data of a strided depthwise layer, in one sweep",
    .revision = 1,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = default_configuration,
    .applicable = applicable,
    .plan = make_plan,
};

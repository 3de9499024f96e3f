/* Backward data of a strided depthwise convolution. It is the same split into phases as `phases` makes, but a
 * row of x at a time: this pass is bound by memory, and one sweep over x and y costs far less than one for
 * each phase. */
#include "solvers/cpu/depthwise/boxes.h"

struct data_plan {
    struct plan base;
    int64_t item_columns, row_parts, readahead_bytes;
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
static void read_ahead(const struct work *work, struct pixel at, const struct depthwise_row *row) {
    const struct problem *problem = &work->plan->problem;
    const struct axis *width = &problem->axes[WIDTH];
    readahead_clear(row->readahead);
    at.at[HEIGHT]++;
    readahead_add(row->readahead, (struct channels){work->operands->out, row->channels, row->type},
                  pixel_offset(&problem->x, at), width->in, problem->x.axis[WIDTH]);
    if (row->line_count > 0 && at.at[HEIGHT] % problem->axes[HEIGHT].stride == 0)
        readahead_add(row->readahead, (struct channels){work->operands->y, row->channels, row->type},
                      row->lines[0].x + problem->y.axis[HEIGHT], width->out, problem->y.axis[WIDTH]);
    readahead_pace(row->readahead, (double)(width->in * row->channels),
                   ((const struct data_plan *)work->plan)->readahead_bytes);
}

static void run_row(const struct work *work, int64_t item) {
    const struct data_plan *plan = (const struct data_plan *)work->plan;
    const struct problem *problem = &plan->base.problem;
    const struct axis *width = &problem->axes[WIDTH];
    struct pixel at = problem_in_line(problem, item / plan->row_parts);
    struct tap lines[MAX_LINES];
    struct readahead readahead;
    struct depthwise_row row = {.x = work->operands->y,
                                .type = problem->types[TENSOR_Y],
                                .lines = lines,
                                .line_count = list_lines(problem, at, lines),
                                .stride = 1,
                                .width = width->out,
                                .channels = problem->groups,
                                .x_step = problem->y.axis[WIDTH],
                                .y_step = width->stride * problem->x.axis[WIDTH],
                                .panel_stride = lane_filter_stride(plan->base.microkernels, problem),
                                .readahead = plan->readahead_bytes ? &readahead : NULL};
    if (row.readahead) read_ahead(work, at, &row);

    const struct range columns = range_part(width->in, plan->item_columns, item % plan->row_parts);
    for (at.at[WIDTH] = columns.begin; at.at[WIDTH] < min64(columns.begin + width->stride, columns.end);
         at.at[WIDTH]++) {
        const int64_t last_output = floor_div(at.at[WIDTH] + width->pad, width->stride);
        const int64_t phase = at.at[WIDTH] + width->pad - last_output * width->stride;
        row.taps = phase_taps(width, phase);
        row.first = last_output - (row.taps - 1);
        row.outputs = ceil_div(columns.end - at.at[WIDTH], width->stride);
        row.factors =
            (const float *)work->operands->w + phase_start(width, phase) * plan->base.microkernels->lanes;
        row_aim(&row, problem, work->operands, pixel_offset(&problem->x, at), 0);
        plan->base.microkernels->depthwise(&row);
    }
}

static void run(const struct plan *plan, const struct operands *operands) {
    cpu_run(plan, operands, run_row, NULL);
}

static void pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    (void)team;
    const struct axis *width = &plan->problem.axes[WIDTH];
    for (int64_t tap = 0; tap < problem_taps(&plan->problem); tap++) {
        const int64_t column = tap % width->taps;
        const int64_t phase = column % width->stride;
        const int64_t place =
            phase_start(width, phase) + phase_taps(width, phase) - 1 - column / width->stride;
        lane_filter_pack_tap(plan->microkernels, &plan->problem, w, tap, tap - column + place, packed);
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
    struct data_plan *plan = plan_create(request, sizeof *plan, &functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    const struct axis *width = &problem->axes[WIDTH];
    plan->item_columns =
        even_part(ceil_div(width->in, width->stride), boxes_most_columns(context, problem, problem->groups)) *
        width->stride;
    plan->row_parts = ceil_div(width->in, plan->item_columns);
    plan->readahead_bytes = plan->row_parts == 1 ? boxes_readahead_bytes(context, problem) : 0;
    cpu_reserve_scratch(&plan->base, context, cpu_bias_size(problem), 0,
                        problem_in_pixels(problem) / width->in * plan->row_parts);
    lane_filter_describe(context, &plan->base);
    plan->base.packed_id =
        plan_packed_id(problem, "lanes by phase", width->stride << 8 | plan->base.microkernels->lanes);

    const double vectors = (double)ceil_div(problem->groups, plan->base.microkernels->lanes);
    const double cycles =
        vectors * boxes_type_cost(problem) *
        (DEPTHWISE_PHASE_TAP * (double)problem_out_pixels(problem) * (double)problem_taps(problem) +
         DEPTHWISE_RESULT * (double)problem_in_pixels(problem));
    cpu_estimate(&plan->base, context, cycles);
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

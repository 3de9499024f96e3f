#include "solvers/cpu/depthwise/boxes.h"

#include "base/memory.h"
#include "solvers/cpu/engine/box.h"

/* A shorter row would not repay its call, nor the inputs that it shares with the next. A longer one would
 * make too long a sum of a gradient. */
enum { LEAST_COLUMNS = 32, COLUMNS_PER_OVERLAP = 8, MOST_COLUMNS = 1024 };

const struct configuration depthwise_configurations[] = {
    {"in-place", false, {0}},  {"staged", false, {64}}, {"staged-16", true, {16}},
    {"staged-32", true, {32}}, {NULL, false, {0}},
};

/* The inputs of a box. `x` is the first of them. */
struct source {
    const void *x;
    struct range inputs[AXES];
    ptrdiff_t steps[AXES];
};

static const char *types_unsuited(const struct problem *problem) {
    const enum convoy_dtype x = problem->types[TENSOR_X];
    const enum convoy_dtype y = problem->types[TENSOR_Y];
    if (x == y && (x == CONVOY_F32 || x == CONVOY_F16 || x == CONVOY_BF16)) return NULL;
    if (problem->pass != CONVOY_FORWARD || dtype_size(x) != 1)
        return "needs x and y both in f32, f16 or bf16, or bytes in a forward pass";
    if (!cpu_f32_is_exact(problem)) return "the sum is too long for f32 to hold exactly";
    const bool is_bare = y == CONVOY_I32 && !problem_has_epilogue(problem);
    return is_bare || cpu_requantizes_plainly(problem)
               ? NULL
               : "needs bare sums, or bytes with no residual, costly activation or zero points of the filter";
}

static int64_t turn_taps(const struct problem *problem) {
    return problem->types[TENSOR_X] == CONVOY_F32 ? 7 : 3;
}

/* The additions that a term of an image goes through. The kernel sums a turn of a few taps of every line, and
 * then adds up the turns. */
static int64_t chain_of(const struct problem *problem) {
    const int64_t width = problem->axes[WIDTH].taps;
    const int64_t turn = min64(width, turn_taps(problem));
    return problem_taps(problem) / width * turn + ceil_div(width, turn);
}

const char *boxes_unsuited(const struct context *context, const struct problem *problem,
                           enum convoy_pass pass) {
    const char *reason = cpu_unsuited_pass(context, problem, pass);
    if (reason) return reason;
    if (problem->x.channel != 1 || problem->y.channel != 1) return "needs channels-last x and y";
    if (problem->in_channels != 1 || problem->out_channels != 1) return "needs one channel in each group";
    if (problem->axes[DEPTH].taps * problem->axes[HEIGHT].taps > MAX_LINES)
        return "the filter has too many lines";
    if (pass != CONVOY_BACKWARD_FILTER && chain_of(problem) > LONGEST_CHAIN) return sums_too_long;
    return types_unsuited(problem);
}

double boxes_type_cost(const struct problem *problem) {
    const enum convoy_dtype type = problem->types[TENSOR_X];
    const double turns = type == CONVOY_F32 ? TURNS_FACTOR : CONVERTING_TURNS_FACTOR;
    return (type == CONVOY_F32 || type == CONVOY_F16 ? 1 : NARROW_FACTOR) *
           (problem->axes[WIDTH].taps > turn_taps(problem) ? turns : 1);
}

void row_aim(struct depthwise_row *row, const struct problem *problem, const struct operands *operands,
             ptrdiff_t offset, int64_t channel) {
    const enum convoy_dtype type = problem->types[problem_result(problem)];
    row->out = writable_element_at(type, operands->out, offset);
    row->residual = problem->has_residual ? element_at(type, operands->residual, offset) : NULL;
    row->epilogue = cpu_channel_epilogue(problem, operands, channel);
}

int64_t boxes_readahead_bytes(const struct context *context, const struct problem *problem) {
    return cpu_tensor_bytes(problem) > (double)context->cpu.l3_bytes / 4 ? context->cpu.l2_bytes / 2 : 0;
}

static int64_t place_count(const struct boxes *boxes, const struct problem *problem) {
    int64_t count = problem->batch;
    for (int a = 0; a < AXES; a++) count *= ceil_div(problem->axes[a].out, boxes->size[a]);
    return count;
}

static int64_t input_floats(const struct boxes *boxes, const struct problem *problem) {
    int64_t floats = boxes->channels;
    for (int a = 0; a < AXES; a++) floats *= axis_span(&problem->axes[a], boxes->size[a]);
    return floats;
}

static int64_t least_columns(const struct axis *width) {
    return max64(COLUMNS_PER_OVERLAP * (width->taps - 1), LEAST_COLUMNS);
}

/* Beside the filter's lines of x there are the next one and a line of y. */
int64_t boxes_most_columns(const struct context *context, const struct problem *problem, int64_t channels) {
    const int64_t lines = problem->axes[DEPTH].taps * problem->axes[HEIGHT].taps + 2;
    const int64_t fitting = context->cpu.l2_bytes / (int64_t)dtype_size(problem->types[TENSOR_X]) / lines /
                            channels / problem->axes[WIDTH].stride;
    return min64(max64(fitting, least_columns(&problem->axes[WIDTH])), MOST_COLUMNS);
}

convoy_status boxes_start(const struct request *request, size_t bytes, const struct plan_functions *functions,
                          struct plan **result) {
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    const struct axis *axes = problem->axes;
    const int staged = request->configuration->parameters[0];
    if (staged && problem->types[TENSOR_X] != CONVOY_F32) return decline(request, "stages only f32");
    struct boxes *boxes = plan_create(request, bytes, functions, result);
    if (!boxes) return CONVOY_OUT_OF_MEMORY;
    const int64_t lanes = context->cpu.kernels->lanes;
    const double taps = (double)problem_taps(problem) * axis_share_inside(&axes[HEIGHT]);
    const double per_tap = DEPTHWISE_TAP + (staged ? 0 : cpu_conflict_cycles(context, problem));
    boxes->cycles = (double)(problem_out_pixels(problem) * ceil_div(problem->groups, lanes)) *
                    (taps * per_tap + DEPTHWISE_RESULT) * boxes_type_cost(problem);
    boxes->channels = staged ? min64(staged, round_up(problem->groups, lanes)) : problem->groups;
    boxes->channel_blocks = ceil_div(problem->groups, boxes->channels);
    for (int a = 0; a < WIDTH; a++) boxes->size[a] = axes[a].out;
    boxes->size[WIDTH] = even_part(axes[WIDTH].out, boxes_most_columns(context, problem, boxes->channels));

    /* Halves the box, outermost axis first, until there are enough of them and a stage fits. */
    const int64_t wanted = ceil_div(cpu_items_wanted(context, boxes->cycles), boxes->channel_blocks);
    const size_t room = request->workspace_limit / 2 / (size_t)context_planning_threads(context);
    const int64_t most_floats =
        staged ? min64(context->cpu.l2_bytes / 2, (int64_t)room) / (int64_t)sizeof(float) : INT64_MAX;
    for (int a = 0; a < AXES; a++) {
        const int64_t least = a == WIDTH ? 2 * least_columns(&axes[a]) : axes[a].taps > 3 ? 4 : 1;
        while (boxes->size[a] > least &&
               (place_count(boxes, problem) < wanted || input_floats(boxes, problem) > most_floats))
            boxes->size[a] = ceil_div(boxes->size[a], 2);
    }
    boxes->places = place_count(boxes, problem);
    const int64_t shares =
        min64(ceil_div(wanted, boxes->places), context_planning_threads(context) / boxes->places);
    if (!staged && shares > 1) { /* in whole lines of the cache, for the threads that have no box */
        const int64_t line = CACHE_LINE / (int64_t)dtype_size(problem->types[TENSOR_Y]);
        boxes->channels = min64(round_up(ceil_div(problem->groups, shares), line), problem->groups);
        boxes->channel_blocks = ceil_div(problem->groups, boxes->channels);
    }
    if (!staged && boxes->channel_blocks == 1)
        boxes->readahead_bytes = boxes_readahead_bytes(context, problem);
    if (staged) {
        boxes->stage_size = cpu_scratch_size(input_floats(boxes, problem));
        boxes->cycles += DEPTHWISE_STAGED * (double)(boxes->places * boxes->channel_blocks) *
                         (double)input_floats(boxes, problem) / (double)lanes;
        boxes->cycles += cpu_traffic_cycles(context, cpu_tensor_bytes(problem)); /* nothing hides it */
    }
    return CONVOY_OK;
}

static void stage_source(const struct work *work, struct source *source, int64_t channels) {
    struct box box = {CONVOY_F32, CONVOY_F32,
                      .axes[AXES] = box_part((struct range){0, channels}, channels, 1, 1)};
    ptrdiff_t step = ((const struct boxes *)work->plan)->channels;
    for (int a = WIDTH; a >= 0; step *= box.axes[a--].count) {
        box.axes[a] =
            box_part((struct range){0, range_count(source->inputs[a])}, INT64_MAX, source->steps[a], step);
        source->steps[a] = step;
    }
    box_load(work->plan->microkernels, NULL, &box, source->x, work->scratch);
    source->x = work->scratch;
}

/* The lines of the filter that fall inside x for one row of outputs. */
static int64_t list_lines(const struct problem *problem, const struct source *source, int64_t d, int64_t h,
                          struct tap *lines) {
    const struct axis *axes = problem->axes;
    int64_t count = 0;
    for (int64_t i = 0; i < axes[DEPTH].taps; i++) {
        const int64_t slice = axis_input(&axes[DEPTH], d, i);
        if (slice < 0 || slice >= axes[DEPTH].in) continue;
        for (int64_t j = 0; j < axes[HEIGHT].taps; j++) {
            const int64_t row = axis_input(&axes[HEIGHT], h, j);
            if (row < 0 || row >= axes[HEIGHT].in) continue;
            lines[count++] = (struct tap){(slice - source->inputs[DEPTH].begin) * source->steps[DEPTH] +
                                              (row - source->inputs[HEIGHT].begin) * source->steps[HEIGHT],
                                          (i * axes[HEIGHT].taps + j) * axes[WIDTH].taps};
        }
    }
    return count;
}

static void read_next_row(const struct work *work, struct pixel first, const struct depthwise_row *row) {
    const struct problem *problem = &work->plan->problem;
    const void *y = problem->pass == CONVOY_FORWARD ? work->operands->out : work->operands->y;
    const struct axis *axes = problem->axes;
    const int64_t line =
        (first.image * axes[DEPTH].out + first.at[DEPTH]) * axes[HEIGHT].out + first.at[HEIGHT];
    const int64_t begin = (line + 1) * axes[WIDTH].out + first.at[WIDTH];
    const struct range pixels = {begin, min64(begin + row->outputs, problem_out_pixels(problem))};
    readahead_clear(row->readahead);
    readahead_add_inputs(row->readahead, problem,
                         (struct channels){work->operands->x, row->channels, problem->types[TENSOR_X]},
                         pixels);
    readahead_add_outputs(row->readahead, problem,
                          (struct channels){y, row->channels, problem->types[TENSOR_Y]}, pixels);
    readahead_pace(row->readahead, (double)(row->outputs * row->channels),
                   ((const struct boxes *)work->plan)->readahead_bytes);
}

void boxes_walk(const struct work *work, int64_t place, int64_t channel_block, row_visitor visit) {
    const struct boxes *boxes = (const struct boxes *)work->plan;
    const struct problem *problem = &work->plan->problem;
    const struct range channels = range_part(problem->groups, boxes->channels, channel_block);
    struct range outputs[AXES];
    struct source source;
    int64_t offset = channels.begin;
    int64_t image = place;
    for (int a = AXES - 1; a >= 0; a--) {
        const int64_t parts = ceil_div(problem->axes[a].out, boxes->size[a]);
        outputs[a] = range_part(problem->axes[a].out, boxes->size[a], take_digit(&image, parts));
        source.inputs[a] = axis_inputs_read(&problem->axes[a], outputs[a]);
        source.steps[a] = problem->x.axis[a];
        offset += source.inputs[a].begin * source.steps[a];
    }
    source.x = element_at(problem->types[TENSOR_X], work->operands->x, offset + image * problem->x.batch);
    if (boxes->stage_size) stage_source(work, &source, range_count(channels));

    const struct axis *width = &problem->axes[WIDTH];
    struct tap lines[MAX_LINES];
    struct readahead readahead;
    struct depthwise_row row = {.x = source.x,
                                .type = problem->types[TENSOR_X],
                                .lines = lines,
                                .taps = width->taps,
                                .stride = width->stride,
                                .first =
                                    axis_input(width, outputs[WIDTH].begin, 0) - source.inputs[WIDTH].begin,
                                .width = range_count(source.inputs[WIDTH]),
                                .outputs = range_count(outputs[WIDTH]),
                                .channels = range_count(channels),
                                .x_step = source.steps[WIDTH],
                                .y_step = problem->y.axis[WIDTH],
                                .readahead = boxes->readahead_bytes ? &readahead : NULL,
                                .panel_stride = lane_filter_stride(work->plan->microkernels, problem)};
    for (int64_t d = outputs[DEPTH].begin; d < outputs[DEPTH].end; d++)
        for (int64_t h = outputs[HEIGHT].begin; h < outputs[HEIGHT].end; h++) {
            row.line_count = list_lines(problem, &source, d, h, lines);
            const struct pixel first = {image, {d, h, outputs[WIDTH].begin}};
            if (row.readahead) read_next_row(work, first, &row);
            visit(work, &row, pixel_offset(&problem->y, first) + channels.begin, channels.begin);
        }
}

#include "solvers/cpu/winograd/tiling.h"

enum { MIN_CHANNELS = 4, MAX_PIECES = 1024 };

static bool axis_can_be_tiled(const struct axis *axis) { return axis->taps > axis_tap_step(axis); }

/* Pieces are numbered by their first taps. Each stretch of phases * taps taps starts `phases` of them. */
static int64_t piece_count(const struct axis *axis, int64_t phases, int taps) {
    const int64_t stretch = phases * taps;
    return axis->taps / stretch * phases + min64(axis->taps % stretch, phases);
}

static struct tiled_axis tile_axis(const struct axis *axis, int points) {
    struct tiled_axis tiled = {
        .points = points, .taps = 1, .outputs = 1, .tap_step = 1, .output_step = 1, .pieces = axis->taps};
    if (points > 1) {
        tiled.tap_step = axis_tap_step(axis);
        tiled.output_step = axis_output_step(axis);
        for (int taps = 2; taps < points; taps++) { /* the fewest products for each output */
            const int64_t pieces = piece_count(axis, tiled.tap_step, taps);
            const int outputs = points + 1 - taps;
            if (pieces * tiled.outputs >= tiled.pieces * outputs) continue;
            tiled.taps = taps;
            tiled.outputs = outputs;
            tiled.pieces = pieces;
        }
    }
    tiled.run = ceil_div(ceil_div(axis->out, tiled.output_step), tiled.outputs);
    tiled.tiles = min64(tiled.output_step, axis->out) * tiled.run;
    return tiled;
}

/* Only a copy has the type i16, and it is channels-last. */
static const char *integers_unsuited(const struct context *context, const struct problem *problem,
                                     enum convoy_pass pass) {
    const char *reason = cpu_unsuited_pass(context, problem, pass);
    if (reason) return reason;
    if (problem->types[TENSOR_X] != DTYPE_I16) return "is exact on integers only in i16";
    if (gemm_requantizes(problem)) return "gives only the bare sums of integers";
    return problem->in_channels % 2 ? "needs an even number of input channels in a group" : NULL;
}

const char *tiling_unsuited(const struct context *context, const struct problem *problem,
                            enum convoy_pass pass) {
    if (!context->flags.allow_winograd) return "allow_winograd is off";
    const char *reason = (problem_is_integer(problem) ? integers_unsuited
                                                      : cpu_unsuited_channels_last)(context, problem, pass);
    if (reason) return reason;
    if (!axis_can_be_tiled(&problem->axes[HEIGHT]) && !axis_can_be_tiled(&problem->axes[WIDTH]))
        return "needs a filter that is longer than its stride along the height or the width";
    if (problem->in_channels < MIN_CHANNELS || problem->out_channels < MIN_CHANNELS)
        return "needs at least 4 input and 4 output channels in a group";
    return NULL;
}

/* Returns why it cannot, or null. */
static const char *tile_problem(const struct cpu_kernels *kernels, const struct problem *problem, int points,
                                int axes, struct tiling *tiling) {
    const bool wide = axis_can_be_tiled(&problem->axes[WIDTH]);
    const bool high = axis_can_be_tiled(&problem->axes[HEIGHT]) && (axes == 2 || !wide);
    if (wide + high != axes) return "the filter is longer than its stride along one axis only";
    *tiling =
        (struct tiling){.kernels = problem_is_integer(problem) ? kernels->exact_winograd : kernels->winograd,
                        .height = tile_axis(&problem->axes[HEIGHT], high ? points : 1),
                        .width = tile_axis(&problem->axes[WIDTH], wide ? points : 1)};
    while (tiling->kernels->points[0] != tiling->height.points ||
           tiling->kernels->points[1] != tiling->width.points)
        if ((++tiling->kernels)->points[0] == 0) return "has no transform on that grid";
    tiling->points = tiling->height.points * tiling->width.points;
    tiling->pieces = tiling->height.pieces * tiling->width.pieces;
    tiling->tiles = problem->batch * tiling->height.tiles * tiling->width.tiles;
    return tiling->pieces > MAX_PIECES ? "the filter is too large" : NULL;
}

convoy_status tiling_start(const struct request *request, size_t bytes,
                           const struct plan_functions *functions, const struct gemm_method *method,
                           struct plan **result) {
    const int *parameters = request->configuration->parameters;
    struct tiling tiling;
    const char *reason = tile_problem(request->context->cpu.kernels, request->problem, parameters[POINTS],
                                      parameters[TILED_AXES], &tiling);
    if (reason) return decline(request, reason);
    const struct gemm_family *family = gemm_family_for(request, request->problem->types[TENSOR_X]);
    if (!family) return decline(request, no_such_family);
    struct tiled_plan *plan = gemm_start(request, bytes, functions, method, family, result);
    if (plan) plan->tiling = tiling;
    return plan ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
}

int64_t tiling_exact_steps(const struct tiling *tiling, const struct problem *problem) {
    const int64_t weight = problem->types[TENSOR_W] == CONVOY_I8 ? -INT8_MIN : UINT8_MAX;
    const int64_t growth = (int64_t)((1 << tiling->height.taps) - 1) * ((1 << tiling->width.taps) - 1);
    if (weight * growth > INT16_MAX) return 0;
    const int axes = (tiling->height.points > 1) + (tiling->width.points > 1);
    const int64_t terms = 2 * problem->axes[DEPTH].taps * tiling->height.taps * tiling->width.taps;
    return (INT32_MAX >> 3 * axes) / (terms * weight * UINT8_MAX);
}

static int64_t first_tap(const struct tiled_axis *tiled, int64_t piece) {
    if (piece < tiled->tap_step) return piece;
    return piece / tiled->tap_step * tiled->tap_step * tiled->taps + piece % tiled->tap_step;
}

static bool is_short(const struct tiled_axis *tiled, const struct axis *axis, int64_t piece) {
    return first_tap(tiled, piece) + (tiled->taps - 1) * tiled->tap_step >= axis->taps;
}

unsigned tiling_piece_lacks(const struct tiling *tiling, const struct problem *problem, int64_t piece) {
    return (unsigned)is_short(&tiling->height, &problem->axes[HEIGHT], piece / tiling->width.pieces) << 1 |
           is_short(&tiling->width, &problem->axes[WIDTH], piece % tiling->width.pieces);
}

static int64_t axis_products(const struct tiled_axis *tiled, const struct axis *axis) {
    int64_t products = 0;
    for (int64_t piece = 0; piece < tiled->pieces; piece++)
        products += tiled->points - is_short(tiled, axis, piece);
    return products;
}

int64_t tiling_products(const struct tiling *tiling, const struct problem *problem) {
    return axis_products(&tiling->height, &problem->axes[HEIGHT]) *
           axis_products(&tiling->width, &problem->axes[WIDTH]);
}

double tiling_saving(const struct tiling *tiling, const struct problem *problem) {
    const int64_t direct = tiling_results(tiling) * problem->axes[HEIGHT].taps * problem->axes[WIDTH].taps;
    return 1 - (double)(tiling->points * tiling->pieces) / (double)direct;
}

struct tile_run tiling_run(const struct tiling *tiling, struct range tiles, int64_t depth) {
    const struct tiled_axis *height = &tiling->height;
    const struct tiled_axis *width = &tiling->width;
    const int64_t across = tiles.begin % width->tiles;
    const int64_t down = tiles.begin / width->tiles % height->tiles;
    return (struct tile_run){
        {tiles.begin / width->tiles / height->tiles,
         {depth, down / height->run + down % height->run * height->outputs * height->output_step,
          across / width->run + across % width->run * width->outputs * width->output_step}},
        min64(width->run - across % width->run, range_count(tiles))};
}

int64_t tiling_lines(const struct tiling *tiling, const struct problem *problem, struct range tiles,
                     int64_t depth, struct out_line *lines) {
    struct tile_run run = tiling_run(tiling, tiles, depth);
    const int64_t room = ceil_div(problem->axes[WIDTH].out - run.first.at[WIDTH], tiling->width.output_step);
    const int64_t count = clamp64(room, 0, run.tiles * tiling->width.outputs);
    for (int i = 0; i < tiling->height.outputs; i++, run.first.at[HEIGHT] += tiling->height.output_step)
        lines[i] = (struct out_line){run.first, run.first.at[HEIGHT] < problem->axes[HEIGHT].out ? count : 0};
    return run.tiles;
}

/* `count` positions that start at `first` and lie `step` apart, in an axis of `size`. */
static struct tile_axis samples_of(int64_t first, int64_t step, int count, int64_t size, ptrdiff_t stride) {
    if (step == 1) return (struct tile_axis){stride, -first, size - first, count};
    return (struct tile_axis){step * stride, ceil_div(-first, step), ceil_div(size - first, step), count};
}

struct transform tiling_piece(const struct tiling *tiling, const struct problem *problem, int64_t index,
                              ptrdiff_t step) {
    const struct tiled_axis *height = &tiling->height;
    const struct tiled_axis *width = &tiling->width;
    const int64_t line = problem->axes[WIDTH].taps;
    const int64_t row = first_tap(height, index / width->pieces);
    const int64_t column = first_tap(width, index % width->pieces);
    return (struct transform){
        .origin = (row * line + column) * step,
        .rows = samples_of(row, height->tap_step, height->taps, problem->axes[HEIGHT].taps, line * step),
        .columns = samples_of(column, width->tap_step, width->taps, line, step),
        .tiles = 1};
}

/* A tile takes nothing from beyond the last input that some output reads: that would only add error. */
struct tile_axis tiling_inputs_along(const struct tiled_axis *tiled, const struct problem *problem, int axis,
                                     int64_t first) {
    const struct axis *along = &problem->axes[axis];
    const int64_t in_use = min64(along->in, axis_input(along, along->out - 1, along->taps - 1) + 1);
    return samples_of(first, tiled->output_step * along->stride, tiled->points, in_use,
                      problem->x.axis[axis]);
}

/* Nor does a short piece take the inputs that only its missing taps would meet. */
static struct tile_axis piece_inputs(const struct tiled_axis *tiled, const struct problem *problem, int axis,
                                     int64_t piece, int64_t output, int64_t *first) {
    const int64_t tap = first_tap(tiled, piece);
    *first = axis_input(&problem->axes[axis], output, tap);
    struct tile_axis samples = tiling_inputs_along(tiled, problem, axis, *first);
    while (tap + (samples.count - tiled->outputs) * tiled->tap_step >= problem->axes[axis].taps)
        samples.count--;
    return samples;
}

void tiling_transform_inputs(const struct tiling *tiling, const struct problem *problem, const float *plane,
                             struct range tiles, int64_t channels, struct points points) {
    const bool is_gradient = problem->pass == CONVOY_BACKWARD_FILTER;
    struct transform transform = {.from = plane,
                                  .advance = tiling->width.outputs,
                                  .tile_step = points.tile_step,
                                  .point_step = points.point_step,
                                  .channels = channels};
    for (struct range rest = tiles; rest.begin < rest.end; rest.begin += transform.tiles) {
        const struct tile_run run = tiling_run(tiling, rest, 0);
        struct pixel first = run.first;
        transform.tiles = run.tiles;
        for (int64_t i = 0; i < tiling->height.pieces; i++) {
            transform.rows =
                piece_inputs(&tiling->height, problem, HEIGHT, i, run.first.at[HEIGHT], &first.at[HEIGHT]);
            for (int64_t j = 0; j < tiling->width.pieces; j++) {
                transform.columns =
                    piece_inputs(&tiling->width, problem, WIDTH, j, run.first.at[WIDTH], &first.at[WIDTH]);
                transform.origin = pixel_offset(&problem->x, first);
                transform.to = points.first + (rest.begin - tiles.begin) * points.tile_step +
                               (i * tiling->width.pieces + j) * channels;
                (is_gradient ? tiling->kernels->gradient_input : tiling->kernels->input)(&transform);
            }
        }
    }
}

void tiling_transform_y(const struct tiling *tiling, const struct problem *problem, struct range tiles,
                        struct points points, struct transform *transform) {
    struct tile_guard *guard = &transform->guard;
    transform->advance = tiling->width.outputs;
    transform->tile_step = points.tile_step;
    transform->point_step = points.point_step;
    while (tiles.begin < tiles.end) {
        const struct tile_run run = tiling_run(tiling, tiles, 0);
        transform->tiles = run.tiles;
        transform->origin = pixel_offset(&problem->y, run.first);
        transform->rows = samples_of(run.first.at[HEIGHT], tiling->height.output_step, tiling->height.outputs,
                                     problem->axes[HEIGHT].out, problem->y.axis[HEIGHT]);
        transform->columns = samples_of(run.first.at[WIDTH], tiling->width.output_step, tiling->width.outputs,
                                        problem->axes[WIDTH].out, problem->y.axis[WIDTH]);
        if (problem->pass == CONVOY_BACKWARD_FILTER) {
            transform->to = points.first;
            tiling->kernels->output_gradient(transform);
        } else {
            transform->from = guard->notes = points.first;
            tiling->kernels->output(transform);
        }
        tiles.begin += run.tiles;
        points = points_from(points, run.tiles);
        if (!guard->doubts) continue;
        guard->doubts += run.tiles * tiling_results(tiling);
        guard->shares += run.tiles * tiling_results(tiling);
        guard->windows = windows_from(guard->windows, run.tiles * tiling->width.outputs);
    }
}

void tiling_read_ahead(const struct tiling *tiling, const struct problem *problem, enum tensor tensor,
                       struct channels plane, struct range tiles, struct readahead *ahead) {
    const struct axis *height = &problem->axes[HEIGHT];
    const struct axis *width = &problem->axes[WIDTH];
    const int64_t step = tiling->width.output_step;
    if (tiling->height.output_step > 1 || (step > 1 && width->stride > 1)) return;
    const struct strides *strides = tensor == TENSOR_X ? &problem->x : &problem->y;
    for (struct range rest = tiles; rest.begin < rest.end && ahead->count < MAX_SPANS;) {
        const struct tile_run run = tiling_run(tiling, rest, 0);
        const int64_t top = run.first.at[HEIGHT];
        const int64_t left = run.first.at[WIDTH];
        struct range rows = {top, min64(top + tiling->height.outputs, height->out)};
        struct range columns = {left,
                                min64(left + (run.tiles * tiling->width.outputs - 1) * step + 1, width->out)};
        if (tensor == TENSOR_X) {
            rows = axis_inputs_read(height, rows);
            columns = axis_inputs_read(width, columns);
            columns.begin += floor_mod(axis_input(width, left, 0) - columns.begin, step);
            if (rest.begin - tiles.begin >= tiling->width.tiles && top > 0) /* the run above has the others */
                rows.begin = max64(rows.begin, axis_input(height, top - 1, height->taps - 1) + 1);
        }
        const bool joins = step == 1 && strides->axis[HEIGHT] == range_count(columns) * strides->axis[WIDTH];
        const int64_t lines = joins ? range_count(rows) : 1;
        for (int64_t row = rows.begin; row < rows.end; row += lines)
            readahead_add(ahead, plane,
                          pixel_offset(strides, (struct pixel){run.first.image, {0, row, columns.begin}}),
                          lines * ceil_div(range_count(columns), step), step * strides->axis[WIDTH]);
        rest.begin += run.tiles;
    }
}

double tiling_transform_cycles(const struct tiling *tiling) {
    const bool both_axes = tiling->height.points > 1 && tiling->width.points > 1;
    return (double)tiling->points * (both_axes ? POINT_ON_TWO_AXES : POINT_ON_ONE_AXIS);
}

#include "problem/problem.h"

#include <assert.h>

#include "base/arithmetic.h"

static_assert(sizeof(struct problem) == 10 * sizeof(int32_t) + 40 * sizeof(int64_t), "must have no padding");

const struct name pass_names[] = {{"forward", CONVOY_FORWARD},
                                  {"backward-data", CONVOY_BACKWARD_DATA},
                                  {"backward-filter", CONVOY_BACKWARD_FILTER},
                                  {NULL, 0}};

const struct name dtype_names[] = {
    {"f32", CONVOY_F32}, {"f16", CONVOY_F16}, {"bf16", CONVOY_BF16}, {"f64", CONVOY_F64},
    {"i8", CONVOY_I8},   {"u8", CONVOY_U8},   {"i32", CONVOY_I32},   {NULL, 0}};

int64_t problem_epilogue_channels(const struct problem *problem) {
    const bool on_x = problem->bias == BIAS_ON_X || problem->pass == CONVOY_BACKWARD_DATA;
    return problem->groups * (on_x ? problem->in_channels : problem->out_channels);
}

bool problem_has_epilogue(const struct problem *problem) {
    return problem->bias != BIAS_NONE || problem->activation != CONVOY_IDENTITY || problem->has_scale ||
           problem->has_residual || problem->has_w_zero;
}

bool problem_stays_integer(const struct problem *problem) {
    return problem->types[problem_result(problem)] == CONVOY_I32 && !problem->has_scale &&
           (problem->bias == BIAS_NONE || problem->bias_type == CONVOY_I32) &&
           problem->activation <= CONVOY_RELU6;
}

void problem_normalize(struct problem *problem) {
    if (problem->batch <= 1) problem->x.batch = problem->y.batch = 0;
    if (problem->groups * problem->in_channels == 1) problem->x.channel = 1;
    if (problem->groups * problem->out_channels == 1) problem->y.channel = 1;
    if (problem->groups == 1) problem->w.group = 0;
    if (problem->in_channels == 1) problem->w.in = 1;
    if (problem->out_channels == 1) problem->w.out = 1;
    for (int a = 0; a < AXES; a++) {
        struct axis *axis = &problem->axes[a];
        if (axis->in == 1) problem->x.axis[a] = 0;
        if (axis->out == 1) problem->y.axis[a] = 0;
        if (axis->taps == 1) {
            problem->w.axis[a] = 0;
            axis->dilation = 1;
        }
    }
}

/* By its bits, so slopes of 0 and -0 differ, which costs at most a second plan. */
bool problem_equals(const struct problem *a, const struct problem *b) {
    return memcmp(a, b, sizeof *a) == 0; /* NOLINT(bugprone-suspicious-memory-comparison) */
}

enum tensor problem_result(const struct problem *problem) {
    if (problem->pass == CONVOY_FORWARD) return TENSOR_Y;
    return problem->pass == CONVOY_BACKWARD_DATA ? TENSOR_X : TENSOR_W;
}

int64_t problem_taps(const struct problem *problem) {
    return problem->axes[DEPTH].taps * problem->axes[HEIGHT].taps * problem->axes[WIDTH].taps;
}

int64_t problem_in_pixels(const struct problem *problem) {
    return problem->batch * problem->axes[DEPTH].in * problem->axes[HEIGHT].in * problem->axes[WIDTH].in;
}

int64_t problem_out_pixels(const struct problem *problem) {
    return problem->batch * problem->axes[DEPTH].out * problem->axes[HEIGHT].out * problem->axes[WIDTH].out;
}

double problem_products(const struct problem *problem) {
    const int64_t weights = problem->groups * problem->out_channels * problem->in_channels;
    return (double)problem_out_pixels(problem) * (double)(weights * problem_taps(problem));
}

bool problem_products_fit(const struct problem *problem) {
    struct problem planned = *problem;
    planned.batch = max64(planned.batch, 1);
    return problem_products(&planned) <= 0x1p60;
}

struct pixel problem_out_pixel(const struct problem *problem, int64_t number) {
    struct pixel pixel;
    for (int a = AXES - 1; a >= 0; a--) {
        pixel.at[a] = number % problem->axes[a].out;
        number /= problem->axes[a].out;
    }
    pixel.image = number;
    return pixel;
}

/* The i below `count` for which start + i * step is in [0, limit). */
static struct range steps_inside(int64_t start, int64_t step, int64_t count, int64_t limit) {
    const int64_t begin = clamp64(ceil_div(-start, step), 0, count);
    return (struct range){begin, clamp64(ceil_div(limit - start, step), begin, count)};
}

struct range axis_taps_inside(const struct axis *axis, int64_t output) {
    return steps_inside(output * axis->stride - axis->pad, axis->dilation, axis->taps, axis->in);
}

struct range axis_outputs_inside(const struct axis *axis, int64_t tap) {
    return steps_inside(tap * axis->dilation - axis->pad, axis->stride, axis->out, axis->in);
}

struct range axis_outputs_reaching(const struct axis *axis, int64_t input) {
    const int64_t window = (axis->taps - 1) * axis->dilation;
    return steps_inside(window - axis->pad - input, axis->stride, axis->out, window + 1);
}

int64_t problem_tap_offset(const struct problem *problem, int64_t tap) {
    int64_t offset = 0;
    for (int a = AXES - 1; a >= 0 && tap > 0; a--) {
        offset += tap % problem->axes[a].taps * problem->w.axis[a];
        tap /= problem->axes[a].taps;
    }
    return offset;
}

double axis_share_inside(const struct axis *axis) {
    const int64_t step = ceil_div(axis->taps, 32); /* a sample will do for a long filter */
    double inside = 0;
    for (int64_t tap = 0; tap < axis->taps; tap += step)
        inside += (double)range_count(axis_outputs_inside(axis, tap));
    return inside / ((double)axis->out * (double)ceil_div(axis->taps, step));
}

struct range axis_inputs_read(const struct axis *axis, struct range outputs) {
    const int64_t begin = max64(axis_input(axis, outputs.begin, 0), 0);
    const int64_t end = min64(axis_input(axis, outputs.end - 1, axis->taps - 1) + 1, axis->in);
    return begin < end ? (struct range){begin, end} : (struct range){0, 0};
}

int64_t axis_span(const struct axis *axis, int64_t outputs) {
    return min64((outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1, axis->in);
}

int64_t axis_tap_step(const struct axis *axis) { return axis->stride / gcd64(axis->stride, axis->dilation); }

int64_t axis_output_step(const struct axis *axis) {
    return axis->dilation / gcd64(axis->stride, axis->dilation);
}

struct pixel problem_in_line(const struct problem *problem, int64_t line) {
    const int64_t plane = line / problem->axes[HEIGHT].in;
    return (struct pixel){plane / problem->axes[DEPTH].in,
                          {plane % problem->axes[DEPTH].in, line % problem->axes[HEIGHT].in, 0}};
}

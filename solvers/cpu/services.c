/* What the CPU does for the rewrites that serve any device. */
#include "solvers/cpu/engine/box.h"
#include "solvers/cpu/engine/common.h"

enum { BLOCK_CHANNELS = 64 };

struct job {
    const struct cpu_kernels *kernels;
    const struct problem *problem;
    const struct operands *operands;
};

/* Whether the `finish` kernel can work on x where it lies, a vector of channels at a time. */
static bool suits_kernel(const struct problem *problem) {
    return cpu_computes_in_place(problem) && problem->x.channel == 1;
}

static void fill_pixels(const struct job *job, int64_t offset, int64_t pixels, int64_t step) {
    const struct problem *problem = job->problem;
    const struct operands *operands = job->operands;
    const int64_t channels = problem->groups * problem->in_channels;
    if (suits_kernel(problem)) {
        float *values = (float *)operands->out + offset;
        job->kernels->finish(&(struct finish){.values = values,
                                              .rows = pixels,
                                              .columns = channels,
                                              .step = step,
                                              .starts_from_zero = true,
                                              .epilogue = cpu_epilogue(problem, operands, 0, values)});
        return;
    }
    const enum convoy_dtype type = problem->types[TENSOR_X];
    for (int64_t c = 0; c < channels; c++)
        for (int64_t i = 0; i < pixels; i++) {
            const int64_t at = offset + c * problem->x.channel + i * step;
            element_store(type, operands->out, at, cpu_finished(problem, operands, c, at, 0));
        }
}

/* Without a residual a channel's gaps are all alike, and it is quickest to write that everywhere. An item is
 * some channels at one depth of one image. */
static void fill_planes(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct job *job = data;
    const struct problem *problem = job->problem;
    const struct axis *axes = problem->axes;
    const int64_t blocks = ceil_div(problem->groups * problem->in_channels, BLOCK_CHANNELS);
    const struct range channels =
        range_part(problem->groups * problem->in_channels, BLOCK_CHANNELS, item % blocks);
    const enum convoy_dtype type = problem->types[TENSOR_X];
    const enum convoy_dtype value_type = problem_sum_type(problem);
    union {
        float narrow[BLOCK_CHANNELS];
        double wide[BLOCK_CHANNELS];
    } values;
    for (int64_t c = channels.begin; c < channels.end; c++)
        element_store(value_type, &values, c - channels.begin, cpu_finished(problem, job->operands, c, 0, 0));

    const struct pixel plane = problem_in_line(problem, item / blocks * axes[HEIGHT].in);
    struct box box = {type, value_type,
                      .axes[DEPTH] = box_part(channels, channels.end, problem->x.channel, 1)};
    for (int a = HEIGHT; a < AXES; a++)
        box.axes[a] = box_part((struct range){0, axes[a].in}, axes[a].in, problem->x.axis[a], 0);
    box_store(job->kernels, NULL, &box, &values,
              writable_element_at(type, job->operands->out, pixel_offset(&problem->x, plane)));
}

/* Whether a position's phase of the stride has a tap. */
static bool reaches(const struct axis *axis, int64_t position) {
    for (int64_t tap = 0; tap < min64(axis_tap_step(axis), axis->taps); tap++)
        if ((position - axis_input(axis, 0, tap)) % axis->stride == 0) return true;
    return false;
}

static void fill_line(const void *data, int64_t line, int worker) {
    (void)worker;
    const struct job *job = data;
    const struct axis *axes = job->problem->axes;
    const struct strides *strides = &job->problem->x;
    struct pixel at = problem_in_line(job->problem, line);
    const bool is_reached = reaches(&axes[DEPTH], at.at[DEPTH]) && reaches(&axes[HEIGHT], at.at[HEIGHT]);
    const int64_t period = is_reached ? axes[WIDTH].stride : 1;
    for (; at.at[WIDTH] < min64(period, axes[WIDTH].in); at.at[WIDTH]++)
        if (!is_reached || !reaches(&axes[WIDTH], at.at[WIDTH]))
            fill_pixels(job, pixel_offset(strides, at), ceil_div(axes[WIDTH].in - at.at[WIDTH], period),
                        period * strides->axis[WIDTH]);
}

static const char *gaps_unsuited(const struct context *context, const struct problem *problem) {
    /* The bare sums of integers are filled with the bits of an f32 zero. */
    const bool is_bare = problem->types[TENSOR_X] == CONVOY_I32 && !problem_has_epilogue(problem);
    return (is_bare ? cpu_unsuited_pass : cpu_unsuited_floating)(context, problem, CONVOY_BACKWARD_DATA);
}

static void fill_gaps(const struct plan *plan, const struct operands *operands) {
    const struct problem *problem = &plan->problem;
    const struct job job = {plan->microkernels, problem, operands};
    const int64_t blocks = ceil_div(problem->groups * problem->in_channels, BLOCK_CHANNELS);
    if (suits_kernel(problem) || problem->has_residual)
        team_run(&operands->team, problem_in_pixels(problem) / problem->axes[WIDTH].in, fill_line, &job);
    else
        team_run(&operands->team, problem->batch * problem->axes[DEPTH].in * blocks, fill_planes, &job);
}

static double sweep_seconds(const struct context *context, const struct problem *problem) {
    return cpu_seconds(context, (struct cost){.bytes = cpu_tensor_bytes(problem),
                                              .items = problem_in_pixels(problem) / problem->axes[WIDTH].in});
}

const struct device_services cpu_services = {gaps_unsuited, fill_gaps, sweep_seconds};

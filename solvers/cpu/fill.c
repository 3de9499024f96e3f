#include "solvers/cpu/fill.h"

#include "base/arithmetic.h"
#include "solvers/cpu/common.h"

enum { MAX_CHANNELS = 1024 };

struct job {
    const struct cpu_kernels *kernels;
    const struct problem *problem;
    bool (*reaches)(const struct axis *axis, int64_t position);
    float *x;
    const float *values;
    int64_t channels;
};

static void fill_line(const void *data, int64_t line, int worker) {
    (void)worker;
    const struct job *job = data;
    const struct axis *axes = job->problem->axes;
    const struct strides *strides = &job->problem->x;
    const int64_t plane = line / axes[HEIGHT].in;
    const struct pixel first = {plane / axes[DEPTH].in, {plane % axes[DEPTH].in, line % axes[HEIGHT].in, 0}};
    const bool is_reached =
        job->reaches(&axes[DEPTH], first.at[DEPTH]) && job->reaches(&axes[HEIGHT], first.at[HEIGHT]);
    const int64_t period = is_reached ? axes[WIDTH].stride : 1;
    for (int64_t column = 0; column < min64(period, axes[WIDTH].in); column++) {
        if (is_reached && job->reaches(&axes[WIDTH], column)) continue;
        job->kernels->copy(
            &(struct copy){.from = job->values,
                           .to = job->x + pixel_offset(strides, first) + column * strides->axis[WIDTH],
                           .rows = ceil_div(axes[WIDTH].in - column, period),
                           .columns = job->channels,
                           .from_steps = {0, 1},
                           .to_steps = {period * strides->axis[WIDTH], strides->channel}});
    }
}

void fill_gaps(const struct cpu_kernels *kernels, const struct problem *problem,
               const struct operands *operands, bool (*reaches)(const struct axis *axis, int64_t position)) {
    const int64_t channels = problem->groups * problem->in_channels;
    for (int64_t first = 0; first < channels; first += MAX_CHANNELS) {
        const struct epilogue epilogue = cpu_epilogue(problem, operands, first);
        float values[MAX_CHANNELS];
        const struct job job = {kernels, problem,
                                reaches, (float *)operands->out + first * problem->x.channel,
                                values,  min64(channels - first, MAX_CHANNELS)};
        for (int64_t c = 0; c < job.channels; c++) {
            const float value = epilogue.bias ? epilogue.bias[c] : 0;
            values[c] = epilogue.relu && value < 0 ? 0 : value;
        }
        team_run(&operands->team, problem_in_pixels(problem) / problem->axes[WIDTH].in, fill_line, &job);
    }
}

double fill_seconds(const struct context *context, const struct problem *problem) {
    const double floats = (double)(problem_in_pixels(problem) * problem->groups * problem->in_channels);
    return cpu_seconds(context, (struct cost){.bytes = floats * sizeof(float),
                                              .items = problem_in_pixels(problem) / problem->axes[WIDTH].in});
}

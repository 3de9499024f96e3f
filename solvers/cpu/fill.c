#include "solvers/cpu/fill.h"

#include "base/arithmetic.h"
#include "solvers/cpu/common.h"

struct job {
    const struct cpu_kernels *kernels;
    const struct problem *problem;
    const struct operands *operands;
    bool (*reaches)(const struct axis *axis, int64_t position);
};

static void fill_pixels(const struct job *job, int64_t offset, int64_t pixels, int64_t step) {
    const struct problem *problem = job->problem;
    const int64_t channels = problem->groups * problem->in_channels;
    const int64_t run = problem->x.channel == 1 ? channels : 1;
    for (int64_t c = 0; c < channels; c += run) {
        float *values = (float *)job->operands->out + offset + c * problem->x.channel;
        job->kernels->finish(&(struct finish){.values = values,
                                              .rows = pixels,
                                              .columns = run,
                                              .step = step,
                                              .starts_from_zero = true,
                                              .epilogue = cpu_epilogue(problem, job->operands, c, values)});
    }
}

static void fill_line(const void *data, int64_t line, int worker) {
    (void)worker;
    const struct job *job = data;
    const struct axis *axes = job->problem->axes;
    const struct strides *strides = &job->problem->x;
    struct pixel at = problem_in_line(job->problem, line);
    const bool is_reached =
        job->reaches(&axes[DEPTH], at.at[DEPTH]) && job->reaches(&axes[HEIGHT], at.at[HEIGHT]);
    const int64_t period = is_reached ? axes[WIDTH].stride : 1;
    for (; at.at[WIDTH] < min64(period, axes[WIDTH].in); at.at[WIDTH]++)
        if (!is_reached || !job->reaches(&axes[WIDTH], at.at[WIDTH]))
            fill_pixels(job, pixel_offset(strides, at), ceil_div(axes[WIDTH].in - at.at[WIDTH], period),
                        period * strides->axis[WIDTH]);
}

const char *fill_unsuited(const struct context *context, const struct problem *problem) {
    return cpu_unsuited(context, problem, CONVOY_BACKWARD_DATA);
}

void fill_gaps(const struct cpu_kernels *kernels, const struct problem *problem,
               const struct operands *operands, bool (*reaches)(const struct axis *axis, int64_t position)) {
    team_run(&operands->team, problem_in_pixels(problem) / problem->axes[WIDTH].in, fill_line,
             &(struct job){kernels, problem, operands, reaches});
}

double sweep_seconds(const struct context *context, const struct problem *problem) {
    return cpu_seconds(context, (struct cost){.bytes = cpu_tensor_bytes(problem),
                                              .items = problem_in_pixels(problem) / problem->axes[WIDTH].in});
}

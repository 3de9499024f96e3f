#include "solvers/cpu/bias_gradient.h"

#include <string.h>

#include "base/arithmetic.h"
#include "problem/view.h"
#include "solvers/cpu/common.h"

enum { MAX_PARTS = 64, FLOATS_PER_PART = 64 << 10, PIXELS_PER_SUM = 256, STAGED_CHANNELS = 16 };

/* The tensor as lines of evenly spaced pixels. Each part of the pixels has a row of sums in the workspace. */
struct job {
    const struct cpu_kernels *kernels;
    const void *tensor;
    enum convoy_dtype type;
    float *sums;
    struct view lines; /* where each starts */
    int64_t line_pixels, pixel_step, channels, channel_step;
    int64_t pixels, parts;
};

static struct job job_of(const struct problem *problem) {
    struct view view = view_of(problem, problem->bias == BIAS_ON_X ? TENSOR_X : TENSOR_Y);
    struct job job = {
        .line_pixels = 1, .channels = view.extent[1] * view.extent[2], .channel_step = view.stride[2]};
    view.extent[1] = view.extent[2] = 1;
    job.pixels = view_elements(&view);
    for (int i = VIEW_RANK - 1; i >= 0; i--) {
        if (job.line_pixels == 1) job.pixel_step = view.stride[i];
        if (view.stride[i] != job.line_pixels * job.pixel_step) continue;
        job.line_pixels *= view.extent[i];
        view.extent[i] = 1;
    }
    job.lines = view;
    job.parts = clamp64(job.pixels * job.channels / FLOATS_PER_PART, 1, min64(MAX_PARTS, job.pixels));
    return job;
}

static void add_pixels(const struct job *job, int64_t offset, int64_t pixels, float *sums) {
    if (job->channel_step == 1 && job->type == CONVOY_F32) {
        job->kernels->add_rows(&(struct row_sum){(const float *)job->tensor + offset, sums, pixels,
                                                 job->channels, job->pixel_step, true});
        return;
    }
    float stage[PIXELS_PER_SUM * STAGED_CHANNELS];
    for (int64_t c = 0; c < job->channels; c += STAGED_CHANNELS) {
        const int64_t count = min64(STAGED_CHANNELS, job->channels - c);
        job->kernels->copy(
            &(struct copy){.from = element_at(job->type, job->tensor, offset + c * job->channel_step),
                           .to = stage,
                           .rows = pixels,
                           .columns = count,
                           .from_steps = {job->pixel_step, job->channel_step},
                           .to_steps = {STAGED_CHANNELS, 1},
                           .from_type = job->type});
        job->kernels->add_rows(&(struct row_sum){stage, sums + c, pixels, count, STAGED_CHANNELS, true});
    }
}

static void sum_part(const void *data, int64_t part, int worker) {
    (void)worker;
    const struct job *job = data;
    float *sums = job->sums + part * round_up(job->channels, LINE_FLOATS);
    memset(sums, 0, (size_t)job->channels * sizeof *sums);
    for (struct range rest = range_share(job->pixels, job->parts, part); rest.begin < rest.end;) {
        const int64_t column = rest.begin % job->line_pixels;
        const int64_t count = min64(min64(job->line_pixels - column, range_count(rest)), PIXELS_PER_SUM);
        add_pixels(job, view_offset(&job->lines, rest.begin / job->line_pixels) + column * job->pixel_step,
                   count, sums);
        rest.begin += count;
    }
}

size_t bias_gradient_workspace(const struct problem *problem) {
    if (problem->bias == BIAS_NONE) return 0;
    const struct job job = job_of(problem);
    return cpu_scratch_size(job.parts * round_up(job.channels, LINE_FLOATS));
}

double bias_gradient_seconds(const struct context *context, const struct problem *problem) {
    if (problem->bias == BIAS_NONE) return 0;
    const struct job job = job_of(problem);
    return cpu_seconds(context, (struct cost){.bytes = (double)(job.pixels * job.channels) * sizeof(float),
                                              .items = job.parts});
}

void bias_gradient_run(const struct cpu_kernels *kernels, const struct problem *problem,
                       const struct operands *operands) {
    struct job job = job_of(problem);
    job.kernels = kernels;
    job.tensor = problem->bias == BIAS_ON_X ? operands->x : operands->y;
    job.type = problem->types[problem->bias == BIAS_ON_X ? TENSOR_X : TENSOR_Y];
    job.sums = operands->workspace;
    team_run(&operands->team, job.parts, sum_part, &job);
    kernels->add_rows(&(struct row_sum){job.sums, job.sums, job.parts, job.channels,
                                        round_up(job.channels, LINE_FLOATS), false});
    cpu_convert(kernels, job.sums, CONVOY_F32, operands->bias_gradient, problem->bias_type, job.channels);
}

#include "solvers/cpu/engine/bias_gradient.h"

#include <string.h>

#include "problem/view.h"
#include "solvers/cpu/engine/common.h"

enum { MAX_PARTS = 64, FLOATS_PER_PART = 64 << 10, DIRECT_CHANNELS = 1024, STAGED_CHANNELS = 16 };

/* Sums in f32 are this short and are added up in f64, since the gradient of a sum or a mean is all equal
 * terms, whose rounding errors do not cancel. */
enum { PIXELS_PER_SUM = 64, PIXELS_PER_TOTAL = 1024, LEAST_TOTAL_PIXELS = 16 };

/* The tensor as lines of evenly spaced pixels. Each part of the pixels has a row of sums in the workspace. */
struct job {
    const struct cpu_kernels *kernels;
    const void *tensor;
    enum convoy_dtype type;
    double *sums;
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

/* Whether a channel's pixels lie together, in lines that are worth a call each. */
static bool is_planar(const struct job *job) {
    return job->pixel_step == 1 && job->line_pixels >= LEAST_TOTAL_PIXELS;
}

static void add_planes(const struct job *job, int64_t offset, int64_t pixels, double *sums) {
    float stage[PIXELS_PER_TOTAL];
    for (int64_t c = 0; c < job->channels; c++) {
        const void *from = element_at(job->type, job->tensor, offset + c * job->channel_step);
        const bool is_narrow = dtype_size(job->type) < sizeof(float);
        if (is_narrow)
            job->kernels->copy(
                &(struct copy){from, stage, 1, pixels, {0, 1}, {0, 1}, .from_type = job->type});
        sums[c] += job->kernels->planar_f32->total(is_narrow ? stage : from, pixels);
    }
}

static void add_pixels(const struct job *job, int64_t offset, int64_t pixels, double *sums) {
    const bool is_direct = job->channel_step == 1 && job->type == CONVOY_F32;
    const int64_t most = is_direct ? DIRECT_CHANNELS : STAGED_CHANNELS;
    float stage[PIXELS_PER_SUM * STAGED_CHANNELS];
    float short_sums[DIRECT_CHANNELS];
    for (int64_t c = 0; c < job->channels; c += most) {
        const int64_t count = min64(most, job->channels - c);
        const void *from = element_at(job->type, job->tensor, offset + c * job->channel_step);
        if (!is_direct)
            job->kernels->copy(&(struct copy){.from = from,
                                              .to = stage,
                                              .rows = pixels,
                                              .columns = count,
                                              .from_steps = {job->pixel_step, job->channel_step},
                                              .to_steps = {STAGED_CHANNELS, 1},
                                              .from_type = job->type});
        job->kernels->add_rows(&(struct row_sum){is_direct ? from : stage, short_sums, pixels, count,
                                                 is_direct ? job->pixel_step : STAGED_CHANNELS, false});
        for (int64_t i = 0; i < count; i++) sums[c + i] += short_sums[i];
    }
}

static double *sums_of(const struct job *job, int64_t part) {
    return job->sums + part * round_up(job->channels, LINE_FLOATS);
}

/* Halves a long range, since f64 has no wider type to add its sums up in. */
static double sum_doubles(const struct job *job, const double *channel, struct range pixels) {
    if (range_count(pixels) > PIXELS_PER_SUM) {
        const int64_t middle = pixels.begin + range_count(pixels) / 2;
        return sum_doubles(job, channel, (struct range){pixels.begin, middle}) +
               sum_doubles(job, channel, (struct range){middle, pixels.end});
    }
    double sum = 0;
    while (pixels.begin < pixels.end) {
        const double *line = channel + view_offset(&job->lines, pixels.begin / job->line_pixels);
        for (int64_t i = pixels.begin % job->line_pixels; i < job->line_pixels && pixels.begin < pixels.end;
             i++, pixels.begin++)
            sum += line[i * job->pixel_step];
    }
    return sum;
}

static void sum_part_of_doubles(const void *data, int64_t part, int worker) {
    (void)worker;
    const struct job *job = data;
    for (int64_t c = 0; c < job->channels; c++)
        sums_of(job, part)[c] = sum_doubles(job, (const double *)job->tensor + c * job->channel_step,
                                            range_share(job->pixels, job->parts, part));
}

static void sum_part(const void *data, int64_t part, int worker) {
    (void)worker;
    const struct job *job = data;
    double *sums = sums_of(job, part);
    void (*const add)(const struct job *, int64_t, int64_t, double *) =
        is_planar(job) ? add_planes : add_pixels;
    memset(sums, 0, (size_t)job->channels * sizeof *sums);
    for (struct range rest = range_share(job->pixels, job->parts, part); rest.begin < rest.end;) {
        const int64_t column = rest.begin % job->line_pixels;
        const int64_t count = min64(min64(job->line_pixels - column, range_count(rest)),
                                    is_planar(job) ? PIXELS_PER_TOTAL : PIXELS_PER_SUM);
        add(job, view_offset(&job->lines, rest.begin / job->line_pixels) + column * job->pixel_step, count,
            sums);
        rest.begin += count;
    }
}

size_t bias_gradient_workspace(const struct problem *problem) {
    if (problem->bias == BIAS_NONE) return 0;
    const struct job job = job_of(problem);
    return (size_t)(job.parts * round_up(job.channels, LINE_FLOATS)) * sizeof *job.sums;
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
    team_run(&operands->team, job.parts, job.type == CONVOY_F64 ? sum_part_of_doubles : sum_part, &job);
    for (int64_t part = 1; part < job.parts; part++)
        for (int64_t c = 0; c < job.channels; c++) job.sums[c] += sums_of(&job, part)[c];
    for (int64_t c = 0; c < job.channels; c++)
        element_store(problem->bias_type, operands->bias_gradient, c, job.sums[c]);
}

/* The filter gradient for a handful of input channels, as in a network's first layer: the patches of a
 * segment of an output line, times its rows of dy. The patches overlap in their copy, so it is far smaller
 * than cpu.gemm_gradient's. An item is a part of the segments. x may have any layout. */
#include "base/arithmetic.h"
#include "solvers/cpu/direct/patches.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/engine/partial_sums.h"
#include "solvers/cpu/engine/readahead.h"

enum parameter { SEGMENT_PIXELS };
enum { MAX_SEGMENTS_PER_PART = 256 }; /* more in one running sum would cost accuracy */
enum { MAX_READAHEAD_BYTES = 256 << 10 };

static const struct configuration configurations[] = {
    {"default", false, {128}}, {"short-segments", true, {64}}, {NULL, false, {0}}};

struct gradient_plan {
    struct plan base;
    struct partial_sums sums;
    int64_t segment_pixels, segments_per_line, segments;
};

struct job {
    const struct gradient_plan *plan;
    const struct operands *operands;
};

/* A segment's output pixels, numbered through the whole batch. */
static struct range segment_at(const struct gradient_plan *plan, int64_t index) {
    const int64_t width = plan->base.problem.axes[WIDTH].out;
    const int64_t line = index / plan->segments_per_line * width;
    const struct range columns = range_part(width, plan->segment_pixels, index % plan->segments_per_line);
    return (struct range){line + columns.begin, line + columns.end};
}

static void read_ahead(const struct job *job, struct range next, struct readahead *ahead) {
    const struct problem *problem = &job->plan->base.problem;
    readahead_add_inputs(ahead, problem,
                         (struct channels){job->operands->x, problem->in_channels, CONVOY_F32}, next);
    readahead_add_outputs(ahead, problem,
                          (struct channels){job->operands->y, problem->out_channels, CONVOY_F32}, next);
    readahead_pace(ahead, (double)(job->plan->segment_pixels * patch_length(problem) * problem->out_channels),
                   MAX_READAHEAD_BYTES);
}

static void run_part(const void *data, int64_t part, int worker) {
    const struct job *job = data;
    const struct gradient_plan *plan = job->plan;
    const struct problem *problem = &plan->base.problem;
    const struct range segments = range_share(plan->segments, plan->sums.parts, part);
    float *stage =
        cpu_scratch(job->operands, plan->base.worker_size, worker) + plan->sums.size / sizeof(float);
    for (int64_t index = segments.begin; index < segments.end; index++) {
        const struct range pixels = segment_at(plan, index);
        const struct pixel first = problem_out_pixel(problem, pixels.begin);
        patches_copy_line(plan->sums.kernels, problem, job->operands->x, first, range_count(pixels), stage);
        struct readahead readahead;
        readahead_clear(&readahead);
        if (index + 1 < segments.end) read_ahead(job, segment_at(plan, index + 1), &readahead);
        plan->sums.kernels->outer(
            &(struct outer_product){.a = stage,
                                    .b = (const float *)job->operands->y + pixel_offset(&problem->y, first),
                                    .c = partial_sums_part(&plan->sums, job->operands, part),
                                    .rows = patch_length(problem),
                                    .columns = problem->out_channels,
                                    .steps = range_count(pixels),
                                    .a_step = patch_step(problem),
                                    .b_step = problem->y.axis[WIDTH],
                                    .c_step = problem->out_channels,
                                    .readahead = &readahead,
                                    .accumulate = index > segments.begin});
    }
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct job job = {(const struct gradient_plan *)base, operands};
    team_run(&operands->team, job.plan->sums.parts, run_part, &job);
    partial_sums_finish(&job.plan->sums, &base->problem, operands, job.plan->sums.parts);
}

/* A row of output channels for each term of a patch. */
static struct filter_strides patch_order(const struct problem *problem) {
    const int64_t tap = problem->in_channels * problem->out_channels;
    const int64_t slice = problem->axes[HEIGHT].taps * tap;
    return (struct filter_strides){
        .group = problem_taps(problem) * tap,
        .out = 1,
        .in = problem->out_channels,
        .axis = {[DEPTH] = slice, [HEIGHT] = tap, [WIDTH] = problem->axes[DEPTH].taps * slice}};
}

static void lay_out(struct gradient_plan *plan, const struct context *context, int64_t parts) {
    const struct problem *problem = &plan->base.problem;
    plan->sums = partial_sums_of(context, problem, parts, patch_order(problem));
    cpu_reserve_scratch(&plan->base, context, plan->sums.size,
                        cpu_scratch_size(patches_capacity(problem, plan->segment_pixels)), parts);
}

static double cycles_of(const struct gradient_plan *plan, const struct cpu_kernels *kernels) {
    const struct problem *problem = &plan->base.problem;
    const double product = cpu_outer_cycles(kernels, patch_length(problem), problem->out_channels);
    const double lines = (double)(problem->axes[DEPTH].taps * problem->axes[HEIGHT].taps);
    return (double)problem_out_pixels(problem) * (product + patch_cycles(problem)) +
           (double)plan->segments * (4 * product + 40 * lines + 200);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = cpu_unsuited(context, problem, CONVOY_BACKWARD_FILTER);
    if (reason) return reason;
    return problem->y.channel == 1 ? patches_unsuited(problem) : "needs channels-last y";
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.run = run};
    const struct context *context = request->context;
    const struct problem *problem = request->problem;
    struct gradient_plan *plan = plan_create(sizeof *plan, &functions, problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    const int64_t width = problem->axes[WIDTH].out;
    plan->segment_pixels = even_part(width, request->configuration->parameters[SEGMENT_PIXELS]);
    plan->segments_per_line = ceil_div(width, plan->segment_pixels);
    plan->segments = problem_out_pixels(problem) / width * plan->segments_per_line;

    const double cycles = cycles_of(plan, context->cpu.kernels);
    const int64_t fewest = ceil_div(plan->segments, MAX_SEGMENTS_PER_PART);
    int64_t parts = min64(round_up(fewest, partial_sums_wanted(context, problem, 1, cycles)), plan->segments);
    for (lay_out(plan, context, parts); plan->base.scratch_size > request->workspace_limit && parts > fewest;
         lay_out(plan, context, parts))
        parts = max64(parts / 2, fewest);
    plan->base.run_seconds = cpu_seconds(context, (struct cost){cycles, cpu_tensor_bytes(problem), parts}) +
                             partial_sums_seconds(&plan->sums, context, problem);
    *result = &plan->base;
    return CONVOY_OK;
}

const struct solver cpu_few_channels_gradient_solver = {
    .name = "cpu.few_channels_gradient",
    .summary = "the filter gradient from whole patches, for up to 8 input channels",
    .revision = 1,
    .error_bound = DIRECT_BOUND(GRADIENT_CHAIN),
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

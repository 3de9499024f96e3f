/* The filter gradient as a product whose sum runs over output pixels: for a block of pixels, the rows of dy
 * times the rows of x under each tap. An item is a block of the filter and a part of the pixels. The
 * rows are copied anyway unless they lie well, so x and y may have any strides and be f16 or bf16. */
#include <string.h>

#include "solvers/cpu/direct/direct.h"
#include "solvers/cpu/engine/blocking.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/engine/partial_sums.h"
#include "solvers/cpu/engine/readahead.h"

enum parameter { BLOCK_PIXELS, BLOCK_OUTPUTS, BLOCK_STEPS, ACROSS_OUTPUTS, IN_PAIRS };

/* In one running sum, unless the workspace is too small for so many parts. */
enum { BLOCKS_PER_PART = 256 };

/* Vectors run across the taps and input channels, as a channels-last filter has them, or else across the
 * output channels, which is better where the others are few but costs a transposition of the result. In
 * bf16, the processor's dot product takes two pixels in each step. */
static const struct configuration configurations[] = {
    {"default", false, {128, 256, 512, false}},
    {"across-outputs", false, {128, 256, 512, true}},
    {"bf16", false, {192, 256, 512, false, true}},
    {"bf16-across-outputs", false, {192, 256, 512, true, true}},
    {"short-sums", true, {64, 256, 512, false}},
    {"small-blocks", true, {128, 128, 256, false}},
    {NULL, false, {0}},
};

/* One side of the product for a block of pixels: the tensor where it lies, or a copy in the worker's scratch.
 */
struct side {
    bool is_in_place;
    ptrdiff_t step; /* from pixel to pixel */
};

struct gradient_plan {
    struct plan base;
    struct problem flat; /* what the product is made from */
    struct partial_sums sums;
    struct slabbing slabs;
    struct chunking chunks;
    bool across_outputs, in_pairs;
    int64_t block_pixels, readahead_bytes;
    struct side x, y;
    size_t y_offset;
};

struct job {
    const struct gradient_plan *plan;
    const struct operands *operands;
};

/* Copies some channels of a run of pixels of x or y, `from_step` apart. */
static void copy_pixels(const struct gradient_plan *plan, enum tensor tensor, const void *from,
                        ptrdiff_t from_step, int64_t pixels, int64_t channels, float *to) {
    const bool is_x = tensor == TENSOR_X;
    plan->sums.kernels->copy(
        &(struct copy){.from = from,
                       .to = to,
                       .rows = pixels,
                       .columns = channels,
                       .from_steps = {from_step, (is_x ? plan->flat.x : plan->flat.y).channel},
                       .to_steps = {(is_x ? plan->x : plan->y).step, 1},
                       .from_type = plan->flat.types[tensor]});
}

/* Makes each two rows of a copy one row of words, if the plan is in pairs. */
static const float *paired(const struct gradient_plan *plan, float *stage, ptrdiff_t step, int64_t rows,
                           int64_t channels) {
    if (!plan->in_pairs) return stage;
    if (rows % 2) memset(stage + rows * step, 0, (size_t)channels * sizeof *stage);
    plan->sums.kernels->fold(&(struct fold){stage, stage, ceil_div(rows, 2), channels, step, WORD_BF16});
    return stage;
}

static void clear_pixels(float *to, ptrdiff_t step, struct range pixels, int64_t channels) {
    for (int64_t i = pixels.begin; i < pixels.end; i++)
        memset(to + i * step, 0, (size_t)channels * sizeof *to);
}

/* Output pixels of one line, and where they are staged. */
struct line {
    struct pixel first;
    int64_t count;
    float *to;
};

/* Those of a line's pixels whose input under a tap exists. */
static struct range pixels_inside(const struct problem *problem, const struct line *line,
                                  const int64_t taps[AXES]) {
    for (int a = 0; a < WIDTH; a++) {
        const int64_t input = axis_input(&problem->axes[a], line->first.at[a], taps[a]);
        if (input < 0 || input >= problem->axes[a].in) return (struct range){0, 0};
    }
    const struct range inside = axis_outputs_inside(&problem->axes[WIDTH], taps[WIDTH]);
    const int64_t begin = clamp64(inside.begin - line->first.at[WIDTH], 0, line->count);
    return (struct range){begin, clamp64(inside.end - line->first.at[WIDTH], begin, line->count)};
}

static void copy_inputs(const struct gradient_plan *plan, const void *x, const struct line *line,
                        const int64_t taps[AXES], struct range pixels, int64_t channels) {
    if (pixels.begin >= pixels.end) return;
    const struct problem *problem = &plan->flat;
    struct pixel input = line->first;
    input.at[WIDTH] += pixels.begin;
    for (int a = 0; a < AXES; a++) input.at[a] = axis_input(&problem->axes[a], input.at[a], taps[a]);
    copy_pixels(plan, TENSOR_X, element_at(problem->types[TENSOR_X], x, pixel_offset(&problem->x, input)),
                problem->axes[WIDTH].stride * problem->x.axis[WIDTH], range_count(pixels), channels,
                line->to + pixels.begin * plan->x.step);
}

/* Copies what a run of taps along the width reads, with zeros for the padding. Their inputs follow one
 * another in x, so one copy serves the pixels for which they all exist. */
static void stage_line(const struct gradient_plan *plan, const void *x, struct line line,
                       const int64_t first[AXES], int64_t run, int64_t channels) {
    int64_t taps[AXES] = {first[DEPTH], first[HEIGHT], first[WIDTH] + run - 1};
    struct range whole = {pixels_inside(&plan->flat, &line, first).begin,
                          pixels_inside(&plan->flat, &line, taps).end};
    if (whole.begin >= whole.end) whole = (struct range){0, 0};
    copy_inputs(plan, x, &line, first, whole, run * channels);
    if (range_count(whole) == line.count) return;
    for (taps[WIDTH] = first[WIDTH]; taps[WIDTH] < first[WIDTH] + run; taps[WIDTH]++, line.to += channels) {
        const struct range inside = pixels_inside(&plan->flat, &line, taps);
        clear_pixels(line.to, plan->x.step, (struct range){0, inside.begin}, channels);
        copy_inputs(plan, x, &line, taps, (struct range){inside.begin, whole.begin}, channels);
        copy_inputs(plan, x, &line, taps, (struct range){max64(inside.begin, whole.end), inside.end},
                    channels);
        clear_pixels(line.to, plan->x.step, (struct range){inside.end, line.count}, channels);
    }
}

static void stage_taps(const struct gradient_plan *plan, const void *x, struct range pixels, struct range run,
                       int64_t channels, float *to) {
    const struct problem *problem = &plan->flat;
    int64_t taps[AXES];
    for (int64_t a = AXES - 1, rest = run.begin; a >= 0; rest /= problem->axes[a--].taps)
        taps[a] = rest % problem->axes[a].taps;
    struct line line = {.first = problem_out_pixel(problem, pixels.begin)};
    for (int64_t done = 0; done < range_count(pixels); done += line.count) {
        line.count = min64(problem->axes[WIDTH].out - line.first.at[WIDTH], range_count(pixels) - done);
        line.to = to + done * plan->x.step;
        stage_line(plan, x, line, taps, range_count(run), channels);
        problem_next_out_pixel(problem, &line.first, line.count);
    }
}

/* The taps along the width that are copied together. */
static int64_t joined_taps(const struct gradient_plan *plan) {
    const struct problem *problem = &plan->flat;
    const bool is_contiguous = problem->x.channel == 1 && direct_joins_taps(problem, WORD_F32);
    return is_contiguous && plan->chunks.slices == 1 ? problem->axes[WIDTH].taps : 1;
}

static const float *x_rows(const struct job *job, struct range pixels, int64_t group, struct chunk chunk,
                           float *stage) {
    const struct gradient_plan *plan = job->plan;
    const int64_t channel = group * plan->flat.in_channels + chunk.depth.begin;
    const void *x = element_at(plan->flat.types[TENSOR_X], job->operands->x, channel * plan->flat.x.channel);
    if (plan->x.is_in_place) return (const float *)x + pixels.begin * plan->x.step;
    for (struct range run = {.end = chunk.taps.begin}; run.end < chunk.taps.end;) {
        run = (struct range){run.end, min64(round_up(run.end + 1, joined_taps(plan)), chunk.taps.end)};
        stage_taps(plan, x, pixels, run, range_count(chunk.depth),
                   stage + (run.begin - chunk.taps.begin) * range_count(chunk.depth));
    }
    return paired(plan, stage, plan->x.step, range_count(pixels),
                  range_count(chunk.taps) * range_count(chunk.depth));
}

static const float *y_rows(const struct job *job, struct range pixels, struct slab slab, float *stage) {
    const struct gradient_plan *plan = job->plan;
    const struct problem *problem = &plan->flat;
    const int64_t channel = slab.groups.begin * problem->out_channels + slab.columns.begin;
    const int64_t channels = range_count(slab.groups) * range_count(slab.columns);
    const void *y = element_at(problem->types[TENSOR_Y], job->operands->y, channel * problem->y.channel);
    if (plan->y.is_in_place) return (const float *)y + pixels.begin * plan->y.step;
    struct pixel pixel = problem_out_pixel(problem, pixels.begin);
    for (int64_t done = 0; done < range_count(pixels);) {
        const int64_t count = min64(problem->axes[WIDTH].out - pixel.at[WIDTH], range_count(pixels) - done);
        copy_pixels(plan, TENSOR_Y, element_at(problem->types[TENSOR_Y], y, pixel_offset(&problem->y, pixel)),
                    problem->y.axis[WIDTH], count, channels, stage + done * plan->y.step);
        done += count;
        problem_next_out_pixel(problem, &pixel, count);
    }
    return paired(plan, stage, plan->y.step, range_count(pixels), channels);
}

static struct outer_product turned(struct outer_product product, ptrdiff_t c_step) {
    struct outer_product other = product;
    other.a = product.b;
    other.b = product.a;
    other.rows = product.columns;
    other.columns = product.rows;
    other.a_step = product.b_step;
    other.b_step = product.a_step;
    other.c_step = c_step;
    return other;
}

static void read_ahead(const struct job *job, struct range next, struct slab slab, struct chunk chunk,
                       struct readahead *ahead) {
    const struct problem *problem = &job->plan->flat;
    readahead_clear(ahead);
    if (job->plan->readahead_bytes == 0) return;
    const int64_t groups = range_count(slab.groups);
    const struct channels x = {(const float *)job->operands->x + slab.groups.begin * problem->in_channels +
                                   chunk.depth.begin,
                               (groups - 1) * problem->in_channels + range_count(chunk.depth), CONVOY_F32};
    const struct channels y = {(const float *)job->operands->y + slab.groups.begin * problem->out_channels +
                                   slab.columns.begin,
                               groups * range_count(slab.columns), CONVOY_F32};
    readahead_add_inputs(ahead, problem, x, next);
    readahead_add_outputs(ahead, problem, y, next);
    const int64_t steps = range_count(chunk_steps(&job->plan->chunks, chunk));
    readahead_pace(ahead, (double)(job->plan->block_pixels * y.count * steps), job->plan->readahead_bytes);
}

static void run_item(const void *data, int64_t item, int worker) {
    const struct job *job = data;
    const struct gradient_plan *plan = job->plan;
    const struct problem *problem = &plan->flat;
    const struct filter_strides *order = &plan->sums.order;
    const struct chunk chunk = chunk_at(&plan->chunks, item % plan->chunks.count);
    const struct range steps = chunk_steps(&plan->chunks, chunk);
    const struct slab slab = slab_at(&plan->slabs, item / plan->chunks.count % plan->slabs.count);
    const int64_t part = item / plan->chunks.count / plan->slabs.count;
    const struct range all = range_share(problem_out_pixels(problem), plan->sums.parts, part);
    float *sums = partial_sums_part(&plan->sums, job->operands, part) + slab.columns.begin * order->out +
                  steps.begin * order->in;
    float *stage =
        cpu_scratch(job->operands, plan->base.worker_size, worker) + plan->sums.size / sizeof(float);

    const int64_t block_pixels = even_part(range_count(all), plan->block_pixels);
    for (int64_t first = all.begin; first < all.end; first += block_pixels) {
        const struct range pixels = {first, min64(first + block_pixels, all.end)};
        struct readahead readahead;
        read_ahead(job, (struct range){pixels.end, min64(pixels.end + block_pixels, all.end)}, slab, chunk,
                   &readahead);
        const float *y = y_rows(job, pixels, slab, stage + plan->y_offset / sizeof(float));
        for (int64_t group = slab.groups.begin; group < slab.groups.end; group++) {
            struct outer_product product = {.a = y + (group - slab.groups.begin) * problem->out_channels,
                                            .b = x_rows(job, pixels, group, chunk, stage),
                                            .c = sums + group * order->group,
                                            .rows = range_count(slab.columns),
                                            .columns = range_count(steps),
                                            .steps = ceil_div(range_count(pixels), 1 + plan->in_pairs),
                                            .a_step = plan->y.step,
                                            .b_step = plan->x.step,
                                            .c_step = order->out,
                                            .readahead = &readahead,
                                            .accumulate = first > all.begin};
            if (plan->across_outputs) product = turned(product, order->in);
            (plan->in_pairs ? plan->sums.kernels->bf16_outer : plan->sums.kernels->outer)(&product);
        }
    }
}

static int64_t item_count(const struct gradient_plan *plan) {
    return plan->sums.parts * plan->slabs.count * plan->chunks.count;
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct job job = {(const struct gradient_plan *)base, operands};
    team_run(&operands->team, item_count(job.plan), run_item, &job);
    partial_sums_finish(&job.plan->sums, &base->problem, operands, job.plan->sums.parts);
}

/* A tensor is read in place if its pixels follow evenly and closely, at a step that spreads over the cache.
 */
static struct side choose_side(const struct problem *problem, const struct strides *strides,
                               bool may_be_in_place, int64_t channels) {
    const int64_t extents[] = {problem->axes[WIDTH].out, problem->axes[HEIGHT].out, problem->axes[DEPTH].out,
                               problem->batch};
    const int64_t steps[] = {strides->axis[WIDTH], strides->axis[HEIGHT], strides->axis[DEPTH],
                             strides->batch};
    int64_t step = 0;
    int64_t pixels = 1;
    for (size_t i = 0; i < COUNT_OF(extents); pixels *= extents[i++]) {
        if (pixels == 1) step = steps[i];
        may_be_in_place &= extents[i] == 1 || steps[i] == pixels * step;
    }
    if (may_be_in_place && strides->channel == 1 && abs64(step) <= 256 && step % 128 != 0)
        return (struct side){true, step};
    return (struct side){false, staggered(channels)};
}

static struct partial_sums sums_across_outputs(const struct context *context, const struct problem *problem,
                                               int64_t parts) {
    const int64_t tap = problem->in_channels * problem->out_channels;
    const int64_t line = problem->axes[WIDTH].taps * tap;
    return partial_sums_of(context, problem, parts,
                           (struct filter_strides){.group = problem_taps(problem) * tap,
                                                   .out = 1,
                                                   .in = problem->out_channels,
                                                   .axis = {problem->axes[HEIGHT].taps * line, line, tap}});
}

static void lay_out(struct gradient_plan *plan, const struct context *context, int64_t parts) {
    const struct problem *problem = &plan->base.problem;
    const int64_t rows = round_up(plan->block_pixels, 2);
    plan->sums =
        (plan->across_outputs ? sums_across_outputs : partial_sums_channels_last)(context, problem, parts);
    plan->y_offset = plan->x.is_in_place ? 0 : cpu_scratch_size(rows * plan->x.step);
    const size_t worker_size =
        plan->y_offset + (plan->y.is_in_place ? 0 : cpu_scratch_size(rows * plan->y.step));
    cpu_reserve_scratch(&plan->base, context, plan->sums.size, worker_size, item_count(plan));
}

/* For one element. */
static double copy_cycles(const struct strides *strides) { return strides->channel == 1 ? 0.25 : 0.6; }

/* What staging a line of x costs, however short. With padding, each joined tap is also staged alone. */
static double line_cycles(const struct gradient_plan *plan) {
    const struct axis *width = &plan->flat.axes[WIDTH];
    const bool is_padded =
        axis_input(width, 0, 0) < 0 || axis_input(width, width->out - 1, width->taps - 1) >= width->in;
    const int64_t taps = problem_taps(&plan->flat);
    const int64_t joined = joined_taps(plan);
    const int64_t runs = taps / joined + (is_padded && joined > 1 ? taps : 0);
    return 70 * (double)runs * (double)plan->slabs.parts;
}

static double cycles_per_pixel(const struct gradient_plan *plan, const struct cpu_kernels *kernels) {
    const struct problem *problem = &plan->flat;
    const int64_t steps = problem_taps(problem) * problem->in_channels;
    const double product = plan->across_outputs ? cpu_outer_cycles(kernels, steps, problem->out_channels)
                                                : cpu_outer_cycles(kernels, problem->out_channels, steps);
    const double x_copy =
        (double)(problem_taps(problem) * plan->slabs.parts) *
            (2.0 / (double)joined_taps(plan) + copy_cycles(&problem->x) * (double)problem->in_channels) +
        line_cycles(plan) / (double)problem->axes[WIDTH].out;
    const double y_copy =
        (double)plan->chunks.count * copy_cycles(&problem->y) * (double)problem->out_channels;
    return (double)problem->groups * (product / (1 + plan->in_pairs) + (plan->x.is_in_place ? 0 : x_copy) +
                                      (plan->y.is_in_place ? 0 : y_copy));
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (problem->types[TENSOR_X] == CONVOY_F64) return "needs f32, f16 or bf16";
    return cpu_unsuited_floating(context, problem, CONVOY_BACKWARD_FILTER);
}

static const char *pairs_unsuited(const struct context *context, const struct problem *problem) {
    if (problem->types[TENSOR_X] != CONVOY_BF16 || problem->types[TENSOR_Y] != CONVOY_BF16)
        return "needs x and y in bf16";
    return context->cpu.kernels->bf16_outer ? NULL : "the processor has no dot product for bf16";
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.run = run};
    const struct context *context = request->context;
    const int *parameters = request->configuration->parameters;
    const char *reason = parameters[IN_PAIRS] ? pairs_unsuited(context, request->problem) : NULL;
    if (reason) return decline(request, reason);
    struct gradient_plan *plan = plan_create(sizeof *plan, &functions, request->problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->flat = problem_flattened(request->problem);
    const struct problem *problem = &plan->flat;
    plan->readahead_bytes =
        cpu_unsuited_channels_last(context, problem, problem->pass) ? 0 : context->cpu.l2_bytes / 2;
    plan->in_pairs = parameters[IN_PAIRS];
    plan->across_outputs = parameters[ACROSS_OUTPUTS];
    plan->slabs =
        slabbing_of(problem->groups, problem->out_channels,
                    problem->groups > 1
                        ? 64
                        : round_up(even_part(problem->out_channels, parameters[BLOCK_OUTPUTS]), LINE_FLOATS));
    plan->chunks = chunking_of(problem_taps(problem), problem->in_channels, parameters[BLOCK_STEPS]);
    plan->x = choose_side(problem, &problem->x,
                          problem_is_pointwise(problem) && problem->types[TENSOR_X] == CONVOY_F32,
                          plan->chunks.chunk_taps * plan->chunks.chunk_depth);
    plan->y = choose_side(problem, &problem->y, problem->types[TENSOR_Y] == CONVOY_F32,
                          plan->slabs.slab_groups * plan->slabs.slab_columns);

    const int64_t pixels = problem_out_pixels(problem);
    const double cycles = (double)pixels * cycles_per_pixel(plan, context->cpu.kernels);
    plan->block_pixels = min64(parameters[BLOCK_PIXELS], pixels);
    int64_t parts = partial_sums_wanted(context, problem, plan->slabs.count * plan->chunks.count, cycles);
    parts = min64(parts * ceil_div(pixels, parts * plan->block_pixels * BLOCKS_PER_PART), pixels);
    for (lay_out(plan, context, parts); plan->base.scratch_size > request->workspace_limit;
         lay_out(plan, context, parts)) {
        if (parts == 1 && plan->block_pixels <= 16) break;
        if (parts > 1 && (plan->sums.size > request->workspace_limit / 2 || plan->block_pixels <= 16))
            parts /= 2;
        else
            plan->block_pixels /= 2;
    }
    if (plan->block_pixels + ceil_div(ceil_div(pixels, parts), plan->block_pixels) > PART_CHAIN) {
        plan_destroy(&plan->base);
        return decline(request, lack_of_workspace);
    }
    plan->base.run_seconds =
        cpu_seconds(context, (struct cost){cycles * (1 + 4.0 / (double)plan->block_pixels),
                                           cpu_tensor_bytes(problem), item_count(plan)}) +
        partial_sums_seconds(&plan->sums, context, request->problem);
    *result = &plan->base;
    return CONVOY_OK;
}

const struct solver cpu_gemm_gradient_solver = {
    .name = "cpu.gemm_gradient",
    .summary = "the filter gradient as a GEMM over pixels, for any filter",
    .revision = 2,
    .error_bound = DIRECT_BOUND(GRADIENT_CHAIN),
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

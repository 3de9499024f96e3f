/* An 8-bit problem in any layout, by way of boxes. x is copied in a type that the processor multiplies
 * quickly and exactly, a child sums its products with the filter as it is, and the epilogue makes results of
 * the sums. Where it can, a child on bytes does the epilogue too, while its sums are in the nearest cache.
 *
 * The filter's zero points are not in the packed filter. They multiply the sum of x over each output's
 * window, which a second child gets from a filter of ones. */
#include "base/arithmetic.h"
#include "solvers/cpu/engine/box.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/staged/staging.h"

enum parameter { STAGED_TYPE };
enum { SUMS_PER_ITEM = 16 << 10 };

/* f32 holds a short sum exactly, and opens the solvers for small groups and few channels to integers. */
static const struct configuration configurations[] = {
    {"i16", false, {DTYPE_I16}},
    {"u8", false, {DTYPE_COPIED_U8}},
    {"f32", false, {CONVOY_F32}},
    {NULL, false, {0}},
};

/* The results of a box, a piece of a line at a time. */
struct finishing {
    const struct cpu_kernels *kernels;
    struct requantize whole; /* at the first pixel, and without rows */
    struct view sum_lines, out_lines;
    int64_t line_pixels, piece_pixels;
    int64_t calls; /* into which the columns split: one for each group if a group has one window */
};

static int64_t group_outputs(const struct problem *problem) {
    return problem_epilogue_channels(problem) / problem->groups;
}

/* Small groups get a window sum for each output channel, which costs no more than one. */
static int64_t group_windows(const struct problem *problem) {
    return !problem->has_w_zero ? 0 : group_outputs(problem) <= 8 ? group_outputs(problem) : 1;
}

static void finish_piece(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct finishing *job = data;
    const struct requantize *whole = &job->whole;
    const int64_t pieces = ceil_div(job->line_pixels, job->piece_pixels);
    const struct range pixels = range_part(job->line_pixels, job->piece_pixels, item % pieces);
    const int64_t pixel = view_offset(&job->sum_lines, item / pieces) / whole->sum_step + pixels.begin;
    const int64_t start = view_offset(&job->out_lines, item / pieces) + pixels.begin * whole->out_step;

    struct requantize piece = *whole;
    piece.rows = range_count(pixels);
    piece.columns /= job->calls;
    for (int64_t call = 0, column = 0; call < job->calls; call++, column += piece.columns) {
        piece.sums = (const float *)whole->sums + pixel * whole->sum_step + column;
        piece.out = writable_element_at(whole->out_type, whole->out, start + column);
        if (whole->residual) piece.residual = element_at(whole->out_type, whole->residual, start + column);
        if (whole->windows) piece.windows = (const float *)whole->windows + pixel * whole->window_step + call;
        if (whole->w_zero) piece.w_zero = element_at(whole->w_type, whole->w_zero, column);
        if (whole->integer_bias) piece.integer_bias = whole->integer_bias + column;
        if (whole->epilogue.scale) piece.epilogue.scale = whole->epilogue.scale + column;
        if (whole->epilogue.bias) piece.epilogue.bias = whole->epilogue.bias + column;
        job->kernels->requantize(&piece);
    }
}

/* Where each line starts. Lines that follow one another in both views are joined. */
static void list_lines(struct finishing *job, struct view sums, struct view out) {
    sums.extent[2] = out.extent[2] = 1;
    job->line_pixels = 1;
    for (int i = VIEW_RANK - 1; i >= 0; i--) {
        if (sums.extent[i] == 1) continue;
        if (job->line_pixels == 1 && sums.stride[i] == job->whole.sum_step)
            job->whole.out_step = out.stride[i];
        if (sums.stride[i] != job->line_pixels * job->whole.sum_step ||
            out.stride[i] != job->line_pixels * job->whole.out_step)
            break;
        job->line_pixels *= sums.extent[i];
        sums.extent[i] = out.extent[i] = 1;
    }
    job->sum_lines = sums;
    job->out_lines = out;
}

static struct requantize epilogue_of(const struct staged_box *box, const struct side *side) {
    const struct problem *problem = &box->plan->base.problem;
    const struct operands *operands = &box->operands;
    struct requantize epilogue = cpu_requantize(problem, operands, 0);
    epilogue.columns = side->channels;
    epilogue.sums = box_output(box, side);
    epilogue.sum_step = side->pixel_step;
    epilogue.sums_are_floats = side->staged_type == CONVOY_F32;
    epilogue.windows = problem->has_w_zero ? (char *)operands->workspace + box->plan->own_offset : NULL;
    epilogue.window_step = problem->groups * group_windows(problem);
    epilogue.row_has_one_window = group_windows(problem) != group_outputs(problem);
    epilogue.w_zero = operands->w_zero;
    epilogue.w_type = problem->types[TENSOR_W];
    return epilogue;
}

/* A result that is not channels-last is made in the box's own scratch, after the windows, and copied from
 * there. */
static void finish_box(const struct staged_box *box, const struct side *side) {
    const struct staged_plan *plan = box->plan;
    const struct operands *operands = &box->operands;
    const struct clipped part = box_clip(box, side);
    struct finishing job = {plan->kernels, epilogue_of(box, side),
                            .piece_pixels = ceil_div(SUMS_PER_ITEM, side->channels)};
    job.calls = job.whole.windows && job.whole.row_has_one_window ? plan->base.problem.groups : 1;
    void *out = job.whole.out = writable_element_at(side->type, operands->out, part.tensor_offset);
    if (plan->base.problem.has_residual)
        job.whole.residual = element_at(side->type, operands->residual, part.tensor_offset);

    const bool is_direct = side->strides.channel == 1;
    if (!is_direct) {
        job.whole.out = (float *)((char *)operands->workspace + plan->own_offset) +
                        side_pixels(side, plan->images) * job.whole.window_step;
        if (job.whole.residual) {
            view_copy_run(plan->kernels, &operands->team,
                          (struct view_copy){job.whole.residual, job.whole.out, &part.in_tensor,
                                             &part.in_stage, side->type, side->type});
            job.whole.residual = job.whole.out;
        }
    }
    list_lines(&job, part.in_stage, is_direct ? part.in_tensor : part.in_stage);
    team_run(&operands->team, view_elements(&job.sum_lines) * ceil_div(job.line_pixels, job.piece_pixels),
             finish_piece, &job);
    if (!is_direct)
        view_copy_run(
            plan->kernels, &operands->team,
            (struct view_copy){job.whole.out, out, &part.in_stage, &part.in_tensor, side->type, side->type});
}

static bool child_finishes(const struct problem *problem, enum convoy_dtype staged_type) {
    return staged_type == DTYPE_COPIED_U8 && problem->pass == CONVOY_FORWARD && !problem->has_w_zero;
}

static void run_box(const struct staged_box *box) {
    static const int8_t one = 1;
    const struct plan *base = &box->plan->base;
    const struct side *source = staging_side(box->plan, problem_source(&base->problem));
    const struct side *result = staging_side(box->plan, problem_result(&base->problem));
    struct operands child = box_child_operands(box);

    /* Bytes have no room to lose their zero point, so they only lose their sign, and the child does the rest.
     */
    const int32_t shift = source->staged_type != DTYPE_COPIED_U8 ? child.source_zero
                          : source->type == CONVOY_I8            ? INT8_MIN
                                                                 : 0;
    child.source_zero -= shift;
    const void **input = problem_source(&base->problem) == TENSOR_X ? &child.x : &child.y;
    *input = box_input(box, source, *input, shift, (uint8_t)child.source_zero);
    const bool is_finished = child_finishes(&base->problem, source->staged_type);
    child.residual =
        is_finished && base->problem.has_residual ? box_input(box, result, child.residual, 0, 0) : NULL;
    child.out = box_output(box, result);
    plan_run(base->children[0], &child);
    if (base->problem.has_w_zero) {
        child.w = &one;
        child.out = (char *)box->operands.workspace + box->plan->own_offset;
        plan_run(base->children[1], &child);
    }
    (is_finished ? box_deliver : finish_box)(box, result);
}

static void run(const struct plan *plan, const struct operands *operands) {
    staging_run((const struct staged_plan *)plan, operands, run_box);
}

static struct problem first_child(const struct problem *problem, const struct configuration *configuration) {
    const enum convoy_dtype type = (enum convoy_dtype)configuration->parameters[STAGED_TYPE];
    struct problem child = *problem;
    child.types[problem_source(problem)] = type;
    if (child_finishes(problem, type)) return child;
    child.types[problem_result(problem)] = type == CONVOY_F32 ? CONVOY_F32 : CONVOY_I32;
    child.bias = BIAS_NONE;
    child.bias_type = CONVOY_F32;
    child.activation = CONVOY_IDENTITY;
    child.leaky_slope = 0;
    child.has_scale = child.has_residual = child.has_w_zero = false;
    return child;
}

static struct problem window_sums(const struct problem *problem, const struct problem *sums) {
    struct problem child = *sums;
    *(problem_result(problem) == TENSOR_X ? &child.in_channels : &child.out_channels) =
        group_windows(problem);
    child.types[TENSOR_W] = CONVOY_I8;
    child.w = (struct filter_strides){0};
    child.constant_filter = false;
    problem_set_layout(&child, problem_result(problem), CONVOY_CHANNELS_LAST);
    return child;
}

static size_t own_pixel_size(const struct problem *problem) {
    const enum tensor result = problem_result(problem);
    const bool is_direct = (result == TENSOR_X ? problem->x : problem->y).channel == 1;
    const int64_t staged = is_direct ? 0 : problem_epilogue_channels(problem) + LINE_FLOATS;
    return (size_t)(problem->groups * group_windows(problem)) * sizeof(float) +
           (size_t)staged * dtype_size(problem->types[result]);
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions packed_by_child = {.run = run};
    static const struct plan_functions packed_once = {.pack = plan_pack_as_child, .run = run};
    const struct problem *problem = request->problem;
    if (request->configuration->parameters[STAGED_TYPE] == CONVOY_F32 && !cpu_f32_is_exact(problem))
        return decline(request, "the sum is too long for f32 to hold exactly");
    struct staged_plan *plan = plan_create(sizeof *plan, &packed_by_child, problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;

    struct staging_method method = {.child = first_child(problem, request->configuration)};
    if (!child_finishes(problem, method.child.types[TENSOR_X])) {
        method.stages_all = true;
        method.pixel_size = own_pixel_size(problem);
    }
    convoy_status status = staging_plan(plan, request, &method, &packed_once);
    if (status == CONVOY_OK && problem->has_w_zero) {
        const struct problem windows = window_sums(problem, &plan->base.children[0]->problem);
        status = staging_add_child(plan, request, &windows);
    }
    if (status == CONVOY_OK)
        *result = &plan->base;
    else
        plan_destroy(&plan->base);
    return status;
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    return problem_is_integer(problem) ? cpu_unsuited_pass(context, problem, problem->pass)
                                       : "needs 8-bit integers";
}

static void principal_child(const struct problem *problem, const struct configuration *configuration,
                            struct problem *child) {
    *child = first_child(problem, configuration);
    *child = staging_principal_child(child);
}

const struct solver integers_solver = {
    .name = "integers",
    .summary = "an 8-bit problem as exact sums over boxes, and their epilogue",
    .revision = 2,
    .configurations = configurations,
    .applicable = applicable,
    .principal_child = principal_child,
    .plan = make_plan,
};

/* An 8-bit problem in any layout, by way of boxes. x is copied in a type that the processor multiplies
 * quickly and exactly, a child sums its products with the filter as it is, and the epilogue makes results of
 * the sums. Where it can, a direct child does the epilogue too, while its sums are in the nearest cache.
 *
 * The filter's zero points are not in the packed filter. They multiply the sum of x over each output's
 * window, which a second child gets from a filter of ones. */
#include "solvers/cpu/staged/staging.h"

enum parameter { STAGED_TYPE, CHILD_FINISHES };

/* f32 holds a short sum exactly, and opens the solvers for small groups and few channels to integers. */
static const struct configuration configurations[] = {
    {"i16", false, {DTYPE_I16}},
    {"i16-finished", false, {DTYPE_I16, true}},
    {"u8", false, {DTYPE_COPIED_U8, true}},
    {"f32", false, {CONVOY_F32}},
    {NULL, false, {0}},
};

struct integers_plan {
    struct staged_plan staged;
    staging_runner runner;
};

/* The results of a box. */
struct finishing {
    const struct cpu_kernels *kernels;
    struct requantize whole; /* at the first pixel, and without rows */
    bool is_direct; /* they go straight to the caller's tensor, and not to a copy laid out as the sums */
    int64_t calls;  /* into which the columns split: one for each group if a group has one window */
};

static int64_t group_outputs(const struct problem *problem) {
    return problem_epilogue_channels(problem) / problem->groups;
}

/* Small groups get a window sum for each output channel, which costs no more than one. */
static int64_t group_windows(const struct problem *problem) {
    return !problem->has_w_zero ? 0 : group_outputs(problem) <= 8 ? group_outputs(problem) : 1;
}

/* The block's rows are lines, and its columns pixels. */
static void finish_lines(const void *data, const struct box_block *lines) {
    const struct finishing *job = data;
    const struct requantize *whole = &job->whole;
    struct requantize piece = *whole;
    piece.rows = lines->columns;
    piece.columns /= job->calls;
    piece.sum_step = lines->from_steps[1];
    piece.window_step *= piece.sum_step / whole->sum_step;
    piece.out_step = job->is_direct ? lines->to_steps[1] : piece.sum_step;
    for (int64_t line = 0; line < lines->rows; line++) {
        const int64_t sum = lines->from + line * lines->from_steps[0];
        const int64_t start = job->is_direct ? lines->to + line * lines->to_steps[0] : sum;
        for (int64_t call = 0, column = 0; call < job->calls; call++, column += piece.columns) {
            piece.sums = (const float *)whole->sums + sum + column;
            piece.out = writable_element_at(whole->out_type, whole->out, start + column);
            if (whole->residual)
                piece.residual = element_at(whole->out_type, whole->residual, start + column);
            if (whole->windows)
                piece.windows =
                    (const float *)whole->windows + sum / whole->sum_step * whole->window_step + call;
            if (whole->w_zero) piece.w_zero = element_at(whole->w_type, whole->w_zero, column);
            if (whole->integer_bias) piece.integer_bias = whole->integer_bias + column;
            if (whole->epilogue.scale) piece.epilogue.scale = whole->epilogue.scale + column;
            if (whole->epilogue.bias) piece.epilogue.bias = whole->epilogue.bias + column;
            job->kernels->requantize(&piece);
        }
    }
}

static struct requantize epilogue_of(const struct staged_box *box, const struct staged_side *side) {
    const struct problem *problem = &box->plan->base.problem;
    const struct operands *operands = &box->operands;
    struct requantize epilogue = cpu_requantize(problem, operands, 0);
    epilogue.columns = side->channels;
    epilogue.sums = (char *)operands->workspace + side->offset;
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
static void finish_box(const struct staged_box *box, const struct staged_side *side) {
    const struct staged_plan *plan = box->plan;
    const struct operands *operands = &box->operands;
    struct finishing job = {plan->base.microkernels, epilogue_of(box, side), side->strides.channel == 1, 1};
    if (job.whole.windows && job.whole.row_has_one_window) job.calls = plan->base.problem.groups;
    job.whole.out = job.is_direct ? operands->out
                                  : (float *)((char *)operands->workspace + plan->own_offset) +
                                        side_pixels(side, plan->images) * job.whole.window_step;
    if (plan->base.problem.has_residual)
        job.whole.residual = job.is_direct ? operands->residual : job.whole.out;

    struct box copy = staging_box(box, side);
    copy.stage_type = side->type;
    copy.pads = false;
    struct box pixels = copy;
    pixels.axes[STAGED_CHANNELS].count = 1;
    if (!job.is_direct && job.whole.residual)
        box_load(job.kernels, &operands->team, &copy, operands->residual, job.whole.out);
    box_visit(&operands->team, &pixels, side->channels, finish_lines, &job);
    if (!job.is_direct) box_store(job.kernels, &operands->team, &copy, job.whole.out, operands->out);
}

static bool child_finishes(const struct problem *problem, const struct configuration *configuration) {
    return configuration->parameters[CHILD_FINISHES] && problem->pass == CONVOY_FORWARD &&
           !problem->has_w_zero;
}

static void sum_and_finish(const struct staged_box *box, struct operands *child) {
    static const int8_t one = 1;
    const struct plan *base = &box->plan->base;
    plan_run(base->children[0], child);
    if (base->problem.has_w_zero) {
        child->w = &one;
        child->out = (char *)box->operands.workspace + box->plan->own_offset;
        plan_run(base->children[1], child);
    }
    finish_box(box, staging_side(box->plan, problem_result(&base->problem)));
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct integers_plan *plan = (const struct integers_plan *)base;
    staging_run(&plan->staged, operands, plan->runner);
}

static void principal_child(const struct problem *problem, const struct configuration *configuration,
                            struct problem *child) {
    const enum convoy_dtype type = (enum convoy_dtype)configuration->parameters[STAGED_TYPE];
    *child = *problem;
    problem_set_layout(child, TENSOR_X, CONVOY_CHANNELS_LAST);
    problem_set_layout(child, TENSOR_Y, CONVOY_CHANNELS_LAST);
    child->types[problem_source(problem)] = type;
    if (child_finishes(problem, configuration)) return;
    child->types[problem_result(problem)] = type == CONVOY_F32 ? CONVOY_F32 : CONVOY_I32;
    child->bias = BIAS_NONE;
    child->bias_type = CONVOY_F32;
    child->activation = CONVOY_IDENTITY;
    child->leaky_slope = 0;
    child->has_scale = child->has_residual = child->has_w_zero = false;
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

static double finishing_seconds(const struct context *context, const struct problem *problem) {
    const int64_t pixels =
        problem_result(problem) == TENSOR_X ? problem_in_pixels(problem) : problem_out_pixels(problem);
    const int64_t vectors = ceil_div(problem_epilogue_channels(problem), context->cpu.kernels->lanes);
    return cpu_seconds(context, (struct cost){.cycles = REQUANTIZED_VECTOR * (double)pixels * (double)vectors,
                                              .items = pixels});
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = plan_pack_as_child, .run = run};
    const struct problem *problem = request->problem;
    const enum convoy_dtype type = (enum convoy_dtype)request->configuration->parameters[STAGED_TYPE];
    if (type == CONVOY_F32 && !cpu_f32_is_exact(problem))
        return decline(request, "the sum is too long for f32 to hold exactly");
    struct staging_method method = {.stages_all = !child_finishes(problem, request->configuration)};
    if (type == DTYPE_I16 && request->configuration->parameters[CHILD_FINISHES] && method.stages_all)
        return decline(request, "a child finishes only a forward pass with no zero points of the filter");
    struct integers_plan *own = plan_create(request, sizeof *own, &functions, result);
    if (!own) return CONVOY_OUT_OF_MEMORY;
    struct staged_plan *plan = &own->staged;
    own->runner = method.stages_all ? sum_and_finish : staging_convolve;
    method.pixel_sizes[problem_result(problem)] = method.stages_all ? own_pixel_size(problem) : 0;
    principal_child(problem, request->configuration, &method.child);
    convoy_status status = staging_plan(plan, request, &method);
    if (status == CONVOY_OK && problem->has_w_zero) {
        const struct problem windows = window_sums(problem, &plan->base.children[0]->problem);
        status = staging_add_child(plan, request, &windows);
    }
    if (method.stages_all) plan->base.run_seconds += finishing_seconds(request->context, problem);
    return status;
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    return problem_is_integer(problem) ? cpu_unsuited_pass(context, problem, problem->pass)
                                       : "needs 8-bit integers";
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

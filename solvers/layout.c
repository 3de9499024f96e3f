/* Any layout, and the 16-bit types, by way of channels-last f32. The problem is cut into equal boxes that fit
 * the cache and the workspace. For each, the inputs are copied, one child plan runs, and the result is copied
 * back or, if it is a filter gradient, added to those of the boxes before. So a result is rounded only once.
 */
#include <string.h>

#include "base/arithmetic.h"
#include "problem/view.h"
#include "solvers/cpu/common.h"
#include "solvers/cpu/partial_sums.h"
#include "solvers/cpu/view_copy.h"

/* A smaller box would leave a child too little to do with each pass over its filter. */
enum { LEAST_USEFUL_PIXELS = 1024 };

#define MOST_STAGED_FLOATS (INT64_C(1) << 48)

/* x or y. Along an axis, box k holds `size` positions from `first + k * advance` on. Some may lie outside the
 * tensor: those read as zeros, and are not written back. */
struct side {
    enum convoy_dtype type;
    bool is_staged;
    size_t offset; /* of its copy in the workspace */
    int64_t channels;
    struct strides strides, staged_strides;
    struct {
        int64_t extent, first, advance, size;
    } axes[AXES];
};

struct layout_plan {
    struct plan base;
    const struct cpu_kernels *kernels;
    struct side x, y;
    int64_t images;           /* of a box */
    struct partial_sums sums; /* of a filter gradient: the total so far, and one box's */
    size_t bias_offset, child_offset;
};

/* The size of the boxes: in x for backward data, and otherwise in y. */
struct box_size {
    int64_t images, axes[AXES];
};

/* A cut box holds its padding too, which nothing else bounds. */
static int64_t side_floats(const struct side *side, int64_t images) {
    int64_t floats = images * side->channels;
    for (int a = 0; a < AXES; a++) floats = saturating_multiply(floats, side->axes[a].size);
    return floats;
}

static struct view view_with(const struct strides *strides, const int64_t extents[2 + AXES]) {
    return (struct view){{extents[0], 1, extents[1], extents[2], extents[3], extents[4]},
                         {strides->batch, 0, strides->channel, strides->axis[DEPTH], strides->axis[HEIGHT],
                          strides->axis[WIDTH]}};
}

/* The part of a box that lies inside its tensor. */
struct clipped {
    struct view in_tensor, in_stage;
    int64_t tensor_offset, stage_offset;
};

static struct clipped clip(const struct layout_plan *plan, const struct side *side, struct pixel at) {
    int64_t extents[2 + AXES] = {min64(plan->images, plan->base.problem.batch - at.image), side->channels};
    struct pixel in_tensor = {.image = at.image};
    struct pixel in_stage = {0};
    for (int a = 0; a < AXES; a++) {
        const int64_t first = side->axes[a].first + at.at[a] * side->axes[a].advance;
        in_tensor.at[a] = max64(first, 0);
        in_stage.at[a] = in_tensor.at[a] - first;
        extents[2 + a] = min64(first + side->axes[a].size, side->axes[a].extent) - in_tensor.at[a];
        if (extents[2 + a] <= 0) return (struct clipped){.tensor_offset = 0};
    }
    return (struct clipped){view_with(&side->strides, extents), view_with(&side->staged_strides, extents),
                            pixel_offset(&side->strides, in_tensor),
                            pixel_offset(&side->staged_strides, in_stage)};
}

static float *stage_of(const struct side *side, const struct operands *operands) {
    return (float *)operands->workspace + side->offset / sizeof(float);
}

/* Where the child finds the box at `at` of a tensor that it reads. */
static const float *input_of(const struct layout_plan *plan, const struct side *side, struct pixel at,
                             const void *tensor, const struct operands *operands) {
    if (!side->is_staged) return (const float *)tensor + at.image * side->strides.batch;
    const struct clipped part = clip(plan, side, at);
    float *stage = stage_of(side, operands);
    if (view_elements(&part.in_stage) < side_floats(side, plan->images))
        memset(stage, 0, (size_t)side_floats(side, plan->images) * sizeof *stage);
    view_copy_run(plan->kernels, &operands->team,
                  (struct view_copy){element_at(side->type, tensor, part.tensor_offset),
                                     stage + part.stage_offset, &part.in_tensor, &part.in_stage, side->type,
                                     CONVOY_F32});
    return stage;
}

static void run_box(const struct layout_plan *plan, struct pixel at, bool is_first,
                    const struct operands *operands) {
    const enum tensor result = problem_result(&plan->base.problem);
    struct operands child = *operands;
    child.workspace = (char *)operands->workspace + plan->child_offset;
    if (result != TENSOR_X) child.x = input_of(plan, &plan->x, at, operands->x, operands);
    if (result != TENSOR_Y) child.y = input_of(plan, &plan->y, at, operands->y, operands);

    if (result == TENSOR_W) {
        float *total = partial_sums_part(&plan->sums, operands, 0);
        child.out = is_first ? total : partial_sums_part(&plan->sums, operands, 1);
        plan_run(plan->base.children[0], &child);
        if (!is_first)
            plan->kernels->add_rows(
                &(struct row_sum){child.out, total, 1, view_elements(&plan->sums.view), 0, true});
        return;
    }
    const struct side *side = result == TENSOR_X ? &plan->x : &plan->y;
    if (plan->base.problem.has_residual)
        child.residual = input_of(plan, side, at, operands->residual, operands);
    child.out =
        side->is_staged ? stage_of(side, operands) : (float *)operands->out + at.image * side->strides.batch;
    plan_run(plan->base.children[0], &child);
    if (!side->is_staged) return;
    const struct clipped part = clip(plan, side, at);
    view_copy_run(plan->kernels, &operands->team,
                  (struct view_copy){child.out,
                                     writable_element_at(side->type, operands->out, part.tensor_offset),
                                     &part.in_stage, &part.in_tensor, CONVOY_F32, side->type});
}

static bool converts_bias(const struct problem *problem) {
    return problem->bias_type != CONVOY_F32 && problem->pass != CONVOY_BACKWARD_FILTER;
}

static bool is_cut_in_x(const struct problem *problem) { return problem->pass == CONVOY_BACKWARD_DATA; }

static int64_t boxes_along(const struct layout_plan *plan, int a) {
    const struct side *side = is_cut_in_x(&plan->base.problem) ? &plan->x : &plan->y;
    return ceil_div(side->axes[a].extent, side->axes[a].size);
}

static int64_t box_count(const struct layout_plan *plan) {
    return ceil_div(plan->base.problem.batch, plan->images) * boxes_along(plan, DEPTH) *
           boxes_along(plan, HEIGHT) * boxes_along(plan, WIDTH);
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct layout_plan *plan = (const struct layout_plan *)base;
    struct operands converted = *operands;
    if (converts_bias(&base->problem)) {
        void *bias = (char *)operands->workspace + plan->bias_offset;
        cpu_convert(plan->kernels, operands->bias, base->problem.bias_type, bias, CONVOY_F32,
                    problem_epilogue_channels(&base->problem));
        converted.bias = bias;
    }
    for (int64_t box = 0; box < box_count(plan); box++) {
        struct pixel at = {.image = box};
        for (int a = AXES - 1; a >= 0; at.image /= boxes_along(plan, a--))
            at.at[a] = at.image % boxes_along(plan, a);
        at.image *= plan->images;
        run_box(plan, at, box == 0, &converted);
    }
    if (base->problem.pass == CONVOY_BACKWARD_FILTER)
        partial_sums_finish(&plan->sums, &base->problem, operands, 1);
}

/* Cuts one axis so that each box has `size` positions. */
static void cut_axis(enum convoy_pass pass, int64_t size, int a, struct axis *axis, struct side *x,
                     struct side *y) {
    const int64_t window = (axis->taps - 1) * axis->dilation;
    if (pass != CONVOY_BACKWARD_DATA) {
        x->axes[a].first = -axis->pad;
        axis->in = (size - 1) * axis->stride + window + 1;
        axis->out = size;
        axis->pad = 0;
        y->axes[a].advance = size;
    } else { /* `size` is a multiple of the stride, so that all boxes meet the taps alike */
        y->axes[a].first = floor_div(axis->pad - window, axis->stride);
        axis->in = size;
        axis->out = floor_div(size - 1 + axis->pad, axis->stride) - y->axes[a].first + 1;
        axis->pad -= y->axes[a].first * axis->stride;
        y->axes[a].advance = size / axis->stride;
    }
    x->axes[a].advance = y->axes[a].advance * axis->stride;
}

/* The child converts the filter itself, as it packs it. */
static struct problem in_f32(const struct problem *problem) {
    struct problem child = *problem;
    child.types[TENSOR_X] = child.types[TENSOR_Y] = child.bias_type = CONVOY_F32;
    if (problem->pass == CONVOY_BACKWARD_FILTER) {
        child.types[TENSOR_W] = CONVOY_F32;
        child.bias = BIAS_NONE;
        child.has_residual = false;
        problem_set_layout(&child, TENSOR_W, CONVOY_CHANNELS_LAST);
    }
    return child;
}

/* Fills in the plan's boxes, and gives the problem of one. A box too large to describe gets a child_offset
 * of SIZE_MAX. */
static struct problem cut(struct layout_plan *plan, const struct context *context, struct box_size box) {
    const struct problem *problem = &plan->base.problem;
    struct side x = {.type = problem->types[TENSOR_X],
                     .channels = problem->groups * problem->in_channels,
                     .strides = problem->x};
    struct side y = {.type = problem->types[TENSOR_Y],
                     .channels = problem->groups * problem->out_channels,
                     .strides = problem->y};
    struct problem child = in_f32(problem);
    child.batch = plan->images = box.images;
    bool is_whole = problem->batch % box.images == 0; /* no box overhangs, so a tensor can be used in place */
    for (int a = 0; a < AXES; a++) {
        x.axes[a].extent = problem->axes[a].in;
        y.axes[a].extent = problem->axes[a].out;
        if (box.axes[a] < (is_cut_in_x(problem) ? x : y).axes[a].extent) {
            cut_axis(problem->pass, box.axes[a], a, &child.axes[a], &x, &y);
            is_whole = false;
        }
        x.axes[a].size = child.axes[a].in;
        y.axes[a].size = child.axes[a].out;
    }
    x.is_staged = !is_whole || problem->x.channel != 1 || x.type != CONVOY_F32;
    y.is_staged = !is_whole || problem->y.channel != 1 || y.type != CONVOY_F32;
    if (max64(side_floats(&x, box.images), side_floats(&y, box.images)) > MOST_STAGED_FLOATS) {
        plan->child_offset = SIZE_MAX;
        return child;
    }
    if (x.is_staged) problem_set_layout(&child, TENSOR_X, CONVOY_CHANNELS_LAST);
    if (y.is_staged) problem_set_layout(&child, TENSOR_Y, CONVOY_CHANNELS_LAST);
    x.staged_strides = child.x;
    y.staged_strides = child.y;

    plan->x = x;
    plan->y = y;

    if (problem->pass == CONVOY_BACKWARD_FILTER)
        plan->sums = partial_sums_channels_last(context, problem, box_count(plan) > 1 ? 2 : 1);
    plan->bias_offset = plan->sums.size;
    plan->x.offset = plan->bias_offset +
                     (converts_bias(problem) ? cpu_scratch_size(problem_epilogue_channels(problem)) : 0);
    plan->y.offset = plan->x.offset + (x.is_staged ? cpu_scratch_size(side_floats(&x, box.images)) : 0);
    plan->child_offset = plan->y.offset + (y.is_staged ? cpu_scratch_size(side_floats(&y, box.images)) : 0);
    return child;
}

/* Halves the outermost axis that can be. */
static bool shrink(const struct problem *problem, struct box_size *box) {
    if (box->images > 1) {
        box->images = even_part(problem->batch, ceil_div(box->images, 2));
        return true;
    }
    for (int a = 0; a < AXES; a++) {
        const int64_t unit = is_cut_in_x(problem) ? problem->axes[a].stride : 1;
        if (box->axes[a] <= unit) continue;
        box->axes[a] = round_up(ceil_div(box->axes[a], 2), unit);
        return true;
    }
    return false;
}

/* The largest box that fits the workspace, and then smaller ones until one fits the cache. Cutting inside an
 * image copies the overlaps twice, so that is done only for images far larger than the cache, and while it
 * stays cheap. */
static struct box_size choose_box(struct layout_plan *plan, const struct request *request) {
    const struct problem *problem = request->problem;
    struct box_size box = {.images = problem->batch};
    for (int a = 0; a < AXES; a++)
        box.axes[a] = is_cut_in_x(problem) ? problem->axes[a].in : problem->axes[a].out;
    struct box_size chosen = box;
    double first_copied = 0;
    do {
        (void)cut(plan, request->context, box);
        const size_t staged = plan->child_offset - plan->x.offset;
        const bool fits = plan->child_offset <= request->workspace_limit &&
                          staged <= request->workspace_limit - plan->child_offset;
        const double copied = fits ? (double)staged * (double)box_count(plan) : 0;
        if (first_copied > 0 && (!fits || copied > 1.5 * first_copied)) break;
        chosen = box;
        if (!fits) continue;
        if (first_copied == 0) first_copied = copied;
        const size_t cache = (size_t)request->context->cpu.l3_bytes / (box.images > 1 ? 8 : 1);
        const int64_t pixels = box.images * box.axes[DEPTH] * box.axes[HEIGHT] * box.axes[WIDTH];
        if (staged <= cache || pixels < 2 * LEAST_USEFUL_PIXELS) break;
    } while (shrink(problem, &box));
    return chosen;
}

static void describe(struct layout_plan *plan, const struct context *context) {
    static const struct plan_functions packed_once = {.pack = plan_pack_as_child, .run = run};
    struct plan *base = &plan->base;
    const struct plan *child = base->children[0];
    if (child->problem.constant_filter) {
        base->functions = &packed_once;
        plan_share_packing(base);
    }
    base->scratch_size = plan->child_offset + plan_workspace_size(child);
    base->run_seconds =
        (double)box_count(plan) *
        (plan_seconds(child) + view_copy_seconds(context, (double)plan->child_offset / sizeof(float)));
}

/* A filter that serves several boxes is packed once, before the first, if the child can take it so. */
static convoy_status plan_child(const struct request *request, const struct layout_plan *plan,
                                struct problem problem, struct plan **child) {
    const size_t limit = request->workspace_limit - plan->child_offset;
    if (box_count(plan) > 1 && !problem.constant_filter && problem.pass != CONVOY_BACKWARD_FILTER) {
        problem.constant_filter = true;
        const convoy_status status = request->planner.plan(request, &problem, true, limit, child);
        if (status == CONVOY_OK && (*child)->packed_size < limit - plan_workspace_size(*child)) return status;
        if (status == CONVOY_OK) plan_destroy(*child);
        if (status == CONVOY_OUT_OF_MEMORY) return status;
        problem.constant_filter = false;
    }
    return request->planner.plan(request, &problem, true, limit, child);
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions packed_by_child = {.run = run};
    const struct problem *problem = request->problem;
    struct layout_plan *plan = plan_create(sizeof *plan, &packed_by_child, problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->kernels = request->context->cpu.kernels;

    const struct problem child_problem = cut(plan, request->context, choose_box(plan, request));

    struct plan *child = NULL;
    convoy_status status = plan->child_offset >= request->workspace_limit
                               ? decline(request, lack_of_workspace)
                               : plan_child(request, plan, child_problem, &child);
    if (status == CONVOY_OK) status = plan_add_child(&plan->base, child);
    if (status != CONVOY_OK) {
        plan_destroy(&plan->base);
        return status;
    }
    describe(plan, request->context);
    *result = &plan->base;
    return CONVOY_OK;
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (problem->types[TENSOR_X] == CONVOY_F64 || problem_is_integer(problem))
        return "needs f32, f16 or bf16";
    const struct problem child = in_f32(problem);
    const char *reason = cpu_unsuited(context, &child, problem->pass);
    if (reason) return reason;
    const bool is_channels_last = problem->x.channel == 1 && problem->y.channel == 1;
    return is_channels_last && cpu_computes_in_place(problem) ? "x and y are channels-last f32 already"
                                                              : NULL;
}

static void principal_child(const struct problem *problem, struct problem *child) {
    *child = in_f32(problem);
    problem_set_layout(child, TENSOR_X, CONVOY_CHANNELS_LAST);
    problem_set_layout(child, TENSOR_Y, CONVOY_CHANNELS_LAST);
}

const struct solver layout_solver = {
    .name = "layout",
    .summary = "copies boxes of x and y to and from channels-last f32",
    .revision = 1,
    .configurations = default_configuration,
    .applicable = applicable,
    .principal_child = principal_child,
    .plan = make_plan,
};

/* Any layout by way of channels-last. The problem is cut into equal boxes that fit the cache and the workspace.
 * For each, the input is copied to channels-last, one child plan runs, and the result is copied back. */
#include <string.h>

#include "base/arithmetic.h"
#include "problem/view.h"
#include "solvers/cpu/box_copy.h"
#include "solvers/cpu/common.h"

/* A smaller box would leave a child too little to do with each pass over its filter. */
enum { LEAST_USEFUL_PIXELS = 1024 };

/* x or y. Along an axis, box k holds `size` positions from `first + k * advance` on. Some may lie outside the
 * tensor: those read as zeros, and are not written back. */
struct side {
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
    struct side input, result;
    int64_t images; /* of a box */
    size_t child_offset;
};

/* The size of the boxes, in the result. */
struct box_size {
    int64_t images, axes[AXES];
};

static int64_t side_floats(const struct side *side, int64_t images) {
    return images * side->channels * side->axes[DEPTH].size * side->axes[HEIGHT].size * side->axes[WIDTH].size;
}

/* Moves one side of the box at `at` to or from its copy. */
static void copy_side(const struct layout_plan *plan, const struct side *side, struct pixel at,
                      const struct operands *operands) {
    const bool is_input = side == &plan->input;
    struct box_copy box = {.images = min64(plan->images, plan->base.problem.batch - at.image),
                           .channels = side->channels};
    struct pixel in_tensor = {.image = at.image};
    struct pixel in_stage = {0};
    int64_t floats = box.images * box.channels;
    for (int a = 0; a < AXES; a++) {
        const int64_t first = side->axes[a].first + at.at[a] * side->axes[a].advance;
        in_tensor.at[a] = max64(first, 0);
        in_stage.at[a] = in_tensor.at[a] - first;
        box.size[a] = max64(min64(first + side->axes[a].size, side->axes[a].extent) - in_tensor.at[a], 0);
        floats *= box.size[a];
    }
    float *stage = (float *)((char *)operands->workspace + side->offset);
    if (is_input && floats < side_floats(side, plan->images))
        memset(stage, 0, (size_t)side_floats(side, plan->images) * sizeof *stage);
    if (floats == 0) return;

    stage += pixel_offset(&side->staged_strides, in_stage);
    const int64_t offset = pixel_offset(&side->strides, in_tensor);
    const float *input = plan->base.problem.pass == CONVOY_FORWARD ? operands->x : operands->y;
    box.from = is_input ? input + offset : stage;
    box.to = is_input ? stage : (float *)operands->out + offset;
    box.from_strides = is_input ? side->strides : side->staged_strides;
    box.to_strides = is_input ? side->staged_strides : side->strides;
    box_copy_run(plan->kernels, &box, &operands->team);
}

static void run_box(const struct layout_plan *plan, struct pixel at, const struct operands *operands) {
    char *workspace = operands->workspace;
    struct operands child = *operands;
    const void **input = plan->base.problem.pass == CONVOY_FORWARD ? &child.x : &child.y;
    *input = plan->input.is_staged ? (const void *)(workspace + plan->input.offset)
                                   : (const float *)*input + at.image * plan->input.strides.batch;
    child.out = plan->result.is_staged ? (void *)(workspace + plan->result.offset)
                                       : (float *)child.out + at.image * plan->result.strides.batch;
    child.workspace = workspace + plan->child_offset;
    if (plan->input.is_staged) copy_side(plan, &plan->input, at, operands);
    plan_run(plan->base.children[0], &child);
    if (plan->result.is_staged) copy_side(plan, &plan->result, at, operands);
}

static int64_t boxes_along(const struct layout_plan *plan, int a) {
    return ceil_div(plan->result.axes[a].extent, plan->result.axes[a].size);
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct layout_plan *plan = (const struct layout_plan *)base;
    for (int64_t image = 0; image < base->problem.batch; image += plan->images)
        for (int64_t d = 0; d < boxes_along(plan, DEPTH); d++)
            for (int64_t h = 0; h < boxes_along(plan, HEIGHT); h++)
                for (int64_t w = 0; w < boxes_along(plan, WIDTH); w++)
                    run_box(plan, (struct pixel){image, {d, h, w}}, operands);
}

static void pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    plan->children[0]->functions->pack(plan->children[0], w, packed, team);
}

/* Cuts one axis so that each box has `size` positions of the result. */
static void cut_axis(enum convoy_pass pass, int64_t size, int a, struct axis *axis, struct side *x, struct side *y) {
    const int64_t window = (axis->taps - 1) * axis->dilation;
    if (pass == CONVOY_FORWARD) {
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

/* Fills in the plan's boxes, and gives the problem of one. */
static struct problem cut(struct layout_plan *plan, struct box_size box) {
    const struct problem *problem = &plan->base.problem;
    const bool forward = problem->pass == CONVOY_FORWARD;
    struct side x = {.channels = problem->groups * problem->in_channels, .strides = problem->x};
    struct side y = {.channels = problem->groups * problem->out_channels, .strides = problem->y};
    struct problem child = *problem;
    child.batch = plan->images = box.images;
    bool is_whole = problem->batch % box.images == 0; /* no box overhangs, so a tensor can be used in place */
    for (int a = 0; a < AXES; a++) {
        x.axes[a].extent = problem->axes[a].in;
        y.axes[a].extent = problem->axes[a].out;
        if (box.axes[a] < (forward ? y : x).axes[a].extent) {
            cut_axis(problem->pass, box.axes[a], a, &child.axes[a], &x, &y);
            is_whole = false;
        }
        x.axes[a].size = child.axes[a].in;
        y.axes[a].size = child.axes[a].out;
    }
    x.is_staged = !is_whole || problem->x.channel != 1;
    y.is_staged = !is_whole || problem->y.channel != 1;
    if (x.is_staged) problem_set_layout(&child, TENSOR_X, CONVOY_CHANNELS_LAST);
    if (y.is_staged) problem_set_layout(&child, TENSOR_Y, CONVOY_CHANNELS_LAST);
    x.staged_strides = child.x;
    y.staged_strides = child.y;

    plan->input = forward ? x : y;
    plan->result = forward ? y : x;
    plan->result.offset = plan->input.is_staged ? cpu_scratch_size(side_floats(&plan->input, box.images)) : 0;
    plan->child_offset =
        plan->result.offset + (plan->result.is_staged ? cpu_scratch_size(side_floats(&plan->result, box.images)) : 0);
    return child;
}

/* Halves the outermost axis that can be. */
static bool shrink(const struct problem *problem, struct box_size *box) {
    if (box->images > 1) {
        box->images = even_part(problem->batch, ceil_div(box->images, 2));
        return true;
    }
    for (int a = 0; a < AXES; a++) {
        const int64_t unit = problem->pass == CONVOY_FORWARD ? 1 : problem->axes[a].stride;
        if (box->axes[a] <= unit) continue;
        box->axes[a] = round_up(ceil_div(box->axes[a], 2), unit);
        return true;
    }
    return false;
}

/* Cutting inside an image copies the overlaps twice, so it is done only for images far larger than the cache. */
static bool is_too_large(const struct layout_plan *plan, struct box_size box, const struct request *request) {
    const size_t cache = (size_t)request->context->cpu.l3_bytes / (box.images > 1 ? 8 : 1);
    const int64_t pixels = box.images * box.axes[DEPTH] * box.axes[HEIGHT] * box.axes[WIDTH];
    return plan->child_offset > request->workspace_limit / 2 ||
           (plan->child_offset > cache && pixels >= 2 * LEAST_USEFUL_PIXELS);
}

static void describe(struct layout_plan *plan, const struct context *context) {
    static const struct plan_functions packed_once = {.pack = pack, .run = run};
    struct plan *base = &plan->base;
    const struct plan *child = base->children[0];
    if (child->problem.constant_filter) {
        base->functions = &packed_once;
        base->packed_size = child->packed_size;
        base->packed_id = child->packed_id;
        base->pack_seconds = child->pack_seconds;
    }
    base->scratch_size = plan->child_offset + plan_workspace_size(child);
    double boxes = (double)ceil_div(base->problem.batch, plan->images);
    for (int a = 0; a < AXES; a++) boxes *= (double)boxes_along(plan, a);
    base->run_seconds =
        boxes * (plan_seconds(child) + box_copy_seconds(context, (double)plan->child_offset / sizeof(float)));
}

/* A filter that serves several boxes is packed once, before the first, if the child can take it so. */
static convoy_status plan_child(const struct request *request, const struct layout_plan *plan,
                                struct problem problem, struct plan **child) {
    const size_t limit = request->workspace_limit - plan->child_offset;
    bool is_one_box = plan->images == request->problem->batch;
    for (int a = 0; a < AXES; a++) is_one_box &= boxes_along(plan, a) == 1;
    if (!is_one_box && !problem.constant_filter) {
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

    struct box_size box = {.images = problem->batch};
    for (int a = 0; a < AXES; a++)
        box.axes[a] = problem->pass == CONVOY_FORWARD ? problem->axes[a].out : problem->axes[a].in;
    struct problem child_problem = cut(plan, box);
    while (is_too_large(plan, box, request) && shrink(problem, &box)) child_problem = cut(plan, box);

    struct plan *child = NULL;
    convoy_status status = plan->child_offset > request->workspace_limit
                               ? decline(request, "needs more workspace than the limit allows")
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
    if (problem->pass == CONVOY_BACKWARD_FILTER) return "does not do the filter gradient";
    const char *reason = cpu_unsuited(context, problem, problem->pass);
    if (reason) return reason;
    return problem->x.channel == 1 && problem->y.channel == 1 ? "x and y are channels-last already" : NULL;
}

static void principal_child(const struct problem *problem, struct problem *child) {
    *child = *problem;
    problem_set_layout(child, TENSOR_X, CONVOY_CHANNELS_LAST);
    problem_set_layout(child, TENSOR_Y, CONVOY_CHANNELS_LAST);
}

const struct solver layout_solver = {
    .name = "layout",
    .summary = "copies boxes of x and y to and from channels-last",
    .revision = 1,
    .configurations = default_configuration,
    .applicable = applicable,
    .principal_child = principal_child,
    .plan = make_plan,
};

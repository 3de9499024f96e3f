/* Any layout, and the 16-bit types, by way of boxes in channels-last. A box's result is f32 and is copied
 * back or, if it is a filter gradient, added to those of the boxes before it in its run. So a result is
 * rounded only once.
 */
#include "solvers/cpu/engine/partial_sums.h"
#include "solvers/cpu/staged/staging.h"

enum parameter { KEEPS_BF16, LARGE_BOXES };

/* Each small box costs a pass over the gradient of the filter. */
enum { MOST_WEIGHTS_IN_SMALL_BOXES = 16 << 10 };

/* A run's boxes are added up one by one, after their own sums. */
enum { MOST_BOXES_IN_A_RUN = LONGEST_CHAIN - GRADIENT_CHAIN };

/* The input is widened to f32, or left in bf16 for the processor's dot products. */
static const struct configuration configurations[] = {
    {"default", false, {false, false}},
    {"bf16", false, {true, false}},
    {"large-boxes", true, {false, true}},
    {NULL, false, {0}},
};

struct layout_plan {
    struct staged_plan staged;
    struct partial_sums
        sums; /* of a filter gradient: each run's total so far, and then each one's latest box */
    /* The child for a box of a filter gradient, by the axes along which it is cut short. Filling it up with
     * zeros of y would bring in values of x that are no terms, and those may not be finite. */
    size_t child_by_axes[1 << AXES];
};

/* Bit a is set if the box of this index along each axis reaches past the end of y along axis a. */
static unsigned short_axes(const struct staged_side *y, const int64_t at[AXES]) {
    unsigned axes = 0;
    for (int a = 0; a < AXES; a++) axes |= (unsigned)((at[a] + 1) * y->axes[a].size > y->axes[a].extent) << a;
    return axes;
}

static void add_gradient_of_box(const struct staged_box *box, struct operands *child) {
    const struct layout_plan *plan = (const struct layout_plan *)box->plan;
    const struct operands whole = {.out = box->operands.out, .workspace = box->shared};
    float *total = partial_sums_part(&plan->sums, &whole, box->run);
    child->out = box->is_first ? total : partial_sums_part(&plan->sums, &whole, box->plan->runs + box->run);
    plan_run(box->plan->base.children[plan->child_by_axes[short_axes(&box->plan->y, box->at.at)]], child);
    if (!box->is_first)
        box->plan->base.microkernels->add_rows(
            &(struct row_sum){child->out, total, 1, view_elements(&plan->sums.view), 0, true});
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct layout_plan *plan = (const struct layout_plan *)base;
    const bool is_gradient = base->problem.pass == CONVOY_BACKWARD_FILTER;
    staging_run(&plan->staged, operands, is_gradient ? add_gradient_of_box : staging_convolve);
    if (is_gradient) partial_sums_finish(&plan->sums, &base->problem, operands, plan->staged.runs);
}

/* The child converts the filter itself, as it packs it. */
static void principal_child(const struct problem *problem, const struct configuration *configuration,
                            struct problem *child) {
    *child = *problem;
    problem_set_layout(child, TENSOR_X, CONVOY_CHANNELS_LAST);
    problem_set_layout(child, TENSOR_Y, CONVOY_CHANNELS_LAST);
    child->types[TENSOR_X] = child->types[TENSOR_Y] = child->bias_type = CONVOY_F32;
    if (problem->pass == CONVOY_BACKWARD_FILTER) {
        child->types[TENSOR_W] = CONVOY_F32;
        child->bias = BIAS_NONE;
        child->has_residual = false;
        problem_set_layout(child, TENSOR_W, CONVOY_CHANNELS_LAST);
    } else if (configuration->parameters[KEEPS_BF16]) {
        child->types[problem_source(problem)] = CONVOY_BF16;
    }
}

/* The room for a filter gradient's sums, or for the bias in f32. A single box needs only one part. */
static size_t shared_size(struct layout_plan *plan, const struct request *request, int64_t parts) {
    const struct problem *problem = request->problem;
    if (problem->pass != CONVOY_BACKWARD_FILTER) return cpu_bias_size(problem);
    plan->sums = partial_sums_of(request->context, problem, parts, SUMS_CHANNELS_LAST);
    return plan->sums.size;
}

/* The runs of small boxes that a filter gradient is shared out in; 0 if it is too large for those. */
static int64_t gradient_runs(const struct request *request) {
    const struct view filter = view_of(request->problem, TENSOR_W);
    const int64_t runs = 4 * context_planning_threads(request->context);
    const bool is_small =
        view_elements(&filter) <= MOST_WEIGHTS_IN_SMALL_BOXES &&
        (size_t)(2 * runs) * cpu_scratch_size(view_elements(&filter)) <= request->workspace_limit / 4;
    return is_small && !request->configuration->parameters[LARGE_BOXES] ? runs : 0;
}

static convoy_status plan_short_boxes(struct layout_plan *plan, const struct request *request) {
    struct plan *base = &plan->staged.base;
    const struct staged_side *y = &plan->staged.y;
    const double seconds = base->run_seconds; /* which they do not add to */
    const int64_t *counts = plan->staged.counts;
    const int64_t last[AXES] = {counts[DEPTH] - 1, counts[HEIGHT] - 1, counts[WIDTH] - 1};
    for (unsigned axes = 1; axes < 1U << AXES; axes++) {
        if (axes & ~short_axes(y, last)) continue;
        struct problem box = base->children[0]->problem;
        for (int a = 0; a < AXES; a++) {
            const int64_t missing = axes >> a & 1 ? counts[a] * y->axes[a].size - y->axes[a].extent : 0;
            box.axes[a].out -= missing;
            box.axes[a].in -= missing * box.axes[a].stride;
        }
        problem_normalize(&box);
        plan->child_by_axes[axes] = base->child_count;
        const convoy_status status = staging_add_child(&plan->staged, request, &box);
        if (status != CONVOY_OK) return status;
    }
    base->run_seconds = seconds;
    return CONVOY_OK;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = plan_pack_as_child, .run = run};
    const struct problem *problem = request->problem;
    const int *parameters = request->configuration->parameters;
    if (parameters[KEEPS_BF16] &&
        (problem->pass == CONVOY_BACKWARD_FILTER || problem->types[problem_source(problem)] != CONVOY_BF16))
        return decline(request, "keeps bf16 only where that is multiplied by a filter");
    struct layout_plan *plan = plan_create(request, sizeof *plan, &functions, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;

    const bool is_gradient = problem->pass == CONVOY_BACKWARD_FILTER;
    const int64_t runs = is_gradient ? gradient_runs(request) : 0;
    struct staging_method method = {.shared_size = shared_size(plan, request, 2 * max64(runs, 1)),
                                    .wants_large_boxes =
                                        parameters[LARGE_BOXES] || (is_gradient && runs == 0),
                                    .most_runs = runs};
    principal_child(problem, request->configuration, &method.child);
    const convoy_status status = staging_plan(&plan->staged, request, &method);
    if (status != CONVOY_OK || !is_gradient) return status;
    if (ceil_div(staging_box_count(&plan->staged), plan->staged.runs) > MOST_BOXES_IN_A_RUN)
        return decline(request, sums_too_long);
    if (staging_box_count(&plan->staged) == 1) (void)shared_size(plan, request, 1);
    return plan_short_boxes(plan, request);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (problem->types[TENSOR_X] == CONVOY_F64 || problem_is_integer(problem))
        return "needs f32, f16 or bf16";
    const char *reason = cpu_unsuited_pass(context, problem, problem->pass);
    if (reason) return reason;
    const bool is_channels_last = problem->x.channel == 1 && problem->y.channel == 1;
    return is_channels_last && cpu_computes_in_place(problem) ? "x and y are channels-last f32 already"
                                                              : NULL;
}

const struct solver layout_solver = {
    .name = "layout",
    .summary = "copies boxes of x and y to and from channels-last f32",
    .revision = 3,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = configurations,
    .applicable = applicable,
    .principal_child = principal_child,
    .plan = make_plan,
};

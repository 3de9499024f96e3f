#include "solvers/gpu/rewrites/staging.h"

#include "base/arithmetic.h"
#include "solvers/gpu/rewrites/patches.h"

/* Each round of a filter gradient is added to those before it, and so costs their sum a rounding. */
enum { MOST_ADDITIONS = 256 };

/* How a tensor gets to its place in the workspace, or back. */
struct transfer {
    struct gpu_copy in, out; /* for a result, `in` brings the residual */
    struct gpu_patches patches;
};

struct staged_plan {
    struct gpu_plan gpu;
    struct gpu_staging staging;
    int64_t images, rounds;      /* the last round has a child of its own if it has fewer */
    size_t offsets[TENSORS + 1]; /* in the workspace; the child's comes last */
    bool clears[TENSORS];
    struct transfer transfers[2][TENSORS]; /* of each child; the filter's is the first's */
};

static bool is_folded(const struct gpu_staging *staging, enum tensor tensor) {
    return tensor == TENSOR_X && staging->first_folded_axis < AXES;
}

/* ---- Running ---- */

static void *place_of(const struct staged_plan *plan, const struct operands *operands, enum tensor tensor) {
    return (char *)operands->workspace + plan->offsets[tensor];
}

static void bring_in(const struct staged_plan *plan, const struct transfer *transfer, enum tensor tensor,
                     const struct operands *operands) {
    const struct problem *problem = &plan->gpu.base.problem;
    const void *from = tensor == problem_result(problem) ? operands->residual : operand_of(operands, tensor);
    if (transfer->in.launch.kernel)
        copy_run(&transfer->in, operands->team.stream, from, place_of(plan, operands, tensor));
    else if (is_folded(&plan->staging, tensor) && tensor != problem_result(problem))
        gpu_patches_run(&transfer->patches, problem, operands, place_of(plan, operands, tensor));
}

static void take_out(const struct staged_plan *plan, const struct transfer *transfer, enum tensor tensor,
                     const struct operands *operands) {
    const struct problem *problem = &plan->gpu.base.problem;
    if (transfer->out.launch.kernel)
        copy_run(&transfer->out, operands->team.stream, place_of(plan, operands, tensor), operands->out);
    else if (is_folded(&plan->staging, tensor) && tensor == problem_result(problem))
        gpu_patches_run(&transfer->patches, problem, operands, place_of(plan, operands, tensor));
}

static struct operands from_image(const struct problem *problem, const struct operands *operands,
                                  int64_t image) {
    const int64_t offsets[TENSORS] = {image * problem->x.batch, 0, image * problem->y.batch};
    const enum tensor result = problem_result(problem);
    struct operands moved = operands_at(operands, problem->types[result], offsets[result]);
    if (result != TENSOR_X) moved.x = element_at(problem->types[TENSOR_X], operands->x, offsets[TENSOR_X]);
    if (result != TENSOR_Y) moved.y = element_at(problem->types[TENSOR_Y], operands->y, offsets[TENSOR_Y]);
    return moved;
}

static struct operands child_operands(const struct staged_plan *plan, const struct operands *operands) {
    const bool *stages = plan->staging.stages;
    const enum tensor result = problem_result(&plan->gpu.base.problem);
    struct operands child = *operands;
    if (stages[TENSOR_X]) child.x = place_of(plan, operands, TENSOR_X);
    if (stages[TENSOR_W]) child.w = place_of(plan, operands, TENSOR_W);
    if (stages[TENSOR_Y]) child.y = place_of(plan, operands, TENSOR_Y);
    if (stages[result]) child.residual = child.out = place_of(plan, operands, result);
    child.workspace = place_of(plan, operands, TENSORS);
    return child;
}

static void launch(const struct plan *base, const struct operands *operands) {
    const struct staged_plan *plan = (const struct staged_plan *)base;
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
        if (plan->clears[tensor])
            gpu_fill(operands->team.stream, place_of(plan, operands, tensor), 0,
                     plan->offsets[tensor + 1] - plan->offsets[tensor]);
    bring_in(plan, &plan->transfers[0][TENSOR_W], TENSOR_W, operands);
    for (int64_t round = 0; round < plan->rounds; round++) {
        const size_t index = round == plan->rounds - 1 ? base->child_count - 1 : 0;
        const struct operands images = from_image(&base->problem, operands, round * plan->images);
        const struct operands child = child_operands(plan, &images);
        bring_in(plan, &plan->transfers[index][TENSOR_X], TENSOR_X, &images);
        bring_in(plan, &plan->transfers[index][TENSOR_Y], TENSOR_Y, &images);
        plan_run(base->children[index], &child);
        take_out(plan, &plan->transfers[index][TENSOR_X], TENSOR_X, &images);
        take_out(plan, &plan->transfers[index][TENSOR_Y], TENSOR_Y, &images);
    }
    take_out(plan, &plan->transfers[0][TENSOR_W], TENSOR_W, operands);
}

/* ---- Planning ---- */

void gpu_staging_complete(struct gpu_staging *staging) {
    struct problem *child = &staging->child;
    const enum convoy_dtype element = element_type(child);
    const enum tensor result = problem_result(child);
    if (is_folded(staging, result)) *child = problem_of_sums(child);
    if (result == TENSOR_W) {
        child->bias = BIAS_NONE;
        child->bias_type = CONVOY_F32;
        if (staging->stages[TENSOR_W]) child->types[TENSOR_W] = problem_sum_type(child);
    }
    if (staging->stages[TENSOR_W]) child->constant_filter = false;
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        if (!staging->stages[tensor]) continue;
        if (tensor != result) child->types[tensor] = element;
        problem_set_layout(child, tensor, CONVOY_CHANNELS_LAST);
    }
    problem_normalize(child);
}

static struct problem with_batch(const struct problem *problem, int64_t images) {
    struct problem part = *problem;
    part.batch = images;
    problem_normalize(&part);
    return part;
}

static size_t staged_size(const struct gpu_staging *staging, enum tensor tensor, int64_t images) {
    const struct problem part = with_batch(&staging->child, images);
    const struct view view = view_of(&part, tensor);
    return staging->stages[tensor] ? workspace_part(view_elements(&view), part.types[tensor]) : 0;
}

/* Where the elements of the parent's tensor lie in the child's. */
static struct typed_view staged_view(const struct gpu_staging *staging, const struct problem *parent,
                                     enum tensor tensor) {
    struct typed_view staged = typed_view_of(parent, tensor);
    const struct view child = view_of(&staging->child, tensor);
    staged.type = staging->child.types[tensor];
    for (int i = 0; i < VIEW_RANK; i++) staged.view.stride[i] = child.stride[i];
    int64_t step = parent->in_channels;
    for (int a = WIDTH; tensor == TENSOR_W && a >= staging->first_folded_axis; step *= parent->axes[a--].taps)
        staged.view.stride[FIRST_SPATIAL_AXIS + a] = step;
    return staged;
}

/* Returns its time. */
static double plan_transfer(struct staged_plan *plan, const struct gpu *gpu, const struct problem *parent,
                            enum tensor tensor, struct transfer *transfer) {
    const struct gpu_staging *staging = &plan->staging;
    struct kernels *kernels = &plan->gpu.kernels;
    if (!staging->stages[tensor]) return 0;
    if (is_folded(staging, tensor)) {
        transfer->patches = gpu_patches_plan(kernels, gpu, parent, staging->first_folded_axis);
        return transfer->patches.launch.seconds;
    }
    const struct typed_view own = typed_view_of(parent, tensor);
    const struct typed_view staged = staged_view(staging, parent, tensor);
    const bool is_result = tensor == problem_result(parent);
    if (!is_result || parent->has_residual) transfer->in = copy_plan(kernels, gpu, own, staged);
    if (is_result) transfer->out = copy_plan(kernels, gpu, staged, own);

    const struct problem child = with_batch(&staging->child, parent->batch);
    const struct view room = view_of(&child, tensor);
    const bool has_gaps = view_elements(&room) > view_elements(&own.view);
    plan->clears[tensor] = is_result ? staging->child.has_residual && !parent->has_residual : has_gaps;
    const struct launch_cost clearing = {.bytes =
                                             (double)(plan->offsets[tensor + 1] - plan->offsets[tensor])};
    return transfer->in.launch.seconds + transfer->out.launch.seconds +
           (plan->clears[tensor] ? launch_seconds(gpu, clearing) : 0);
}

/* A quarter of the room is left for the child. */
static int64_t images_that_fit(const struct gpu_staging *staging, size_t limit) {
    const size_t filter = staged_size(staging, TENSOR_W, 1);
    const size_t image = staged_size(staging, TENSOR_X, 1) + staged_size(staging, TENSOR_Y, 1);
    const size_t room = limit > filter ? (limit - filter) / 4 * 3 : 0;
    const size_t most = (room < MAX_COUNT ? room : MAX_COUNT) / (image > 0 ? image : 1);
    return even_part(staging->child.batch,
                     min64((int64_t)most, staging->most_images ? staging->most_images : MAX_COUNT));
}

static convoy_status add_round(struct staged_plan *plan, const struct request *request, int64_t images,
                               int64_t repeats) {
    struct plan *base = &plan->gpu.base;
    const struct problem part = with_batch(&plan->staging.child, images);
    const size_t taken = plan->offsets[TENSORS];
    struct plan *child = NULL;
    const convoy_status status = plan_child(request, &part, true, request->workspace_limit - taken, &child);
    if (status != CONVOY_OK) return status;

    const struct problem parent = with_batch(request->problem, images);
    struct transfer *transfers = plan->transfers[base->child_count];
    const double seconds =
        plan_seconds(child) +
        plan_transfer(plan, &request->context->gpu, &parent, TENSOR_X, &transfers[TENSOR_X]) +
        plan_transfer(plan, &request->context->gpu, &parent, TENSOR_Y, &transfers[TENSOR_Y]);
    base->run_seconds += (double)repeats * seconds;
    base->scratch_size =
        (size_t)max64((int64_t)base->scratch_size, (int64_t)(taken + plan_workspace_size(child)));
    return plan_add_child(base, child);
}

/* A staged filter comes from the usual packed one, so that other solvers can read that at any size. */
static void plan_filter(struct staged_plan *plan, const struct gpu *gpu) {
    struct plan *base = &plan->gpu.base;
    if (plan->staging.stages[TENSOR_W]) {
        const struct problem parent = gpu_plan_packing(&plan->gpu, gpu, false);
        base->run_seconds += plan_transfer(plan, gpu, &parent, TENSOR_W, &plan->transfers[0][TENSOR_W]);
    } else if (base->problem.constant_filter) {
        plan_share_packing(base);
        plan->gpu.functions.pack = plan_pack_as_child;
    }
}

/* Those of the rewrites within it too, since they add to the same sum. */
static int64_t rounds_in_all(const struct plan *plan) {
    if (!plan->kernels || ((const struct gpu_plan *)plan)->launch != launch) return 1;
    return ((const struct staged_plan *)plan)->rounds * rounds_in_all(plan->children[0]);
}

static convoy_status plan_rounds(struct staged_plan *plan, const struct request *request) {
    struct gpu_staging *staging = &plan->staging;
    const int64_t batch = request->problem->batch;
    plan->images = images_that_fit(staging, request->workspace_limit);
    if (plan->images < batch && request->problem->pass == CONVOY_BACKWARD_FILTER) {
        /* The rounds add up their gradients, which are rounded once at the end. */
        staging->stages[TENSOR_W] = true;
        staging->child.has_residual = true;
        gpu_staging_complete(staging);
        plan->images = images_that_fit(staging, request->workspace_limit);
    }
    plan->rounds = ceil_div(batch, plan->images);
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
        plan->offsets[tensor + 1] = plan->offsets[tensor] + staged_size(staging, tensor, plan->images);
    if (plan->offsets[TENSORS] > request->workspace_limit) return decline(request, lack_of_workspace);
    if (plan->offsets[TENSORS] > 2 * MAX_COUNT) return decline(request, "one image is too large to copy");

    convoy_status status = add_round(plan, request, plan->images, batch / plan->images);
    if (status == CONVOY_OK && batch % plan->images > 0)
        status = add_round(plan, request, batch % plan->images, 1);
    if (status != CONVOY_OK) return status;
    if (request->problem->pass == CONVOY_BACKWARD_FILTER && rounds_in_all(&plan->gpu.base) > MOST_ADDITIONS)
        return decline(request, sums_too_long);
    plan_filter(plan, &request->context->gpu);
    return CONVOY_OK;
}

convoy_status gpu_staging_plan(const struct request *request, struct gpu_staging staging,
                               struct plan **result) {
    struct staged_plan *plan = gpu_plan_create(request, sizeof *plan, launch, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->staging = staging;
    const convoy_status status = plan_rounds(plan, request);
    return status == CONVOY_OK ? gpu_plan_finish(&plan->gpu, request, NULL) : status;
}

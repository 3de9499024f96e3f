#include "solvers/gpu/rewrites/staging.h"

#include "base/arithmetic.h"
#include "solvers/gpu/engine/walk.h"

KERNEL_SOURCE(im2col);
KERNEL_SOURCE(col2im);

/* Each round of a filter gradient is added to those before it, and so costs their sum a rounding. */
enum { MOST_ADDITIONS = 256 };

/* How tensors get to their places in the workspace, and the result back. A step that is lacking is all zeros.
 */
struct transfers {
    struct gpu_copy in[TENSORS], out; /* for the result, `in` brings the residual */
    struct launch folding;            /* writes the patches of x or, if x is the result, adds them up */
    struct patch_arguments patches;
};

struct staged_plan {
    struct gpu_plan gpu;
    struct gpu_staging staging;
    int64_t images, rounds;      /* the last round has a child of its own if it has fewer */
    size_t offsets[TENSORS + 1]; /* in the workspace; the child's comes last */
    bool clears[TENSORS];
    struct transfers filter, of_child[2]; /* the latter move x and y */
};

static bool is_folded(const struct gpu_staging *staging, enum tensor tensor) {
    return tensor == TENSOR_X && staging->first_folded_axis < AXES;
}

/* ---- Running ---- */

static void *place_of(const struct staged_plan *plan, const struct operands *operands, enum tensor tensor) {
    return (char *)operands->workspace + plan->offsets[tensor];
}

static void bring_in(const struct staged_plan *plan, const struct transfers *transfers,
                     const struct operands *operands) {
    const enum tensor result = problem_result(&plan->gpu.base.problem);
    if (transfers->folding.kernel && result != TENSOR_X) {
        struct patch_arguments patches = transfers->patches;
        patches.from = operands->x;
        patches.is_vector &= is_aligned(operands->x);
        patches.epilogue.out = place_of(plan, operands, TENSOR_X);
        launch_run(&transfers->folding, operands->team.stream, &patches, sizeof patches);
    }
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        const void *from = tensor == result ? operands->residual : operand_of(operands, tensor);
        copy_run(&transfers->in[tensor], operands->team.stream, from, place_of(plan, operands, tensor));
    }
}

static void take_out(const struct staged_plan *plan, const struct transfers *transfers,
                     const struct operands *operands) {
    const enum tensor result = problem_result(&plan->gpu.base.problem);
    if (transfers->folding.kernel && result == TENSOR_X) {
        struct patch_arguments patches = transfers->patches;
        patches.from = place_of(plan, operands, TENSOR_X);
        patches.epilogue = epilogue_of(&plan->gpu.base.problem, patches.is_vector, operands);
        launch_run(&transfers->folding, operands->team.stream, &patches, sizeof patches);
    }
    copy_run(&transfers->out, operands->team.stream, place_of(plan, operands, result), operands->out);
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
    bring_in(plan, &plan->filter, operands);
    for (int64_t round = 0; round < plan->rounds; round++) {
        const size_t index = round == plan->rounds - 1 ? base->child_count - 1 : 0;
        const struct operands images = from_image(&base->problem, operands, round * plan->images);
        const struct operands child = child_operands(plan, &images);
        bring_in(plan, &plan->of_child[index], &images);
        plan_run(base->children[index], &child);
        take_out(plan, &plan->of_child[index], &images);
    }
    take_out(plan, &plan->filter, operands);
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

/* The kernels walk the problem along the folded axes alone, whose y is the patches. Its filter says where in
 * a patch each tap and channel lies. Returns the time. */
static double plan_folding(struct staged_plan *plan, const struct gpu *gpu, const struct problem *parent,
                           struct transfers *transfers) {
    struct problem folding = *parent;
    for (int a = 0; a < plan->staging.first_folded_axis; a++)
        folding.axes[a] = (struct axis){parent->axes[a].in, parent->axes[a].in, 1, 1, 1, 0};
    folding.out_channels = plan->staging.child.in_channels;
    problem_set_layout(&folding, TENSOR_Y, CONVOY_CHANNELS_LAST);
    problem_set_layout(&folding, TENSOR_W, CONVOY_CHANNELS_LAST);

    const bool sums = parent->pass == CONVOY_BACKWARD_DATA;
    const enum convoy_dtype type = sums ? problem_sum_type(parent) : parent->types[TENSOR_X];
    const struct view x = view_of(parent, TENSOR_X);
    const bool is_vector = view_has_runs(&x, CHANNEL_AXIS, run_length(type));
    const struct walk walk = walk_of(&folding);
    const int64_t runs = ceil_div(sums ? parent->in_channels : folding.out_channels, run_length(type));
    const int64_t items = runs * walk.rows * walk.phases.value;
    transfers->patches = (struct patch_arguments){.walk = walk, divisor_of(runs), (int)items, is_vector};

    const double elements = (double)problem_out_pixels(&folding) * (double)folding.out_channels;
    const int64_t blocks = ceil_div(items, BLOCK_THREADS);
    const struct launch_cost cost = {
        .instructions = (double)items * PATCH_THREAD_INSTRUCTIONS +
                        elements * PATCH_LOAD_INSTRUCTIONS / (is_vector ? run_length(type) : 1),
        .bytes = tensor_bytes(parent, TENSOR_X) + elements * (double)dtype_size(type),
        .trips = launch_waves(gpu, blocks, gpu->max_unit_threads / BLOCK_THREADS)};
    transfers->folding =
        (struct launch){kernels_add(&plan->gpu.kernels, sums ? &col2im_source : &im2col_source,
                                    "-DELEMENT=%d -DHAS_LONG_STRIDES=%d", type, has_long_strides(&folding)),
                        blocks, BLOCK_THREADS, 0, launch_seconds(gpu, cost)};
    return transfers->folding.seconds;
}

/* Returns its time. */
static double plan_transfer(struct staged_plan *plan, const struct gpu *gpu, const struct problem *parent,
                            enum tensor tensor, struct transfers *transfers) {
    const struct gpu_staging *staging = &plan->staging;
    struct kernels *kernels = &plan->gpu.kernels;
    if (!staging->stages[tensor]) return 0;
    if (is_folded(staging, tensor)) return plan_folding(plan, gpu, parent, transfers);
    const struct typed_view own = typed_view_of(parent, tensor);
    const struct typed_view staged = staged_view(staging, parent, tensor);
    const bool is_result = tensor == problem_result(parent);
    if (!is_result || parent->has_residual) transfers->in[tensor] = copy_plan(kernels, gpu, own, staged);
    if (is_result) transfers->out = copy_plan(kernels, gpu, staged, own);

    const struct problem child = with_batch(&staging->child, parent->batch);
    const struct view room = view_of(&child, tensor);
    const bool has_gaps = view_elements(&room) > view_elements(&own.view);
    plan->clears[tensor] = is_result ? staging->child.has_residual && !parent->has_residual : has_gaps;
    const struct launch_cost clearing = {.bytes =
                                             (double)(plan->offsets[tensor + 1] - plan->offsets[tensor])};
    return transfers->in[tensor].launch.seconds + (is_result ? transfers->out.launch.seconds : 0) +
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
    struct transfers *transfers = &plan->of_child[base->child_count];
    const double seconds = plan_seconds(child) +
                           plan_transfer(plan, &request->context->gpu, &parent, TENSOR_X, transfers) +
                           plan_transfer(plan, &request->context->gpu, &parent, TENSOR_Y, transfers);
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
        base->run_seconds += plan_transfer(plan, gpu, &parent, TENSOR_W, &plan->filter);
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

/* A 1x1 layer as a batch of cuBLAS's matrix products. Under gpu.im2col it serves any filter. */
#include "context/gpu/vendors/cublas.h"
#include "base/arithmetic.h"
#include "solvers/gpu/engine/plan.h"
#include "solvers/gpu/engine/tile.h"

struct cublas_plan {
    struct gpu_plan gpu;
    struct cublas_product product;
};

static convoy_status load(struct plan *plan, const struct context *context) {
    const convoy_status status = cublas_open(context);
    return status == CONVOY_OK ? kernels_load(plan->kernels, context) : status;
}

static void launch(const struct plan *base, const struct operands *operands) {
    const struct cublas_plan *plan = (const struct cublas_plan *)base;
    const struct problem *problem = &base->problem;
    const size_t taken = plan->gpu.reduction.parts_size;
    cublas_multiply(operands->team.stream, &plan->product, operand_of(operands, problem_source(problem)),
                    operand_of(operands, problem_other(problem)), taken ? operands->workspace : operands->out,
                    (char *)operands->workspace + taken, base->scratch_size - taken);
}

/* A flat problem has a product for each image or, if it has only one, for each group. Images are pixels by
 * channels, and the filter is inputs by outputs. */
static struct cublas_matrix matrix_of(const struct problem *flat, enum tensor tensor) {
    const struct view view = view_of(flat, tensor);
    if (tensor == TENSOR_W)
        return (struct cublas_matrix){{flat->in_channels, flat->out_channels, flat->w.in, flat->w.out},
                                      flat->w.group};
    const int width = FIRST_SPATIAL_AXIS + WIDTH;
    return (struct cublas_matrix){
        {view.extent[width], view.extent[CHANNEL_AXIS], view.stride[width], view.stride[CHANNEL_AXIS]},
        view.stride[flat->batch > 1 ? BATCH_AXIS : GROUP_AXIS]};
}

static struct cublas_product product_of(const struct problem *flat) {
    struct cublas_product product = {.a = matrix_of(flat, problem_source(flat)),
                                     .b = matrix_of(flat, problem_other(flat)),
                                     .c = matrix_of(flat, problem_result(flat)),
                                     .count = (int)(flat->batch * flat->groups),
                                     .input_type = element_type(flat),
                                     .result_type = flat->types[problem_result(flat)]};
    if (flat->pass == CONVOY_BACKWARD_DATA) product.b.shape = matrix_transpose(product.b.shape);
    if (flat->pass == CONVOY_BACKWARD_FILTER) product.a.shape = matrix_transpose(product.a.shape);
    return product;
}

static bool takes(const struct cublas_matrix *matrix) {
    return blas_takes(matrix->shape) && matrix->batch_step >= 0;
}

static bool is_flat(const struct problem *flat) {
    return problem_is_pointwise(flat) && flat->axes[DEPTH].out == 1 && flat->axes[HEIGHT].out == 1 &&
           (flat->batch == 1 || flat->groups == 1);
}

static bool can_write_result(const struct problem *flat, const struct cublas_product *product) {
    const bool is_filter = flat->pass == CONVOY_BACKWARD_FILTER;
    if (is_filter ? flat->batch > 1 || flat->has_residual : problem_has_epilogue(flat)) return false;
    return takes(&product->c) && dtype_size(product->result_type) >= dtype_size(product->input_type);
}

/* It is taken to reach the peak with square tiles, but to run slowly on rows that are not aligned. */
static double estimate(const struct context *context, const struct problem *flat,
                       const struct cublas_product *product, size_t parts_size) {
    const struct gpu *gpu = &context->gpu;
    const enum convoy_dtype type = product->input_type;
    const bool uses_matrix = dtype_size(type) == 2 && has_matrix_units(context, type);
    const struct gpu_peaks peaks = gpu_peaks_of(gpu);
    const double plain_rate = type == CONVOY_F64 ? peaks.f64 : peaks.f32;
    const double rate = uses_matrix ? peaks.matrix * GPU_CUBLAS_SPEEDUP : plain_rate;
    const int leading =
        matrix_storage_of(product->a.shape).leading | matrix_storage_of(product->b.shape).leading;
    const double area = (double)round_up(product->c.shape.rows, CUBLAS_TILE_SIDE / 2) *
                        (double)round_up(product->c.shape.columns, CUBLAS_TILE_SIDE / 2);
    const double products = area * (double)product->a.shape.columns * product->count;
    const int64_t blocks = (int64_t)(area / (CUBLAS_TILE_SIDE * CUBLAS_TILE_SIDE)) * product->count + 1;
    const struct launch_cost cost = {
        .unit_seconds = products / rate * (leading % run_length(type) ? CUBLAS_UNALIGNED_SLOWDOWN : 1),
        .bytes = problem_bytes(flat) + (double)parts_size,
        .trips = CUBLAS_BLOCK_TRIPS * launch_waves(gpu, blocks, CUBLAS_RESIDENTS)};
    return CUBLAS_CALL_SECONDS + launch_seconds(gpu, cost);
}

static const char *plan_product(struct cublas_plan *plan, const struct request *request) {
    const struct gpu *gpu = &request->context->gpu;
    const struct problem *problem = request->problem;
    const bool converts =
        problem_other(problem) == TENSOR_W && problem->types[TENSOR_W] != element_type(problem);
    const struct problem packed = gpu_plan_packing(&plan->gpu, gpu, converts);
    const struct problem flat = problem_flattened(&packed);
    if (!is_flat(&flat)) return "needs pixels that are evenly spaced, in the batch or else in a single group";
    const size_t room = gpu_plan_room(&plan->gpu, request);

    plan->product = product_of(&flat);
    if (!takes(&plan->product.a) || !takes(&plan->product.b)) return "cuBLAS cannot describe the strides";
    if (plan->product.a.shape.columns > longest_stretch(request->context, plan->product.input_type))
        return sums_too_long;
    if (!can_write_result(&flat, &plan->product)) {
        /* A reduction applies the epilogue, or sums a gradient's images. */
        const struct view result = channels_last_result(problem);
        const int64_t parts = flat.pass == CONVOY_BACKWARD_FILTER ? flat.batch : 1;
        const enum convoy_dtype sum_type = problem_sum_type(problem);
        if (parts > reduction_most_parts(view_elements(&result), sum_type, room)) return lack_of_workspace;
        const struct problem sums = problem_of_sums(&flat);
        plan->product = product_of(&sums);
        if (parts > 1) plan->product.c.batch_step = view_elements(&result);
        plan->gpu.reduction = reduction_plan(&plan->gpu.kernels, gpu, &result, sum_type, parts);
    }
    const size_t parts_size = plan->gpu.reduction.parts_size;
    const size_t library_size = cublas_workspace_size(gpu, room - parts_size);
    if (library_size == 0) return lack_of_workspace;
    plan->gpu.base.scratch_size = library_size;
    plan->gpu.base.run_seconds = estimate(request->context, &flat, &plan->product, parts_size);
    return NULL;
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    if (context->flags.deterministic) return "its bits depend on the library and on the tensors' addresses";
    const char *reason = gpu_unsuited_walk(context, problem);
    if (!reason) reason = cublas_absence(context);
    if (reason) return reason;
    return problem_taps(problem) == 1 ? NULL : "needs a 1x1 filter";
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    struct cublas_plan *plan = gpu_plan_create(request, sizeof *plan, launch, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->gpu.functions.load = load;
    return gpu_plan_finish(&plan->gpu, request, plan_product(plan, request));
}

const struct solver gpu_cublas_solver = {
    .name = "gpu.cublas",
    .summary = "a 1x1 layer as cuBLAS's matrix products",
    .revision = 3,
    .traits = TRAIT_NONDETERMINISTIC,
    .error_bound = PROMISED_BOUND,
    .configurations = default_configuration,
    .applicable = applicable,
    .plan = make_plan,
};

/* Depthwise layers, in all three passes. Channels are the groups here. */
#include "base/arithmetic.h"
#include "solvers/gpu/engine/plan.h"
#include "solvers/gpu/engine/walk.h"

KERNEL_SOURCE(depthwise);
KERNEL_SOURCE(depthwise_gradient);

/* A long strip shares its loads more, and a short one leaves room for more threads. */
enum parameter { STRIP, WAVES };

static const struct configuration configurations[] = {
    {"4", false, {4, 4}},       {"7", false, {7, 4}}, {"4-coarse", true, {4, 1}},
    {"7-coarse", true, {7, 1}}, {NULL, false, {0}},
};

enum {
    MOST_TAPS = 1024, /* whose weights, for a run of channels, fit MOST_WEIGHT_BYTES */
    MOST_WEIGHT_BYTES = 32 << 10,
    LINE_LANES = 8,    /* whose runs make a whole cache line */
    USUAL_SUM = 256,   /* in a thread of the gradient, unless the workspace is too small */
    LONGEST_SUM = 1024 /* which keeps the bounds on accuracy even then */
};

struct depthwise_plan {
    struct gpu_plan gpu;
    struct launch usual, unaligned;
    struct depthwise_arguments arguments;
};

static void launch(const struct plan *base, const struct operands *operands) {
    const struct depthwise_plan *plan = (const struct depthwise_plan *)base;
    const struct problem *problem = &base->problem;
    const bool is_filter = problem->pass == CONVOY_BACKWARD_FILTER;
    struct depthwise_arguments arguments = plan->arguments;
    arguments.source = operand_of(operands, problem_source(problem));
    arguments.other = operand_of(operands, problem_other(problem));
    arguments.epilogue = gpu_plan_epilogue(&plan->gpu, arguments.epilogue.is_vector, operands);
    const bool is_usual = is_aligned(arguments.source) && (!is_filter || is_aligned(arguments.other));
    launch_run(is_usual ? &plan->usual : &plan->unaligned, operands->team.stream, &arguments,
               sizeof arguments);
}

/* ---- What both kernels share ---- */

/* The options of kernels/gpu/strip.h. */
struct method {
    int strip, piece, step, resident;
    bool is_vector;
};

static struct method method_of(const struct problem *problem, int strip) {
    const struct walk_axis axis = walk_of(problem).axes[WIDTH];
    const bool is_filter = problem->pass == CONVOY_BACKWARD_FILTER;
    struct method method = {strip, 1, 1, 0, tensor_has_runs(problem, problem_source(problem), GROUP_AXIS)};
    if (is_filter) method.is_vector &= tensor_has_runs(problem, TENSOR_Y, GROUP_AXIS);
    if (axis.spacing.value == 1 && axis.step <= 2 && axis.taps[0].value > 1) {
        method.piece = axis.taps[0].value <= 3 ? 3 : 7;
        method.step = axis.step;
    }
    method.resident = strip * method.step + method.piece <= 7 ? 3 : 2;
    return method;
}

static size_t run_bytes(const struct problem *problem) {
    return (size_t)run_length(element_type(problem)) * dtype_size(problem_sum_type(problem));
}

/* Neighbouring threads take neighbouring runs if those are contiguous, and else neighbouring strips. */
static void share_out_channels(struct depthwise_arguments *arguments, const struct problem *problem,
                               int64_t most_lanes) {
    const int64_t runs = ceil_div(problem->groups, run_length(element_type(problem)));
    int64_t lanes = arguments->walk.source_channel == 1 ? even_part(runs, most_lanes) : 1;
    if (lanes % 2 && lanes > 1 && lanes < min64(runs, most_lanes)) lanes++; /* for whole sectors */
    arguments->lanes = divisor_of(lanes);
    arguments->workers = (int)(DEPTHWISE_THREADS / max64(lanes, 1));
    arguments->slabs = divisor_of(ceil_div(runs, lanes));
}

/* How many times each worker gets a strip, if `blocks` share each strip. */
static int64_t turns_for_waves(const struct request *request, const struct depthwise_arguments *arguments,
                               const struct method *method, int64_t blocks) {
    const int64_t wanted = (int64_t)request->context->gpu.compute_units * method->resident *
                           request->configuration->parameters[WAVES];
    return ceil_div(ceil_div(arguments->walk.rows, arguments->workers), max64(wanted / max64(blocks, 1), 1));
}

/* Each thread loads `pieces` pieces, and `more_loads` runs with each. */
static double estimate(const struct gpu *gpu, const struct depthwise_plan *plan, const struct method *method,
                       double pieces, int more_loads) {
    const struct problem *problem = &plan->gpu.base.problem;
    const int run = run_length(element_type(problem));
    const double loads = (method->strip - 1) * method->step + method->piece + more_loads;
    const double products = method->strip * method->piece * run;
    const double each = products +
                        loads * (run + DEPTHWISE_LOAD_INSTRUCTIONS * (method->is_vector ? 1 : run)) +
                        DEPTHWISE_PIECE_INSTRUCTIONS;
    const double threads = (double)round_up(plan->usual.blocks, gpu->compute_units) * DEPTHWISE_THREADS;
    const struct launch_cost cost = {
        .instructions = threads * pieces * each,
        .unit_seconds =
            element_type(problem) == CONVOY_F64 ? threads * pieces * products / gpu_peaks_of(gpu).f64 : 0,
        .bytes = problem_bytes(problem) + scattered_bytes(problem) + (double)plan->gpu.reduction.parts_size,
        .trips = launch_waves(gpu, plan->usual.blocks, method->resident) *
                 (DEPTHWISE_BLOCK_TRIPS + pieces * DEPTHWISE_PIECE_TRIPS)};
    return launch_seconds(gpu, cost);
}

static void add_kernels(struct depthwise_plan *plan, const struct problem *problem, struct method method) {
    const bool is_filter = problem->pass == CONVOY_BACKWARD_FILTER;
    plan->usual.threads = DEPTHWISE_THREADS;
    plan->unaligned = plan->usual;
    for (int is_usual = 0; is_usual < 2; is_usual++) {
        const bool is_vector = is_usual && method.is_vector;
        (is_usual ? &plan->usual : &plan->unaligned)->kernel = kernels_add(
            &plan->gpu.kernels, is_filter ? &depthwise_gradient_source : &depthwise_source,
            "-DELEMENT=%d -DSTRIP=%d -DPIECE=%d -DSTEP=%d -DIS_VECTOR=%d -DRESIDENT=%d -DHAS_LONG_STRIDES=%d",
            element_type(problem), method.strip, method.piece, method.step, is_vector,
            is_vector ? method.resident : 2, has_long_strides(problem));
    }
}

/* ---- The passes ---- */

static void plan_image(struct depthwise_plan *plan, const struct request *request,
                       const struct problem *problem, const struct method *method) {
    struct depthwise_arguments *arguments = &plan->arguments;
    const struct walk *walk = &arguments->walk;
    const size_t lane_bytes = (size_t)walk_taps(walk) * run_bytes(problem);
    share_out_channels(arguments, problem, min64(2 * LINE_LANES, (int64_t)(MOST_WEIGHT_BYTES / lane_bytes)));
    arguments->epilogue.is_vector = tensor_has_runs(problem, problem_result(problem), GROUP_AXIS);

    const int64_t sharing = (int64_t)arguments->slabs.value * walk->phases.value;
    const int64_t turns = turns_for_waves(request, arguments, method, sharing);
    arguments->block_rows = (int)(turns * arguments->workers);
    plan->usual.blocks = sharing * ceil_div(walk->rows, arguments->block_rows);
    plan->usual.shared_bytes = lane_bytes * (size_t)arguments->lanes.value;
    const int64_t widths = walk->axes[WIDTH].taps[0].value;
    const int64_t pieces = walk_taps(walk) / widths * ceil_div(widths, method->piece);
    plan->usual.seconds = estimate(&request->context->gpu, plan, method, (double)(turns * pieces), 0);
}

/* False if too few parts fit the workspace. */
static bool plan_gradient(struct depthwise_plan *plan, const struct request *request,
                          const struct method *method) {
    const struct problem *problem = request->problem;
    const struct gpu *gpu = &request->context->gpu;
    struct depthwise_arguments *arguments = &plan->arguments;
    const int64_t line_pieces = ceil_div(problem->axes[WIDTH].taps, method->piece);
    const int64_t all_pieces = problem->axes[DEPTH].taps * problem->axes[HEIGHT].taps * line_pieces;
    share_out_channels(arguments, problem, LINE_LANES);
    const int64_t pieces = even_part(all_pieces, arguments->workers);
    arguments->line_pieces = divisor_of(line_pieces);
    arguments->pieces = divisor_of(pieces);
    arguments->piece_groups = divisor_of(ceil_div(all_pieces, pieces));
    arguments->workers /= (int)pieces;

    const enum convoy_dtype sum_type = problem_sum_type(problem);
    const int64_t most_parts =
        reduction_most_parts(problem->groups * problem_taps(problem), sum_type, request->workspace_limit);
    if (most_parts == 0) return false;
    const int64_t sharing = (int64_t)arguments->slabs.value * arguments->piece_groups.value;
    const int64_t turns = clamp64(turns_for_waves(request, arguments, method, sharing),
                                  ceil_div(ceil_div(arguments->walk.rows, arguments->workers), most_parts),
                                  USUAL_SUM / method->strip);
    if (turns * method->strip > LONGEST_SUM) return false;
    arguments->block_rows = (int)(turns * arguments->workers);
    const int64_t parts = ceil_div(arguments->walk.rows, arguments->block_rows);

    struct view result = channels_last_result(problem);
    result.extent[VIEW_RANK - 1] = problem->groups;
    result.stride[VIEW_RANK - 1] = problem->w.group;
    result.extent[FILTER_GROUP_AXIS] = 1;
    plan->gpu.reduction = reduction_plan(&plan->gpu.kernels, gpu, &result, sum_type, parts);
    plan->usual.blocks = sharing * parts;
    plan->usual.shared_bytes = DEPTHWISE_THREADS * run_bytes(problem);
    plan->usual.seconds = estimate(gpu, plan, method, (double)turns, method->strip);
    return true;
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = gpu_unsuited_walk(context, problem);
    if (reason) return reason;
    if (problem->in_channels != 1 || problem->out_channels != 1) return "needs one channel in each group";
    return problem_taps(problem) > MOST_TAPS ? "the filter has over 1,024 taps" : NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    const struct method method = method_of(request->problem, request->configuration->parameters[STRIP]);
    if (method.strip > 4 && (method.step > 1 || !method.is_vector))
        return decline(request, "long strips need runs of channels, and no stride along the width");
    struct depthwise_plan *plan = gpu_plan_create(request, sizeof *plan, launch, result);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    const struct problem problem = gpu_plan_packing(&plan->gpu, &request->context->gpu, false);
    plan->arguments = (struct depthwise_arguments){.walk = walk_in_strips(&problem, 1, method.strip),
                                                   .channels = (int)problem.groups,
                                                   .filter_type = (int)problem.types[TENSOR_W]};
    if (problem.pass != CONVOY_BACKWARD_FILTER)
        plan_image(plan, request, &problem, &method);
    else if (!plan_gradient(plan, request, &method))
        return decline(request, lack_of_workspace);
    add_kernels(plan, &problem, method);
    plan->gpu.base.run_seconds = plan->usual.seconds;
    return gpu_plan_finish(&plan->gpu, request, grid_unsuited(&request->context->gpu, plan->usual.blocks));
}

const struct solver gpu_depthwise_solver = {
    .name = "gpu.depthwise",
    .summary = "one channel a group, in strips of positions that share their loads",
    .revision = 1,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = configurations,
    .applicable = applicable,
    .plan = make_plan,
};

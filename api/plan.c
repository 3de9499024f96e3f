/* Plans: making them, and what they tell of themselves. */
#include "api/plan.h"
#include "api/argument.h"
#include "api/buffers.h"
#include "api/handles.h"
#include "base/memory.h"
#include "context/gpu/stream.h"
#include "find/mode.h"
#include "problem/types.h"
#include "problem/view.h"

#define DEFAULT_WORKSPACE_LIMIT ((size_t)256 << 20)

static convoy_status read_problem(const convoy_problem *given, convoy_problem *layer,
                                  struct problem *problem) {
    convoy_status status = sized_read("problem", given, layer, SIZES_OF(*layer));
    if (status == CONVOY_OK) status = check_truth("problem.transposed", layer->transposed);
    if (status == CONVOY_OK) status = check_truth("problem.has_bias", layer->has_bias);
    if (status == CONVOY_OK) status = check_truth("problem.has_scale", layer->has_scale);
    if (status == CONVOY_OK) status = check_truth("problem.has_residual", layer->has_residual);
    if (status == CONVOY_OK) status = check_truth("problem.has_w_zero", layer->has_w_zero);
    return status == CONVOY_OK ? problem_from_public(layer, problem) : status;
}

convoy_status convoy_problem_output_size(const convoy_problem *problem, int64_t *out_size) {
    convoy_problem layer;
    struct problem canonical;
    const convoy_status status = read_problem(problem, &layer, &canonical);
    if (status != CONVOY_OK) return status;
    if (!out_size) return fail_null("out_size");
    const struct axis *axes = canonical.axes + AXES - layer.spatial_rank;
    for (int i = 0; i < layer.spatial_rank; i++) out_size[i] = layer.transposed ? axes[i].in : axes[i].out;
    return CONVOY_OK;
}

convoy_status options_read(const convoy_plan_options *given, convoy_plan_options *own) {
    convoy_status status = sized_read_options(given, own, SIZES_OF(*own));
    if (status == CONVOY_OK) status = check_truth("options.has_workspace_limit", own->has_workspace_limit);
    return status == CONVOY_OK ? check_truth("options.constant_filter", own->constant_filter) : status;
}

size_t options_workspace_limit(const convoy_plan_options *options) {
    if (!options->has_workspace_limit) return DEFAULT_WORKSPACE_LIMIT;
    return options->workspace_limit < MAX_WORKSPACE_LIMIT ? options->workspace_limit : MAX_WORKSPACE_LIMIT;
}

static convoy_status read_flags(const convoy_plan_options *options, struct flags *flags) {
    convoy_status status = flag_override(&flags->deterministic, options->deterministic, "deterministic");
    if (status == CONVOY_OK)
        status = flag_override(&flags->allow_winograd, options->allow_winograd, "allow_winograd");
    if (status == CONVOY_OK) status = flag_override(&flags->allow_tf32, options->allow_tf32, "allow_tf32");
    return status;
}

convoy_status options_to_query(const convoy_context *context, const convoy_plan_options *options,
                               struct query *query) {
    if (options->constant_filter && query->problem.pass == CONVOY_BACKWARD_FILTER)
        return FAIL(CONVOY_INVALID, "options.constant_filter is set, but the filter pass reads no filter");
    if (options->packed_filter_id && !options->constant_filter)
        return FAIL(CONVOY_INVALID, "options.packed_filter_id is set, but options.constant_filter is not");
    query->problem.constant_filter = options->constant_filter != 0;
    query->packed_id = options->packed_filter_id;
    query->workspace_limit = workspace_without_slack(options_workspace_limit(options));
    query->mode = context->finder.settings.mode;
    query->flags = context->context.flags;

    const char *pin = options->solver ? options->solver : "";
    convoy_status status = pin_check("options.solver", pin);
    if (status != CONVOY_OK) return status;
    memcpy(query->pinned, pin, strlen(pin) + 1);
    status = mode_override(&query->mode, options->find_mode);
    return status == CONVOY_OK ? read_flags(options, &query->flags) : status;
}

convoy_status stream_to_query(const convoy_context *context, void *handle, struct query *query) {
    struct gpu_stream stream = gpu_stream_open(context->context.gpu.session, handle);
    query->stream = handle;
    query->capturing = gpu_is_capturing(&stream);
    return gpu_stream_close(&stream);
}

static void measure_tensors(const struct problem *problem, struct footprint footprints[OPERANDS]) {
    memset(footprints, 0, OPERANDS * sizeof *footprints);
    const enum tensor result = problem_result(problem);
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        const struct view view = view_of(problem, tensor);
        footprints[tensor == result ? OPERAND_OUT : (int)tensor] =
            footprint_of_view(&view, dtype_size(problem->types[tensor]));
    }
    if (problem->has_residual) footprints[OPERAND_RESIDUAL] = footprints[OPERAND_OUT];
    const int64_t channels = problem_epilogue_channels(problem);
    if (problem->has_scale)
        footprints[OPERAND_SCALE] = footprint_of_array(channels, dtype_size(problem_sum_type(problem)));
    if (problem->has_w_zero)
        footprints[OPERAND_W_ZERO] = footprint_of_array(channels, dtype_size(problem->types[TENSOR_W]));
    if (problem->bias != BIAS_NONE)
        footprints[result == TENSOR_W ? OPERAND_BIAS_GRADIENT : OPERAND_BIAS] =
            footprint_of_array(channels, dtype_size(problem->bias_type));
}

convoy_status handle_prepare(const convoy_context *context, const convoy_problem *problem,
                             const convoy_plan_options *options, convoy_plan *plan, struct query *query) {
    if (!context) return fail_null("context");
    convoy_status status = read_problem(problem, &plan->layer, &query->problem);
    if (status == CONVOY_OK) status = options_to_query(context, options, query);
    if (status == CONVOY_OK) status = types_check_pass(&plan->layer);
    if (status == CONVOY_OK) status = stream_to_query(context, options->stream, query);
    if (status == CONVOY_OK) measure_tensors(&query->problem, plan->footprints);
    return status;
}

convoy_status handle_open(convoy_context *context, const struct query *query, struct choice *choice,
                          convoy_plan *plan) {
    command_log_write(&context->commands, &plan->layer, query->problem.constant_filter, /*is_call=*/false);
    const convoy_status status = choice ? CONVOY_OK : finder_choose(&context->finder, query, &choice);
    if (status != CONVOY_OK) return status;
    plan->context = context_retain(context);
    plan->choice = choice;
    plan->flags = query->flags;
    return CONVOY_OK;
}

/* The choice goes first, since its kernels may belong to the context. */
void handle_close(convoy_plan *plan) {
    choice_release(plan->choice);
    convoy_context_destroy(plan->context);
}

convoy_status convoy_plan_create(convoy_context *context, const convoy_problem *problem,
                                 const convoy_plan_options *options, convoy_plan **plan) {
    if (!plan) return fail_null("plan");
    *plan = NULL;
    convoy_plan_options own;
    convoy_status status = options_read(options, &own);
    if (status != CONVOY_OK) return status;
    convoy_plan *made = memory_allocate(1, sizeof *made);
    struct query query;
    status = made ? handle_prepare(context, problem, &own, made, &query) : CONVOY_OUT_OF_MEMORY;
    if (status == CONVOY_OK) status = handle_open(context, &query, NULL, made);
    if (status == CONVOY_OK)
        *plan = made;
    else
        memory_free(made);
    return status;
}

void convoy_plan_destroy(convoy_plan *plan) {
    if (plan) handle_close(plan);
    memory_free(plan);
}

const char *convoy_plan_solver(const convoy_plan *plan) {
    return plan ? plan->choice->ranking[0].solver : "";
}

static size_t public_workspace_size(const struct choice *choice, size_t index) {
    return choice->idle ? 0 : workspace_with_slack(choice->ranking[index].workspace_size);
}

size_t convoy_plan_workspace_size(const convoy_plan *plan) {
    return plan ? public_workspace_size(plan->choice, 0) : 0;
}

static bool takes_packed_filter(const convoy_plan *plan) {
    return plan && plan->choice->plan->problem.constant_filter;
}

size_t convoy_plan_packed_filter_size(const convoy_plan *plan) {
    return takes_packed_filter(plan) ? packed_filter_size(plan->choice->plan) : 0;
}

uint64_t convoy_plan_packed_filter_id(const convoy_plan *plan) {
    return takes_packed_filter(plan) ? plan->choice->plan->packed_id : 0;
}

size_t convoy_plan_candidate_count(const convoy_plan *plan) { return plan ? plan->choice->ranking_count : 0; }

convoy_status convoy_plan_candidate(const convoy_plan *plan, size_t index, convoy_candidate *candidate) {
    if (!plan) return fail_null("plan");
    const convoy_status status = check_index(index, convoy_plan_candidate_count(plan), "candidates");
    if (status != CONVOY_OK) return status;
    const struct ranked_candidate *ranked = &plan->choice->ranking[index];
    const convoy_candidate result = {.solver = ranked->solver,
                                     .configuration = ranked->configuration,
                                     .seconds = ranked->seconds,
                                     .workspace_size = public_workspace_size(plan->choice, index),
                                     .origin = (int32_t)ranked->origin};
    return sized_write("candidate", candidate, &result, SIZES_OF(result));
}

size_t convoy_plan_decline_count(const convoy_plan *plan) { return plan ? plan->choice->refusal_count : 0; }

convoy_status convoy_plan_decline(const convoy_plan *plan, size_t index, convoy_decline *decline) {
    if (!plan) return fail_null("plan");
    const convoy_status status = check_index(index, convoy_plan_decline_count(plan), "declines");
    if (status != CONVOY_OK) return status;
    const struct refusal *refusal = &plan->choice->refusals[index];
    const convoy_decline result = {.solver = refusal->solver->name, .reason = refusal->reason};
    return sized_write("decline", decline, &result, SIZES_OF(result));
}

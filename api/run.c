/* Running a plan and packing its filter. Every argument is checked before anything is written. */
#include "api/argument.h"
#include "api/buffers.h"
#include "api/handles.h"
#include "api/plan.h"
#include "api/regions.h"
#include "base/arithmetic.h"
#include "base/memory.h"
#include "context/gpu/stream.h"
#include "problem/types.h"

static struct gpu_stream open_stream(const convoy_context *context, void *handle) {
    return gpu_stream_open(context->context.gpu.session, handle);
}

convoy_status convoy_plan_pack_filter(const convoy_plan *plan, const void *w, void *packed_w, void *stream) {
    if (!plan) return fail_null("plan");
    const struct plan *inner = plan->choice->plan;
    if (!inner->problem.constant_filter)
        return FAIL(CONVOY_INVALID, "plan was made without options.constant_filter, so it packs no filter");
    const struct footprint packed = footprint_of_array((int64_t)packed_filter_size(inner), 1);
    const struct region regions[] = {{"w", w, &plan->footprints[OPERAND_W], false},
                                     {"packed_w", packed_w, &packed, true}};
    struct gpu_stream opened = open_stream(plan->context, stream);
    opened.status = regions_check(regions, COUNT_OF(regions), &opened);
    if (opened.status == CONVOY_OK) {
        const bool on_gpu = opened.session != NULL;
        struct team team = context_team(&plan->context->context);
        team.stream = on_gpu ? &opened : NULL;
        inner->functions->pack(
            inner, w, on_gpu ? packed_filter_on_gpu(packed_w) : packed_filter_start(inner, packed_w), &team);
    }
    return gpu_stream_close(&opened);
}

static convoy_status check_numbers(const convoy_problem *layer, const convoy_args *args,
                                   size_t workspace_size) {
    const convoy_status status =
        means_check(args->reserved, args->threads, args->workspace_size, workspace_size);
    if (status != CONVOY_OK) return status;
    return zero_points_check(layer, args->x_zero, args->y_zero, args->w_zero != NULL);
}

/* The handle need only be prepared. `packed_size` is 0 unless the filter is constant. */
static convoy_status check_pointers(const convoy_plan *plan, const convoy_args *args, size_t packed_size,
                                    size_t workspace_size, struct gpu_stream *stream) {
    static const struct footprint unused;
    const struct footprint *footprints = plan->footprints;
    const struct footprint packed = footprint_of_array((int64_t)packed_size, 1);
    const struct footprint workspace = footprint_of_array((int64_t)workspace_size, 1);

    const struct region regions[] = {
        {"args.x", args->x, &footprints[plan->layer.transposed ? OPERAND_Y : OPERAND_X], false},
        {"args.dy", args->dy, &footprints[plan->layer.transposed ? OPERAND_X : OPERAND_Y], false},
        {"args.w", args->w, packed_size > 0 ? &unused : &footprints[OPERAND_W], false},
        {"args.packed_w", args->packed_w, &packed, false},
        {"args.w_zero", args->w_zero, &footprints[OPERAND_W_ZERO], false},
        {"args.scale", args->scale, &footprints[OPERAND_SCALE], false},
        {"args.bias", args->bias, &footprints[OPERAND_BIAS], false},
        {"args.out", args->out, &footprints[OPERAND_OUT], true},
        {"args.residual", args->residual,
         args->residual == args->out ? &unused : &footprints[OPERAND_RESIDUAL], false},
        {"args.bias_gradient", args->bias_gradient, &footprints[OPERAND_BIAS_GRADIENT], true},
        {"args.workspace", args->workspace, &workspace, true},
    };
    return regions_check(regions, COUNT_OF(regions), stream);
}

static struct operands operands_of(const convoy_plan *plan, const convoy_args *args) {
    const struct problem *problem = &plan->choice->plan->problem;
    const bool has_bias = problem->bias != BIAS_NONE;
    const bool filter_pass = plan->layer.pass == CONVOY_BACKWARD_FILTER;
    return (struct operands){.x = plan->layer.transposed ? args->dy : args->x,
                             .w = args->w,
                             .y = plan->layer.transposed ? args->x : args->dy,
                             .scale = problem->has_scale ? args->scale : NULL,
                             .bias = has_bias && !filter_pass ? args->bias : NULL,
                             .residual = problem->has_residual ? args->residual : NULL,
                             .w_zero = args->w_zero,
                             .source_zero = args->x_zero,
                             .result_zero = args->y_zero,
                             .out = args->out,
                             .bias_gradient = has_bias && filter_pass ? args->bias_gradient : NULL,
                             .workspace = args->workspace && convoy_plan_workspace_size(plan) > 0
                                              ? workspace_align(args->workspace)
                                              : NULL,
                             .team = team_for(&plan->context->context, args->threads, args->parallel_for,
                                              args->parallel_for_data)};
}

static convoy_status compute(const convoy_plan *plan, const convoy_args *args) {
    const struct plan *inner = plan->choice->plan;
    struct operands operands = operands_of(plan, args);
    struct gpu_stream stream = open_stream(plan->context, args->stream);
    if (stream.session) operands.team.stream = &stream;
    stream.status = check_pointers(plan, args, convoy_plan_packed_filter_size(plan),
                                   convoy_plan_workspace_size(plan), &stream);
    if (stream.status == CONVOY_OK && inner->problem.constant_filter) {
        if (stream.session)
            operands.w = packed_filter_on_gpu(args->packed_w);
        else
            stream.status = packed_filter_open(inner, args->packed_w, &operands.w);
    }
    if (stream.status == CONVOY_OK) plan_run(inner, &operands);
    return gpu_stream_close(&stream);
}

/* `args` has this version's size. */
static convoy_status run(const convoy_plan *plan, const convoy_args *args) {
    convoy_status status = check_numbers(&plan->layer, args, convoy_plan_workspace_size(plan));
    if (status == CONVOY_OK && !plan->choice->idle) status = compute(plan, args);
    if (status == CONVOY_OK)
        command_log_write(&plan->context->commands, &plan->layer, plan->choice->plan->problem.constant_filter,
                          /*is_call=*/true);
    return status;
}

convoy_status convoy_plan_run(const convoy_plan *plan, const convoy_args *args) {
    if (!plan) return fail_null("plan");
    convoy_args own;
    const convoy_status status = sized_read("args", args, &own, SIZES_OF(own));
    return status == CONVOY_OK ? run(plan, &own) : status;
}

/* Makes the plan suit the stream, the workspace and the packed filter that the caller already has. */
static convoy_status fit_options(const convoy_args *args, struct gpu_stream *stream,
                                 convoy_plan_options *options) {
    options->stream = args->stream;
    const bool may_allocate = !args->workspace && !gpu_is_capturing(stream);
    const size_t at_hand = args->workspace ? args->workspace_size : 0;
    if (!may_allocate && at_hand < options_workspace_limit(options)) {
        options->has_workspace_limit = 1;
        options->workspace_limit = at_hand;
    }
    if (stream->status != CONVOY_OK || !options->constant_filter || !args->packed_w) return stream->status;
    if (stream->session)
        return options->packed_filter_id
                   ? CONVOY_OK
                   : FAIL(CONVOY_INVALID, "on a GPU, args.packed_w needs "
                                          "options.packed_filter_id to say how it was packed");
    uint64_t id = 0;
    const convoy_status status = packed_filter_id(args->packed_w, &id);
    if (!options->packed_filter_id) options->packed_filter_id = id;
    return status;
}

/* All that does not depend on the solver, so that a bad call costs no search. */
static convoy_status check_before_planning(const convoy_plan *plan, const struct problem *problem,
                                           const convoy_args *args, struct gpu_stream *stream) {
    const convoy_status status = check_numbers(&plan->layer, args, 0);
    if (status != CONVOY_OK || is_idle(problem)) return status;
    const size_t least_packed_size = problem->constant_filter ? 1 : 0;
    return check_pointers(plan, args, least_packed_size, 0, stream);
}

static convoy_status run_with_own_workspace(const convoy_plan *plan, convoy_args args,
                                            struct gpu_stream *stream) {
    const size_t size = args.workspace_size = convoy_plan_workspace_size(plan);
    if (size > 0) {
        args.workspace = stream->session ? gpu_allocate(stream, size) : memory_allocate_buffer(size);
        if (!args.workspace) return stream->session ? stream->status : CONVOY_OUT_OF_MEMORY;
    }
    stream->status = run(plan, &args);
    /* Releasing a workspace waits, and the caller cannot know that the plan needed none. */
    if (size == 0 && stream->status == CONVOY_OK && !gpu_is_capturing(stream)) (void)gpu_wait(stream);
    if (stream->session)
        gpu_release(stream, args.workspace);
    else
        memory_free(args.workspace);
    return stream->status;
}

/* `options` and `args` have this version's size. */
static convoy_status convolve(convoy_context *context, const convoy_problem *problem,
                              convoy_plan_options *options, const convoy_args *args,
                              struct gpu_stream *stream) {
    convoy_plan plan;
    struct query query;
    convoy_status status = fit_options(args, stream, options);
    if (status == CONVOY_OK) status = handle_prepare(context, problem, options, &plan, &query);
    if (status == CONVOY_OK) status = check_before_planning(&plan, &query.problem, args, stream);
    if (status == CONVOY_OK) status = handle_open(context, &query, NULL, &plan);
    if (status != CONVOY_OK) return status;
    status = args->workspace ? run(&plan, args) : run_with_own_workspace(&plan, *args, stream);
    handle_close(&plan);
    return status;
}

convoy_status convoy_convolve(convoy_context *context, const convoy_problem *problem,
                              const convoy_plan_options *options, const convoy_args *args) {
    convoy_plan_options own_options;
    convoy_args own_args;
    convoy_status status = options_read(options, &own_options);
    if (status == CONVOY_OK) status = sized_read("args", args, &own_args, SIZES_OF(own_args));
    if (status != CONVOY_OK) return status;
    if (!context) return fail_null("context");
    struct gpu_stream stream = open_stream(context, own_args.stream);
    stream.status = convolve(context, problem, &own_options, &own_args, &stream);
    return gpu_stream_close(&stream);
}

/* A group's plans. */
#include <inttypes.h>

#include "api/argument.h"
#include "api/handles.h"
#include "api/plan.h"
#include "base/memory.h"
#include "group/split.h"

struct convoy_group_plan {
    convoy_group *group;
    convoy_problem layer;
    struct split split;
};

/* Each context logs what its own device does, so that tuning the log tunes the shares. */
static void log_commands(const convoy_group_plan *plan, bool is_call) {
    const struct split *split = &plan->split;
    for (int member = 0; member < split->share_count; member++) {
        const struct problem *share = &split->shares[member].choice->plan->problem;
        convoy_problem layer = plan->layer;
        layer.batch = share->batch;
        layer.has_residual = share->has_residual;
        if (share->types[TENSOR_W] != split->problem.types[TENSOR_W])
            layer.w_dtype = (int32_t)share->types[TENSOR_W];
        if (share->bias_type != split->problem.bias_type) layer.bias_dtype = (int32_t)share->bias_type;
        command_log_write(&plan->group->members[member].handle->commands, &layer, share->constant_filter,
                          is_call);
    }
}

static convoy_status open_split(convoy_group_plan *plan, const convoy_problem *problem,
                                convoy_plan_options options) {
    convoy_group *group = plan->group;
    struct query *queries = memory_allocate((size_t)group->count, sizeof *queries);
    convoy_plan whole = {0};
    convoy_status status = queries ? group_check_streams(group) : CONVOY_OUT_OF_MEMORY;
    for (int member = 0; member < group->count && status == CONVOY_OK; member++) {
        options.stream = group->members[member].stream;
        status = handle_prepare(group->members[member].handle, problem, &options, &whole, &queries[member]);
    }
    plan->layer = whole.layer;
    if (status == CONVOY_OK)
        status =
            split_open(&plan->split, group, queries, whole.footprints, (enum convoy_pass)plan->layer.pass);
    if (status == CONVOY_OK) log_commands(plan, /*is_call=*/false);
    memory_free(queries);
    return status;
}

convoy_status convoy_group_plan_create(convoy_group *group, const convoy_problem *problem,
                                       const convoy_plan_options *options, convoy_group_plan **plan) {
    if (!plan) return fail_null("plan");
    *plan = NULL;
    if (!group) return fail_null("group");
    convoy_plan_options own;
    convoy_status status = options_read(options, &own);
    if (status != CONVOY_OK) return status;
    if (own.stream)
        return FAIL(CONVOY_INVALID,
                    "options.stream is set, but a group has its streams from its own options");

    convoy_group_plan *made = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    made->group = group;
    group->references++;
    status = open_split(made, problem, own);
    if (status == CONVOY_OK)
        *plan = made;
    else
        convoy_group_plan_destroy(made);
    return status;
}

void convoy_group_plan_destroy(convoy_group_plan *plan) {
    if (!plan) return;
    split_close(&plan->split);
    convoy_group_destroy(plan->group);
    memory_free(plan);
}

/* ---- Running ---- */

struct argument {
    const char *name;
    convoy_buffer *buffer;
};

static convoy_status check_buffer(const convoy_group_plan *plan, const struct argument arguments[OPERANDS],
                                  enum operand operand) {
    const char *name = arguments[operand].name;
    const convoy_buffer *buffer = arguments[operand].buffer;
    const int64_t *bytes = plan->split.bytes;
    if (!buffer) return fail_null(name);
    if (buffer->group != plan->group) return FAIL(CONVOY_INVALID, "%s is a buffer of another group", name);
    if (buffer->bytes != bytes[operand])
        return FAIL(CONVOY_INVALID, "%s is \"%s\", of %" PRId64 " bytes, but the tensor has %" PRId64, name,
                    buffer->name, buffer->bytes, bytes[operand]);
    for (enum operand other = 0; operand >= OPERAND_OUT && other < operand; other++)
        if (bytes[other] > 0 && arguments[other].buffer == buffer &&
            !(operand == OPERAND_OUT && other == OPERAND_RESIDUAL))
            return FAIL(CONVOY_INVALID, "%s and %s are the same buffer", name, arguments[other].name);
    return CONVOY_OK;
}

static convoy_status read_buffers(const convoy_group_plan *plan, const convoy_group_args *args,
                                  struct split_operands *operands) {
    const struct argument x = {"args.x", args->x}, dy = {"args.dy", args->dy};
    const struct argument arguments[OPERANDS] = {
        [OPERAND_X] = plan->layer.transposed ? dy : x,
        [OPERAND_W] = {"args.w", args->w},
        [OPERAND_Y] = plan->layer.transposed ? x : dy,
        [OPERAND_SCALE] = {"args.scale", args->scale},
        [OPERAND_BIAS] = {"args.bias", args->bias},
        [OPERAND_W_ZERO] = {"args.w_zero", args->w_zero},
        [OPERAND_RESIDUAL] = {"args.residual", args->residual},
        [OPERAND_OUT] = {"args.out", args->out},
        [OPERAND_BIAS_GRADIENT] = {"args.bias_gradient", args->bias_gradient}};
    for (enum operand operand = 0; operand < OPERANDS; operand++) {
        if (plan->split.bytes[operand] == 0) continue;
        const convoy_status status = check_buffer(plan, arguments, operand);
        if (status != CONVOY_OK) return status;
        operands->buffers[operand] = arguments[operand].buffer;
    }
    return CONVOY_OK;
}

convoy_status convoy_group_plan_run(convoy_group_plan *plan, const convoy_group_args *args) {
    if (!plan) return fail_null("plan");
    convoy_group_args own;
    convoy_status status = sized_read("args", args, &own, SIZES_OF(own));
    if (status != CONVOY_OK) return status;
    struct split_operands operands = {.source_zero = own.x_zero, .result_zero = own.y_zero};
    status = zero_points_check(&plan->layer, own.x_zero, own.y_zero, own.w_zero != NULL);
    if (status == CONVOY_OK) status = read_buffers(plan, &own, &operands);
    if (status == CONVOY_OK) status = group_check_streams(plan->group);
    if (status == CONVOY_OK) status = split_run(&plan->split, &operands);
    if (status == CONVOY_OK) log_commands(plan, /*is_call=*/true);
    return status;
}

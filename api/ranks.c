/* The ranks of a job: joining, operations and shared plans. */
#include <inttypes.h>

#include "api/argument.h"
#include "api/handles.h"
#include "api/plan.h"
#include "base/element.h"
#include "base/memory.h"
#include "context/gpu/stream.h"
#include "group/ranks/join.h"
#include "group/ranks/plans.h"
#include "problem/types.h"

#define MOST_VALUES (INT64_C(1) << 48)

struct convoy_ranks {
    convoy_context *context;
    struct ranks ranks;
};

/* ---- Joining and leaving ---- */

static convoy_status read_transport(const convoy_transport *given, convoy_transport *own) {
    const convoy_status status = sized_read("transport", given, own, SIZES_OF(*own));
    if (status != CONVOY_OK) return status;
    const bool is_whole = own->open && own->close && own->send && own->receive && own->start_sum &&
                          own->start_broadcast && own->test;
    return is_whole ? CONVOY_OK : fail_null("a function of the transport");
}

convoy_status convoy_ranks_join(convoy_context *context, const convoy_transport *transport,
                                const convoy_ranks_options *options, convoy_ranks **ranks) {
    if (ranks) *ranks = NULL;
    convoy_transport own_transport;
    convoy_status status = read_transport(transport, &own_transport);
    if (status != CONVOY_OK) return status;
    convoy_ranks_options own_options;
    status = sized_read_options(options, &own_options, SIZES_OF(own_options));
    if (!context || !ranks) status = fail_null(context ? "ranks" : "context");
    convoy_ranks *made = status == CONVOY_OK ? memory_allocate(1, sizeof *made) : NULL;
    if (!made) return ranks_decline(&own_transport, status == CONVOY_OK ? CONVOY_OUT_OF_MEMORY : status);
    status = ranks_join(&context->context, &own_transport, &own_options, &made->ranks);
    if (status != CONVOY_OK) {
        memory_free(made);
        return status;
    }
    made->context = context_retain(context);
    *ranks = made;
    return CONVOY_OK;
}

convoy_status convoy_ranks_leave(convoy_ranks *ranks) {
    if (!ranks) return CONVOY_OK;
    const convoy_status status = ranks_leave(&ranks->ranks);
    convoy_context_destroy(ranks->context);
    memory_free(ranks);
    return status;
}

int32_t convoy_ranks_index(const convoy_ranks *ranks) { return ranks ? ranks->ranks.rank : 0; }

int32_t convoy_ranks_count(const convoy_ranks *ranks) { return ranks ? ranks->ranks.count : 0; }

/* ---- Operations ---- */

static convoy_status check_name(const convoy_ranks *ranks, const char *name) {
    if (!ranks || !name) return fail_null(ranks ? "name" : "ranks");
    if (*name && strlen(name) < NAME_CAPACITY) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "name has %zu bytes, but must have 1 to %d", strlen(name), NAME_CAPACITY - 1);
}

static convoy_status check_place(const struct context *context, const convoy_values *values) {
    if (values->on_device != 1) return check_truth("values.on_device", values->on_device);
    if (!context->gpu.session)
        return FAIL(CONVOY_INVALID, "values.on_device is set, but the context's device is %s",
                    context->device.name);
    struct gpu_stream stream = gpu_stream_open(context->gpu.session, values->stream);
    const bool is_capturing = gpu_is_capturing(&stream);
    if (values->count > 0) gpu_check_reach(&stream, values->data, "values.data");
    const convoy_status status = gpu_stream_close(&stream);
    if (status != CONVOY_OK || !is_capturing) return status;
    return FAIL(CONVOY_UNSUPPORTED,
                "values.stream is being captured, and a graph cannot hold this operation");
}

static convoy_status read_values(const struct context *context, enum operation_kind kind,
                                 const convoy_values *given, convoy_values *values) {
    const convoy_status status = sized_read("values", given, values, SIZES_OF(*values));
    if (status != CONVOY_OK) return status;
    if (values->dtype < CONVOY_F32 || values->dtype > CONVOY_I32)
        return FAIL(CONVOY_INVALID, "values.dtype is %d, which is no convoy_dtype", values->dtype);
    if (kind == OPERATION_SUM && dtype_is_byte(values->dtype))
        return FAIL(CONVOY_UNSUPPORTED, "values.dtype is %s, but 8-bit integers cannot be summed",
                    name_of(dtype_names, values->dtype));
    if (values->count < 0 || values->count > MOST_VALUES)
        return FAIL(CONVOY_INVALID, "values.count is %" PRId64 ", but must be from 0 to 2^48", values->count);
    if (values->count > 0 && !values->data) return fail_null("values.data");
    return check_place(context, values);
}

static convoy_status submit(convoy_ranks *ranks, const char *name, enum operation_kind kind,
                            const convoy_values *values, int32_t root, convoy_operation **operation) {
    if (operation) *operation = NULL;
    convoy_status status = check_name(ranks, name);
    if (status != CONVOY_OK) return status;
    if (!operation) return ranks_forfeit(&ranks->ranks, name, fail_null("operation"));
    convoy_values own = {0};
    if (kind != OPERATION_BARRIER) status = read_values(&ranks->context->context, kind, values, &own);
    if (status == CONVOY_OK && (root < 0 || root >= ranks->ranks.count))
        status = FAIL(CONVOY_INVALID, "root is %d, but the ranks are 0 to %d", root, ranks->ranks.count - 1);
    if (status != CONVOY_OK) return ranks_forfeit(&ranks->ranks, name, status);
    return ranks_submit(&ranks->ranks, name, kind, &own, root, operation);
}

convoy_status convoy_ranks_all_reduce(convoy_ranks *ranks, const char *name, const convoy_values *values,
                                      convoy_operation **operation) {
    return submit(ranks, name, OPERATION_SUM, values, 0, operation);
}

convoy_status convoy_ranks_broadcast(convoy_ranks *ranks, const char *name, const convoy_values *values,
                                     int32_t root, convoy_operation **operation) {
    return submit(ranks, name, OPERATION_BROADCAST, values, root, operation);
}

convoy_status convoy_ranks_barrier(convoy_ranks *ranks, const char *name, convoy_operation **operation) {
    return submit(ranks, name, OPERATION_BARRIER, NULL, 0, operation);
}

convoy_status convoy_ranks_poll(convoy_ranks *ranks) {
    return ranks ? ranks_poll(&ranks->ranks) : fail_null("ranks");
}

convoy_status convoy_ranks_test(convoy_ranks *ranks, convoy_operation *operation, int32_t *is_done) {
    if (!is_done) return fail_null("is_done");
    *is_done = 0;
    if (!ranks || !operation) return fail_null(ranks ? "operation" : "ranks");
    return ranks_test(&ranks->ranks, operation, is_done);
}

convoy_status convoy_ranks_wait(convoy_ranks *ranks, convoy_operation *operation) {
    if (!ranks || !operation) return fail_null(ranks ? "operation" : "ranks");
    return ranks_wait(&ranks->ranks, operation);
}

/* ---- Plans ---- */

static convoy_status prepare_plans(const convoy_context *context, const convoy_problem *const *problems,
                                   size_t count, const convoy_plan_options *options, convoy_plan **plans,
                                   struct query *queries) {
    convoy_plan_options own;
    const convoy_status of_options = options_read(options, &own);
    if (of_options != CONVOY_OK) return of_options;
    for (size_t i = 0; i < count; i++) {
        plans[i] = memory_allocate(1, sizeof **plans);
        const convoy_status status = plans[i]
                                         ? handle_prepare(context, problems[i], &own, plans[i], &queries[i])
                                         : CONVOY_OUT_OF_MEMORY;
        if (status != CONVOY_OK) return FAIL(status, "problems[%zu]: %s", i, error_text());
    }
    return CONVOY_OK;
}

convoy_status convoy_ranks_plan(convoy_ranks *ranks, const char *name, const convoy_problem *const *problems,
                                size_t count, const convoy_plan_options *options, convoy_plan **plans) {
    for (size_t i = 0; i < count && plans; i++) plans[i] = NULL;
    convoy_status status = check_name(ranks, name);
    if (status != CONVOY_OK) return status;
    if (count > 0 && (!plans || !problems))
        return ranks_forfeit(&ranks->ranks, name, fail_null(plans ? "problems" : "plans"));

    convoy_context *context = ranks->context;
    struct query *queries = memory_allocate(count, sizeof *queries);
    struct choice **choices = memory_allocate(count, sizeof *choices);
    status = queries && choices ? prepare_plans(context, problems, count, options, plans, queries)
                                : CONVOY_OUT_OF_MEMORY;
    status = status == CONVOY_OK
                 ? ranks_choose(&ranks->ranks, name, &context->finder, queries, count, choices)
                 : ranks_forfeit(&ranks->ranks, name, status);
    for (size_t i = 0; i < count && choices; i++) {
        if (status == CONVOY_OK) {
            (void)handle_open(context, &queries[i], choices[i], plans[i]);
            continue;
        }
        choice_release(choices[i]);
        memory_free(plans[i]);
        plans[i] = NULL;
    }
    memory_free(queries);
    memory_free(choices);
    return status;
}

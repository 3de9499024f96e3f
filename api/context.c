/* Contexts: their life and their counters. */
#include "api/argument.h"
#include "api/handles.h"
#include "base/memory.h"

convoy_status convoy_context_create(const convoy_context_options *options, convoy_context **context) {
    if (!context) return fail_null("context");
    *context = NULL;
    convoy_context_options own;
    convoy_status status = sized_read_options(options, &own, SIZES_OF(own));
    if (status != CONVOY_OK) return status;

    convoy_context *made = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    atomic_init(&made->references, 1);
    status = context_open(&own, &made->context);
    if (status != CONVOY_OK) {
        memory_free(made);
        return status;
    }
    status = finder_open(&made->context, &own, &made->finder);
    if (status == CONVOY_OK) status = command_log_open(own.log_commands, &made->context.log, &made->commands);
    if (status == CONVOY_OK)
        *context = made;
    else
        convoy_context_destroy(made);
    return status;
}

void convoy_context_destroy(convoy_context *context) {
    if (!context || atomic_fetch_sub_explicit(&context->references, 1, memory_order_acq_rel) != 1) return;
    command_log_close(&context->commands);
    finder_close(&context->finder);
    context_close(&context->context);
    memory_free(context);
}

const char *convoy_context_device(const convoy_context *context) {
    return context ? context->context.device.name : "";
}

int32_t convoy_context_find_mode(const convoy_context *context) {
    return context ? (int32_t)context->finder.settings.mode : 0;
}

convoy_status convoy_context_counters(const convoy_context *context, convoy_counters *counters) {
    if (!context) return fail_null("context");
    const struct counters *own = context->context.counters;
    const convoy_counters result = {.searches = own->searches,
                                    .timed = own->timed,
                                    .compiles = own->compiles,
                                    .db_hits = own->db_hits,
                                    .plan_cache_hits = own->plan_cache_hits,
                                    .neighbour_hits = own->neighbour_hits};
    return sized_write("counters", counters, &result, SIZES_OF(result));
}

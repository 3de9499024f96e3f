/* Convoy as an implementation. It uses the public API alone, as a framework would. */
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"
#include "bench/implementation.h"
#include "context/library.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(version) X(last_error) X(context_create) X(context_destroy) X(plan_create) X(plan_destroy) \
    X(plan_candidate) X(plan_workspace_size) X(plan_packed_filter_size) X(plan_pack_filter) X(plan_run)
/* clang-format on */

#define MEMBER(name) __typeof__(convoy_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define OWN(name) convoy_##name,
#define SYMBOL(name) "convoy_" #name ","

/* Of this build or another. */
struct api {
    FUNCTIONS(MEMBER)
};

struct build {
    struct implementation implementation;
    struct api api;
    convoy_context *context;
};

struct planned {
    struct runner runner;
    const struct api *api;
    convoy_plan *plan;
    convoy_args args;
};

/* Another build keeps its errors to itself. */
static convoy_status relay(const struct api *api, convoy_status status) {
    return status == CONVOY_OK ? status : FAIL(status, "%s", api->last_error());
}

static convoy_status run(struct runner *runner) {
    const struct planned *planned = (const struct planned *)runner;
    return relay(planned->api, planned->api->plan_run(planned->plan, &planned->args));
}

static void release(struct runner *runner) {
    const struct planned *planned = (const struct planned *)runner;
    planned->api->plan_destroy(planned->plan);
}

static convoy_status pack_filter(struct planned *planned) {
    const struct api *api = planned->api;
    void *packed = NULL;
    const convoy_status status =
        runner_allocate(&planned->runner, api->plan_packed_filter_size(planned->plan), &packed);
    if (status != CONVOY_OK) return status;
    planned->args.w = NULL;
    planned->args.packed_w = packed;
    return relay(api, api->plan_pack_filter(planned->plan, planned->runner.task->tensors.w, packed, NULL));
}

static convoy_status prepare(struct runner *runner, int way) {
    (void)way;
    const struct build *build = (const struct build *)runner->implementation;
    const struct task *task = runner->task;
    struct planned *planned = (struct planned *)runner;
    const struct api *api = planned->api = &build->api;
    const convoy_plan_options options = {
        .size = sizeof options,
        .constant_filter = !task->time_packing && task->layer.pass != CONVOY_BACKWARD_FILTER,
        .allow_tf32 = task->allow_tf32 ? CONVOY_ON : CONVOY_OFF,
    };
    convoy_candidate chosen = {.size = sizeof chosen};
    convoy_status status = api->plan_create(build->context, &task->layer, &options, &planned->plan);
    if (status == CONVOY_OK) status = api->plan_candidate(planned->plan, 0, &chosen);
    if (status != CONVOY_OK) return relay(api, status);

    (void)snprintf(runner->outcome.method, sizeof runner->outcome.method, "%s%s%s", chosen.solver,
                   *chosen.configuration ? " " : "", chosen.configuration);
    planned->args = task->tensors;
    planned->args.workspace_size = runner->outcome.workspace_size = api->plan_workspace_size(planned->plan);
    status = runner_allocate(runner, planned->args.workspace_size, &planned->args.workspace);
    return status == CONVOY_OK && options.constant_filter ? pack_filter(planned) : status;
}

static void close_build(struct implementation *implementation) {
    struct build *build = (struct build *)implementation;
    build->api.context_destroy(build->context);
}

convoy_status implementation_open_convoy(const char *file, const convoy_context_options *options,
                                         struct implementation **implementation) {
    struct api api = {FUNCTIONS(OWN)};
    struct library library;
    if (file && !(library_open_file(&library, file) && library_bind(&library, FUNCTIONS(SYMBOL), &api)))
        return FAIL(CONVOY_INVALID, "the other build cannot be used: %s", library.text);

    struct build *build = memory_allocate(1, sizeof *build);
    if (!build) return CONVOY_OUT_OF_MEMORY;
    *build = (struct build){{prepare, run, .release = release, .close = close_build,
                             .runner_size = sizeof(struct planned), .ways = 1, .keeps_the_promise = true,
                             .name = file ? "other build" : "Convoy"},
                            .api = api};
    *implementation = &build->implementation;
    (void)snprintf(build->implementation.version, sizeof build->implementation.version, "%s", api.version());
    return relay(&api, api.context_create(options, &build->context));
}

convoy_context *implementation_convoy_context(const struct implementation *convoy) {
    return ((const struct build *)convoy)->context;
}

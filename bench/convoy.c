/* Convoy as an implementation. It uses the public API alone, as a framework would. */
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"
#include "bench/implementation.h"
#include "context/gpu/library.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(version) X(last_error) X(context_create) X(context_destroy) X(plan_create) X(plan_destroy) \
    X(plan_candidate) X(plan_workspace_size) X(plan_packed_filter_size) X(plan_pack_filter) X(plan_run)
/* clang-format on */

#define MEMBER(name) __typeof__(convoy_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define OWN(name) convoy_##name,
#define SYMBOL(name) {"convoy_" #name, offsetof(struct api, name)},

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
    const struct task *task;
    convoy_plan *plan;
    convoy_args args;
    void *packed_w;
};

/* Another build keeps its errors to itself. */
static convoy_status relay(const struct api *api, convoy_status status) {
    return status == CONVOY_OK ? status : FAIL(status, "%s", api->last_error());
}

static convoy_status run(struct runner *runner) {
    const struct planned *planned = (const struct planned *)runner;
    return relay(planned->api, planned->api->plan_run(planned->plan, &planned->args));
}

static void destroy(struct runner *runner) {
    struct planned *planned = (struct planned *)runner;
    task_release(planned->task, planned->packed_w);
    task_release(planned->task, planned->args.workspace);
    planned->api->plan_destroy(planned->plan);
    memory_free(planned);
}

static convoy_status pack_filter(struct planned *planned) {
    const convoy_status status = task_allocate(
        planned->task, planned->api->plan_packed_filter_size(planned->plan), &planned->packed_w);
    if (status != CONVOY_OK) return status;
    const void *w = planned->args.w;
    planned->args.w = NULL;
    planned->args.packed_w = planned->packed_w;
    return relay(planned->api, planned->api->plan_pack_filter(planned->plan, w, planned->packed_w, NULL));
}

static convoy_status plan(convoy_context *context, const struct task *task, struct planned *planned) {
    const struct api *api = planned->api;
    const convoy_plan_options options = {
        .size = sizeof options,
        .constant_filter = !task->time_packing && task->layer.pass != CONVOY_BACKWARD_FILTER,
        .allow_tf32 = task->allow_tf32 ? CONVOY_ON : CONVOY_OFF,
    };
    convoy_candidate chosen = {.size = sizeof chosen};
    convoy_status status = api->plan_create(context, &task->layer, &options, &planned->plan);
    if (status == CONVOY_OK) status = api->plan_candidate(planned->plan, 0, &chosen);
    if (status != CONVOY_OK) return relay(api, status);

    (void)snprintf(planned->runner.method, sizeof planned->runner.method, "%s%s%s", chosen.solver,
                   *chosen.configuration ? " " : "", chosen.configuration);
    planned->runner.workspace_size = api->plan_workspace_size(planned->plan);
    planned->args = task->tensors;
    planned->args.workspace_size = planned->runner.workspace_size;
    status = task_allocate(task, planned->args.workspace_size, &planned->args.workspace);
    return status == CONVOY_OK && options.constant_filter ? pack_filter(planned) : status;
}

static convoy_status prepare(struct implementation *implementation, const struct task *task, int way,
                             struct runner **runner) {
    (void)way;
    const struct build *build = (const struct build *)implementation;
    struct planned *planned = memory_allocate(1, sizeof *planned);
    if (!planned) return CONVOY_OUT_OF_MEMORY;
    planned->runner = (struct runner){.run = run, .destroy = destroy};
    planned->api = &build->api;
    planned->task = task;
    const convoy_status status = plan(build->context, task, planned);
    if (status == CONVOY_OK)
        *runner = &planned->runner;
    else
        destroy(&planned->runner);
    return status;
}

static void close_build(struct implementation *implementation) {
    struct build *build = (struct build *)implementation;
    build->api.context_destroy(build->context);
    memory_free(build);
}

static convoy_status open_build(struct api api, const char *name, const convoy_context_options *options,
                                struct implementation **implementation) {
    struct build *build = memory_allocate(1, sizeof *build);
    if (!build) return CONVOY_OUT_OF_MEMORY;
    build->api = api;
    build->implementation = (struct implementation){
        .prepare = prepare, .close = close_build, .ways = 1, .keeps_the_promise = true, .name = name};
    (void)snprintf(build->implementation.version, sizeof build->implementation.version, "%s", api.version());
    const convoy_status status = relay(&api, api.context_create(options, &build->context));
    if (status == CONVOY_OK)
        *implementation = &build->implementation;
    else
        close_build(&build->implementation);
    return status;
}

convoy_status implementation_open_convoy(const convoy_context_options *options,
                                         struct implementation **implementation) {
    return open_build((struct api){FUNCTIONS(OWN)}, "Convoy", options, implementation);
}

convoy_status implementation_open_build(const char *file, const convoy_context_options *options,
                                        struct implementation **implementation) {
    static const struct symbol symbols[] = {FUNCTIONS(SYMBOL){NULL, 0}};
    struct library library;
    struct api api;
    if (!library_open_file(&library, file) || !library_bind(&library, symbols, &api))
        return FAIL(CONVOY_INVALID, "the other build cannot be used: %s", library.text);
    return open_build(api, "other build", options, implementation);
}

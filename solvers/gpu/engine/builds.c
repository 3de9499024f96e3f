#include "solvers/gpu/engine/builds.h"

#include "solvers/gpu/engine/kernel.h"

static void add_kernel(struct builds *builds, struct kernel *kernel) {
    for (int i = 0; i < builds->count; i++)
        if (kernels_are_alike(builds->items[i], kernel)) return;
    if (!kernel->loaded && builds->count < MAX_BUILDS) builds->items[builds->count++] = kernel;
}

void builds_add(struct builds *builds, const struct plan *plan) {
    for (size_t i = 0; i < plan->child_count; i++) builds_add(builds, plan->children[i]);
    for (int i = 0; plan->kernels && i < plan->kernels->count; i++)
        add_kernel(builds, &plan->kernels->items[i]);
}

struct job {
    const struct builds *builds;
    const struct context *context;
};

static void load_one(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct job *job = data;
    (void)kernel_load(job->builds->items[item], job->context);
}

void builds_load(const struct builds *builds, const struct context *context) {
    struct team team = context_team(context);
    if (team.threads > builds->count) team.threads = builds->count; /* a GPU's host may have hundreds */
    if (builds->count > 1) team_run(&team, builds->count, load_one, &(struct job){builds, context});
}

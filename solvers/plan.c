#include "solvers/plan.h"

#include "base/arithmetic.h"
#include "base/hash.h"
#include "base/memory.h"
#include "solvers/solver.h"

void *plan_create(const struct request *request, size_t bytes, const struct plan_functions *functions,
                  struct plan **result) {
    struct plan *plan = *result = memory_allocate(1, bytes);
    if (plan)
        *plan =
            (struct plan){functions, *request->problem, bytes, .microkernels = request->context->cpu.kernels};
    return plan;
}

convoy_status plan_add_child(struct plan *plan, struct plan *child) {
    struct plan **children = memory_resize(plan->children, plan->child_count + 1, sizeof(struct plan *));
    if (!children) {
        plan_destroy(child);
        return CONVOY_OUT_OF_MEMORY;
    }
    plan->children = children;
    plan->children[plan->child_count++] = child;
    plan->bytes += child->bytes + sizeof(struct plan *);
    return CONVOY_OK;
}

convoy_status plan_add_part(struct plan *plan, const struct request *request, const struct problem *part,
                            bool principal) {
    struct plan *child = NULL;
    const convoy_status status = plan_child(request, part, principal, request->workspace_limit, &child);
    if (status != CONVOY_OK) return status;
    plan->scratch_size = (size_t)max64((int64_t)plan->scratch_size, (int64_t)plan_workspace_size(child));
    return plan_add_child(plan, child);
}

convoy_status plan_load(struct plan *plan, const struct context *context) {
    for (size_t i = 0; i < plan->child_count; i++) {
        const convoy_status status = plan_load(plan->children[i], context);
        if (status != CONVOY_OK) return status;
    }
    return plan->functions->load ? plan->functions->load(plan, context) : CONVOY_OK;
}

void plan_destroy(struct plan *plan) {
    if (!plan) return;
    if (plan->functions->unload) plan->functions->unload(plan);
    for (size_t i = 0; i < plan->child_count; i++) plan_destroy(plan->children[i]);
    memory_free(plan->children);
    memory_free(plan);
}

uint64_t plan_packed_id(const struct problem *problem, const char *format, int64_t parameter) {
    const int64_t facts[] = {parameter,
                             problem->types[TENSOR_W],
                             problem->groups,
                             problem->out_channels,
                             problem->in_channels,
                             problem->axes[DEPTH].taps,
                             problem->axes[HEIGHT].taps,
                             problem->axes[WIDTH].taps};
    uint64_t id = hash_text(HASH_START, format);
    for (size_t i = 0; i < COUNT_OF(facts); i++) id = hash_integer(id, facts[i]);
    return id | 1; /* 0 means "no id" */
}

void plan_share_packing(struct plan *plan) {
    plan->packed_size = plan->children[0]->packed_size;
    plan->packed_id = plan->children[0]->packed_id;
    plan->pack_seconds = plan->children[0]->pack_seconds;
}

void plan_pack_as_child(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    plan->children[0]->functions->pack(plan->children[0], w, packed, team);
}

static bool packs_on_every_run(const struct plan *plan) {
    return plan->functions->pack && plan->packed_size > 0 && !plan->problem.constant_filter;
}

static size_t packing_room(const struct plan *plan) {
    return packs_on_every_run(plan) ? (size_t)round_up((int64_t)plan->packed_size, CACHE_LINE) : 0;
}

size_t plan_workspace_size(const struct plan *plan) { return packing_room(plan) + plan->scratch_size; }

double plan_seconds(const struct plan *plan) {
    return plan->run_seconds + (packs_on_every_run(plan) ? plan->pack_seconds : 0);
}

void plan_run(const struct plan *plan, const struct operands *operands) {
    struct operands ready = *operands;
    if (plan->most_threads > 0 && ready.team.threads > plan->most_threads)
        ready.team.threads = plan->most_threads;
    if (packs_on_every_run(plan)) {
        plan->functions->pack(plan, operands->w, operands->workspace, &operands->team);
        ready.w = operands->workspace;
        ready.workspace = (char *)operands->workspace + packing_room(plan);
    }
    plan->functions->run(plan, &ready);
}

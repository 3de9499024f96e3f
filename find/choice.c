#include "find/choice.h"

#include <stdio.h>

#include "base/memory.h"
#include "find/refusal.h"

const struct name origin_names[] = {
    {"searched", CONVOY_ORIGIN_SEARCHED},   {"user-db", CONVOY_ORIGIN_USER_DB},
    {"system-db", CONVOY_ORIGIN_SYSTEM_DB}, {"estimated", CONVOY_ORIGIN_ESTIMATED},
    {"neighbour", CONVOY_ORIGIN_NEIGHBOUR}, {NULL, 0}};

struct standing standing_of(const struct candidate *candidate) {
    struct standing standing = {.seconds = candidate->seconds,
                                .workspace_size = plan_workspace_size(candidate->plan),
                                .origin = candidate->origin};
    memcpy(standing.solver, candidate->text.solver, sizeof standing.solver);
    memcpy(standing.configuration, candidate->text.configuration, sizeof standing.configuration);
    return standing;
}

static void list_refusals(const struct candidates *candidates, struct choice *choice) {
    for (const struct solver *const *solver = solver_table; *solver; solver++) {
        const char *reason = refusal_reason(candidates, *solver);
        if (!reason) continue;
        struct refusal *refusal = &choice->refusals[choice->refusal_count++];
        refusal->solver = *solver;
        (void)snprintf(refusal->reason, sizeof refusal->reason, "%s", reason);
    }
}

convoy_status choice_create(struct candidates *candidates, bool idle, struct choice **choice) {
    struct choice *made = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    atomic_init(&made->references, 1);
    made->ranking = memory_allocate(candidates->count, sizeof *made->ranking);
    made->refusals = memory_allocate(solver_count(), sizeof *made->refusals);
    if (!made->ranking || !made->refusals) {
        choice_release(made);
        return CONVOY_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < candidates->count; i++)
        made->ranking[made->ranking_count++] = standing_of(&candidates->items[i]);
    list_refusals(candidates, made);
    made->idle = idle;
    made->plan = candidates->items[0].plan;
    candidates->items[0].plan = NULL;
    *choice = made;
    return CONVOY_OK;
}

struct choice *choice_retain(struct choice *choice) {
    atomic_fetch_add_explicit(&choice->references, 1, memory_order_relaxed);
    return choice;
}

void choice_release(struct choice *choice) {
    if (!choice || atomic_fetch_sub_explicit(&choice->references, 1, memory_order_acq_rel) != 1) return;
    plan_destroy(choice->plan);
    memory_free(choice->ranking);
    memory_free(choice->refusals);
    memory_free(choice);
}

size_t choice_bytes(const struct choice *choice) {
    return sizeof *choice + plan_bytes(choice->plan) + choice->ranking_count * sizeof *choice->ranking +
           solver_count() * sizeof *choice->refusals;
}

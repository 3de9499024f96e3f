#include "find/choice.h"

#include <stdio.h>

#include "base/memory.h"
#include "find/candidates/refusal.h"

const struct name origin_names[] = {
    {"searched", CONVOY_ORIGIN_SEARCHED},   {"user-db", CONVOY_ORIGIN_USER_DB},
    {"system-db", CONVOY_ORIGIN_SYSTEM_DB}, {"estimated", CONVOY_ORIGIN_ESTIMATED},
    {"neighbour", CONVOY_ORIGIN_NEIGHBOUR}, {NULL, 0}};

/* Marks the candidate's solvers in `ranked`, by row of the table. */
static void rank(struct choice *choice, struct candidate_time time, bool *ranked) {
    struct candidate *candidate = time.candidate;
    struct ranked_candidate *entry = &choice->ranking[choice->ranking_count++];
    *entry = (struct ranked_candidate){.seconds = time.seconds,
                                       .estimate = candidate->estimate,
                                       .workspace_size = plan_workspace_size(candidate->plan),
                                       .origin = time.origin};
    memcpy(entry->solver, candidate->text.solver, sizeof entry->solver);
    memcpy(entry->configuration, candidate->text.configuration, sizeof entry->configuration);
    for (int i = 0; i < candidate->recipe.count; i++)
        ranked[solver_index(candidate->recipe.steps[i].solver)] = true;
    if (choice->plan) return;
    choice->plan = candidate->plan;
    choice->recipe = candidate->recipe;
    candidate->plan = NULL;
}

static void fill(struct choice *choice, const struct candidates *candidates, const struct times *times) {
    bool ranked[SOLVER_CAPACITY] = {false};
    for (size_t i = 0; i < times->count; i++)
        if (!is_rejected(times->items[i].candidate)) rank(choice, times->items[i], ranked);
    for (struct candidate *each = first_listed(candidates->all); each; each = first_listed(each->next))
        if (!times_find(times, each))
            rank(choice, (struct candidate_time){each, each->estimate, .origin = CONVOY_ORIGIN_ESTIMATED},
                 ranked);
    for (size_t i = 0; solver_table[i]; i++) {
        if (ranked[i]) continue;
        struct refusal *refusal = &choice->refusals[choice->refusal_count++];
        refusal->solver = solver_table[i];
        (void)snprintf(refusal->reason, sizeof refusal->reason, "%s",
                       refusal_reason(candidates, refusal->solver));
    }
}

convoy_status choice_create(const struct candidates *candidates, const struct times *times, bool idle,
                            struct choice **choice) {
    const size_t ranking_bytes = candidates->count * sizeof(struct ranked_candidate);
    struct choice *made =
        memory_allocate(1, sizeof *made + ranking_bytes + solver_count() * sizeof(struct refusal));
    if (!made) return CONVOY_OUT_OF_MEMORY;
    atomic_init(&made->references, 1);
    made->idle = idle;
    made->refusals = (struct refusal *)(made->ranking + candidates->count);
    fill(made, candidates, times);
    *choice = made;
    return CONVOY_OK;
}

bool choice_is_from_records(const struct choice *choice) {
    for (size_t i = 0; i < choice->ranking_count; i++)
        if (choice->ranking[i].origin == CONVOY_ORIGIN_SEARCHED) return false;
    return choice->ranking->origin != CONVOY_ORIGIN_ESTIMATED;
}

struct choice *choice_retain(struct choice *choice) {
    atomic_fetch_add_explicit(&choice->references, 1, memory_order_relaxed);
    return choice;
}

void choice_release(struct choice *choice) {
    if (!choice || atomic_fetch_sub_explicit(&choice->references, 1, memory_order_acq_rel) != 1) return;
    plan_destroy(choice->plan);
    memory_free(choice);
}

size_t choice_bytes(const struct choice *choice) {
    return sizeof *choice + choice->plan->bytes + choice->ranking_count * sizeof *choice->ranking +
           solver_count() * sizeof *choice->refusals;
}

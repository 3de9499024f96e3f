#include "find/candidates/refusal.h"

#include <inttypes.h>

/* ---- One solver ---- */

/* Whether the pin, or without one the filter, asks for the solver. */
static bool is_asked(const struct candidates *candidates, const struct solver *solver) {
    const char *pin = candidates->query->pinned;
    return pin[0] ? pin_mentions(pin, solver) : filter_allows(candidates->filter, solver);
}

static bool may_rewrite(const struct candidates *candidates, const struct solver *solver) {
    const char *pin = candidates->query->pinned;
    return solver->principal_child && (is_asked(candidates, solver) || (pin[0] && !strchr(pin, '(')));
}

/* The objection that is left once rewrites have removed those that they can, such as one to the layout. A
 * rewrite into another pass is left out, since it raises objections of its own. */
static const char *lasting_objection(const struct candidates *candidates, const struct solver *solver) {
    const struct context *context = &candidates->context;
    struct problem problem = candidates->query->problem;
    const char *reason = solver->applicable(context, &problem);
    for (const struct solver *const *row = solver_table; reason && *row != solver; row++) {
        if (!may_rewrite(candidates, *row) || (*row)->applicable(context, &problem)) continue;
        struct problem child;
        if (!recipe_rewrite((struct step){*row, (*row)->configurations}, &problem, &child)) break;
        const char *remaining = child.pass == problem.pass ? solver->applicable(context, &child) : NULL;
        if (!remaining) continue;
        problem = child;
        reason = remaining;
    }
    return reason;
}

const char *refusal_reason(const struct candidates *candidates, const struct solver *solver) {
    if (awaits_request(candidates->filter, candidates->query->pinned, solver))
        return "its results are not held to the bounds on accuracy, so it serves only when it is named";
    if (!is_asked(candidates, solver))
        return candidates->query->pinned[0] ? "another solver is pinned" : candidates->filter->reason;
    const char *rejection = candidates->rejections[solver_index(solver)];
    if (rejection) return rejection;
    const char *reason = lasting_objection(candidates, solver);
    if (reason) return reason;
    return solver->principal_child ? "no solver takes the problem that it makes"
                                   : "applies only without the pinned rewrite";
}

/* ---- All of them ---- */

/* The one that takes the most problems, or null. */
static const struct solver *last_resort(void) {
    const struct solver *const *row = solver_table;
    while (*row && !((*row)->traits & TRAIT_LAST_RESORT)) row++;
    return *row;
}

/* Null for a solver whose reason would tell the caller nothing. */
static const char *telling_reason(const struct candidates *candidates, const struct solver *solver) {
    const bool is_bystander = solver->principal_child && !candidates->query->pinned[0];
    return is_asked(candidates, solver) && !is_bystander ? refusal_reason(candidates, solver) : NULL;
}

/* Adds each distinct reason to the error text, under the first solver that gives it. */
static void append_reasons(const struct candidates *candidates) {
    const char *reasons[SOLVER_CAPACITY] = {NULL};
    for (size_t i = 0; solver_table[i]; i++) reasons[i] = telling_reason(candidates, solver_table[i]);
    for (size_t i = 0; solver_table[i]; i++) {
        if (!reasons[i]) continue;
        size_t others = 0;
        for (size_t later = i + 1; solver_table[later]; later++)
            if (reasons[later] && strcmp(reasons[later], reasons[i]) == 0) {
                reasons[later] = NULL;
                others++;
            }
        error_set("%s; %s", error_text(), solver_table[i]->name);
        if (others > 0) error_set("%s and %zu more", error_text(), others);
        error_set("%s: %s", error_text(), reasons[i]);
    }
}

convoy_status refusal_fail(const struct candidates *candidates) {
    const struct query *query = candidates->query;
    const struct solver *general = last_resort();
    if (query->pinned[0])
        error_set("options.solver is \"%s\", which cannot take this problem", query->pinned);
    else if (query->packed_id)
        return FAIL(CONVOY_UNSUPPORTED,
                    "options.packed_filter_id is %#" PRIx64 ", which is the id of another layer, or of a "
                    "solver that the flags, the solver filter or the workspace limit rule out",
                    query->packed_id);
    else if (general && !is_asked(candidates, general))
        error_set("%s leaves no solver that takes this problem", candidates->filter->source);
    else
        error_set("no solver takes this problem");
    append_reasons(candidates);
    return CONVOY_UNSUPPORTED;
}

void refusal_warn_of_workspace(const struct candidates *candidates, const struct times *times) {
    const struct candidate *chosen =
        times_best(times) ? times_best(times)->candidate : first_listed(candidates->all);
    atomic_bool *warned = &candidates->warned[solver_index(chosen->recipe.steps[0].solver)];
    if (!is_slow_last_resort(chosen) || *warned) return;

    struct query unlimited = *candidates->query;
    unlimited.workspace_limit = MAX_WORKSPACE_LIMIT;
    struct candidates freer = {&unlimited, candidates->filter, candidates->warned,
                               .context = candidates->context};
    const convoy_status status = candidates_list(&freer, candidates->context.flags, false);
    const struct candidate *best = status == CONVOY_OK ? first_listed(freer.all) : NULL;
    if (best && !is_last_resort(best) &&
        plan_workspace_size(best->plan) > candidates->query->workspace_limit &&
        !atomic_exchange(warned, true))
        log_message(
            &candidates->context.log, CONVOY_LOG_WARNING,
            "the workspace limit leaves a large layer only %s, which is slow; a higher limit allows %s",
            chosen->text.solver, best->text.solver);
    candidates_free(&freer);
}

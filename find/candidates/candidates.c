#include "find/candidates/candidates.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "solvers/gpu/engine/builds.h"

static void note_rejection(struct candidates *candidates, const struct recipe *recipe, const char *reason) {
    for (int i = 0; i < recipe->count; i++)
        candidates->rejections[solver_index(recipe->steps[i].solver)] = reason;
}

static bool goes_before(const struct candidate *a, const struct candidate *b) {
    return is_last_resort(a) != is_last_resort(b) ? is_last_resort(b) : a->estimate < b->estimate;
}

/* It goes behind its equals, so that the table's order breaks ties alike on every machine. */
static convoy_status insert(struct candidates *candidates, const struct recipe *recipe, struct plan *plan) {
    struct candidate *candidate = memory_allocate(1, sizeof *candidate), **place = &candidates->all;
    if (!candidate) {
        plan_destroy(plan);
        return CONVOY_OUT_OF_MEMORY;
    }
    *candidate = (struct candidate){*recipe, recipe_to_text(recipe), recipe_traits(recipe), plan,
                                    .estimate = plan_seconds(plan)};
    while (*place && !goes_before(candidate, *place)) place = &(*place)->next;
    candidate->next = *place;
    *place = candidate;
    candidates->count++;
    return CONVOY_OK;
}

/* A pin outranks the context's filter, as every option of a plan outranks the context's. */
static bool is_wanted(const struct candidates *candidates, const struct recipe *recipe) {
    const struct filter *filter = candidates->filter;
    const char *pin = candidates->query->pinned;
    for (const struct step *step = recipe->steps; step < recipe->steps + recipe->count; step++)
        if (pin[0] ? awaits_request(filter, pin, step->solver) : !filter_allows(filter, step->solver))
            return false;
    return !pin[0] || pin_matches(pin, recipe);
}

/* Adds the recipe's candidate, unless it is unwanted or declines. */
static convoy_status add(struct candidates *candidates, const struct recipe *recipe,
                         const struct context *context) {
    if (!is_wanted(candidates, recipe)) return CONVOY_OK;
    const struct query *query = candidates->query;
    struct plan *plan = NULL;
    const char *reason = NULL;
    const convoy_status status =
        recipe_plan(recipe, context, &query->problem, query->workspace_limit, &plan, &reason);
    if (status == CONVOY_OK) {
        if (!query->packed_id || plan->packed_id == query->packed_id) return insert(candidates, recipe, plan);
        plan_destroy(plan);
        reason = "packs the filter under another id";
    } else if (status != CONVOY_UNSUPPORTED) {
        return status;
    }
    note_rejection(candidates, recipe, reason);
    return CONVOY_OK;
}

static convoy_status add_any(void *data, const struct recipe *recipe) {
    struct candidates *candidates = data;
    return add(candidates, recipe, &candidates->context);
}

static convoy_status add_ordinary(void *data, const struct recipe *recipe) {
    for (int i = 0; i < recipe->count; i++)
        if (recipe->steps[i].configuration->tuning_only) return CONVOY_OK;
    return add_any(data, recipe);
}

convoy_status candidates_list(struct candidates *candidates, struct flags flags, bool for_tuning) {
    const struct query *query = candidates->query;
    struct context *context = &candidates->context;
    context->flags = flags;
    context->gpu.capturing = query->capturing;
    candidates->for_tuning = for_tuning;
    convoy_status status =
        for_tuning ? CONVOY_OK : recipe_walk(context, &query->problem, add_ordinary, candidates);
    if (status == CONVOY_OK && !candidates->all)
        status = recipe_walk(context, &query->problem, add_any, candidates);

    /* A pinned solver gets the rewrites that it needs, and no more. */
    candidates->most_steps = MAX_STEPS;
    for (const struct candidate *each = candidates->all; each && query->pinned[0]; each = each->next)
        if (each->recipe.count < candidates->most_steps) candidates->most_steps = each->recipe.count;
    for (struct candidate *each = candidates->all; each; each = each->next)
        each->is_listed = each->recipe.count <= candidates->most_steps;
    return status;
}

void candidates_free(struct candidates *candidates) {
    for (struct candidate *each = candidates->all, *next = NULL; each; each = next) {
        next = each->next;
        plan_destroy(each->plan);
        memory_free(each);
    }
}

struct candidate *candidates_named(const struct candidates *candidates, const char *solver,
                                   const char *configuration) {
    for (struct candidate *each = candidates->all; each; each = each->next)
        if (strcmp(each->text.solver, solver) == 0 && strcmp(each->text.configuration, configuration) == 0)
            return each;
    return NULL;
}

struct candidate *candidates_admit(struct candidates *candidates, const struct recipe_text *text,
                                   struct flags flags) {
    struct recipe recipe;
    if (!recipe_from_text(text, &recipe) || recipe.count > candidates->most_steps) return NULL;
    struct candidate *known = candidates_named(candidates, text->solver, text->configuration);
    if (known) return is_rejected(known) ? NULL : known;
    struct context context = candidates->context;
    context.flags = flags;
    candidates->lacked_memory |= add(candidates, &recipe, &context) != CONVOY_OK;
    return candidates_named(candidates, text->solver, text->configuration);
}

double candidates_estimate(const struct candidates *candidates, const struct candidate *candidate,
                           const struct problem *problem) {
    struct plan *plan = NULL;
    const char *reason = NULL;
    if (recipe_plan(&candidate->recipe, &candidates->context, problem, candidates->query->workspace_limit,
                    &plan, &reason) != CONVOY_OK)
        return 0;
    const double seconds = plan_seconds(plan);
    plan_destroy(plan);
    return seconds;
}

void candidates_reject(struct candidates *candidates, struct candidate *candidate, bool is_fault,
                       const char *reason) {
    const struct solver *leaf = candidate->recipe.steps[candidate->recipe.count - 1].solver;
    const bool is_news = is_fault && !atomic_exchange(&candidates->warned[solver_index(leaf)], true);
    log_message(&candidates->context.log, is_news ? CONVOY_LOG_WARNING : CONVOY_LOG_INFO,
                "%s (%s) is left out: %s", candidate->text.solver, candidate->text.configuration, reason);
    (void)snprintf(candidate->rejection, sizeof candidate->rejection, "%s", *reason ? reason : "it failed");
    note_rejection(candidates, &candidate->recipe, candidate->rejection);
}

bool candidates_load(struct candidates *candidates, struct candidate *candidate) {
    if (candidate->is_loaded) return true;
    const double start = clock_seconds();
    struct builds builds = {.count = 0};
    builds_add(&builds, candidate->plan);
    builds_load(&builds, &candidates->context);
    const convoy_status status = plan_load(candidate->plan, &candidates->context);
    candidates->context.counters->loading_nanoseconds += (uint_fast64_t)(1e9 * (clock_seconds() - start));
    candidate->is_loaded = status == CONVOY_OK;
    if (candidate->is_loaded) return true;
    candidates->lacked_memory |= status == CONVOY_OUT_OF_MEMORY;
    /* An optional library that is absent is no fault, and a compiler has given its own warning. */
    candidates_reject(candidates, candidate, status != CONVOY_UNSUPPORTED, error_text());
    return false;
}

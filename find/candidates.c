#include "find/candidates.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "solvers/gpu/engine/builds.h"

convoy_status candidates_open(struct candidates *candidates, const struct finder *finder,
                              const struct query *query) {
    *candidates = (struct candidates){.finder = finder, .query = query, .context = *finder->context};
    candidates->context.gpu.capturing = query->capturing;
    candidates->setbacks = memory_allocate(solver_count(), sizeof *candidates->setbacks);
    return candidates->setbacks ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
}

void candidates_close(struct candidates *candidates) {
    for (size_t i = 0; i < candidates->count; i++) plan_destroy(candidates->items[i].plan);
    memory_free(candidates->items);
    memory_free(candidates->setbacks);
}

static void note_setback(struct candidates *candidates, const struct recipe *recipe, const char *reason) {
    for (int i = 0; i < recipe->count; i++)
        (void)snprintf(candidates->setbacks[solver_index(recipe->steps[i].solver)], REASON_CAPACITY, "%s",
                       reason);
}

static void remove_at(struct candidates *candidates, size_t index) {
    struct candidate *items = candidates->items;
    plan_destroy(items[index].plan);
    memmove(items + index, items + index + 1, (--candidates->count - index) * sizeof *items);
}

static convoy_status append(struct candidates *candidates, const struct recipe *recipe, struct plan *plan) {
    if (candidates->count == candidates->capacity) {
        const size_t capacity = 2 * candidates->capacity + 16;
        struct candidate *items = memory_resize(candidates->items, capacity, sizeof *items);
        if (!items) {
            plan_destroy(plan);
            return CONVOY_OUT_OF_MEMORY;
        }
        candidates->items = items;
        candidates->capacity = capacity;
    }
    candidates->items[candidates->count++] = (struct candidate){.recipe = *recipe,
                                                                .text = recipe_to_text(recipe),
                                                                .plan = plan,
                                                                .seconds = plan_seconds(plan),
                                                                .origin = CONVOY_ORIGIN_ESTIMATED};
    return CONVOY_OK;
}

/* A pin outranks the context's filter, as every option of a plan outranks the context's. */
static bool is_wanted(const struct candidates *candidates, const struct recipe *recipe) {
    const struct filter *filter = &candidates->finder->filter;
    const char *pin = candidates->query->pinned;
    for (const struct step *step = recipe->steps; step < recipe->steps + recipe->count; step++)
        if (pin[0] ? awaits_request(filter, pin, step->solver) : !filter_allows(filter, step->solver))
            return false;
    return !pin[0] || pin_matches(pin, recipe);
}

/* Appends the recipe's candidate, unless it is unwanted or declines. */
static convoy_status offer(struct candidates *candidates, const struct recipe *recipe,
                           const struct context *context) {
    if (!is_wanted(candidates, recipe)) return CONVOY_OK;
    const struct query *query = candidates->query;
    struct plan *plan = NULL;
    const char *reason = NULL;
    const convoy_status status =
        recipe_plan(recipe, context, &query->problem, query->workspace_limit, &plan, &reason);
    if (status == CONVOY_OK) {
        if (!query->packed_id || plan->packed_id == query->packed_id) return append(candidates, recipe, plan);
        plan_destroy(plan);
        reason = "packs the filter under another id";
    } else if (status != CONVOY_UNSUPPORTED) {
        return status;
    }
    note_setback(candidates, recipe, reason);
    return CONVOY_OK;
}

static convoy_status offer_any(void *data, const struct recipe *recipe) {
    struct candidates *candidates = data;
    return offer(candidates, recipe, &candidates->context);
}

static convoy_status offer_ordinary(void *data, const struct recipe *recipe) {
    for (int i = 0; i < recipe->count; i++)
        if (recipe->steps[i].configuration->tuning_only) return CONVOY_OK;
    return offer_any(data, recipe);
}

/* A pinned solver gets the rewrites that it needs, and no more. */
static void keep_shortest_trees(struct candidates *candidates) {
    int shortest = MAX_STEPS;
    for (size_t i = 0; i < candidates->count; i++)
        if (candidates->items[i].recipe.count < shortest) shortest = candidates->items[i].recipe.count;
    for (size_t i = candidates->count; i-- > 0;)
        if (candidates->items[i].recipe.count > shortest) remove_at(candidates, i);
}

convoy_status candidates_list(struct candidates *candidates, struct flags flags) {
    const struct context *context = &candidates->context;
    const struct problem *problem = &candidates->query->problem;
    candidates->context.flags = flags;
    while (candidates->count > 0) remove_at(candidates, candidates->count - 1);
    convoy_status status =
        candidates->for_tuning ? CONVOY_OK : recipe_walk(context, problem, offer_ordinary, candidates);
    if (status == CONVOY_OK && candidates->count == 0)
        status = recipe_walk(context, problem, offer_any, candidates);
    if (candidates->query->pinned[0]) keep_shortest_trees(candidates);
    candidates_rank(candidates);
    return status;
}

static bool same_recipe(const struct recipe *a, const struct recipe *b) {
    return a->count == b->count && memcmp(a->steps, b->steps, (size_t)a->count * sizeof *a->steps) == 0;
}

size_t candidates_index(const struct candidates *candidates, const struct recipe *recipe) {
    size_t index = 0;
    while (index < candidates->count && !same_recipe(&candidates->items[index].recipe, recipe)) index++;
    return index;
}

convoy_status candidates_admit(struct candidates *candidates, const struct recipe *recipe, struct flags flags,
                               struct candidate **candidate) {
    const size_t index = candidates_index(candidates, recipe);
    const bool outgrows_pin = candidates->query->pinned[0] && candidates->count > 0 &&
                              recipe->count > candidates->items[0].recipe.count;
    convoy_status status = CONVOY_OK;
    if (index == candidates->count && !outgrows_pin) {
        struct context context = candidates->context;
        context.flags = flags;
        status = offer(candidates, recipe, &context);
    }
    *candidate = index < candidates->count ? &candidates->items[index] : NULL;
    return status;
}

static bool ranks_before(const struct candidate *a, const struct candidate *b) {
    if (is_last_resort(a) != is_last_resort(b)) return is_last_resort(b);
    if (is_measured(a) != is_measured(b)) return is_measured(a);
    return a->seconds < b->seconds;
}

/* The sort is stable, so that the table's order breaks ties alike on every machine. */
void candidates_rank(struct candidates *candidates) {
    struct candidate *items = candidates->items;
    for (size_t i = 1; i < candidates->count; i++) {
        const struct candidate moved = items[i];
        size_t place = i;
        for (; place > 0 && ranks_before(&moved, &items[place - 1]); place--) items[place] = items[place - 1];
        items[place] = moved;
    }
}

void candidates_drop(struct candidates *candidates, size_t index, bool is_fault, const char *reason) {
    const struct candidate *candidate = &candidates->items[index];
    const struct solver *leaf = candidate->recipe.steps[candidate->recipe.count - 1].solver;
    const bool is_news = is_fault && !atomic_exchange(&candidates->finder->warned[solver_index(leaf)], true);
    log_message(&candidates->context.log, is_news ? CONVOY_LOG_WARNING : CONVOY_LOG_INFO,
                "%s (%s) is left out: %s", candidate->text.solver, candidate->text.configuration, reason);
    note_setback(candidates, &candidate->recipe, reason);
    remove_at(candidates, index);
}

static void count_loading(const struct candidates *candidates, double start) {
    candidates->context.counters->loading_nanoseconds += (uint_fast64_t)(1e9 * (clock_seconds() - start));
}

bool candidates_load_racers(struct candidates *candidates) {
    const double start = clock_seconds();
    struct builds builds = {.count = 0};
    for (size_t i = 0; i < candidates->count; i++)
        if (candidates->items[i].races) builds_add(&builds, candidates->items[i].plan);
    builds_load(&builds, &candidates->context);
    count_loading(candidates, start);
    for (size_t i = 0; i < candidates->count; i++)
        if (candidates->items[i].races && !candidates_load(candidates, i)) return false;
    return true;
}

bool candidates_load(struct candidates *candidates, size_t index) {
    struct candidate *candidate = &candidates->items[index];
    if (candidate->loaded) return true;
    const double start = clock_seconds();
    struct builds builds = {.count = 0};
    builds_add(&builds, candidate->plan);
    builds_load(&builds, &candidates->context);
    const convoy_status status = plan_load(candidate->plan, &candidates->context);
    count_loading(candidates, start);
    candidate->loaded = status == CONVOY_OK;
    if (candidate->loaded) return true;
    candidates->lacked_memory |= status == CONVOY_OUT_OF_MEMORY;
    /* An optional library that is absent is no fault, and a compiler has given its own warning. */
    candidates_drop(candidates, index, status != CONVOY_UNSUPPORTED, error_text());
    return false;
}

#include "solvers/recipe.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/text/append.h"
#include "problem/view.h"

const char lack_of_workspace[] = "needs more workspace than the limit allows";
const char sums_too_long[] = "its sums would be too long to be accurate";

struct recipe_text recipe_to_text(const struct recipe *recipe) {
    struct recipe_text text = {"", "", ""};
    for (int i = 0; i < recipe->count; i++) {
        const struct step *step = &recipe->steps[i];
        APPEND(text.solver, "%s%s", i ? "(" : "", step->solver->name);
        APPEND(text.configuration, "%s%s", i ? "/" : "", step->configuration->name);
        APPEND(text.revision, "%s%d", i ? "/" : "", step->solver->revision);
    }
    for (int i = 1; i < recipe->count; i++) APPEND(text.solver, ")");
    return text;
}

/* Copies the text up to the first of `separators`, and moves past that. */
static void take(const char **text, const char *separators, char part[RECIPE_TEXT_CAPACITY]) {
    const size_t length = strcspn(*text, separators);
    (void)snprintf(part, RECIPE_TEXT_CAPACITY, "%.*s", (int)length, *text);
    *text += length + ((*text)[length] != '\0');
}

/* Each step comes later in the table than the one before, so no rewrite occurs twice or in two orders.
 * Rewrites count on that: they need not take each other's child problems in any other order. */
static bool may_follow(const struct recipe *recipe, const struct solver *solver) {
    if (solver->principal_child && recipe->count == MAX_STEPS - 1) return false;
    if (recipe->count == 0) return true;
    const struct solver *last = recipe->steps[recipe->count - 1].solver;
    const struct solver *const *row = solver_table;
    while (*row != solver && *row != last) row++;
    return *row != solver && !(solver->traits & TRAIT_LAST_RESORT);
}

bool recipe_from_text(const struct recipe_text *text, struct recipe *recipe) {
    const char *solvers = text->solver;
    const char *configurations = text->configuration;
    for (*recipe = (struct recipe){0}; recipe->count < MAX_STEPS;) {
        struct step *step = &recipe->steps[recipe->count];
        char name[RECIPE_TEXT_CAPACITY];
        take(&solvers, "()", name);
        step->solver = solver_named(name);
        if (!step->solver || !may_follow(recipe, step->solver)) return false;
        recipe->count++;
        take(&configurations, "/", name);
        step->configuration = configuration_named(step->solver, name);
        if (!step->configuration) return false;
        if (step->solver->principal_child) continue;

        const struct recipe_text again = recipe_to_text(recipe);
        return strcmp(again.solver, text->solver) == 0 && strcmp(again.revision, text->revision) == 0 &&
               strcmp(again.configuration, text->configuration) == 0;
    }
    return false;
}

unsigned recipe_traits(const struct recipe *recipe) {
    unsigned traits = 0;
    for (int i = 0; i < recipe->count; i++) traits |= recipe->steps[i].solver->traits;
    return traits;
}

/* `request` has all but the configuration and the later steps. */
static convoy_status plan_steps(const struct step *steps, struct request request, struct plan **plan) {
    const char *reason = steps->solver->applicable(request.context, request.problem);
    if (reason) return decline(&request, reason);
    request.configuration = steps->configuration;
    request.later_steps = steps + 1;
    struct plan *made = NULL;
    convoy_status status = steps->solver->plan(&request, &made);
    if (status == CONVOY_OK && plan_workspace_size(made) > request.workspace_limit)
        status = decline(&request, lack_of_workspace);
    if (status != CONVOY_OK) {
        plan_destroy(made);
        return status;
    }
    made->error_bound = steps->solver->error_bound;
    for (size_t i = 0; i < made->child_count; i++)
        made->error_bound = fmax(made->error_bound, made->children[i]->error_bound);
    *plan = made;
    return CONVOY_OK;
}

/* How a filter is packed must not depend on the size of the image, as a lack of workspace does. */
static bool may_stand_in(convoy_status status, const struct request *request) {
    return status == CONVOY_UNSUPPORTED &&
           !(request->problem->constant_filter && *request->reason == lack_of_workspace);
}

/* A stand-in has no traits, since the recipe does not name it. */
static convoy_status plan_stand_in(const struct request *request, struct plan **plan) {
    for (const struct solver *const *solver = solver_table; *solver; solver++) {
        if ((*solver)->principal_child || (*solver)->traits) continue;
        for (struct step step = {*solver, (*solver)->configurations}; step.configuration->name;
             step.configuration++) {
            if (step.configuration->tuning_only) continue;
            const convoy_status status = plan_steps(&step, *request, plan);
            if (!may_stand_in(status, request)) return status;
        }
    }
    return decline(request, "no solver takes one of its child problems");
}

convoy_status plan_child(const struct request *parent, const struct problem *child, bool principal,
                         size_t workspace_limit, struct plan **plan) {
    /* A copy in another layout may have far longer strides than the caller's tensor. */
    if (!problem_offsets_fit(child)) return decline(parent, "an offset in a child problem would overflow");
    struct request request = *parent;
    request.problem = child;
    request.workspace_limit = workspace_limit;
    const convoy_status status = plan_steps(parent->later_steps, request, plan);
    return !principal && may_stand_in(status, &request) ? plan_stand_in(&request, plan) : status;
}

static size_t largest_worker_size(const struct plan *plan) {
    size_t size = plan->worker_size;
    for (size_t i = 0; i < plan->child_count; i++)
        size = (size_t)max64((int64_t)size, (int64_t)largest_worker_size(plan->children[i]));
    return size;
}

/* Scratch was fitted to the planning threads. Further workers get theirs after it, as far as the limit
 * allows. */
static void admit_more_workers(struct plan *plan, const struct context *context, size_t workspace_limit) {
    const int planned = context_planning_threads(context);
    const size_t each = largest_worker_size(plan);
    if (context->threads <= planned || each == 0) return;
    const size_t room = (workspace_limit - plan_workspace_size(plan)) / each;
    const size_t more =
        room < (size_t)(context->threads - planned) ? room : (size_t)(context->threads - planned);
    plan->scratch_size += more * each;
    plan->most_threads = planned + (int)more;
}

convoy_status recipe_plan(const struct recipe *recipe, const struct context *context,
                          const struct problem *problem, size_t workspace_limit, struct plan **plan,
                          const char **reason) {
    const struct request request = {
        .context = context, .problem = problem, .workspace_limit = workspace_limit, .reason = reason};
    *plan = NULL;
    const convoy_status status = plan_steps(recipe->steps, request, plan);
    if (status == CONVOY_OK) admit_more_workers(*plan, context, workspace_limit);
    return status;
}

struct walk {
    const struct context *context;
    recipe_visitor visit;
    void *data;
};

bool recipe_rewrite(struct step step, const struct problem *problem, struct problem *child) {
    if (!problem_offsets_fit(problem)) return false;
    step.solver->principal_child(problem, step.configuration, child);
    return true;
}

static convoy_status extend(const struct walk *walk, const struct recipe *prefix,
                            const struct problem *problem) {
    convoy_status status = CONVOY_OK;
    for (const struct solver *const *row = solver_table; *row && status == CONVOY_OK; row++) {
        const struct solver *solver = *row;
        if (!may_follow(prefix, solver) || solver->applicable(walk->context, problem)) continue;
        for (const struct configuration *each = solver->configurations; each->name && status == CONVOY_OK;
             each++) {
            const struct step step = {solver, each};
            struct recipe recipe = *prefix;
            recipe.steps[recipe.count++] = step;
            struct problem child;
            if (!solver->principal_child)
                status = walk->visit(walk->data, &recipe);
            else if (recipe_rewrite(step, problem, &child))
                status = extend(walk, &recipe, &child);
        }
    }
    return status;
}

convoy_status recipe_walk(const struct context *context, const struct problem *problem, recipe_visitor visit,
                          void *data) {
    return extend(&(struct walk){context, visit, data}, &(struct recipe){0}, problem);
}

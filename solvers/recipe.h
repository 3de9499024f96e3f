/* A recipe names a whole candidate: the solvers from the root of its tree down to the one that does the
 * arithmetic, each with a configuration. Recipes are what find ranks, races and stores. */
#ifndef CONVOY_SOLVERS_RECIPE_H
#define CONVOY_SOLVERS_RECIPE_H

#include "db/record.h"
#include "solvers/solver.h"

enum { MAX_STEPS = 5 };

struct recipe {
    int count;
    struct step {
        const struct solver *solver;
        const struct configuration *configuration;
    } steps[MAX_STEPS];
};

struct recipe_text recipe_to_text(const struct recipe *recipe);

/* False if a solver or configuration is unknown, a revision is not the current one, or the solvers are in an
 * order that recipe_walk never gives. */
bool recipe_from_text(const struct recipe_text *text, struct recipe *recipe);

/* The traits of all its solvers. */
unsigned recipe_traits(const struct recipe *recipe);

/* Makes a recipe's plan, not yet loaded. CONVOY_UNSUPPORTED comes with a constant string in `reason` and
 * leaves the error text alone; a plan that would exceed the limit is one such case. */
convoy_status recipe_plan(const struct recipe *recipe, const struct context *context,
                          const struct problem *problem, size_t workspace_limit, struct plan **plan,
                          const char **reason);

/* Gives the principal child of a step that is a rewrite. False if the problem's offsets overflow, as they can
 * in another rewrite's child: no rewrite may compute with those. */
bool recipe_rewrite(struct step step, const struct problem *problem, struct problem *child);

/* Anything but CONVOY_OK stops the walk. */
typedef convoy_status (*recipe_visitor)(void *data, const struct recipe *recipe);

/* Visits every recipe whose solvers all apply, in the table's order and in every configuration, those for
 * tuning included. No rewrite occurs twice in one, and none is put over a solver of last resort. */
convoy_status recipe_walk(const struct context *context, const struct problem *problem, recipe_visitor visit,
                          void *data);

#endif

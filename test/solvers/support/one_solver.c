#include "test/solvers/support/one_solver.h"

struct plan *try_plan(const char *solver, const struct context *context, const struct problem *problem,
                      size_t workspace_limit, const char **reason) {
    const struct solver *found = solver_named(solver);
    const struct recipe recipe = {1, {{found, found->configurations}}};
    struct plan *plan = NULL;
    assert_int_not_equal(recipe_plan(&recipe, context, problem, workspace_limit, &plan, reason),
                         CONVOY_OUT_OF_MEMORY);
    return plan;
}

void expect_decline(const char *solver, const struct context *context, const struct problem *problem,
                    const char *words) {
    const char *reason = "";
    assert_null(try_plan(solver, context, problem, SIZE_MAX, &reason));
    assert_mentions(reason, words);
}

struct conditions exactly(const char *solver, const struct context *context) {
    return (struct conditions){.data = DATA_SMALL_INTEGERS,
                               .one_nan = true,
                               .only = solver,
                               .no_rewrites = true,
                               .context = context};
}

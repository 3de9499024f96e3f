/* The one table of solvers. Adding a solver takes a file and a row here. */
#include <string.h>

#include "solvers/solver.h"

extern const struct solver cpu_im2col_solver;
extern const struct solver cpu_naive_solver;

const struct solver *const solver_table[] = {
    &cpu_im2col_solver,
    &cpu_naive_solver,
    NULL,
};

const struct configuration default_configuration[] = {{.name = "default"}, {.name = NULL}};

const struct solver *solver_named(const char *name) {
    const struct solver *const *solver = solver_table;
    while (*solver && strcmp((*solver)->name, name) != 0) solver++;
    return *solver;
}

const struct configuration *configuration_named(const struct solver *solver, const char *name) {
    for (const struct configuration *each = solver->configurations; each->name; each++)
        if (strcmp(each->name, name) == 0) return each;
    return NULL;
}

/* The solvers that a caller has named: a context's list of those to keep or leave out, and a plan's pin. */
#ifndef CONVOY_FIND_CANDIDATES_FILTER_H
#define CONVOY_FIND_CANDIDATES_FILTER_H

#include "solvers/recipe.h"

size_t solver_count(void);

/* A solver's row in the table. */
size_t solver_index(const struct solver *solver);

struct filter {
    bool excluded[SOLVER_CAPACITY]; /* by row of the solver table */
    const char *source;             /* the option or the variable */
    char reason[40];                /* which those solvers give */
};

/* Reads `option`, or CONVOY_SOLVERS if that is null. Naming a solver that does arithmetic leaves out the
 * others that do, naming a rewrite leaves out the other rewrites, and `-name` leaves out that one. A solver
 * that serves only on request is left out unless it is named. */
convoy_status filter_open(const char *option, struct filter *filter);

bool filter_allows(const struct filter *filter, const struct solver *solver);

/* Whether the solver serves only on request, and neither the filter nor the pin names it. */
bool awaits_request(const struct filter *filter, const char *pin, const struct solver *solver);

/* Checks that a pin is empty, a solver's name or a well-formed tree, and fits in a query. `source` is what an
 * error calls it. */
convoy_status pin_check(const char *source, const char *pin);

/* Whether the pin is the name of the whole tree, or of one solver in it. */
bool pin_matches(const char *pin, const struct recipe *recipe);

bool pin_mentions(const char *pin, const struct solver *solver);

#endif

/* Solvers, and the table of them. */
#ifndef CONVOY_SOLVERS_SOLVER_H
#define CONVOY_SOLVERS_SOLVER_H

#include "solvers/plan.h"

/* Each of the first five names the flag that makes a solver with that trait decline. Traits describe: it is
 * each solver's own `applicable` that consults the flags, and a test holds the two together. */
enum trait {
    TRAIT_SLOW_NARROW = 1 << 0,      /* skip_slow_narrow_solvers */
    TRAIT_BUILT_PER_SHAPE = 1 << 1,  /* dynamic_solvers_only */
    TRAIT_NONDETERMINISTIC = 1 << 2, /* deterministic */
    TRAIT_WINOGRAD = 1 << 3,         /* allow_winograd, when it is off */
    TRAIT_TF32 = 1 << 4,             /* allow_tf32, when it is off */
    TRAIT_LAST_RESORT = 1 << 5,      /* never timed or chosen while another solver applies */
    TRAIT_ON_REQUEST = 1 << 6 /* may give a wrong result, so only a list or a pin that names it gets it */
};

/* A named setting of a solver's parameters, which serves problems of any size. The find-db stores the name,
 * so a change of meaning needs a new revision of the solver. */
struct configuration {
    const char *name;
    bool tuning_only; /* left out of ordinary searches */
    int parameters[6];
};

/* What doc/numerics.md promises of sums in f32: a bound on each error as a share of the sum of the magnitudes
 * of its terms, and one on the relative L2 norm on noise. */
#define PROMISED_BOUND 1e-4
#define PROMISED_NORM 1e-5

/* Every bound is this many times as wide for sums in f64. */
#define F64_FACTOR 1e-8

/* The bound of a direct sum in which no term goes through more than so many additions, with room for the
 * epilogue. LONGEST_CHAIN of them still keep the promise, and in f64 a chain may be some times as long. */
#define DIRECT_BOUND(additions) (((additions) + 64) * 0x1p-24)
enum { LONGEST_CHAIN = 1600, F64_CHAIN_FACTOR = 5 };

struct request {
    const struct context *context;
    const struct problem *problem;
    const struct configuration *configuration;
    size_t workspace_limit; /* a solver fits its blocks to it; find drops a plan that still exceeds it */
    const struct step *later_steps; /* of the recipe, for plan_child */
    const char **reason;            /* receives the reason for CONVOY_UNSUPPORTED */
};

struct solver {
    const char *name;
    const char *summary;
    int revision; /* raised when stored times no longer describe the solver */
    unsigned traits;
    /* On any data, in the terms of PROMISED_BOUND; infinite if there is none. A plan has the widest in its
     * tree, so a rewrite that adds up its children's results covers their sums too, and any other has 0. */
    double error_bound;
    const struct configuration *configurations; /* ends with a null name */

    /* Null, or a constant string that says why not. It is quick, and does not look at the batch or the size
     * of the image unless the solver could not be right: a filter packed for one size must serve all. */
    const char *(*applicable)(const struct context *context, const struct problem *problem);

    /* Only for a solver that rewrites its problem: the child that does most of the work, for find to list the
     * solvers that take it. Called only if the solver applies. */
    void (*principal_child)(const struct problem *problem, const struct configuration *configuration,
                            struct problem *child);

    /* Called only if the solver applies. May still decline a configuration that does not suit. On failure the
     * caller destroys whatever it finds in `plan`. */
    convoy_status (*plan)(const struct request *request, struct plan **plan);
};

/* What the rewrites in solvers/rewrites/ need of a device. */
struct device_services {
    /* Backward data gives no sum to a position of x whose phase of the stride has no tap, so it gets only the
     * epilogue. The first says why it cannot, or is null. The second may write other positions too, unless
     * there is a residual. */
    const char *(*gaps_unsuited)(const struct context *context, const struct problem *problem);
    void (*fill_gaps)(const struct plan *plan, const struct operands *operands);

    /* The time of one more sweep over the tensors. */
    double (*sweep_seconds)(const struct context *context, const struct problem *problem);
};

/* Null for a device whose own solvers do the work of those rewrites. */
const struct device_services *services_of(const struct context *context);

/* Ends with null. Rewrites come first, in the order in which they nest. Then come the solvers that do the
 * arithmetic, in the order in which they stand in for one that a minor child does not suit. */
extern const struct solver *const solver_table[];

/* The length of an array that has an item for each of its rows. */
enum { SOLVER_CAPACITY = 128 };

/* The configurations of a solver that has no parameters. */
extern const struct configuration default_configuration[];

/* Null if there is none of that name. */
const struct solver *solver_named(const char *name);
const struct configuration *configuration_named(const struct solver *solver, const char *name);

/* The reason that any plan over the limit gives. */
extern const char lack_of_workspace[];

/* And that of one whose sums would break its solver's bound. */
extern const char sums_too_long[];

/* A zeroed plan of `bytes` bytes for the request's problem, which is also put in `result`. Null if memory ran
 * out. */
void *plan_create(const struct request *request, size_t bytes, const struct plan_functions *functions,
                  struct plan **result);

/* How a rewrite gets a plan for a child problem. `principal` is true for the one that its `principal_child`
 * gives: that gets the solver that the recipe names, or fails. So do the others if they can, and otherwise
 * they get the first in the table that takes them, a choice that no image size sways. Declines through
 * `parent`. */
convoy_status plan_child(const struct request *parent, const struct problem *child, bool principal,
                         size_t workspace_limit, struct plan **plan);

/* Plans and adds a child that has all of the plan's scratch while it runs. */
convoy_status plan_add_part(struct plan *plan, const struct request *request, const struct problem *part,
                            bool principal);

/* For a solver's `plan` to return. `reason` is a constant string. */
static inline convoy_status decline(const struct request *request, const char *reason) {
    *request->reason = reason;
    return CONVOY_UNSUPPORTED;
}

#endif

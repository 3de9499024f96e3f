/* A plan: one solver's way of doing one problem, with the plans of its child problems under it.
 *
 * Making a plan is cheap, a little arithmetic and an allocation for each node, so find makes one for every
 * candidate and reads the estimate, the workspace and the packed filter's id from it. Whatever is slow, such
 * as compiling or opening a library, waits for plan_load. After that a plan never changes. */
#ifndef CONVOY_SOLVERS_PLAN_H
#define CONVOY_SOLVERS_PLAN_H

#include "context/context.h"
#include "context/team.h"
#include "problem/problem.h"

/* The tensors of one run, named as in the canonical problem. Of x, w and y, the pass's result is not read:
 * it is written through `out`. */
struct operands {
    const void *x, *w, *y;
    const void *scale, *bias, *residual;
    const void *w_zero;
    int32_t source_zero, result_zero; /* of problem_source and problem_result */
    void *out, *bias_gradient;
    void *workspace; /* aligned to a cache line */
    struct team team;
};

/* The operands of a child whose result, and so whose residual, lies at an offset in the parent's. */
static inline struct operands operands_at(const struct operands *operands, enum convoy_dtype type,
                                          int64_t offset) {
    struct operands child = *operands;
    child.out = writable_element_at(type, operands->out, offset);
    if (operands->residual) child.residual = element_at(type, operands->residual, offset);
    return child;
}

struct plan;

struct plan_functions {
    /* Optional. Children have been loaded. A failure leaves this candidate out, and the next one serves. */
    convoy_status (*load)(struct plan *plan, const struct context *context);

    /* Rearranges a filter into `packed_size` bytes that are aligned to a cache line. If this is null or that
     * size is 0, `run` reads the caller's filter, which it may not under constant_filter. */
    void (*pack)(const struct plan *plan, const void *w, void *packed, const struct team *team);

    /* If the plan packs, operands->w is always packed: plan_run sees to that. Cannot fail on the
     * CPU. On a GPU, this and `pack` only queue work on the team's stream, which keeps any failure. */
    void (*run)(const struct plan *plan, const struct operands *operands);

    /* Optional. Undoes `load`, and is called whether or not that ran. */
    void (*unload)(struct plan *plan);
};

/* The first member of each solver's own struct. */
struct plan {
    const struct plan_functions *functions;
    struct problem problem;
    size_t bytes; /* that the plan and its children hold */

    double run_seconds, pack_seconds; /* estimates, children included */
    double error_bound;               /* the widest of its solvers' */
    int64_t additions;                /* that a term goes through at most, if its solver says; else 0 */
    size_t scratch_size;              /* the workspace that `run` uses, children's included */
    size_t shared_size;               /* of its own scratch that all workers share, which comes first */
    size_t worker_size; /* of its own scratch for each worker, which comes last in the workspace */
    int64_t items;      /* that the workers share out */
    int most_threads;   /* that there is scratch for; 0 if for all of the context's */
    size_t packed_size;
    uint64_t packed_id; /* the same for plans that pack alike, whatever the batch and the image */

    const struct cpu_kernels *microkernels;
    struct kernels *kernels; /* that `load` compiles, on a GPU; null on the CPU */
    struct plan **children;  /* owned */
    size_t child_count;
};

/* Takes ownership of the child, even on failure. */
convoy_status plan_add_child(struct plan *plan, struct plan *child);

convoy_status plan_load(struct plan *plan, const struct context *context);

/* Null is fine. */
void plan_destroy(struct plan *plan);

/* An id for a packed format, which `format` and `parameter` tell from others, and for this filter's shape. */
uint64_t plan_packed_id(const struct problem *problem, const char *format, int64_t parameter);

/* For a plan whose packed filter is its first child's: the one describes it, and the other is its `pack`. */
void plan_share_packing(struct plan *plan);
void plan_pack_as_child(const struct plan *plan, const void *w, void *packed, const struct team *team);

/* The workspace that plan_run needs: the scratch and, unless the filter is constant, room to pack it. */
size_t plan_workspace_size(const struct plan *plan);

/* The estimated time of plan_run. */
double plan_seconds(const struct plan *plan);

/* operands->w is packed if, and only if, the problem has constant_filter. */
void plan_run(const struct plan *plan, const struct operands *operands);

#endif

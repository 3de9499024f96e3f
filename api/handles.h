/* What the public handles hold. The command line and the benchmark may read them too. */
#ifndef CONVOY_API_HANDLES_H
#define CONVOY_API_HANDLES_H

#include "api/command_log.h"
#include "graph/graph.h"
#include "problem/operand.h"
#include "problem/overlap.h"

struct convoy_context {
    atomic_size_t references; /* the caller's, and one for each plan */
    struct context context;
    struct finder finder;
    struct command_log commands;
};

/* convoy_context_destroy gives the hold up. */
static inline convoy_context *context_retain(convoy_context *context) {
    atomic_fetch_add_explicit(&context->references, 1, memory_order_relaxed);
    return context;
}

/* The choice may be shared with the plan cache, which the context owns. So the hold on the context is here,
 * where it makes no cycle. */
struct convoy_plan {
    convoy_context *context;
    struct choice *choice;
    convoy_problem layer;
    struct flags flags;                    /* that were in force */
    struct footprint footprints[OPERANDS]; /* empty if a run has no such tensor */
};

struct convoy_graph {
    convoy_context *context;
    struct graph graph;
};

#endif

/* A graph's plan for given inputs. Planning goes through these stages, each in its own file:
 *
 *     survey     infers the shapes, drops what no output needs, and simplifies
 *     homes      notes which results can be written straight into a concatenation or an output
 *     lower      makes steps of the nodes, fusing them into formulas and choosing layouts
 *     chains     groups the steps that pay to run strip by strip, by estimate, record or race
 *     memory     lays the storages out in the workspace by their lifetimes
 *
 * A plan needs its context, but not its graph. */
#ifndef CONVOY_GRAPH_PLAN_PLAN_H
#define CONVOY_GRAPH_PLAN_PLAN_H

#include "graph/graph.h"
#include "graph/steps/strips.h"

/* Steps that run together: in strips, or else just one. */
struct chain {
    int first, count;
    struct strips *strips;
    int scratch; /* its storage, or 0 */

    /* For the caller's list. */
    char *solver;
    int32_t *nodes;
    int node_count, convolutions;
};

struct graph_plan {
    const struct context *context;
    struct array *inputs, *outputs; /* an input that is not read has no storage */
    int input_count, output_count;
    struct storage *storages; /* from 1 on */
    int last_storage;
    struct graph_step *steps;
    int step_count;
    struct chain *chains;
    int chain_count;
    size_t workspace_size;
    void *device_constants; /* all of them, on a GPU */
};

/* The tensors have this version's size. */
struct graph_request {
    const convoy_tensor *inputs;
    const convoy_tensor *layouts; /* of the outputs; null for channels-first */
    const int32_t *outputs;
    int output_count;
    struct query rules; /* without a problem */
};

/* Close the plan even if this fails. */
convoy_status graph_plan_open(const struct graph *graph, const struct graph_request *request,
                              struct graph_plan *plan);
void graph_plan_close(struct graph_plan *plan);

/* `sweep` has all but its storages and kernels. `seconds` is null, or gets a time for each chain. */
void graph_plan_run(const struct graph_plan *plan, struct sweep sweep, double *seconds);

/* Computes the nodes that depend on constants alone. One that fails stays as it is, which is as right. */
void graph_fold(struct graph *graph);

/* ---- For the stages ---- */

/* Gives its number, or 0 if memory ran out. It takes the reference to a constant even then. */
int plan_add_storage(struct graph_plan *plan, struct storage storage);

convoy_status plan_chains(const struct finder *finder, const struct query *rules, struct graph_plan *plan);
convoy_status plan_memory(struct graph_plan *plan, void *stream);

#endif

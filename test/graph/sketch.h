/* A graph on paper: its nodes, the data of its inputs and constants, and what each node must give. Each
 * function fails the test if anything goes wrong. */
#ifndef CONVOY_TEST_GRAPH_SKETCH_H
#define CONVOY_TEST_GRAPH_SKETCH_H

#include "test/graph/reference.h"
#include "test/support/fixtures.h"

enum { MOST_NODES = 160, MOST_NODE_INPUTS = 6, MOST_OUTPUTS = 4 };

enum data { DATA_NOISE, DATA_POSITIVE, DATA_MASKED, DATA_OFFSET, DATA_SPIKED, DATA_NOT_FINITE, DATA_KINDS };

/* It starts from zeros and a seed. */
struct sketch {
    uint64_t seed;
    int32_t last;
    convoy_node nodes[MOST_NODES];
    int32_t inputs[MOST_NODES][MOST_NODE_INPUTS];
    struct exact_tensor exact[MOST_NODES];
    convoy_tensor given[MOST_NODES]; /* of the graph's inputs, in their order */
    int input_count, output_count;
    int32_t outputs[MOST_OUTPUTS];
    convoy_tensor layouts[MOST_OUTPUTS];
};

struct sketch *sketch_create(uint64_t seed);
void sketch_destroy(struct sketch *sketch);

/* From `least` to `most`. */
int64_t sketch_draw(struct sketch *sketch, int64_t least, int64_t most);

#define SHAPE(...) \
    ((struct exact_tensor){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), .shape = {__VA_ARGS__}})

/* These give the node's number. A strided input has gaps, and its axes in any order and direction. */
int32_t sketch_input(struct sketch *sketch, int32_t dtype, struct exact_tensor shape, enum data data,
                     int32_t layout);
int32_t sketch_constant(struct sketch *sketch, int32_t dtype, struct exact_tensor shape, enum data data,
                        double size);

/* A node without a type has that of its first input. */
int32_t sketch_add(struct sketch *sketch, convoy_node node, const int32_t *inputs, int count);

#define NODE(kind, ...) ((convoy_node){.operation = CONVOY_OP_##kind, __VA_ARGS__})
#define ADD(sketch, node, ...) \
    sketch_add(sketch, node, (int32_t[]){__VA_ARGS__}, \
               (int)(sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t)))

/* A layer of square filters with constant weights, which keeps the size under a stride of 1. */
int32_t sketch_layer(struct sketch *sketch, int32_t x, int64_t channels, int64_t taps, int64_t stride,
                     int64_t groups);
int32_t sketch_batch_norm(struct sketch *sketch, int32_t x);

void sketch_output(struct sketch *sketch, int32_t node, int32_t layout);

/* Changes one element of an input or a constant, and works the later nodes out again. */
void sketch_change(struct sketch *sketch, int32_t node, int64_t index, double value);

convoy_graph *sketch_build(const struct sketch *sketch, convoy_context *context);
convoy_graph_plan *sketch_plan(const struct sketch *sketch, convoy_graph *graph,
                               const convoy_plan_options *options);

typedef convoy_status (*graph_runner)(const convoy_graph_plan *plan, const convoy_graph_args *args);

/* Runs a plan on memory that shows stray accesses, and checks the outputs if that succeeds. Gives a hash of
 * their bits, or else 0. */
uint64_t sketch_run(const struct sketch *sketch, const convoy_context *context, const convoy_graph_plan *plan,
                    graph_runner run);

/* Builds, plans, runs and checks. Gives the plan's solvers, split by semicolons, until the next call. */
const char *sketch_check(const struct sketch *sketch, convoy_context *context);

/* Of the results that have been checked: all, and those that the reference has left open. */
extern struct tally { _Atomic int64_t checked, open; } sketch_tally;

#endif

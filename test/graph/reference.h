/* A graph's operations by their definitions, one at a time and in f64. It shares nothing with the planner. */
#ifndef CONVOY_TEST_GRAPH_REFERENCE_H
#define CONVOY_TEST_GRAPH_REFERENCE_H

#include <convoy_graph.h>
#include <stdbool.h>

/* What an element must be. The error covers the promised bounds of every operation so far, and is infinite
 * where they leave it open, as for an infinity times what may be 0. */
struct estimate {
    double value, error;
};

/* Dense, with the last axis running fastest. */
struct exact_tensor {
    int rank;
    int64_t shape[CONVOY_MAX_RANK];
    struct estimate *elements;
};

int64_t exact_count(const struct exact_tensor *tensor);
void exact_locate(const struct exact_tensor *tensor, int64_t index, int64_t at[CONVOY_MAX_RANK]);

/* `tensors` has those of the earlier nodes. The caller frees the elements. */
struct exact_tensor exact_result(const convoy_node *node, const struct exact_tensor *tensors);

bool estimate_admits(struct estimate estimate, double found);

#endif

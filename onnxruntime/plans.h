/* A graph's plans for the shapes that it has met last. Any number of threads may use them at once. */
#ifndef CONVOY_ONNXRUNTIME_PLANS_H
#define CONVOY_ONNXRUNTIME_PLANS_H

#include <convoy_graph.h>
#include <pthread.h>
#include <stdatomic.h>

struct shaped_plan {
    atomic_int references;
    convoy_graph_plan *plan;
    uint64_t convolutions;
    convoy_tensor inputs[];
};

enum { MOST_PLANS = 64 };

/* It starts from zeros, an initialised lock and the number of inputs. */
struct plans {
    pthread_mutex_t lock;
    int input_count;
    struct shaped_plan *latest[MOST_PLANS]; /* the one used last comes first */
};

void plans_close(struct plans *plans);

/* These give a reference. The tensors are compared by their bytes, and the first gives null for new ones. */
struct shaped_plan *plans_find(struct plans *plans, const convoy_tensor *inputs);

/* Takes the plan over. Null if memory ran out. */
struct shaped_plan *plans_add(struct plans *plans, const convoy_tensor *inputs, convoy_graph_plan *plan);

/* Null is fine. */
void shaped_plan_release(struct shaped_plan *shaped);

#endif

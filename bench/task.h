/* One pass of one layer, with the random tensors on which every library runs it. */
#ifndef CONVOY_BENCH_TASK_H
#define CONVOY_BENCH_TASK_H

#include "find/timing/stage.h"
#include "frontend/workload.h"

/* It points into itself, so it cannot be moved. */
struct task {
    convoy_problem layer;
    bool time_packing; /* the filter changes at every step, so each run starts from tensors.w */
    bool allow_tf32;   /* and the inputs are then exact in it */
    struct problem problem;
    struct stage stage;
    convoy_args tensors;       /* the inputs and results that the pass needs, and nothing else */
    struct gpu_stream *stream; /* the default stream of a GPU, which is current; null on the CPU */
};

/* Set the first two members and zero the rest. Close the stage after a failure too. */
convoy_status task_open(struct task *task, const struct context *context);

/* Reads a file of driver lines, which must all be valid, in one layout and with a bit for each pass. A batch
 * of 0 leaves each line its own. Destroy the workload after a failure too. */
convoy_status task_read_workload(const char *path, bool is_channels_first, unsigned passes, int64_t batch,
                                 struct workload *workload);

/* As PyTorch has a tensor: (images, channels, ...), or (out, in of one group, ...) for the filter. */
struct dense_shape {
    int rank;
    int64_t extents[2 + AXES], strides[2 + AXES];
};

/* Whether all three tensors are channels-first or channels-last. Only then do they have shapes. */
bool task_is_dense(const struct task *task);

/* Of a tensor of the canonical problem, with that many of its innermost spatial axes. */
struct dense_shape task_shape(const struct task *task, enum tensor tensor, int axes);

#endif

/* cuDNN's descriptors, made in batches that live and fail together. */
#ifndef CONVOY_BENCH_CUDNN_DESCRIPTORS_H
#define CONVOY_BENCH_CUDNN_DESCRIPTORS_H

#include "base/error.h"
#include "bench/cudnn/declarations.h"

enum { BATCH_CAPACITY = 512 };

/* The first failure stays, and whatever is asked after it is not done. */
struct batch {
    const struct cudnn_functions *cudnn;
    int error;
    int count;
    void *descriptors[BATCH_CAPACITY];
};

/* Opens cuDNN for good. */
convoy_status cudnn_load(struct cudnn_functions *cudnn);

void *batch_create(struct batch *batch, int kind);
void batch_set(struct batch *batch, void *descriptor, int attribute, int type, int64_t count,
               const void *values);
void batch_set_descriptor(struct batch *batch, void *descriptor, int attribute, void *value);

/* Gives the descriptor. */
void *batch_finalize(struct batch *batch, void *descriptor);

/* Gives how many values there are, which without `values` may be more than `capacity`. */
int64_t batch_get(struct batch *batch, void *descriptor, int attribute, int type, int64_t capacity,
                  void *values);

void batch_destroy(struct batch *batch);

#endif

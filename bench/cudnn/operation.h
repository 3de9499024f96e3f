/* A layer as an operation of cuDNN's graph API. */
#ifndef CONVOY_BENCH_CUDNN_OPERATION_H
#define CONVOY_BENCH_CUDNN_OPERATION_H

#include "bench/cudnn/descriptors.h"
#include "bench/task.h"

/* Whether it is a bare convolution of dense tensors in one floating type. */
bool operation_is_possible(const struct task *task);

/* Needs no device. A tensor's id is its enum tensor. */
void *operation_create(struct batch *batch, const struct task *task);

#endif

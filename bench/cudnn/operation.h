/* A layer as an operation of cuDNN's graph API. */
#ifndef CONVOY_BENCH_CUDNN_OPERATION_H
#define CONVOY_BENCH_CUDNN_OPERATION_H

#include "bench/cudnn/descriptors.h"
#include "problem/problem.h"

/* Whether it is a bare convolution of dense tensors in one floating type. `problem` is the layer's. */
bool operation_is_possible(const convoy_problem *layer, const struct problem *problem);

/* Needs no device. A tensor's id is its enum tensor. */
void *operation_create(struct batch *batch, const convoy_problem *layer, const struct problem *problem);

#endif

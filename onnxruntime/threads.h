/* The session's threads, which can be reached only while a node is being computed. */
#ifndef CONVOY_ONNXRUNTIME_THREADS_H
#define CONVOY_ONNXRUNTIME_THREADS_H

#include "onnxruntime/runtime.h"

/* Sets the node that this thread is computing, or null. */
void threads_use(const struct ort_kernel *kernel);

/* A convoy_parallel_for on that node's threads. */
void threads_run(void *data, int32_t count, convoy_task task, void *task_data);

/* How many there are, but no more than the processors that the process may use. It can take 20 ms. */
int32_t threads_count(void);

#endif

/* Memory that a capture allocates. It is only an address until its graph runs, so the drivers do not describe
 * it as they do other memory: HIP reports it as its first device's, and CUDA does not promise to know it. */
#ifndef CONVOY_CONTEXT_GPU_GRAPH_H
#define CONVOY_CONTEXT_GPU_GRAPH_H

#include "context/gpu/runtime.h"

/* The device for which the graph that `stream` is capturing allocates an address, or else -1. */
int graph_owner_of(const struct runtime *runtime, void *stream, const void *pointer);

#endif

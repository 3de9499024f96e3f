/* Many threads that start at once, and what they do. A failure on any of them aborts the program. */
#ifndef CONVOY_TEST_THREADS_CROWD_H
#define CONVOY_TEST_THREADS_CROWD_H

#include "test/gpu/scene.h"

enum { CROWD = 8 };

/* Calls `member` with each index below CROWD, each on a thread of its own, and waits for them. */
void crowd_run(void (*member)(void *data, int index), void *data);

/* Small layers that all differ, in every pass and both layouts. */
convoy_problem crowd_layer(int number);

/* Both run the layer on tensors of their own, and check the result. */
void run_plan_on(const convoy_context *context, const convoy_plan *plan, convoy_problem layer, void *stream);
void convolve_on(convoy_context *context, convoy_problem layer, void *stream);

/* One or the other, by `turn`. */
void compute(convoy_context *context, convoy_problem layer, void *stream, int turn);

/* Leaves room for only a plan or two, so that threads evict what others are using. */
void shrink_plan_cache(convoy_context *context);

#endif

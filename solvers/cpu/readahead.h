/* Lists the memory that the next block of a product will touch, for the kernel to prefetch while it
 * multiplies. The processor's own prefetchers do not follow the panels' strided order, and sit idle during
 * the arithmetic. */
#ifndef CONVOY_SOLVERS_CPU_READAHEAD_H
#define CONVOY_SOLVERS_CPU_READAHEAD_H

#include "kernels/cpu/kernels.h"
#include "problem/problem.h"

static inline void readahead_clear(struct readahead *ahead) { ahead->next = ahead->count = 0; }

/* Adds the floats of `tensor` in a range, which may be empty. A full list ignores them. */
void readahead_add(struct readahead *ahead, const float *tensor, struct range floats);

/* Adds what some output pixels write, and what they read that the pixels just before them did not. Adds
 * nothing for a tensor in which those lie far apart. */
void readahead_add_pixels(struct readahead *ahead, const struct problem *problem, const float *x,
                          const float *y, struct range pixels);

/* Spreads the list over so many multiply-adds. Drops it if it has more than `most_bytes`, which would push
 * each other out of the cache. */
void readahead_pace(struct readahead *ahead, double products, int64_t most_bytes);

#endif

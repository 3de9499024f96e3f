/* Lists the memory that the next block of work will touch, for a kernel to prefetch while it multiplies. The
 * processor's own prefetchers do not follow the kernels' strided order, and sit idle during the arithmetic.
 */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_READAHEAD_H
#define CONVOY_SOLVERS_CPU_ENGINE_READAHEAD_H

#include "kernels/cpu/kernels.h"
#include "problem/problem.h"

/* Some channels of a tensor: `first` points at the first of them in pixel 0. */
struct channels {
    const void *first;
    int64_t count;
    enum convoy_dtype type;
};

static inline struct channels channels_of(const struct problem *problem, enum tensor tensor,
                                          const void *values, struct range channels) {
    const int64_t step = tensor == TENSOR_X ? problem->x.channel : problem->y.channel;
    return (struct channels){element_at(problem->types[tensor], values, channels.begin * step),
                             range_count(channels), problem->types[tensor]};
}

/* A kernel may take the list as this leaves it. */
static inline void readahead_clear(struct readahead *ahead) {
    ahead->next = ahead->count = 0;
    ahead->bytes_per_product = 0;
}

/* Adds `pixels` pixels that lie `step` apart, from an offset on. A full list ignores them. */
void readahead_add(struct readahead *ahead, struct channels channels, int64_t offset, int64_t pixels,
                   int64_t step);

/* Adds what some output pixels read of x, but for what the pixels just before them did. */
void readahead_add_inputs(struct readahead *ahead, const struct problem *problem, struct channels x,
                          struct range pixels);

void readahead_add_outputs(struct readahead *ahead, const struct problem *problem, struct channels y,
                           struct range pixels);

/* Spreads the list over so many multiply-adds. Drops it if it has more than `most_bytes`, which would push
 * each other out of the cache. */
void readahead_pace(struct readahead *ahead, double products, int64_t most_bytes);

#endif

/* Layers for the tests of solvers: plain ones written briefly, and seeded random ones. */
#ifndef CONVOY_TEST_SOLVERS_LAYERS_H
#define CONVOY_TEST_SOLVERS_LAYERS_H

#include <convoy.h>

/* The next number in [low, high] of the sequence that `*seed` stands for. */
int64_t draw(uint64_t *seed, int64_t low, int64_t high);

/* A forward, channels-last, 2-D layer with a bias. Channels are those of one group. */
struct plain {
    int64_t batch, groups, in, out, height, width, filter, stride, pad;
};

convoy_problem plain_layer(struct plain plain);

/* Any rank, groups, stride, dilation, padding and layout, transposed or not, and small enough to check. */
convoy_problem random_layer(uint64_t *seed, enum convoy_pass pass);

#endif

/* Layers for the tests of solvers: plain ones written briefly, and seeded random ones. */
#ifndef CONVOY_TEST_SOLVERS_SUPPORT_LAYERS_H
#define CONVOY_TEST_SOLVERS_SUPPORT_LAYERS_H

#include "test/support/reference.h"

/* The next number in [low, high] of the sequence that `*seed` stands for. */
int64_t draw(uint64_t *seed, int64_t low, int64_t high);

/* A forward, channels-last, 2-D layer with a bias. Channels are those of one group. */
struct plain {
    int64_t batch, groups, in, out, height, width, filter, stride, pad;
};

convoy_problem plain_layer(struct plain plain);

/* The same in 1-D, without its height, and in 3-D. */
convoy_problem line_layer(struct plain plain);
convoy_problem volume_layer(struct plain plain, int64_t depth);

convoy_problem in_pass(convoy_problem layer, enum convoy_pass pass);
convoy_problem in_layout(convoy_problem layer, enum convoy_layout layout);

/* Every mix of floating types that a pass supports has an index below mix_count. f32 alone has 0. */
int mix_count(enum convoy_pass pass);
convoy_problem in_mix(convoy_problem layer, int index);

/* The mixes of integer types, with and without zero points for the filter. They have only the forward pass.
 */
enum { INTEGER_MIXES = 64 };
convoy_problem in_integer_mix(convoy_problem layer, int index);

convoy_problem in_dtype(convoy_problem layer, enum convoy_dtype dtype);

/* With a bias, a residual and, in the forward pass, a scale and the activation. */
convoy_problem with_whole_epilogue(convoy_problem layer, enum convoy_activation activation);

/* Small 2-D layers that, in their three passes, give work to every solver. */
enum { TYPICAL_LAYERS = 10 };
convoy_problem typical_layer(int index);

/* Gives a tensor axes in any order, with gaps, some reversed, and in an input some of stride 0. */
void draw_strides(uint64_t *seed, convoy_problem *layer, enum role role);

/* Any rank, groups, stride, dilation, padding and layout, transposed or not, and small enough to check. */
convoy_problem random_layer(uint64_t *seed, enum convoy_pass pass);

/* The same with limits on its work and its images that are `shrink` times lower, up to 64. */
convoy_problem random_shrunk_layer(uint64_t *seed, enum convoy_pass pass, int shrink);

/* Often gives a layer other floating types than f32, and any epilogue that its pass takes. */
convoy_problem in_random_types(uint64_t *seed, convoy_problem layer);
convoy_problem random_typed_layer(uint64_t *seed, enum convoy_pass pass);

/* Gives a forward layer any mix of integer types. */
convoy_problem in_random_integers(uint64_t *seed, convoy_problem layer);

#endif

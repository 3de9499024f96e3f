/* How a product is cut up: its sum into chunks, and its columns into slabs. Neither depends on the batch, the
 * image or the threads, so neither does the order of any sum. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_BLOCKING_H
#define CONVOY_SOLVERS_CPU_ENGINE_BLOCKING_H

#include "base/arithmetic.h"
#include "kernels/cpu/kernels.h"
#include "problem/problem.h"

enum { MAX_CHUNK_TAPS = 256 };

/* A step of about `floats` at which rows do not all meet in the same sets of the cache. */
static inline int64_t staggered(int64_t floats) { return (ceil_div(floats, LINE_FLOATS) | 1) * LINE_FLOATS; }

/* A sum over taps and depth, in chunks of whole taps or of slices of one tap. Short chunks keep a panel in
 * the cache, and adding them up one by one keeps the rounding error of a long sum small. */
struct chunking {
    int64_t taps, depth;
    int64_t chunk_taps, chunk_depth;
    int64_t slices; /* of one tap */
    int64_t count;
};

struct chunk {
    struct range taps, depth;
    int64_t index;
    bool first, last;
};

/* `depth` is a multiple of `unit`, and so is each slice of it. */
static inline struct chunking chunking_of(int64_t taps, int64_t depth, int64_t most_steps, int64_t unit) {
    const int64_t most = max64(most_steps / unit, 1) * unit;
    struct chunking chunking = {.taps = taps,
                                .depth = depth,
                                .chunk_taps = even_part(taps, min64(most / depth, MAX_CHUNK_TAPS)),
                                .chunk_depth = depth};
    if (depth > most)
        chunking.chunk_depth = min64(round_up(round_up(even_part(depth, most), LINE_FLOATS), unit), most);
    chunking.slices = ceil_div(depth, chunking.chunk_depth);
    chunking.count = ceil_div(taps, chunking.chunk_taps) * chunking.slices;
    return chunking;
}

/* The same in whole lines of taps, if one fits. Short taps join into long ones only within a chunk. */
static inline struct chunking chunking_by_lines(int64_t taps, int64_t line, int64_t depth, int64_t most_steps,
                                                int64_t unit) {
    struct chunking chunking = chunking_of(taps, depth, most_steps, unit);
    const int64_t most_lines = min64(most_steps / depth, MAX_CHUNK_TAPS) / line;
    if (depth >= LINE_FLOATS || most_lines == 0 || chunking.slices > 1) return chunking;
    chunking.chunk_taps = even_part(taps / line, most_lines) * line;
    chunking.count = ceil_div(taps, chunking.chunk_taps);
    return chunking;
}

static inline struct chunk chunk_at(const struct chunking *chunking, int64_t index) {
    return (struct chunk){range_part(chunking->taps, chunking->chunk_taps, index / chunking->slices),
                          range_part(chunking->depth, chunking->chunk_depth, index % chunking->slices), index,
                          index == 0, index == chunking->count - 1};
}

/* A chunk's steps, where step s is element s % depth of tap s / depth. They are always consecutive. */
static inline struct range chunk_steps(const struct chunking *chunking, struct chunk chunk) {
    return (struct range){chunk.taps.begin * chunking->depth + chunk.depth.begin,
                          (chunk.taps.end - 1) * chunking->depth + chunk.depth.end};
}

/* The output channels of all groups, in slabs of whole groups or of parts of one group. */
struct slabbing {
    int64_t groups, columns;
    int64_t slab_groups, slab_columns;
    int64_t parts; /* of one group */
    int64_t count;
};

struct slab {
    struct range groups, columns;
};

/* For a filter in panels, `width` must be a multiple of the panel's. */
static inline struct slabbing slabbing_of(int64_t groups, int64_t columns, int64_t width) {
    struct slabbing slabbing = {.groups = groups,
                                .columns = columns,
                                .slab_groups = clamp64(width / columns, 1, groups),
                                .slab_columns = min64(width, columns),
                                .parts = ceil_div(columns, width)};
    slabbing.count = ceil_div(groups, slabbing.slab_groups) * slabbing.parts;
    return slabbing;
}

/* Its first output channel, counted through all groups, and how many follow that. */
static inline int64_t slab_channel(const struct slabbing *slabbing, struct slab slab) {
    return slab.groups.begin * slabbing->columns + slab.columns.begin;
}

static inline int64_t slab_channels(struct slab slab) {
    return range_count(slab.groups) * range_count(slab.columns);
}

static inline struct slab slab_at(const struct slabbing *slabbing, int64_t index) {
    return (struct slab){range_part(slabbing->groups, slabbing->slab_groups, index / slabbing->parts),
                         range_part(slabbing->columns, slabbing->slab_columns, index % slabbing->parts)};
}

#endif

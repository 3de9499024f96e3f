/* A step: one sweep that reads some grids and writes one. It refers to memory only by the numbers of its
 * plan's storages.
 *
 * Most steps can also work on a few *rows* of one image, which are positions along the step's `axis`. That is
 * how threads share them out, and how they join a chain. */
#ifndef CONVOY_GRAPH_STEPS_STEP_H
#define CONVOY_GRAPH_STEPS_STEP_H

#include "graph/constant.h"

/* The memory behind some arrays. Their offsets count from its lowest byte. */
struct storage {
    enum { IN_WORKSPACE, IN_INPUT, IN_OUTPUT, IN_CONSTANT } place;
    size_t size;
    int index;                 /* of the input or the output */
    ptrdiff_t start;           /* in bytes, from the workspace, the caller's pointer or `memory` */
    struct constant *constant; /* a reference */
    void *memory;              /* of a constant, on the plan's device */
};

/* What the steps of one run work with. */
struct sweep {
    const struct storage *storages;
    const struct cpu_kernels *kernels;
    struct team team;
    char *workspace;
    const void *const *inputs;
    void *const *outputs;
};

/* Null for no array. */
void *sweep_address(const struct sweep *sweep, const struct array *array);

/* A step's arrays are numbered as a map's terms, whatever its kind. */
enum {
    SLOT_FILTER = TERM_GATE,
    SLOT_X_ZERO = TERM_CENTER,
    SLOT_W_ZERO = TERM_WEIGHT,
    SLOT_RESULT = MAP_TERMS,
    SLOTS
};

enum { MOST_STEP_NODES = 12 };

struct node_list {
    int32_t numbers[MOST_STEP_NODES];
    int count;
};

/* How the pixels of a pool, a padding or a resizing draw on those of x. */
struct resampling {
    enum convoy_op operation;
    int mode, coordinates;
    struct axis axes[AXES]; /* of the grid, from its second on */
    int64_t counted[AXES];  /* the extent that an average's divisor counts within, from the padding's start */
    float steps[AXES];      /* of a resizing */
    float constant;
};

/* Over the pixels of x, for each channel. A first step makes *partials*, each of some rows' pixels, so it can
 * follow a convolution in the cache. A second adds them up in f64, in an order that no thread changes. */
struct reduction {
    enum { REDUCE_MAX, REDUCE_MEAN, REDUCE_MOMENTS, REDUCE_GRADIENTS } kind;
    bool spans_batch;
    int64_t group_channels; /* that share their moments */
    float epsilon;
    int64_t rows, row_pixels; /* of x */
    int64_t group_rows,
        blocks; /* that make one row of partials, and the blocks that their pixels are cut into */
};

struct graph_step {
    const struct step_kind *kind;
    struct array arrays[SLOTS];
    int axis;
    struct node_list nodes;
    struct map_function function; /* of a map or a convolution */
    union {
        struct resampling resampling;
        struct reduction reduction;
        float epsilon;
        struct convolution *convolution; /* owned */
    };
};

/* Some rows of the result, with the address in each array of the first row that they touch. */
struct strip {
    struct range rows;
    void *at[SLOTS];
};

struct step_kind {
    const char *name;
    /* The rows of x that some rows of the result read, if those are not the same. Any array with the extents
     * of x is read likewise. */
    struct range (*rows_read)(const struct graph_step *step, struct range rows);
    /* It has one or the other. */
    void (*run_strip)(const struct graph_step *step, const struct cpu_kernels *kernels,
                      const struct strip *strip);
    void (*run)(const struct graph_step *step, const struct sweep *sweep, void *scratch);
};

extern const struct step_kind map_step, layer_norm_step, copy_step, resample_step, partials_step, totals_step,
    convolution_step;

/* The first spatial axis of a grid along which there are several positions. */
int grid_row_axis(const struct array *grid);

static inline int64_t step_images(const struct graph_step *step) {
    return step->arrays[SLOT_RESULT].extents.of[0];
}

static inline int64_t step_rows(const struct graph_step *step) {
    return step->arrays[SLOT_RESULT].extents.of[step->axis];
}

/* The rows of one array that some rows of the result touch. */
struct range step_rows_in(const struct graph_step *step, int slot, struct range rows);

/* Where those lie in a run's own memory. */
struct strip step_strip(const struct graph_step *step, const struct sweep *sweep, int64_t image,
                        struct range rows);

/* The bytes of an array, with repeated elements counted once. */
double array_bytes(const struct array *array);

void step_run(const struct graph_step *step, const struct sweep *sweep, void *scratch);

/* Gives a reduction of x its rows and blocks, and gives the shape of its partials, which is a grid's. */
struct extents reduction_cut(struct reduction *reduction, const struct array *x);

#endif

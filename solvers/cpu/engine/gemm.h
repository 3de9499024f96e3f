/* The GEMM engine: one driver for every solver whose arithmetic is a family's kernels.
 *
 * A convolution is a product over three ranges: *blocks* of rows, which are pixels or tiles of them; *slabs*
 * of output channels; and *chunks* of taps and input channels. A forward pass sums over the chunks, and a
 * filter gradient over the blocks. Each item is a share of all three ranges, which the driver sweeps cell by
 * cell. Where threads would be idle, a forward pass also shares out the panels of a slab, and its chunks.
 *
 * The engine chooses the blocks and the shares, runs the threads, paces the readahead, finds the packed
 * filter, keeps partial sums and applies the epilogue. A solver's `struct gemm_method` only fetches a cell's
 * operands and says where they lie. */
#ifndef CONVOY_SOLVERS_CPU_ENGINE_GEMM_H
#define CONVOY_SOLVERS_CPU_ENGINE_GEMM_H

#include "kernels/cpu/gemm/families.h"
#include "solvers/cpu/engine/blocking.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/engine/panels.h"
#include "solvers/cpu/engine/partial_sums.h"
#include "solvers/cpu/engine/readahead.h"

enum { MAX_BLOCK_ROWS = 240, SLAB_WIDTH = MAX_TILE_COLUMNS };
enum { LATE_PACK_WORDS = 8 << 10, KEPT_SUMS = 96 * SLAB_WIDTH }; /* what a run may keep on its stack */

struct gemm_plan;
struct gemm_task;

/* Only `multiply` is required. */
struct gemm_method {
    /* The bytes of each worker's scratch. */
    size_t (*scratch_size)(const struct gemm_plan *plan);
    /* Sets up the task's `state` and calls gemm_sweep. If its blocks depend on the data, it numbers `blocks`
     * anew. */
    void (*run)(struct gemm_task *task);
    void (*open_block)(struct gemm_task *task);
    /* Lists what the next block will touch, if its rows are not pixels. */
    void (*read_ahead)(struct gemm_task *task);
    /* Brings in what a cell needs of x and dy. It is not called again for more columns of the same inputs. */
    void (*fetch)(struct gemm_task *task);
    /* Hands the cell's operands to gemm_multiply, to gemm_accumulate or, if its sums are not results yet, to
     * the two calls that take a kernel's own arguments. */
    void (*multiply)(struct gemm_task *task);
    /* For a method with sums of its own. A slab then meets all its chunks before the next does, and this
     * follows. It returns false to give up on the rest of the item, which goes to `fall_back` block by block.
     */
    bool (*finish)(struct gemm_task *task);
    void (*fall_back)(struct gemm_task *task, struct range slabs);
};

/* The first member of a solver's plan. The solver sets all that comes before `parts`, and then calls one of
 * the functions that share it out. */
struct gemm_plan {
    struct plan base;
    const struct gemm_method *method;
    const struct gemm_family *family;
    const struct problem *problem; /* as the method sees it */
    struct panels panels;
    struct slabbing slabs;
    struct chunking chunks;
    int64_t lines, line_rows, block_rows; /* no block crosses from one line of rows to the next */
    int64_t products;                     /* in a cell, of its rows by its slab by its chunk */
    int64_t readahead_bytes;
    bool packs_late; /* it reads the caller's filter, and packs a panel at a time on the stack */

    int64_t parts, slab_parts, chunk_parts; /* the shares of the three ranges */
    bool splits_slabs;                      /* the shares of the slabs are counted in panels */
    bool requantizes, keeps_sums; /* the latter on the stack, since the kernel cannot do the former */
    struct partial_sums sums;     /* of a gradient: one for each part */
};

/* One item, and the cell that it has come to. */
struct gemm_task {
    const struct gemm_plan *plan;
    const struct problem *problem;
    const struct operands *operands;
    char *scratch;
    void *data, *state; /* the former is the whole run's */
    int64_t part;
    struct range blocks, slabs, chunks;

    int64_t block, slab_index;
    struct slab slab;
    struct chunk chunk;
    bool opens_groups; /* the slab before it in this block, if any, had other groups */
    struct readahead readahead;
    ptrdiff_t x_rows[MAX_BLOCK_ROWS], y_rows[MAX_BLOCK_ROWS]; /* for `open_block` to fill */

    /* The engine's own. */
    struct range columns; /* of a group, to which its slabs are cut */
    float *chunk_sums;    /* if the chunks are shared out: a tensor like y for each */
    const float *late_panel;
    float *kept_sums;
    const ptrdiff_t *kept_rows;
};

/* ---- Planning ---- */

/* The last parameter of a configuration may name a family. A solver that takes any family ends its table with
 * this: a row for each offered one, with a prefix to its name and the other parameters. */
enum { FAMILY_PARAMETER = 5 };
#define FAMILY_CONFIGURATION(name, prefix, ...) \
    {prefix #name, false, {__VA_ARGS__, [FAMILY_PARAMETER] = FAMILY_##name}},
#define FAMILY_CONFIGURATIONS(prefix, ...) OFFERED_FAMILIES(FAMILY_CONFIGURATION, prefix, __VA_ARGS__)

/* The family that the configuration names, or else the first that takes x in a type. Null if the processor
 * does not run it, or it takes another type. */
const struct gemm_family *gemm_family_for(const struct request *request, enum convoy_dtype x_type);
bool gemm_has_family(const struct context *context, enum convoy_dtype x_type);
extern const char no_such_family[], no_outer_kernel[];

/* As plan_create. The plan has one line of all the output pixels, and one product in a cell. */
void *gemm_start(const struct request *request, size_t bytes, const struct plan_functions *functions,
                 const struct gemm_method *method, const struct gemm_family *family, struct plan **result);

/* Whether the sums of integers are not the results as they stand. */
static inline bool gemm_requantizes(const struct problem *problem) {
    return dtype_is_integer(problem->types[TENSOR_X]) &&
           (problem->types[TENSOR_Y] != CONVOY_I32 || problem_has_epilogue(problem));
}

/* The roundings that a term of a forward pass goes through in its chunk. */
int64_t gemm_chunk_roundings(const struct gemm_plan *plan);

/* For a forward pass of so many cycles whose results go straight to y. Blocks have `block_rows` if the filter
 * is large, and otherwise what suits the cache; but no more than the workspace holds. */
convoy_status gemm_share_rows(struct gemm_plan *plan, const struct request *request, double cycles);

/* Recuts that pass, in blocks of at most so many rows, if its threads then finish sooner. */
void gemm_balance(struct gemm_plan *plan, const struct context *context, double cycles, int64_t most_rows,
                  bool may_share_chunks);

/* The floats of y. */
static inline int64_t gemm_result_floats(const struct gemm_plan *plan) {
    return plan->line_rows * plan->slabs.groups * plan->slabs.columns;
}

static inline bool gemm_shares_chunks(const struct gemm_plan *plan) {
    return plan->chunk_parts > 1 && plan->problem->pass == CONVOY_FORWARD;
}

/* For a forward pass whose blocks are settled. An item has so many slabs of blocks if it can. */
void gemm_share_blocks(struct gemm_plan *plan, const struct context *context, int64_t least_slabs);

/* For a filter gradient: into so many parts, or into as many as the threads, the accuracy and the workspace
 * call for. The second evens out the blocks, and may shorten them. */
void gemm_cut_sum(struct gemm_plan *plan, const struct context *context, enum sum_order order, int64_t parts);
convoy_status gemm_share_sum(struct gemm_plan *plan, const struct request *request, enum sum_order order,
                             double cycles);

/* Sets the estimate, with that of adding up the partial sums. */
void gemm_estimate(struct gemm_plan *plan, const struct context *context, double cycles);

/* ---- Running ---- */

static inline int64_t gemm_block_count(const struct gemm_plan *plan) {
    return plan->lines * ceil_div(plan->line_rows, plan->block_rows);
}

/* A block's rows, numbered through all lines. */
struct range gemm_block_rows(const struct gemm_plan *plan, int64_t block);

/* A plan's `run`, and the `pack` of one whose packed filter is its panels. */
void gemm_run(const struct plan *plan, const struct operands *operands);
void gemm_pack(const struct plan *plan, const void *w, void *packed, const struct team *team);

/* For cpu_run, if the run has `data` or leaves its partial sums unfinished. */
void gemm_run_item(const struct work *work, int64_t item);

/* Goes over the task's cells. Returns false if the method gave up. */
bool gemm_sweep(struct gemm_task *task);

/* For rows that are no block of the plan: opens a task for some slabs, whose caller then lists the rows, and
 * goes over their cells. */
void gemm_open(struct gemm_task *task, const struct gemm_plan *plan, const struct operands *operands,
               struct range slabs);
void gemm_sweep_block(struct gemm_task *task);

/* Some rows of a block that have the same taps of the chunk. Each tap's `w` counts from the filter's first
 * step. `x` is for the slab's first group, and each further group's lies `group_step` on. Rows that are
 * prepared have their taps one after another, and then their notes. */
struct gemm_rows {
    struct range rows;
    const void *x;
    ptrdiff_t group_step;
    struct tap *taps; /* which may be overwritten */
    int64_t tap_count;
};

/* Adds their products with the cell's filter to the results, which the last chunk finishes. */
void gemm_multiply(struct gemm_task *task, struct gemm_rows rows);

/* Makes results of the sums that a slab has kept, whose rows lie this far apart. */
static inline int64_t gemm_kept_step(const struct gemm_plan *plan) {
    return round_up(plan->slabs.slab_groups * plan->slabs.slab_columns, LINE_FLOATS);
}

void gemm_requantize(const struct gemm_task *task, int64_t rows);

/* One side of a gradient's product: a row of contiguous channels for each pixel, in words. */
struct gemm_side {
    const float *rows;
    ptrdiff_t step;
};

/* The rows of f32 that a side of so many needs room for. */
static inline int64_t gemm_side_rows(const struct gemm_family *family, int64_t count) {
    return round_up(count, family->group) + family_notes(family);
}

/* Pads so many rows of f32 with zeros to whole groups, and makes words of them or prepares them, in place. */
struct gemm_side gemm_make_side(const struct gemm_family *family, float *rows, ptrdiff_t step, int64_t count,
                                int64_t channels);

/* Adds the products of one group's sides to the task's partial sum. */
void gemm_accumulate(struct gemm_task *task, int64_t group, struct gemm_side x, struct gemm_side y,
                     int64_t pixels);

/* For sums of a method's own. The second counts its steps in terms, of sides that gemm_make_side has made. */
static inline void gemm_product(struct gemm_task *task, struct product *product) {
    product->readahead = &task->readahead;
    task->plan->family->product(product);
}

static inline void gemm_outer(struct gemm_task *task, struct outer_product product) {
    const struct gemm_family *family = task->plan->family;
    if (family->group > 1) product.steps = ceil_div(product.steps, family->group) * family_steps(family);
    product.readahead = &task->readahead;
    family->outer(&product);
}

#endif

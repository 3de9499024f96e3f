#include "solvers/cpu/engine/box.h"

#include <math.h>
#include <string.h>

#include "solvers/cpu/engine/common.h"

enum { ELEMENTS_PER_ITEM = 16 << 10, TRANSPOSED_SIDE = 32, SHORT_ROW = 8 };

struct dimension {
    int64_t extent;
    ptrdiff_t from, to;
};

/* Positions that all exist, and the offsets of the first. */
struct solid {
    struct dimension dimensions[VIEW_RANK];
    ptrdiff_t from, to;
};

/* A walk goes over blocks of the matrix that the first two dimensions make. An item is a run of blocks. */
struct walk {
    struct solid solid;
    int64_t block[VIEW_RANK], blocks[VIEW_RANK];
    int64_t block_count, item_blocks;
    box_visitor visit;
    const void *data;
};

static void visit_blocks(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct walk *walk = data;
    const struct dimension *sides = walk->solid.dimensions;
    const struct range numbers = range_part(walk->block_count, walk->item_blocks, item);
    int64_t at[VIEW_RANK] = {0};
    for (int64_t i = 0, rest = numbers.begin; rest > 0; i++)
        at[i] = take_digit(&rest, walk->blocks[i]) * walk->block[i];
    struct box_block block = {.from_steps = {sides[1].from, sides[0].from},
                              .to_steps = {sides[1].to, sides[0].to}};
    for (int64_t number = numbers.begin; number < numbers.end; number++) {
        block.rows = min64(walk->block[1], sides[1].extent - at[1]);
        block.columns = min64(walk->block[0], sides[0].extent - at[0]);
        block.from = walk->solid.from;
        block.to = walk->solid.to;
        for (int i = 0; i < VIEW_RANK; i++) {
            block.from += at[i] * sides[i].from;
            block.to += at[i] * sides[i].to;
        }
        walk->visit(walk->data, &block);
        for (int i = 0; i < VIEW_RANK && (at[i] += walk->block[i]) >= sides[i].extent; i++) at[i] = 0;
    }
}

static void move_before(struct dimension *dimensions, int index, int place) {
    const struct dimension moved = dimensions[index];
    for (; index > place; index--) dimensions[index] = dimensions[index - 1];
    dimensions[place] = moved;
}

/* Sorts by the destination's steps, and joins the dimensions that follow one another on both sides. The
 * second is then the source's closest, if the first is not; or the longest, if the first is too short for a
 * call. */
static void order_dimensions(struct dimension *dimensions) {
    int count = 0;
    for (int i = 0; i < VIEW_RANK; i++) {
        if (dimensions[i].extent == 1) continue;
        int place = count;
        while (place > 0 && abs64(dimensions[place - 1].to) > abs64(dimensions[i].to)) place--;
        dimensions[count] = dimensions[i];
        move_before(dimensions, count++, place);
    }
    int joined = count > 0;
    for (int i = 1; i < count; i++) {
        struct dimension *last = &dimensions[joined - 1];
        if (dimensions[i].to == last->to * last->extent && dimensions[i].from == last->from * last->extent)
            last->extent *= dimensions[i].extent;
        else
            dimensions[joined++] = dimensions[i];
    }
    for (int i = joined; i < VIEW_RANK; i++) dimensions[i] = (struct dimension){1, 1, 1};
    for (int i = 2; i < joined; i++)
        if (dimensions[0].from != 1
                ? dimensions[i].from == 1
                : dimensions[0].extent <= SHORT_ROW && dimensions[i].extent > dimensions[1].extent)
            move_before(dimensions, i, 1);
}

/* An item has about `most` positions. */
static void walk_solid(const struct team *team, const struct solid *solid, int64_t most, box_visitor visit,
                       const void *data) {
    struct walk walk = {.solid = *solid, .block_count = 1, .visit = visit, .data = data};
    struct dimension *sides = walk.solid.dimensions;
    order_dimensions(sides);
    for (int i = 0; i < VIEW_RANK; i++) {
        walk.block[i] = i < 2 ? sides[i].extent : 1;
        walk.blocks[i] = i < 2 ? 1 : sides[i].extent;
        walk.block_count *= walk.blocks[i];
    }
    if (!team) {
        walk.item_blocks = walk.block_count;
        visit_blocks(&walk, 0, 0);
        return;
    }
    /* In a transposition each column or row that lies far from the next is a stream of its own, and a core
     * follows only so many. */
    const bool transposes = sides[0].from != 1 && sides[1].from == 1;
    const int first = transposes && abs64(sides[1].to) > abs64(sides[0].from);
    walk.block[first] = min64(sides[first].extent, transposes ? TRANSPOSED_SIDE : most);
    walk.block[!first] =
        clamp64(most / (transposes ? 2 * TRANSPOSED_SIDE : walk.block[0]), 1, sides[!first].extent);
    for (int i = 0; i < 2; i++) walk.block_count *= walk.blocks[i] = ceil_div(sides[i].extent, walk.block[i]);
    walk.item_blocks = ceil_div(most, walk.block[0] * walk.block[1]);
    team_run(team, ceil_div(walk.block_count, walk.item_blocks), visit_blocks, &walk);
}

static struct range positions_inside(const struct box_axis *axis) {
    if (axis->spacing == 0) return (struct range){0, 1};
    if (axis->first >= 0 && axis->first + (axis->count - 1) * axis->spacing < axis->extent)
        return (struct range){0, axis->count};
    const int64_t begin = clamp64(ceil_div(-axis->first, axis->spacing), 0, axis->count);
    return (struct range){begin,
                          clamp64(ceil_div(axis->extent - axis->first, axis->spacing), begin, axis->count)};
}

/* Returns whether any position exists. */
static bool clip(const struct box *box, bool loads, struct solid *solid) {
    solid->from = solid->to = 0;
    for (int i = 0; i < VIEW_RANK; i++) {
        const struct box_axis *axis = &box->axes[i];
        const struct range inside = positions_inside(axis);
        if (range_count(inside) == 0) return false;
        const ptrdiff_t step = range_count(inside) > 1 ? axis->spacing * axis->tensor_step : 0;
        solid->dimensions[i] = loads ? (struct dimension){range_count(inside), step, axis->stage_step}
                                     : (struct dimension){range_count(inside), axis->stage_step, step};
        *(loads ? &solid->from : &solid->to) +=
            (axis->first + inside.begin * axis->spacing) * axis->tensor_step;
        *(loads ? &solid->to : &solid->from) += inside.begin * axis->stage_step;
    }
    return true;
}

/* The ends of a copy. `matrix` has only its pointers and types. */
struct ends {
    const struct cpu_kernels *kernels;
    struct copy matrix;
    int32_t zero;
    uint8_t padding;
};

static void copy_block(const void *data, const struct box_block *block) {
    const struct ends *ends = data;
    const struct copy *whole = &ends->matrix;
    const struct copy matrix = {element_at(whole->from_type, whole->from, block->from),
                                writable_element_at(whole->to_type, whole->to, block->to),
                                block->rows,
                                block->columns,
                                {block->from_steps[0], block->from_steps[1]},
                                {block->to_steps[0], block->to_steps[1]},
                                whole->from_type,
                                whole->to_type};
    if (ends->zero != 0)
        ends->kernels->copy_narrow(&matrix, ends->zero);
    else
        ends->kernels->copy(&matrix);
}

static void fill_block(const void *data, const struct box_block *block) {
    const struct ends *ends = data;
    const enum convoy_dtype type = ends->matrix.to_type;
    const int64_t run = block->to_steps[1] == 1 ? block->columns : 1;
    for (int64_t r = 0; r < block->rows; r++)
        for (int64_t c = 0; c < block->columns; c += run)
            memset(writable_element_at(type, ends->matrix.to,
                                       block->to + r * block->to_steps[0] + c * block->to_steps[1]),
                   ends->padding, (size_t)run * dtype_size(type));
}

/* Along each axis in turn, fills what lies before and after the tensor, and goes on with what is between. */
static void pad(const struct box *box, const struct ends *ends) {
    struct solid rest = {.from = 0};
    for (int i = 0; i < VIEW_RANK; i++)
        rest.dimensions[i] =
            (struct dimension){box->axes[i].spacing ? box->axes[i].count : 1, 0, box->axes[i].stage_step};
    for (int i = 0; i < VIEW_RANK; i++) {
        struct dimension *dimension = &rest.dimensions[i];
        const struct range inside = positions_inside(&box->axes[i]);
        const struct range outside[] = {{0, inside.begin}, {inside.end, dimension->extent}};
        for (size_t end = 0; end < COUNT_OF(outside); end++) {
            if (range_count(outside[end]) == 0) continue;
            struct solid slab = rest;
            slab.dimensions[i].extent = range_count(outside[end]);
            slab.to += outside[end].begin * dimension->to;
            walk_solid(NULL, &slab, 0, fill_block, ends);
        }
        if (range_count(inside) == 0) return;
        dimension->extent = range_count(inside);
        rest.to += inside.begin * dimension->to;
    }
}

void box_load(const struct cpu_kernels *kernels, const struct team *team, const struct box *box,
              const void *tensor, void *stage) {
    const struct ends ends = {kernels,
                              {tensor, stage, .from_type = box->tensor_type, .to_type = box->stage_type},
                              box->zero,
                              box->padding};
    struct solid solid;
    if (box->pads) pad(box, &ends);
    if (clip(box, true, &solid)) walk_solid(team, &solid, ELEMENTS_PER_ITEM, copy_block, &ends);
}

void box_visit(const struct team *team, const struct box *box, int64_t elements, box_visitor visit,
               const void *data) {
    struct solid solid;
    if (clip(box, false, &solid))
        walk_solid(team, &solid, ceil_div(ELEMENTS_PER_ITEM, elements), visit, data);
}

void box_store(const struct cpu_kernels *kernels, const struct team *team, const struct box *box,
               const void *stage, void *tensor) {
    const struct ends ends = {
        kernels, .matrix = {stage, tensor, .from_type = box->stage_type, .to_type = box->tensor_type}};
    box_visit(team, box, 1, copy_block, &ends);
}

struct box box_of_views(const struct view *tensor, enum convoy_dtype tensor_type, const struct view *stage,
                        enum convoy_dtype stage_type) {
    struct box box = {.tensor_type = tensor_type, .stage_type = stage_type};
    for (int i = 0; i < VIEW_RANK; i++)
        box.axes[i] = box_part((struct range){0, tensor->extent[i]}, tensor->extent[i], tensor->stride[i],
                               stage->stride[i]);
    return box;
}

void box_load_filter(const struct plan *plan, const struct team *team, const void *w, enum convoy_dtype type,
                     void *to) {
    struct problem dense = plan->problem;
    problem_set_layout(&dense, TENSOR_W, CONVOY_CHANNELS_FIRST);
    const struct view views[] = {view_of(&plan->problem, TENSOR_W), view_of(&dense, TENSOR_W)};
    const struct box box = box_of_views(&views[0], plan->problem.types[TENSOR_W], &views[1], type);
    box_load(plan->microkernels, team, &box, w, to);
}

double box_seconds(const struct context *context, double elements) {
    return cpu_seconds(context,
                       (struct cost){.cycles = COPIED_ELEMENT * elements,
                                     .bytes = elements * sizeof(float),
                                     .items = (int64_t)fmin(elements / ELEMENTS_PER_ITEM, INT32_MAX) + 1});
}

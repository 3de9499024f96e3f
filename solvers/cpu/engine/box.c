#include "solvers/cpu/engine/box.h"

#include <math.h>
#include <string.h>

#include "solvers/cpu/engine/common.h"

enum { ELEMENTS_PER_ITEM = 16 << 10, TRANSPOSED_SIDE = 32, SHORT_ROW = 8 };

struct dimension {
    int64_t extent;
    ptrdiff_t from, to;
};

/* Positions that all exist, and the offsets of the first. No dimension has an extent of 1. */
struct solid {
    int rank;
    struct dimension dimensions[VIEW_RANK];
    ptrdiff_t from, to;
};

/* A walk goes over blocks of the matrix that the first two dimensions make. An item is a run of blocks. */
struct walk {
    const struct solid *solid;
    int64_t block[2];
    int64_t block_count, item_blocks;
    box_visitor visit;
    const void *data;
};

static void visit_blocks(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct walk *walk = data;
    const struct solid *solid = walk->solid;
    const struct dimension *sides = solid->dimensions;
    const struct range numbers = range_part(walk->block_count, walk->item_blocks, item);
    int64_t at[VIEW_RANK] = {0};
    for (int64_t i = 0, rest = numbers.begin; rest > 0; i++) {
        const int64_t size = i < 2 ? walk->block[i] : 1;
        at[i] = take_digit(&rest, ceil_div(sides[i].extent, size)) * size;
    }
    for (int64_t number = numbers.begin; number < numbers.end; number++) {
        struct box_block block = {min64(walk->block[1], sides[1].extent - at[1]),
                                  min64(walk->block[0], sides[0].extent - at[0]),
                                  solid->from,
                                  solid->to,
                                  {sides[1].from, sides[0].from},
                                  {sides[1].to, sides[0].to}};
        for (int i = 0; i < solid->rank; i++) {
            block.from += at[i] * sides[i].from;
            block.to += at[i] * sides[i].to;
        }
        walk->visit(walk->data, &block);
        for (int i = 0; i < solid->rank && (at[i] += i < 2 ? walk->block[i] : 1) >= sides[i].extent; i++)
            at[i] = 0;
    }
}

/* Keeps the dimensions in the order of the destination's steps. */
static void add_dimension(struct solid *solid, struct dimension added) {
    if (added.extent == 1) return;
    int place = solid->rank++;
    for (; place > 0 && abs64(solid->dimensions[place - 1].to) > abs64(added.to); place--)
        solid->dimensions[place] = solid->dimensions[place - 1];
    solid->dimensions[place] = added;
}

/* Joins the dimensions that follow one another on both sides. The second is then the source's closest, if the
 * first is not; or the longest, if the first is too short for a call. */
static void choose_matrix(struct solid *solid) {
    struct dimension *sides = solid->dimensions;
    const int count = solid->rank;
    solid->rank = count > 0;
    for (int i = 1; i < count; i++) {
        struct dimension *last = &sides[solid->rank - 1];
        if (sides[i].to == last->to * last->extent && sides[i].from == last->from * last->extent)
            last->extent *= sides[i].extent;
        else
            sides[solid->rank++] = sides[i];
    }
    for (int i = solid->rank; i < 2; i++) sides[i] = (struct dimension){1, 1, 1};
    for (int i = 2; i < solid->rank; i++) {
        const struct dimension other = sides[i];
        if (sides[0].from != 1 ? other.from != 1
                               : sides[0].extent > SHORT_ROW || other.extent <= sides[1].extent)
            continue;
        for (int j = i; j > 1; j--) sides[j] = sides[j - 1];
        sides[1] = other;
    }
}

/* An item has about `most` positions. */
static void walk_solid(const struct team *team, struct solid *solid, int64_t most, box_visitor visit,
                       const void *data) {
    choose_matrix(solid);
    const struct dimension *sides = solid->dimensions;
    struct walk walk = {solid, {sides[0].extent, sides[1].extent}, 1, INT64_MAX, visit, data};
    for (int i = 2; i < solid->rank; i++) walk.block_count *= sides[i].extent;
    if (!team) {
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
    for (int i = 0; i < 2; i++) walk.block_count *= ceil_div(sides[i].extent, walk.block[i]);
    walk.item_blocks = ceil_div(most, walk.block[0] * walk.block[1]);
    team_run(team, ceil_div(walk.block_count, walk.item_blocks), visit_blocks, &walk);
}

/* An axis that is left out has one position. */
static struct range all_positions(const struct box_axis *axis) {
    return (struct range){0, axis->spacing ? axis->count : 1};
}

static struct range positions_inside(const struct box_axis *axis) {
    if (axis->spacing == 0 ||
        (axis->first >= 0 && axis->first + (axis->count - 1) * axis->spacing < axis->extent))
        return all_positions(axis);
    const int64_t begin = clamp64(ceil_div(-axis->first, axis->spacing), 0, axis->count);
    return (struct range){begin,
                          clamp64(ceil_div(axis->extent - axis->first, axis->spacing), begin, axis->count)};
}

/* Returns whether any position exists. */
static bool clip(const struct box *box, bool loads, struct solid *solid) {
    ptrdiff_t in_tensor = 0, in_stage = 0;
    solid->rank = 0;
    for (const struct box_axis *axis = box->axes; axis < box->axes + VIEW_RANK; axis++) {
        const struct range inside = positions_inside(axis);
        if (range_count(inside) == 0) return false;
        in_tensor += (axis->first + inside.begin * axis->spacing) * axis->tensor_step;
        in_stage += inside.begin * axis->stage_step;
        if (range_count(inside) == 1) continue; /* its spacing may then be of any size */
        const ptrdiff_t step = axis->spacing * axis->tensor_step;
        add_dimension(solid, (struct dimension){range_count(inside), loads ? step : axis->stage_step,
                                                loads ? axis->stage_step : step});
    }
    solid->from = loads ? in_tensor : in_stage;
    solid->to = loads ? in_stage : in_tensor;
    return true;
}

/* The ends of a copy. `matrix` has only its pointers, its types and its zero. */
struct ends {
    const struct cpu_kernels *kernels;
    struct copy matrix;
    uint8_t padding;
};

static void copy_block(const void *data, const struct box_block *block) {
    const struct ends *ends = data;
    const struct copy *whole = &ends->matrix;
    ends->kernels->copy(&(struct copy){element_at(whole->from_type, whole->from, block->from),
                                       writable_element_at(whole->to_type, whole->to, block->to),
                                       block->rows,
                                       block->columns,
                                       {block->from_steps[0], block->from_steps[1]},
                                       {block->to_steps[0], block->to_steps[1]},
                                       whole->from_type,
                                       whole->to_type,
                                       whole->zero});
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

/* Fills some positions of one axis: those inside the tensor along the earlier axes, and all along the later.
 */
static void fill(const struct box *box, const struct ends *ends, int index, struct range outside) {
    struct solid slab;
    slab.rank = 0;
    slab.from = slab.to = 0;
    for (int i = 0; i < VIEW_RANK; i++) {
        const struct box_axis *axis = &box->axes[i];
        const struct range part = i < index    ? positions_inside(axis)
                                  : i == index ? outside
                                               : all_positions(axis);
        if (range_count(part) == 0) return;
        add_dimension(&slab, (struct dimension){range_count(part), 0, axis->stage_step});
        slab.to += part.begin * axis->stage_step;
    }
    walk_solid(NULL, &slab, 0, fill_block, ends);
}

void box_load(const struct cpu_kernels *kernels, const struct team *team, const struct box *box,
              const void *tensor, void *stage) {
    const struct ends ends = {
        kernels,
        {tensor, stage, .from_type = box->tensor_type, .to_type = box->stage_type, .zero = box->zero},
        box->padding};
    struct solid solid;
    for (int i = 0; i < VIEW_RANK && box->pads; i++) {
        const struct range inside = positions_inside(&box->axes[i]);
        if (inside.begin > 0) fill(box, &ends, i, (struct range){0, inside.begin});
        if (inside.end < box->axes[i].count)
            fill(box, &ends, i, (struct range){inside.end, box->axes[i].count});
    }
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

struct problem with_plain_filter(const struct problem *problem) {
    struct problem plain = *problem;
    plain.types[TENSOR_W] = problem_sum_type(problem);
    problem_set_layout(&plain, TENSOR_W, CONVOY_CHANNELS_FIRST);
    return plain;
}

void plain_filter_describe(const struct context *context, struct plan *plan) {
    const struct view filter = view_of(&plan->problem, TENSOR_W);
    plan->packed_size = (size_t)view_elements(&filter) * dtype_size(problem_sum_type(&plan->problem));
    plan->packed_id = plan_packed_id(&plan->problem, "plain", 0);
    plan->pack_seconds = box_seconds(context, (double)plan->packed_size / sizeof(float));
}

void plain_filter_pack(const struct plan *plan, const void *w, void *to, const struct team *team) {
    const struct problem plain = with_plain_filter(&plan->problem);
    const struct view views[] = {view_of(&plan->problem, TENSOR_W), view_of(&plain, TENSOR_W)};
    const struct box box =
        box_of_views(&views[0], plan->problem.types[TENSOR_W], &views[1], plain.types[TENSOR_W]);
    box_load(plan->microkernels, team, &box, w, to);
}

double box_seconds(const struct context *context, double elements) {
    return cpu_seconds(context,
                       (struct cost){.cycles = COPIED_ELEMENT * elements,
                                     .bytes = elements * sizeof(float),
                                     .items = (int64_t)fmin(elements / ELEMENTS_PER_ITEM, INT32_MAX) + 1});
}

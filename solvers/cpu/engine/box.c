#include "solvers/cpu/engine/box.h"

#include <math.h>

#include "base/arithmetic.h"
#include "solvers/cpu/engine/common.h"

enum { FLOATS_PER_ITEM = 16 << 10, TRANSPOSED_SIDE = 32 };

struct dimension {
    int64_t extent, from, to;
};

/* The kernel copies blocks of the matrix that the first two dimensions make. An item is a run of blocks. */
struct job {
    const struct cpu_kernels *kernels;
    struct view_copy copy;
    int32_t zero;
    struct dimension dimensions[VIEW_RANK];
    int64_t block[2], blocks[2];
    int64_t block_count, item_blocks;
};

static void copy_blocks(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct job *job = data;
    const struct dimension *dimensions = job->dimensions;
    const struct range blocks = range_part(job->block_count, job->item_blocks, item);
    for (int64_t block = blocks.begin; block < blocks.end; block++) {
        int64_t size[2];
        int64_t from = 0;
        int64_t to = 0;
        for (int64_t i = 0, rest = block; i < VIEW_RANK && (i < 2 || rest > 0); i++) {
            const int64_t count = i < 2 ? job->blocks[i] : dimensions[i].extent;
            const int64_t at = rest % count * (i < 2 ? job->block[i] : 1);
            if (i < 2) size[i] = min64(job->block[i], dimensions[i].extent - at);
            from += at * dimensions[i].from;
            to += at * dimensions[i].to;
            rest /= count;
        }
        const struct copy matrix = {.from = element_at(job->copy.from_type, job->copy.from, from),
                                    .to = writable_element_at(job->copy.to_type, job->copy.to, to),
                                    .rows = size[1],
                                    .columns = size[0],
                                    .from_steps = {dimensions[1].from, dimensions[0].from},
                                    .to_steps = {dimensions[1].to, dimensions[0].to},
                                    .from_type = job->copy.from_type,
                                    .to_type = job->copy.to_type};
        if (job->zero != 0)
            job->kernels->copy_narrow(&matrix, job->zero);
        else
            job->kernels->copy(&matrix);
    }
}

static void move_before(struct dimension *dimensions, int index, int place) {
    const struct dimension moved = dimensions[index];
    for (; index > place; index--) dimensions[index] = dimensions[index - 1];
    dimensions[place] = moved;
}

/* Sorts by the destination's strides, and joins the dimensions that follow one another on both sides. Then
 * the source's closest dimension becomes the second, if it is not the first. */
static void order_dimensions(const struct view *to, const struct view *from, struct dimension *dimensions) {
    int count = 0;
    for (int i = 0; i < VIEW_RANK; i++) {
        if (to->extent[i] == 1) continue;
        int place = count;
        while (place > 0 && abs64(dimensions[place - 1].to) > abs64(to->stride[i])) place--;
        dimensions[count] = (struct dimension){to->extent[i], from->stride[i], to->stride[i]};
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
        if (dimensions[i].from == 1 && dimensions[0].from != 1) move_before(dimensions, i, 1);
}

void view_copy_run(const struct cpu_kernels *kernels, const struct team *team, struct view_copy copy) {
    view_copy_less(kernels, team, copy, 0);
}

void view_copy_less(const struct cpu_kernels *kernels, const struct team *team, struct view_copy copy,
                    int32_t zero) {
    if (view_elements(copy.to_view) == 0) return;
    struct job job = {.kernels = kernels, .copy = copy, .zero = zero};
    order_dimensions(copy.to_view, copy.from_view, job.dimensions);

    /* In a transposition each column or row that lies far from the next is a stream of its own, and a core
     * follows only so many. */
    const struct dimension *sides = job.dimensions;
    const int narrow = abs64(sides[1].to) > abs64(sides[0].from);
    const bool transposes = sides[0].from != 1;
    const int first = transposes ? narrow : 0;
    job.block[first] = min64(sides[first].extent, transposes ? TRANSPOSED_SIDE : FLOATS_PER_ITEM);
    job.block[!first] =
        min64(sides[!first].extent, FLOATS_PER_ITEM / (transposes ? 2 * TRANSPOSED_SIDE : job.block[0]));

    for (int i = 0; i < 2; i++) job.blocks[i] = ceil_div(sides[i].extent, job.block[i]);
    job.block_count = job.blocks[0] * job.blocks[1];
    for (int i = 2; i < VIEW_RANK; i++) job.block_count *= sides[i].extent;
    job.item_blocks = ceil_div(FLOATS_PER_ITEM, job.block[0] * job.block[1]);
    team_run(team, ceil_div(job.block_count, job.item_blocks), copy_blocks, &job);
}

void view_copy_alone(const struct cpu_kernels *kernels, struct view_copy copy) {
    if (view_elements(copy.to_view) == 0) return;
    struct dimension dimensions[VIEW_RANK];
    order_dimensions(copy.to_view, copy.from_view, dimensions);
    struct copy matrix = {.rows = dimensions[1].extent,
                          .columns = dimensions[0].extent,
                          .from_steps = {dimensions[1].from, dimensions[0].from},
                          .to_steps = {dimensions[1].to, dimensions[0].to},
                          .from_type = copy.from_type,
                          .to_type = copy.to_type};
    int64_t at[VIEW_RANK] = {0};
    int64_t from = 0;
    int64_t to = 0;
    for (int i = 2; i < VIEW_RANK;) {
        matrix.from = element_at(copy.from_type, copy.from, from);
        matrix.to = writable_element_at(copy.to_type, copy.to, to);
        kernels->copy(&matrix);
        for (i = 2; i < VIEW_RANK; i++) {
            const int64_t moved = at[i] + 1 < dimensions[i].extent ? 1 : -at[i];
            at[i] += moved;
            from += moved * dimensions[i].from;
            to += moved * dimensions[i].to;
            if (moved > 0) break;
        }
    }
}

double view_copy_seconds(const struct context *context, double floats) {
    return cpu_seconds(context,
                       (struct cost){.cycles = 0.6 * floats,
                                     .bytes = floats * sizeof(float),
                                     .items = (int64_t)fmin(floats / FLOATS_PER_ITEM, INT32_MAX) + 1});
}

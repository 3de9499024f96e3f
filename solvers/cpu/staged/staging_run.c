/* Running the boxes that staging.c has chosen. */
#include <string.h>

#include "base/arithmetic.h"
#include "solvers/cpu/engine/box.h"
#include "solvers/cpu/staged/staging.h"

static int64_t boxes_along(const struct staged_plan *plan, int a) {
    const struct side *side = plan->base.problem.pass == CONVOY_BACKWARD_DATA ? &plan->x : &plan->y;
    return ceil_div(side->axes[a].extent, side->axes[a].size);
}

int64_t staging_box_count(const struct staged_plan *plan) {
    return ceil_div(plan->batch, plan->images) * boxes_along(plan, DEPTH) * boxes_along(plan, HEIGHT) *
           boxes_along(plan, WIDTH);
}

static struct view view_with(const struct strides *strides, const int64_t extents[2 + AXES]) {
    return (struct view){{extents[0], 1, extents[1], extents[2], extents[3], extents[4]},
                         {strides->batch, 0, strides->channel, strides->axis[DEPTH], strides->axis[HEIGHT],
                          strides->axis[WIDTH]}};
}

struct clipped box_clip(const struct staged_box *box, const struct side *side) {
    int64_t extents[2 + AXES] = {min64(box->plan->images, box->plan->batch - box->at.image), side->channels};
    struct pixel in_tensor = {.image = box->at.image};
    struct pixel in_stage = {0};
    for (int a = 0; a < AXES; a++) {
        const int64_t first = side->axes[a].first + box->at.at[a] * side->axes[a].advance;
        in_tensor.at[a] = max64(first, 0);
        in_stage.at[a] = in_tensor.at[a] - first;
        extents[2 + a] = min64(first + side->axes[a].size, side->axes[a].extent) - in_tensor.at[a];
        if (extents[2 + a] <= 0) return (struct clipped){.tensor_offset = 0};
    }
    return (struct clipped){view_with(&side->strides, extents), view_with(&side->staged_strides, extents),
                            pixel_offset(&side->strides, in_tensor),
                            pixel_offset(&side->staged_strides, in_stage)};
}

static void *stage_of(const struct staged_box *box, const struct side *side) {
    return (char *)box->operands.workspace + side->offset;
}

/* Of a side that is used in place, whose boxes are not cut into. */
static int64_t offset_in_place(const struct staged_box *box, const struct side *side) {
    return box_clip(box, side).tensor_offset;
}

/* Fills the stage before the first line that the copy will write, between its lines, and after the last. */
static void fill_padding(const struct staged_box *box, const struct side *side, const struct clipped *part,
                         uint8_t padding) {
    char *stage = stage_of(box, side);
    const int64_t element = (int64_t)dtype_size(side->staged_type);
    const int64_t pixel = side->pixel_step;
    struct view lines = part->in_stage;
    const int64_t length = lines.extent[VIEW_RANK - 1] * pixel;
    lines.extent[2] = lines.extent[VIEW_RANK - 1] = 1;
    int64_t done = 0;
    for (int64_t line = 0, count = view_elements(&lines); line < count; line++) {
        const int64_t start = part->stage_offset + view_offset(&lines, line);
        memset(stage + done * element, padding, (size_t)((start - done) * element));
        done = start + length;
    }
    memset(stage + done * element, padding,
           (size_t)((side_pixels(side, box->plan->images) * pixel - done) * element));
}

const void *box_input(const struct staged_box *box, const struct side *side, const void *tensor, int32_t zero,
                      uint8_t padding) {
    if (!side->is_staged) return element_at(side->type, tensor, offset_in_place(box, side));
    const struct clipped part = box_clip(box, side);
    if (view_elements(&part.in_stage) / side->channels < side_pixels(side, box->plan->images))
        fill_padding(box, side, &part, padding);
    view_copy_less(
        box->plan->kernels, &box->operands.team,
        (struct view_copy){element_at(side->type, tensor, part.tensor_offset),
                           writable_element_at(side->staged_type, stage_of(box, side), part.stage_offset),
                           &part.in_tensor, &part.in_stage, side->type, side->staged_type},
        zero);
    return stage_of(box, side);
}

void *box_output(const struct staged_box *box, const struct side *side) {
    if (side->is_staged) return stage_of(box, side);
    return writable_element_at(side->type, box->operands.out, offset_in_place(box, side));
}

void box_deliver(const struct staged_box *box, const struct side *side) {
    if (!side->is_staged) return;
    const struct clipped part = box_clip(box, side);
    view_copy_run(box->plan->kernels, &box->operands.team,
                  (struct view_copy){stage_of(box, side),
                                     writable_element_at(side->type, box->operands.out, part.tensor_offset),
                                     &part.in_stage, &part.in_tensor, side->staged_type, side->type});
}

struct operands box_child_operands(const struct staged_box *box) {
    struct operands child = box->operands;
    child.workspace = (char *)child.workspace + box->plan->child_offset;
    return child;
}

struct job {
    const struct staged_plan *plan;
    const struct operands *operands;
    void (*run_box)(const struct staged_box *box);
};

static void run_boxes(const void *data, int64_t run, int worker) {
    const struct job *job = data;
    const struct staged_plan *plan = job->plan;
    struct staged_box box = {plan, .run = run, .operands = *job->operands,
                             .shared = job->operands->workspace};
    box.operands.workspace = (char *)box.shared + plan->shared_size + plan->base.worker_size * (size_t)worker;
    if (plan->is_private) box.operands.team = (struct team){.threads = 1};
    const struct range numbers = range_share(staging_box_count(plan), plan->runs, run);
    for (int64_t number = numbers.begin; number < numbers.end; number++) {
        box.is_first = number == numbers.begin;
        box.at.image = number;
        for (int a = AXES - 1; a >= 0; box.at.image /= boxes_along(plan, a--))
            box.at.at[a] = box.at.image % boxes_along(plan, a);
        box.at.image *= plan->images;
        job->run_box(&box);
    }
}

void staging_run(const struct staged_plan *plan, const struct operands *operands,
                 void (*run_box)(const struct staged_box *box)) {
    const struct job job = {plan, operands, run_box};
    if (plan->is_private)
        team_run(&operands->team, plan->runs, run_boxes, &job);
    else
        run_boxes(&job, 0, 0);
}

/* Running the boxes that staging.c has chosen. */
#include "solvers/cpu/staged/staging.h"

static int64_t boxes_along(const struct staged_plan *plan, int a) {
    const struct staged_side *side = plan->base.problem.pass == CONVOY_BACKWARD_DATA ? &plan->x : &plan->y;
    return ceil_div(side->axes[a].extent, side->axes[a].size);
}

int64_t staging_box_count(const struct staged_plan *plan) {
    return ceil_div(plan->batch, plan->images) * boxes_along(plan, DEPTH) * boxes_along(plan, HEIGHT) *
           boxes_along(plan, WIDTH);
}

struct box staging_box(const struct staged_box *box, const struct staged_side *side) {
    const struct strides *from = &side->strides, *to = &side->staged_strides;
    struct box copy = {side->type, side->staged_type, .pads = true};
    for (int a = 0; a < AXES; a++) {
        const int64_t first = side->axes[a].first + box->at.at[a] * side->axes[a].advance;
        copy.axes[1 + a] = box_part((struct range){first, first + side->axes[a].size}, side->axes[a].extent,
                                    from->axis[a], to->axis[a]);
    }
    copy.axes[0] = box_part((struct range){box->at.image, box->at.image + box->plan->images},
                            box->plan->batch, from->batch, to->batch);
    copy.axes[STAGED_CHANNELS] =
        box_part((struct range){0, side->channels}, side->channels, from->channel, to->channel);
    return copy;
}

static void *stage_of(const struct staged_box *box, const struct staged_side *side) {
    return (char *)box->operands.workspace + side->offset;
}

/* Of a side that is used in place, whose boxes lie wholly inside it. */
static int64_t offset_in_place(const struct staged_box *box, const struct staged_side *side) {
    struct pixel first = box->at;
    for (int a = 0; a < AXES; a++) first.at[a] = side->axes[a].first + first.at[a] * side->axes[a].advance;
    return pixel_offset(&side->strides, first);
}

const void *staging_input(const struct staged_box *box, const struct staged_side *side, const void *tensor,
                          int32_t zero, uint8_t padding) {
    if (!side->is_staged) return element_at(side->type, tensor, offset_in_place(box, side));
    struct box copy = staging_box(box, side);
    copy.zero = zero;
    copy.padding = padding;
    box_load(box->plan->base.microkernels, &box->operands.team, &copy, tensor, stage_of(box, side));
    return stage_of(box, side);
}

void *staging_output(const struct staged_box *box, const struct staged_side *side) {
    if (side->is_staged) return stage_of(box, side);
    return writable_element_at(side->type, box->operands.out, offset_in_place(box, side));
}

void staging_deliver(const struct staged_box *box, const struct staged_side *side) {
    if (!side->is_staged) return;
    const struct box copy = staging_box(box, side);
    box_store(box->plan->base.microkernels, &box->operands.team, &copy, stage_of(box, side),
              box->operands.out);
}

struct operands staging_child_operands(const struct staged_box *box) {
    struct operands child = box->operands;
    child.workspace = (char *)child.workspace + box->plan->child_offset;
    return child;
}

/* A single item runs on the caller's thread, and so may use the whole team. */
static void run_boxes(const struct work *work, int64_t run) {
    const struct staged_plan *plan = (const struct staged_plan *)work->plan;
    struct staged_box box = {plan, .run = run, .operands = *work->operands,
                             .shared = work->operands->workspace};
    box.operands.workspace = work->scratch;
    if (plan->is_private) box.operands.team = (struct team){.threads = 1};
    const struct range numbers = range_share(staging_box_count(plan), plan->runs, run);
    for (int64_t number = numbers.begin; number < numbers.end; number++) {
        box.is_first = number == numbers.begin;
        box.at.image = number;
        for (int a = AXES - 1; a >= 0; a--) box.at.at[a] = take_digit(&box.at.image, boxes_along(plan, a));
        box.at.image *= plan->images;
        (*(const staging_runner *)work->data)(&box);
    }
}

void staging_run(const struct staged_plan *plan, const struct operands *operands, staging_runner run_box) {
    cpu_run(&plan->base, operands, run_boxes, (void *)&run_box);
}

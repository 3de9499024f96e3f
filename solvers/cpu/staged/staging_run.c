/* Running the boxes that staging.c has chosen. */
#include "solvers/cpu/staged/staging.h"

int64_t staging_box_count(const struct staged_plan *plan) {
    return ceil_div(plan->batch, plan->images) * plan->counts[DEPTH] * plan->counts[HEIGHT] *
           plan->counts[WIDTH];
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

/* Where the child finds a tensor that it reads. Each element of an integer one is less by `zero`, and then
 * `padding` is the byte that stands for 0. */
static const void *input(const struct staged_box *box, const struct staged_side *side, const void *tensor,
                         int32_t zero, uint8_t padding) {
    if (!side->is_staged) return element_at(side->type, tensor, offset_in_place(box, side));
    struct box copy = staging_box(box, side);
    copy.zero = zero;
    copy.padding = padding;
    box_load(box->plan->base.microkernels, &box->operands.team, &copy, tensor, stage_of(box, side));
    return stage_of(box, side);
}

/* Bytes have no room to lose their zero point, so they only lose their sign, and the child does the rest. */
static int32_t shift_of(const struct staged_side *source, int32_t zero) {
    return source->staged_type != DTYPE_COPIED_U8 ? zero : source->type == CONVOY_I8 ? INT8_MIN : 0;
}

static struct operands stage_inputs(const struct staged_box *box) {
    const struct staged_plan *plan = box->plan;
    const struct problem *problem = &plan->box;
    struct operands child = box->operands;
    child.workspace = (char *)child.workspace + plan->child_offset;
    const int32_t shift = shift_of(staging_side(plan, problem_source(problem)), child.source_zero);
    child.source_zero -= shift;
    const uint8_t padding = (uint8_t)child.source_zero;
    if (problem->pass != CONVOY_BACKWARD_DATA) child.x = input(box, &plan->x, child.x, shift, padding);
    if (problem->pass != CONVOY_FORWARD) child.y = input(box, &plan->y, child.y, shift, padding);
    if (problem->pass == CONVOY_BACKWARD_FILTER) return child;

    const struct staged_side *result = staging_side(plan, problem_result(problem));
    child.residual = problem->has_residual ? input(box, result, child.residual, 0, 0) : NULL;
    child.out = result->is_staged
                    ? stage_of(box, result)
                    : writable_element_at(result->type, child.out, offset_in_place(box, result));
    return child;
}

void staging_convolve(const struct staged_box *box, struct operands *child) {
    const struct plan *plan = &box->plan->base;
    const struct staged_side *result = staging_side(box->plan, problem_result(&plan->problem));
    plan_run(plan->children[0], child);
    if (!result->is_staged) return;
    const struct box copy = staging_box(box, result);
    box_store(plan->microkernels, &box->operands.team, &copy, child->out, box->operands.out);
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
        for (int a = AXES - 1; a >= 0; a--) box.at.at[a] = take_digit(&box.at.image, plan->counts[a]);
        box.at.image *= plan->images;
        struct operands child = stage_inputs(&box);
        (*(const staging_runner *)work->data)(&box, &child);
    }
}

void staging_run(const struct staged_plan *plan, const struct operands *operands, staging_runner run_box) {
    cpu_run(&plan->base, operands, run_boxes, (void *)&run_box);
}

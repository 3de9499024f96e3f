#include "graph/steps/convolution.h"

#include "base/memory.h"

static bool has_room_for(const struct constant *filter, uint64_t id) {
    for (int i = 0; i < MOST_PACKINGS; i++) {
        const struct packing *packing = filter->packings[i];
        if (!packing || packing->id == id) return true;
    }
    return false;
}

/* Once a filter has all its packings, the better plan that reads one serves. If flags leave none, the plan
 * keeps a packing of its own. So it does under `deterministic`, where earlier plans must not matter. */
static void choose_among_packings(const struct finder *finder, const struct constant *filter,
                                  struct convolution *convolution) {
    if (convolution->query.flags.deterministic || has_room_for(filter, convolution->choice->plan->packed_id))
        return;
    struct query query = convolution->query;
    bool is_shared = false;
    for (int i = 0; i < MOST_PACKINGS; i++) {
        const struct packing *packing = filter->packings[i];
        struct choice *choice = NULL;
        query.packed_id = packing->id;
        if (finder_choose(finder, &query, &choice) != CONVOY_OK) continue;
        const bool is_better =
            !is_shared || plan_seconds(choice->plan) < plan_seconds(convolution->choice->plan);
        choice_release(is_better ? convolution->choice : choice);
        if (is_better) convolution->choice = choice;
        is_shared = true;
    }
}

convoy_status convolution_create(const struct finder *finder, const struct query *rules,
                                 const convoy_problem *layer, struct constant *filter,
                                 struct convolution **convolution) {
    struct convolution *made = *convolution = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    *made = (struct convolution){*layer, .query = *rules};
    convoy_status status = problem_from_public(layer, &made->query.problem);
    made->query.problem.constant_filter = filter != NULL;
    if (status == CONVOY_OK) status = finder_choose(finder, &made->query, &made->choice);
    if (status != CONVOY_OK || !filter) return status;
    choose_among_packings(finder, filter, made);
    return constant_pack(filter, finder->context, made->choice->plan, rules->stream, &made->packing);
}

void convolution_destroy(struct convolution *convolution) {
    if (!convolution) return;
    packing_release(convolution->packing);
    choice_release(convolution->choice);
    memory_free(convolution);
}

struct operands convolution_operands(const struct graph_step *step, const struct strip *strip) {
    const struct convolution *convolution = step->convolution;
    const bool is_transposed = convolution->layer.transposed;
    const void *x_zero = strip->at[SLOT_X_ZERO];
    return (struct operands){.x = is_transposed ? NULL : strip->at[TERM_X],
                             .w = convolution->packing ? convolution->packing->bytes : strip->at[SLOT_FILTER],
                             .y = is_transposed ? strip->at[TERM_X] : NULL,
                             .scale = strip->at[TERM_SCALE],
                             .bias = strip->at[TERM_SHIFT],
                             .residual = strip->at[TERM_ADDEND],
                             .w_zero = strip->at[SLOT_W_ZERO],
                             .source_zero =
                                 x_zero ? (int32_t)element_load(step->arrays[TERM_X].type, x_zero, 0) : 0,
                             .result_zero = step->function.zero,
                             .out = strip->at[SLOT_RESULT]};
}

/* A transposed layer is never cut into rows. */
static struct range rows_read(const struct graph_step *step, struct range rows) {
    return axis_inputs_read(&step->convolution->query.problem.axes[convolution_row_axis(step)], rows);
}

static void run(const struct graph_step *step, const struct sweep *sweep, void *scratch) {
    struct strip whole = {0};
    for (int slot = 0; slot < SLOTS; slot++) whole.at[slot] = sweep_address(sweep, &step->arrays[slot]);
    struct operands operands = convolution_operands(step, &whole);
    operands.workspace = scratch;
    operands.team = sweep->team;
    plan_run(step->convolution->choice->plan, &operands);
}

const struct step_kind convolution_step = {"convolution", rows_read, .run = run};

/* Groups the steps into chains. */
#include "base/memory.h"
#include "graph/plan/race.h"

static bool touches(const struct graph_step *step, int storage) {
    for (int slot = 0; slot < SLOTS; slot++)
        if (step->arrays[slot].storage == storage) return true;
    return false;
}

/* Whether nothing but the next step has to do with a step's result. `touchers` counts steps by storage. */
static bool is_passed_on(const struct graph_plan *plan, const int *touchers, const struct graph_step *step) {
    const int storage = step->arrays[SLOT_RESULT].storage;
    return plan->storages[storage].place == IN_WORKSPACE && touchers[storage] == 2 &&
           step->arrays[TERM_ADDEND].storage != storage;
}

/* A tensor that the next step doubles is the cheapest place to go through memory, and one that fits the cache
 * anyway costs nothing there. */
static bool is_worth_passing(const struct context *context, const struct graph_step *before,
                             const struct graph_step *step) {
    const double bytes = array_bytes(&before->arrays[SLOT_RESULT]);
    const bool is_narrow = array_bytes(&step->arrays[SLOT_RESULT]) >= 2 * bytes && step_convolution(before);
    return !is_narrow && bytes > (double)context->cpu.l2_bytes / 4;
}

/* The steps from `first` on that could run in strips, and which of their results must be kept. */
static int longest_chain(const struct graph_plan *plan, const int *touchers, int first, unsigned *kept) {
    const struct graph_step *steps = plan->steps + first;
    int count = 1;
    for (*kept = 0; count < LONGEST_STRIP_CHAIN && first + count < plan->step_count; count++) {
        const struct graph_step *step = &steps[count];
        bool joins = strips_take(step - 1) && strips_take(step) && strips_link(step - 1, step) &&
                     is_worth_passing(plan->context, step - 1, step);
        for (const struct graph_step *earlier = steps; earlier < step - 1; earlier++)
            joins &= !touches(step, earlier->arrays[SLOT_RESULT].storage);
        const unsigned with_this = *kept | (unsigned)!is_passed_on(plan, touchers, step - 1) << (count - 1);
        if (!joins || (with_this && !strips_tile(step))) break;
        *kept = with_this;
    }
    return count;
}

static convoy_status add_chain(struct graph_plan *plan, int first, int count, struct strips *strips) {
    struct chain *chain = &plan->chains[plan->chain_count++];
    *chain = (struct chain){first, count, .strips = strips};
    const struct convolution *convolution = step_convolution(&plan->steps[first]);
    const size_t size = strips        ? strips_scratch_size(strips)
                        : convolution ? plan_workspace_size(convolution->choice->plan)
                                      : 0;
    if (size > 0) chain->scratch = plan_add_storage(plan, (struct storage){IN_WORKSPACE, .size = size});
    return size == 0 || chain->scratch ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
}

static convoy_status add_steps(const struct finder *finder, const struct query *rules,
                               struct graph_plan *plan, int first, int count, unsigned kept) {
    struct strips *strips = NULL;
    convoy_status status =
        count > 1 ? race_chain(finder, rules, plan, first, count, kept, &strips) : CONVOY_OK;
    if (strips) return add_chain(plan, first, count, strips);
    for (int i = 0; i < count && status == CONVOY_OK; i++) status = add_chain(plan, first + i, 1, NULL);
    return status;
}

convoy_status plan_chains(const struct finder *finder, const struct query *rules, struct graph_plan *plan) {
    int *touchers = memory_allocate((size_t)plan->last_storage + 1, sizeof *touchers);
    plan->chains = memory_allocate((size_t)plan->step_count, sizeof *plan->chains);
    convoy_status status = touchers && plan->chains ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
    for (int i = 0; i < plan->step_count && status == CONVOY_OK; i++)
        for (int slot = 0; slot < SLOTS; slot++) {
            const struct array *arrays = plan->steps[i].arrays;
            int first = 0;
            while (arrays[first].storage != arrays[slot].storage) first++;
            touchers[arrays[slot].storage] += first == slot;
        }
    for (int first = 0, count = 1; first < plan->step_count && status == CONVOY_OK; first += count) {
        unsigned kept = 0;
        if (!plan->context->gpu.session) count = longest_chain(plan, touchers, first, &kept);
        status = add_steps(finder, rules, plan, first, count, kept);
    }
    memory_free(touchers);
    return status;
}

#include "onnxruntime/plans.h"

#include <stdlib.h>
#include <string.h>

void shaped_plan_release(struct shaped_plan *shaped) {
    if (!shaped || --shaped->references > 0) return;
    convoy_graph_plan_destroy(shaped->plan);
    free(shaped);
}

void plans_close(struct plans *plans) {
    for (int i = 0; i < MOST_PLANS; i++) shaped_plan_release(plans->latest[i]);
    pthread_mutex_destroy(&plans->lock);
}

/* In place of the one at that index. */
static void put_first(struct plans *plans, int index, struct shaped_plan *shaped) {
    memmove(plans->latest + 1, plans->latest, (size_t)index * sizeof(struct shaped_plan *));
    plans->latest[0] = shaped;
    shaped->references++;
}

struct shaped_plan *plans_find(struct plans *plans, const convoy_tensor *inputs) {
    struct shaped_plan *found = NULL;
    pthread_mutex_lock(&plans->lock);
    for (int i = 0; i < MOST_PLANS && plans->latest[i] && !found; i++)
        if (memcmp(plans->latest[i]->inputs, inputs, (size_t)plans->input_count * sizeof *inputs) == 0)
            put_first(plans, i, found = plans->latest[i]);
    pthread_mutex_unlock(&plans->lock);
    return found;
}

struct shaped_plan *plans_add(struct plans *plans, const convoy_tensor *inputs, convoy_graph_plan *plan) {
    const size_t size = (size_t)plans->input_count * sizeof *inputs;
    struct shaped_plan *shaped = malloc(sizeof *shaped + size);
    if (!shaped) {
        convoy_graph_plan_destroy(plan);
        return NULL;
    }
    *shaped = (struct shaped_plan){.references = 1, plan};
    memcpy(shaped->inputs, inputs, size);
    convoy_step step = {.size = sizeof step};
    for (size_t i = 0; i < convoy_graph_plan_step_count(plan); i++)
        if (convoy_graph_plan_step(plan, i, &step) == CONVOY_OK)
            shaped->convolutions += (uint64_t)step.convolutions;
    pthread_mutex_lock(&plans->lock);
    struct shaped_plan *oldest = plans->latest[MOST_PLANS - 1];
    put_first(plans, MOST_PLANS - 1, shaped);
    pthread_mutex_unlock(&plans->lock);
    shaped_plan_release(oldest);
    return shaped;
}

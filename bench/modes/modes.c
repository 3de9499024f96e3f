#include "bench/modes/modes.h"

#include <string.h>

#include "api/handles.h"
#include "base/clock.h"
#include "base/folder.h"
#include "base/memory.h"
#include "bench/machine.h"
#include "bench/race.h"
#include "frontend/describe.h"
#include "frontend/terminal.h"

static const struct duration DURATION = {7, 0.02};

/* For one call of a layer. */
struct layer_outcomes {
    struct outcome methods[MAX_METHODS], best;
};

/* Leaves the plans in the context's cache. */
static convoy_status plan_all(const struct workload *workload, const char *cache_dir, struct method *method,
                              struct implementation **convoy) {
    convoy_context_options options = method->options;
    options.cache_dir = cache_dir;
    const double start = clock_seconds();
    convoy_status status = implementation_open_convoy(NULL, &options, convoy);
    if (status != CONVOY_OK) return status;
    convoy_context *context = implementation_convoy_context(*convoy);
    for (size_t i = 0; i < workload->count && status == CONVOY_OK; i++) {
        convoy_plan *plan = NULL;
        status = convoy_plan_create(context, &workload->entries[i].layer, NULL, &plan);
        convoy_plan_destroy(plan);
    }
    method->planning_seconds = clock_seconds() - start;
    method->loading_seconds = 1e-9 * (double)context->context.counters->loading_nanoseconds;
    method->step_seconds = 0;
    return status;
}

/* Methods that chose alike share a runner, and so a time. One race picks the best and a second gives the
 * times. */
static convoy_status time_choices(const convoy_problem *layer, struct implementation **convoys, int methods,
                                  struct layer_outcomes *outcomes) {
    struct task task = {*layer, .time_packing = true};
    struct runner *made[MAX_METHODS] = {0}, *distinct[MAX_METHODS];
    int place[MAX_METHODS] = {0}, count = 0;
    convoy_status status = task_open(&task, &implementation_convoy_context(*convoys)->context);
    for (int m = 0; m < methods && status == CONVOY_OK; m++) {
        status = runner_create(convoys[m], &task, 0, &made[m]);
        if (status != CONVOY_OK) break;
        distinct[count] = made[m];
        while (strcmp(distinct[place[m]]->outcome.method, made[m]->outcome.method) != 0) place[m]++;
        if (place[m] == count) status = take_turn(distinct[count++], &made[m]->first_seconds);
    }
    if (status == CONVOY_OK && count > 1) status = race(distinct, count, DURATION);
    const int best = race_winner(distinct, count);
    if (status == CONVOY_OK) status = race(distinct, count, count > 1 ? DURATION : (struct duration){3, 0});
    if (status == CONVOY_OK) outcomes->best = distinct[best]->outcome;
    for (int m = 0; m < methods && status == CONVOY_OK; m++)
        outcomes->methods[m] = distinct[place[m]]->outcome;
    for (int m = 0; m < methods; m++) runner_destroy(made[m]);
    stage_close(&task.stage);
    return status;
}

static void show_losses(const struct comparison *comparison, const struct workload_entry *entry,
                        const struct layer_outcomes *layer) {
    for (int m = 0; m < comparison->count; m++) {
        const struct outcome *chosen = &layer->methods[m], *best = &layer->best;
        const double loss =
            (double)entry->count * (chosen->seconds - best->seconds) / comparison->best_seconds;
        if (loss >= 0.005)
            terminal_print(stderr, STYLE_PLAIN, "%s loses %.1f%% on %s: %s takes %.2f times %s\n",
                           comparison->methods[m].name, 100 * loss, describe_layer(&entry->layer, false).text,
                           chosen->method, chosen->seconds / best->seconds, best->method);
    }
}

convoy_status modes_compare(const struct workload *workload, struct comparison *comparison) {
    struct implementation *convoys[MAX_METHODS] = {0};
    struct layer_outcomes *layers = memory_allocate(workload->count, sizeof *layers);
    if (!layers) return CONVOY_OUT_OF_MEMORY;
    convoy_status status = CONVOY_OK;
    struct path folders[MAX_METHODS] = {0};
    for (int m = 0; m < comparison->count && status == CONVOY_OK; m++)
        status = machine_create_folder(&folders[m])
                     ? plan_all(workload, folders[m].text, &comparison->methods[m], &convoys[m])
                     : CONVOY_INVALID;
    comparison->best_seconds = 0;
    for (size_t i = 0; i < workload->count && status == CONVOY_OK; i++) {
        const double calls = (double)workload->entries[i].count;
        status = time_choices(&workload->entries[i].layer, convoys, comparison->count, &layers[i]);
        for (int m = 0; m < comparison->count; m++)
            comparison->methods[m].step_seconds += calls * layers[i].methods[m].seconds;
        comparison->best_seconds += calls * layers[i].best.seconds;
    }
    for (size_t i = 0; i < workload->count && status == CONVOY_OK && comparison->shows_losses; i++)
        show_losses(comparison, &workload->entries[i], &layers[i]);
    for (int m = 0; m < comparison->count; m++) {
        implementation_close(convoys[m]);
        folder_remove(folders[m].text);
    }
    memory_free(layers);
    return status;
}

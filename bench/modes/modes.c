#include "bench/modes/modes.h"

#include <limits.h>
#include <string.h>

#include "api/handles.h"
#include "base/clock.h"
#include "base/memory.h"
#include "bench/race.h"
#include "frontend/describe.h"
#include "frontend/terminal.h"

static const struct duration DURATION = {7, 0.02};

struct layer_times {
    convoy_plan *plans[MAX_METHODS];
    double seconds[MAX_METHODS], best; /* of all its calls */
    int winner;
};

static convoy_status plan_all(const struct workload *workload, const char *folder,
                              struct comparison *comparison, int method, struct layer_times *layers) {
    char cache_dir[PATH_MAX];
    (void)snprintf(cache_dir, sizeof cache_dir, "%s/%d", folder, method);
    convoy_context_options options = comparison->methods[method].options;
    options.cache_dir = cache_dir;

    const double start = clock_seconds();
    convoy_context *context = NULL;
    convoy_status status = convoy_context_create(&options, &context);
    for (size_t i = 0; i < workload->count && status == CONVOY_OK; i++)
        status = convoy_plan_create(context, &workload->entries[i].layer, NULL, &layers[i].plans[method]);
    if (status == CONVOY_OK)
        comparison->scores[method] =
            (struct score){.planning_seconds = clock_seconds() - start,
                           .loading_seconds = 1e-9 * (double)context->context.counters->loading_nanoseconds};
    convoy_context_destroy(context);
    return status;
}

static const struct ranked_candidate *choice_of(const convoy_plan *plan) { return plan->choice->ranking; }

static bool is_same_choice(const convoy_plan *a, const convoy_plan *b) {
    return strcmp(choice_of(a)->solver, choice_of(b)->solver) == 0 &&
           strcmp(choice_of(a)->configuration, choice_of(b)->configuration) == 0;
}

struct planned {
    struct runner runner;
    const convoy_plan *plan;
    convoy_args args;
};

static convoy_status run(struct runner *runner) {
    const struct planned *planned = (const struct planned *)runner;
    return convoy_plan_run(planned->plan, &planned->args);
}

/* The caller frees the workspace. */
static convoy_status warm_up(const convoy_plan *plan, convoy_args args, struct planned *planned) {
    args.workspace_size = convoy_plan_workspace_size(plan);
    args.workspace = memory_allocate_buffer(args.workspace_size);
    *planned = (struct planned){{.run = run}, plan, args};
    return args.workspace ? run(&planned->runner) : CONVOY_OUT_OF_MEMORY;
}

/* Methods that chose alike share a lane, and so a time. One race picks the best and a second gives the
 * times, since the least of several noisy times is too low. */
static convoy_status time_choices(const struct workload_entry *entry, int methods,
                                  struct layer_times *layer) {
    struct stage stage;
    struct lane lanes[MAX_METHODS] = {0};
    struct planned planned[MAX_METHODS];
    int lane_of[MAX_METHODS], count = 0;
    convoy_status status = stage_open(&stage, &layer->plans[0]->context->context, NULL,
                                      &layer->plans[0]->choice->plan->problem, 0);
    for (int m = 0; m < methods && status == CONVOY_OK; m++) {
        int twin = 0;
        while (!is_same_choice(layer->plans[twin], layer->plans[m])) twin++;
        lane_of[m] = twin < m ? lane_of[twin] : count++;
        if (twin < m) continue;
        lanes[lane_of[m]] = (struct lane){&planned[lane_of[m]].runner, &stage, .calls = 1};
        status = warm_up(layer->plans[m], trial_args(&stage.placed, &entry->layer), &planned[lane_of[m]]);
    }
    if (status == CONVOY_OK && count > 1) status = race(lanes, count, DURATION);
    int best = 0;
    for (int i = 1; i < count; i++)
        if (lanes[i].seconds < lanes[best].seconds) best = i;
    if (status == CONVOY_OK) status = race(lanes, count, count > 1 ? DURATION : (struct duration){3, 0});
    layer->best = (double)entry->count * lanes[best].seconds;
    for (int m = 0; m < methods && status == CONVOY_OK; m++) {
        layer->seconds[m] = (double)entry->count * lanes[lane_of[m]].seconds;
        if (lane_of[m] == best) layer->winner = m;
    }
    for (int i = 0; i < count; i++) memory_free(planned[i].args.workspace);
    stage_close(&stage);
    return status;
}

static void show_losses(const struct comparison *comparison, const struct workload_entry *entry,
                        const struct layer_times *layer) {
    for (int m = 0; m < comparison->count; m++) {
        const double loss = (layer->seconds[m] - layer->best) / comparison->best_seconds;
        const struct ranked_candidate *chosen = choice_of(layer->plans[m]),
                                      *best = choice_of(layer->plans[layer->winner]);
        if (loss >= 0.005)
            terminal_print(stderr, STYLE_PLAIN, "%s loses %.1f%% on %s: %s %s takes %.2f times %s %s\n",
                           comparison->methods[m].name, 100 * loss, describe_layer(&entry->layer, false).text,
                           chosen->solver, chosen->configuration, layer->seconds[m] / layer->best,
                           best->solver, best->configuration);
    }
}

convoy_status modes_compare(const struct workload *workload, const char *folder,
                            struct comparison *comparison) {
    struct layer_times *layers = memory_allocate(workload->count, sizeof *layers);
    if (!layers) return CONVOY_OUT_OF_MEMORY;
    convoy_status status = CONVOY_OK;
    for (int m = 0; m < comparison->count && status == CONVOY_OK; m++)
        status = plan_all(workload, folder, comparison, m, layers);
    comparison->best_seconds = 0;
    for (size_t i = 0; i < workload->count && status == CONVOY_OK; i++) {
        status = time_choices(&workload->entries[i], comparison->count, &layers[i]);
        for (int m = 0; m < comparison->count; m++)
            comparison->scores[m].step_seconds += layers[i].seconds[m];
        comparison->best_seconds += layers[i].best;
    }
    for (size_t i = 0; i < workload->count; i++) {
        if (status == CONVOY_OK && comparison->shows_losses)
            show_losses(comparison, &workload->entries[i], &layers[i]);
        for (int m = 0; m < comparison->count; m++) convoy_plan_destroy(layers[i].plans[m]);
    }
    memory_free(layers);
    return status;
}

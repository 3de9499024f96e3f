#include <cJSON.h>
#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "bench/report.h"
#include "problem/problem.h"

static const char *const side_keys[SIDES] = {[SUBJECT] = "subject", [RIVAL] = "rival"};

/* cJSON accepts a null parent, so after memory runs out the rest is skipped, and one check at the end does.
 */
static bool out_of_memory;

static cJSON *checked(cJSON *item) {
    out_of_memory |= !item;
    return item;
}

static void add_number(cJSON *object, const char *key, double value) {
    checked(cJSON_AddNumberToObject(object, key, value));
}

static void add_text(cJSON *object, const char *key, const char *text) {
    checked(cJSON_AddStringToObject(object, key, text));
}

static cJSON *add_object(cJSON *object, const char *key) {
    return checked(cJSON_AddObjectToObject(object, key));
}

static cJSON *add_array(cJSON *object, const char *key) {
    return checked(cJSON_AddArrayToObject(object, key));
}

static cJSON *append_object(cJSON *array) {
    cJSON *object = array ? checked(cJSON_CreateObject()) : NULL;
    cJSON_AddItemToArray(array, object);
    return object;
}

/* Gives each side's object, for the caller to add to. */
static void add_score(cJSON *object, const struct score *score, double peak, cJSON *sides[SIDES]) {
    add_number(object, "speed", score->speed);
    for (enum side side = 0; side < SIDES; side++) {
        sides[side] = add_object(object, side_keys[side]);
        add_number(sides[side], "ms", 1e3 * score->seconds[side]);
        add_number(sides[side], "peak_share", score->flops / score->seconds[side] / peak);
    }
}

static void add_layer(cJSON *object, const struct layer_result *layer, int series, double peak) {
    const struct score score = layer_score(layer, series);
    cJSON *sides[SIDES];
    add_text(object, "layer", layer->label);
    add_text(object, "pass", name_of(pass_names, layer->pass));
    add_number(object, "calls", (double)layer->calls);
    add_number(object, "flops", layer->flops);
    add_score(object, &score, peak, sides);
    for (enum side side = 0; side < SIDES; side++) {
        const struct outcome *outcome = &layer->outcomes[series][side];
        add_text(sides[side], "method", outcome->method);
        add_number(sides[side], "workspace", (double)outcome->workspace_size);
        add_number(sides[side], "prepare_ms", 1e3 * outcome->prepare_seconds);
        add_number(sides[side], "error", outcome->error);
    }
}

static void add_workload(cJSON *object, const struct results *results, const struct workload_result *workload,
                         int series) {
    const double peak = results->series[series].peak;
    const struct score whole = workload_score(results, workload, series, ANY_PASS);
    cJSON *sides[SIDES];
    add_text(object, "name", workload->name);
    add_score(object, &whole, peak, sides);
    if (series > 0) add_number(object, "thread_gain", thread_gain_share(results, workload, ANY_PASS));

    cJSON *passes = add_object(object, "passes");
    for (const struct name *pass = pass_names; pass->name; pass++) {
        const struct score score = workload_score(results, workload, series, pass->value);
        if (!isnan(score.speed)) add_score(add_object(passes, pass->name), &score, peak, sides);
    }
    cJSON *layers = add_array(object, "layers");
    for (size_t i = 0; i < workload->layer_count; i++)
        add_layer(append_object(layers), &workload->layers[i], series, peak);
}

static void add_series(cJSON *object, const struct results *results, int series) {
    add_number(object, "threads", results->series[series].threads);
    add_number(object, "peak_gflops", results->series[series].peak / 1e9);
    add_number(object, "speed", mean_speed(results, series, ANY_PASS));
    if (series > 0) add_number(object, "thread_gain", thread_gain_share(results, NULL, ANY_PASS));
    const struct worst worst = worst_layer(results, series);
    if (worst.layer) {
        cJSON *entry = add_object(object, "worst");
        add_text(entry, "workload", worst.workload->name);
        add_text(entry, "layer", worst.layer->label);
        add_number(entry, "speed", layer_speed(worst.layer, series));
    }
    cJSON *workloads = add_array(object, "workloads");
    for (size_t w = 0; w < results->workload_count; w++)
        add_workload(append_object(workloads), results, &results->workloads[w], series);
}

convoy_status report_json(const struct results *results) {
    out_of_memory = false;
    cJSON *root = checked(cJSON_CreateObject());
    add_text(root, "cpu", results->cpu);
    for (enum side side = 0; side < SIDES; side++) {
        cJSON *entry = add_object(root, side_keys[side]);
        add_text(entry, "name", results->names[side]);
        add_text(entry, "version", results->versions[side]);
    }
    add_text(root, "pass", results->pass == ANY_PASS ? "all" : name_of(pass_names, results->pass));
    checked(cJSON_AddBoolToObject(root, "time_packing", results->time_packing));
    checked(cJSON_AddBoolToObject(root, "each_line", results->each_line));
    add_number(root, "batch_factor", (double)results->batch_factor);
    add_number(root, "failures", (double)results->failures);
    cJSON *all_series = add_array(root, "series");
    for (int series = 0; series < results->series_count; series++)
        add_series(append_object(all_series), results, series);

    char *text = out_of_memory ? NULL : cJSON_Print(root);
    cJSON_Delete(root);
    if (!text) return FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for the JSON");
    (void)puts(text);
    cJSON_free(text);
    return CONVOY_OK;
}

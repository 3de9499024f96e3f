#include "frontend/json.h"
#include "bench/report/report.h"
#include "problem/problem.h"

static const char *const side_keys[SIDES] = {[SUBJECT] = "subject", [RIVAL] = "rival"};

/* Gives each side's object, for the caller to add to. */
static void add_score(cJSON *object, const struct score *score, double peak, cJSON *sides[SIDES]) {
    json_number(object, "speed", score->speed);
    for (enum side side = 0; side < SIDES; side++) {
        sides[side] = json_object(object, side_keys[side]);
        json_number(sides[side], "ms", 1e3 * score->seconds[side]);
        json_number(sides[side], "peak_share", score->flops / score->seconds[side] / peak);
    }
}

static void add_layer(cJSON *object, const struct results *results, const struct layer_result *layer,
                      int series) {
    const struct score score = layer_score(layer, series);
    cJSON *sides[SIDES];
    json_text(object, "layer", layer->label);
    json_text(object, "pass", name_of(pass_names, layer->pass));
    json_integer(object, "calls", layer->calls);
    json_number(object, "flops", layer->flops);
    add_score(object, &score, results->series[series].peak, sides);
    for (enum side side = 0; side < SIDES; side++) {
        const struct outcome *outcome = &layer->outcomes[series][side];
        json_number(sides[side], "roofline_share", roofline_share(results, layer, series, side));
        json_text(sides[side], "method", outcome->method);
        json_integer(sides[side], "workspace", (int64_t)outcome->workspace_size);
        json_number(sides[side], "prepare_ms", 1e3 * outcome->prepare_seconds);
        json_number(sides[side], "error", outcome->error);
    }
}

static void add_workload(cJSON *object, const struct results *results, const struct workload_result *workload,
                         int series) {
    const double peak = results->series[series].peak;
    const struct score whole = workload_score(results, workload, series, ANY_PASS);
    cJSON *sides[SIDES];
    json_text(object, "name", workload->name);
    add_score(object, &whole, peak, sides);
    json_integer(object, "unopposed", whole.unopposed);
    if (series > 0) json_number(object, "thread_gain", thread_gain_share(results, workload, ANY_PASS));

    cJSON *passes = json_object(object, "passes");
    for (const struct name *pass = pass_names; pass->name; pass++) {
        const struct score score = workload_score(results, workload, series, pass->value);
        if (score.flops > 0) add_score(json_object(passes, pass->name), &score, peak, sides);
    }
    cJSON *layers = json_array(object, "layers");
    for (size_t i = 0; i < workload->layer_count; i++)
        add_layer(json_object(layers, NULL), results, &workload->layers[i], series);
}

static void add_series(cJSON *object, const struct results *results, int series) {
    json_integer(object, "threads", results->series[series].threads);
    json_number(object, "peak_gflops", results->series[series].peak / 1e9);
    json_number(object, "speed", workload_score(results, NULL, series, ANY_PASS).speed);
    json_number(object, "depthwise_speed", depthwise_speed(results, series));
    if (series > 0) json_number(object, "thread_gain", thread_gain_share(results, NULL, ANY_PASS));
    const struct worst worst = worst_layer(results, series);
    if (worst.layer) {
        cJSON *entry = json_object(object, "worst");
        json_text(entry, "workload", worst.workload->name);
        json_text(entry, "layer", worst.layer->label);
        json_number(entry, "speed", layer_speed(worst.layer, series));
    }
    cJSON *workloads = json_array(object, "workloads");
    for (size_t w = 0; w < results->workload_count; w++)
        add_workload(json_object(workloads, NULL), results, &results->workloads[w], series);
}

convoy_status report_json(const struct results *results) {
    const struct options *options = results->options;
    cJSON *root = json_create();
    json_text(root, "device", results->gpu ? results->gpu : "cpu");
    json_text(root, "processor", results->processor);
    for (enum side side = 0; side < SIDES; side++) {
        cJSON *entry = json_object(root, side_keys[side]);
        json_text(entry, "name", results->names[side]);
        json_text(entry, "version", results->versions[side]);
    }
    json_text(root, "pass", options->pass == ANY_PASS ? "all" : name_of(pass_names, options->pass));
    json_text(root, "dtype", name_of(dtype_names, options->dtype));
    json_text(root, "layout", options->layout == CONVOY_CHANNELS_LAST ? "nhwc" : "nchw");
    json_boolean(root, "tf32", options->allow_tf32);
    json_boolean(root, "time_packing", options->time_packing);
    json_boolean(root, "each_line", options->each_line);
    json_integer(root, "batch_factor", options->batch_factor);
    json_integer(root, "failures", (int64_t)results->failures);
    cJSON *settings = json_object(root, "settings");
    for (int i = 0; i < options->setting_count; i++)
        json_text(settings, options->settings[i].name, options->settings[i].value);
    cJSON *warnings = json_array(root, "warnings");
    if (results->warning[0]) json_text(warnings, NULL, results->warning);
    cJSON *all_series = json_array(root, "series");
    for (int series = 0; series < results->series_count; series++)
        add_series(json_object(all_series, NULL), results, series);
    return json_print(root);
}

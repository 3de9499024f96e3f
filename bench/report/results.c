#include "bench/report/results.h"

#include <math.h>

#include "base/memory.h"
#include "problem/problem.h"

static const double SIGNIFICANT_SHARE = 0.01;

void results_destroy(struct results *results) {
    for (size_t w = 0; w < results->workload_count; w++) memory_free(results->workloads[w].layers);
    memory_free(results->workloads);
}

struct phrase results_describe(const struct results *results) {
    const struct options *options = results->options;
    if (options->sweep) return (struct phrase){"each line as it is written"};
    const bool is_tf32 = options->allow_tf32 && options->dtype == CONVOY_F32;
    struct phrase description = {""};
    phrase_append(&description, "%s, %s, %s, %s",
                  options->pass == ANY_PASS ? "three passes" : name_of(pass_names, options->pass),
                  is_tf32 ? "TF32" : name_of(dtype_names, options->dtype),
                  options->layout == CONVOY_CHANNELS_LAST ? "channels-last" : "channels-first",
                  options->time_packing ? "packing timed" : "filters packed beforehand");
    return description;
}

struct phrase results_place(const struct results *results, int series) {
    if (!results->gpu) return phrase_count(results->series[series].threads, "thread");
    struct phrase place = {""};
    phrase_append(&place, "%s", results->gpu);
    return place;
}

double layer_speed(const struct layer_result *layer, int series) {
    return layer->outcomes[series][RIVAL].seconds / layer->outcomes[series][SUBJECT].seconds;
}

double roofline_share(const struct results *results, const struct layer_result *layer, int series,
                      enum side side) {
    const struct series *limits = &results->series[series];
    if (!(limits->bandwidth > 0)) return NAN;
    return fmax(layer->flops / limits->peak, layer->bytes / limits->bandwidth) /
           layer->outcomes[series][side].seconds;
}

struct score layer_score(const struct layer_result *layer, int series) {
    const struct outcome *outcomes = layer->outcomes[series];
    return (struct score){.seconds = {outcomes[SUBJECT].seconds, outcomes[RIVAL].seconds},
                          .flops = layer->flops,
                          .speed = layer_speed(layer, series),
                          .largest_workspace = outcomes[SUBJECT].workspace_size};
}

static struct score sum_calls(const struct results *results, const struct workload_result *workload,
                              int series, int pass, bool with_unopposed) {
    struct score score = {.speed = NAN};
    double all_calls = 0;
    double log_speeds = 0;
    for (size_t i = 0; i < workload->layer_count; i++) {
        const struct layer_result *layer = &workload->layers[i];
        if (pass != ANY_PASS && pass != (int)layer->pass) continue;
        const struct score call = layer_score(layer, series);
        score.unopposed += isnan(call.speed) != 0;
        if (isnan(call.speed) && !with_unopposed) continue;
        const double calls = (double)layer->calls;
        all_calls += calls;
        log_speeds += calls * log(call.speed);
        score.flops += calls * call.flops;
        for (enum side side = 0; side < SIDES; side++) score.seconds[side] += calls * call.seconds[side];
        if (call.largest_workspace > score.largest_workspace)
            score.largest_workspace = call.largest_workspace;
    }
    if (all_calls > 0)
        score.speed = results->options->each_line ? exp(log_speeds / all_calls)
                                                  : score.seconds[RIVAL] / score.seconds[SUBJECT];
    return score;
}

static double mean_speed(const struct results *results, int series, int pass) {
    double log_speeds = 0;
    int count = 0;
    for (size_t w = 0; w < results->workload_count; w++) {
        const double speed = sum_calls(results, &results->workloads[w], series, pass, false).speed;
        if (isnan(speed)) continue;
        log_speeds += log(speed);
        count++;
    }
    return count > 0 ? exp(log_speeds / count) : NAN;
}

struct score workload_score(const struct results *results, const struct workload_result *workload, int series,
                            int pass) {
    if (!workload) return (struct score){{NAN, NAN}, .speed = mean_speed(results, series, pass)};
    const struct score opposed = sum_calls(results, workload, series, pass, false);
    return isnan(opposed.speed) ? sum_calls(results, workload, series, pass, true) : opposed;
}

size_t summary_rows(const struct results *results) {
    return results->workload_count + (results->workload_count > 1);
}

const struct workload_result *summary_row(const struct results *results, size_t row) {
    return row < results->workload_count ? &results->workloads[row] : NULL;
}

double depthwise_speed(const struct results *results, int series) {
    double seconds[SIDES] = {0};
    for (size_t w = 0; w < results->workload_count; w++)
        for (size_t i = 0; i < results->workloads[w].layer_count; i++) {
            const struct layer_result *layer = &results->workloads[w].layers[i];
            if (!layer->is_depthwise || isnan(layer_speed(layer, series))) continue;
            for (enum side side = 0; side < SIDES; side++)
                seconds[side] += (double)layer->calls * layer->outcomes[series][side].seconds;
        }
    return seconds[SUBJECT] > 0 ? seconds[RIVAL] / seconds[SUBJECT] : NAN;
}

/* A ratio of gains is a ratio of speeds: (s1 / sN) / (r1 / rN) = (rN / sN) / (r1 / s1). */
double thread_gain_share(const struct results *results, const struct workload_result *workload, int pass) {
    return workload_score(results, workload, results->series_count - 1, pass).speed /
           workload_score(results, workload, 0, pass).speed;
}

static bool is_significant(const struct layer_result *layer, int series, const struct score *whole) {
    for (enum side side = 0; side < SIDES; side++) {
        const double seconds = (double)layer->calls * layer->outcomes[series][side].seconds;
        if (seconds >= SIGNIFICANT_SHARE * whole->seconds[side]) return true;
    }
    return false;
}

struct worst worst_layer(const struct results *results, int series) {
    struct worst worst = {0};
    for (size_t w = 0; w < results->workload_count; w++) {
        const struct workload_result *workload = &results->workloads[w];
        const struct score whole = sum_calls(results, workload, series, ANY_PASS, false);
        for (size_t i = 0; i < workload->layer_count; i++) {
            const struct layer_result *layer = &workload->layers[i];
            if (!isnan(layer_speed(layer, series)) && is_significant(layer, series, &whole) &&
                (!worst.layer || layer_speed(layer, series) < layer_speed(worst.layer, series)))
                worst = (struct worst){workload, layer};
        }
    }
    return worst;
}

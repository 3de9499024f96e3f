#include "bench/report/results.h"

#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "problem/problem.h"

static const double SIGNIFICANT_SHARE = 0.01;

void results_destroy(struct results *results) {
    for (size_t w = 0; w < results->workload_count; w++) memory_free(results->workloads[w].layers);
    memory_free(results->workloads);
}

void results_describe(const struct results *results, char *text, size_t capacity) {
    if (results->sweep) {
        (void)snprintf(text, capacity, "each line as it is written");
        return;
    }
    (void)snprintf(text, capacity, "%s, %s, %s, %s",
                   results->pass == ANY_PASS ? "three passes" : name_of(pass_names, results->pass),
                   results->allow_tf32 && results->dtype == CONVOY_F32 ? "TF32"
                                                                       : name_of(dtype_names, results->dtype),
                   results->layout == CONVOY_CHANNELS_LAST ? "channels-last" : "channels-first",
                   results->time_packing ? "packing timed" : "filters packed beforehand");
}

struct phrase results_place(const struct results *results, int series) {
    if (!results->gpu[0]) return phrase_count(results->series[series].threads, "thread");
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
        score.speed =
            results->each_line ? exp(log_speeds / all_calls) : score.seconds[RIVAL] / score.seconds[SUBJECT];
    return score;
}

struct score workload_score(const struct results *results, const struct workload_result *workload, int series,
                            int pass) {
    const struct score opposed = sum_calls(results, workload, series, pass, false);
    return isnan(opposed.speed) ? sum_calls(results, workload, series, pass, true) : opposed;
}

double mean_speed(const struct results *results, int series, int pass) {
    double log_speeds = 0;
    int count = 0;
    for (size_t w = 0; w < results->workload_count; w++) {
        const double speed = workload_score(results, &results->workloads[w], series, pass).speed;
        if (isnan(speed)) continue;
        log_speeds += log(speed);
        count++;
    }
    return count > 0 ? exp(log_speeds / count) : NAN;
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
    const int last = results->series_count - 1;
    if (!workload) return mean_speed(results, last, pass) / mean_speed(results, 0, pass);
    return workload_score(results, workload, last, pass).speed /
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
        const struct score whole = workload_score(results, workload, series, ANY_PASS);
        for (size_t i = 0; i < workload->layer_count; i++) {
            const struct layer_result *layer = &workload->layers[i];
            if (!isnan(layer_speed(layer, series)) && is_significant(layer, series, &whole) &&
                (!worst.layer || layer_speed(layer, series) < layer_speed(worst.layer, series)))
                worst = (struct worst){workload, layer};
        }
    }
    return worst;
}

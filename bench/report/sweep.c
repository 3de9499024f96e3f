#include "bench/report/sweep.h"

#include <math.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "bench/report/report.h"
#include "frontend/terminal.h"
#include "solvers/cpu/engine/common.h"

static const double MOST_BYTES = 0x1p32, QUICK_BYTES = 0x1p28, QUICK_FLOPS = 4e9;

/* Of the rival's speed or, without a rival, of the roofline. */
static const double SPEED_BAR = 0.7, ROOFLINE_BAR = 0.25;

enum { WORST_SHOWN = 10 };

convoy_status sweep_fit_batch(convoy_problem *layer) {
    convoy_problem one = *layer;
    struct problem problem;
    one.batch = 1;
    const convoy_status status = problem_from_public(&one, &problem);
    if (status != CONVOY_OK) return status;
    const double bytes = cpu_tensor_bytes(&problem);
    if (bytes > MOST_BYTES)
        return FAIL(CONVOY_UNSUPPORTED, "one image takes %s, over the 4 GiB of a sweep",
                    phrase_bytes(bytes).text);
    const double images = fmin(QUICK_BYTES / bytes, QUICK_FLOPS / (2 * problem_products(&problem)));
    layer->batch = min64(layer->batch, max64((int64_t)images, 1));
    return CONVOY_OK;
}

struct ranking {
    const struct results *results;
    int series;
};

/* A layer's figure over its bar. */
static double margin(const struct ranking *ranking, const struct layer_result *layer) {
    const double speed = layer_speed(layer, ranking->series);
    if (!isnan(speed)) return speed / SPEED_BAR;
    return roofline_share(ranking->results, layer, ranking->series, SUBJECT) / ROOFLINE_BAR;
}

static int by_margin(const void *a, const void *b, void *ranking) {
    const double difference = margin(ranking, a) - margin(ranking, b);
    return (difference > 0) - (difference < 0);
}

convoy_status sweep_report(const struct results *results, int series) {
    size_t count = 0, under = 0;
    for (size_t w = 0; w < results->workload_count; w++) count += results->workloads[w].layer_count;
    struct workload_result all = {.layers = memory_allocate(count, sizeof *all.layers)};
    if (!all.layers) return CONVOY_OUT_OF_MEMORY;
    for (size_t w = 0; w < results->workload_count; w++)
        for (size_t i = 0; i < results->workloads[w].layer_count; i++)
            all.layers[all.layer_count++] = results->workloads[w].layers[i];
    struct ranking ranking = {results, series};
    qsort_r(all.layers, count, sizeof *all.layers, by_margin, &ranking);
    while (under < count && margin(&ranking, &all.layers[under]) < 1) under++;
    all.layer_count = (size_t)clamp64(WORST_SHOWN, (int64_t)under, (int64_t)count);
    terminal_print(stdout, STYLE_PLAIN, "\n");
    terminal_print(
        stdout, STYLE_BOLD,
        "On %s, %zu of %zu are under %.1f of %s or, without it, %.0f%% of the roofline (%s a second)\n",
        results_place(results, series).text, under, count, SPEED_BAR, results->names[RIVAL],
        100 * ROOFLINE_BAR, phrase_bytes(results->series[series].bandwidth).text);
    const convoy_status status = report_layer_table(results, &all, series, false);
    memory_free(all.layers);
    return status;
}

#include "bench/report/sweep.h"

#include <math.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "frontend/table.h"
#include "frontend/text.h"
#include "solvers/cpu/common.h"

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

struct layer_margin {
    const struct layer_result *layer;
    double margin; /* the figure over its bar */
};

static int by_margin(const void *a, const void *b) {
    const double difference =
        ((const struct layer_margin *)a)->margin - ((const struct layer_margin *)b)->margin;
    return (difference > 0) - (difference < 0);
}

static convoy_status print_worst(const struct results *results, int series,
                                 const struct layer_margin *margins, size_t count) {
    static const struct column columns[] = {{"layer", ALIGN_LEFT},  {"time", ALIGN_RIGHT},
                                            {"speed", ALIGN_RIGHT}, {"roofline", ALIGN_RIGHT},
                                            {"solver", ALIGN_LEFT}, {"against", ALIGN_LEFT}};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns), .indent = 2};
    for (size_t i = 0; i < count && (i < WORST_SHOWN || margins[i].margin < 1); i++) {
        const struct layer_result *layer = margins[i].layer;
        const struct outcome *outcomes = layer->outcomes[series];
        table_cell(&table, margins[i].margin < 1 ? STYLE_BAD : STYLE_PLAIN, "%s", layer->label);
        table_cell(&table, STYLE_PLAIN, "%s", phrase_seconds(outcomes[SUBJECT].seconds).text);
        if (isnan(outcomes[RIVAL].seconds))
            table_cell(&table, STYLE_DIM, "-");
        else
            table_cell(&table, STYLE_PLAIN, "%.2f", layer_speed(layer, series));
        table_cell(&table, STYLE_PLAIN, "%.0f%%", 100 * roofline_share(results, layer, series, SUBJECT));
        table_cell(&table, STYLE_PLAIN, "%s", outcomes[SUBJECT].method);
        table_cell(&table, STYLE_DIM, "%s", outcomes[RIVAL].method);
    }
    return table_print(&table);
}

convoy_status sweep_report(const struct results *results, int series) {
    size_t count = 0;
    for (size_t w = 0; w < results->workload_count; w++) count += results->workloads[w].layer_count;
    struct layer_margin *margins = memory_allocate(count, sizeof *margins);
    if (!margins) return CONVOY_OUT_OF_MEMORY;
    size_t under = 0;
    struct layer_margin *next = margins;
    for (size_t w = 0; w < results->workload_count; w++)
        for (size_t i = 0; i < results->workloads[w].layer_count; i++, next++) {
            next->layer = &results->workloads[w].layers[i];
            const double speed = layer_speed(next->layer, series);
            next->margin = isnan(speed) ? roofline_share(results, next->layer, series, SUBJECT) / ROOFLINE_BAR
                                        : speed / SPEED_BAR;
            under += next->margin < 1;
        }
    qsort(margins, count, sizeof *margins, by_margin);
    terminal_print(stdout, STYLE_PLAIN, "\n");
    terminal_print(
        stdout, STYLE_BOLD,
        "On %s, %zu of %zu are under %.1f of %s or, without it, %.0f%% of the roofline (%s a second)\n",
        results_place(results, series).text, under, count, SPEED_BAR, results->names[RIVAL],
        100 * ROOFLINE_BAR, phrase_bytes(results->series[series].bandwidth).text);
    const convoy_status status = print_worst(results, series, margins, count);
    memory_free(margins);
    return status;
}

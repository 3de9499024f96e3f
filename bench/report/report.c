#include "bench/report/report.h"

#include <inttypes.h>
#include <math.h>

#include "base/arithmetic.h"
#include "frontend/table.h"
#include "frontend/text.h"
#include "problem/problem.h"

/* Speeds between these are within the noise of a shared machine, and get no colour. */
static const double BEHIND = 0.95, AHEAD = 1.05;

static void speed_cell(struct table *table, double speed) {
    const enum style style = speed < BEHIND ? STYLE_BAD : speed > AHEAD ? STYLE_GOOD : STYLE_PLAIN;
    if (isnan(speed))
        table_cell(table, STYLE_DIM, "-");
    else
        table_cell(table, style, "%.2f", speed);
}

/* The cells that layers and workloads share: each side's time and share of the peak, and the speed. */
static void score_cells(struct table *table, const struct score *score, double peak) {
    for (enum side side = 0; side < SIDES; side++) {
        if (isnan(score->seconds[side])) {
            table_cell(table, STYLE_DIM, "-");
            table_skip(table, 1);
            continue;
        }
        table_cell(table, STYLE_PLAIN, "%s", phrase_seconds(score->seconds[side]).text);
        table_cell(table, STYLE_DIM, "%.0f%%", 100 * score->flops / score->seconds[side] / peak);
    }
    speed_cell(table, score->speed);
    table_cell(table, STYLE_PLAIN, "%s", phrase_bytes((double)score->largest_workspace).text);
}

void report_heading(const struct results *results) {
    const struct options *options = results->options;
    terminal_print(stdout, STYLE_BOLD, "%s %s beside %s %s: %s\n", results->names[SUBJECT],
                   results->versions[SUBJECT], results->names[RIVAL], results->versions[RIVAL],
                   results_describe(results).text);
    terminal_print(stdout, STYLE_PLAIN, "%s", results->processor);
    for (int series = 0; series < results->series_count; series++)
        terminal_print(stdout, STYLE_PLAIN, "%s %.0f GFLOP/s on %s", series ? "," : "; peak",
                       results->series[series].peak / 1e9, results_place(results, series).text);
    terminal_print(stdout, STYLE_PLAIN, "\n");
    if (options->batch_factor > 1)
        terminal_print(stdout, STYLE_PLAIN,
                       "%s runs at %" PRId64 " times the batch, and its times are divided by as much.\n",
                       results->names[SUBJECT], options->batch_factor);

    for (int i = 0; i < options->setting_count; i++)
        terminal_print(stdout, STYLE_WARNING, "%s is %s\n", options->settings[i].name,
                       options->settings[i].value);
}

convoy_status report_layer_table(const struct results *results, const struct workload_result *workload,
                                 int series, bool has_sum) {
    const struct column columns[] = {
        {"layer", ALIGN_LEFT},
        {"calls", ALIGN_RIGHT},
        {results->names[SUBJECT], ALIGN_RIGHT},
        {"peak", ALIGN_RIGHT},
        {results->names[RIVAL], ALIGN_RIGHT},
        {"peak", ALIGN_RIGHT},
        {"speed", ALIGN_RIGHT},
        {"workspace", ALIGN_RIGHT},
        {"solver", ALIGN_LEFT},
        {"against", ALIGN_LEFT},
        {"roofline", ALIGN_RIGHT},
    };
    const bool has_roofline = results->series[series].bandwidth > 0;
    struct table table = {
        .columns = columns, .column_count = (int)COUNT_OF(columns) - !has_roofline, .indent = 2};
    const double peak = results->series[series].peak;
    for (size_t i = 0; i < workload->layer_count; i++) {
        const struct layer_result *layer = &workload->layers[i];
        const struct score score = layer_score(layer, series);
        table_cell(&table, STYLE_PLAIN, "%s", layer->label);
        table_cell(&table, STYLE_PLAIN, "%" PRId64, layer->calls);
        score_cells(&table, &score, peak);
        table_cell(&table, STYLE_PLAIN, "%s", layer->outcomes[series][SUBJECT].method);
        table_cell(&table, STYLE_DIM, "%s", layer->outcomes[series][RIVAL].method);
        if (has_roofline)
            table_cell(&table, STYLE_PLAIN, "%.0f%%", 100 * roofline_share(results, layer, series, SUBJECT));
    }
    if (!has_sum) return table_print(&table);
    const struct score whole = workload_score(results, workload, series, ANY_PASS);
    table_cell(&table, STYLE_BOLD, "%s",
               whole.unopposed && !isnan(whole.speed) ? "calls with a rival" : "all calls");
    table_skip(&table, 1);
    score_cells(&table, &whole, peak);
    return table_print(&table);
}

convoy_status report_layers(const struct results *results, const struct workload_result *workload) {
    convoy_status status = CONVOY_OK;
    for (int series = 0; series < results->series_count && status == CONVOY_OK; series++) {
        terminal_print(stdout, STYLE_PLAIN, "\n");
        terminal_print(stdout, STYLE_BOLD, "%s on %s\n", workload->name, results_place(results, series).text);
        status = report_layer_table(results, workload, series, true);
    }
    return status;
}

/* The row of a workload in one pass, or of the geometric mean if `workload` is null. */
static void add_summary_row(struct table *table, const struct results *results,
                            const struct workload_result *workload, int series, int pass) {
    const struct score score = workload_score(results, workload, series, pass);
    if (isnan(score.speed) && score.unopposed == 0) return;
    if (pass != ANY_PASS)
        table_cell(table, STYLE_DIM, "  %s", name_of(pass_names, pass));
    else
        table_cell(table, workload ? STYLE_PLAIN : STYLE_BOLD, "%s",
                   workload ? workload->name : "geometric mean");
    if (workload) {
        score_cells(table, &score, results->series[series].peak);
    } else {
        table_skip(table, 2 * SIDES);
        speed_cell(table, score.speed);
        table_skip(table, 1);
    }
    if (series > 0) speed_cell(table, thread_gain_share(results, workload, pass));
}

static convoy_status print_summary(const struct results *results, int series) {
    const struct column columns[] = {
        {"workload", ALIGN_LEFT},   {results->names[SUBJECT], ALIGN_RIGHT},
        {"peak", ALIGN_RIGHT},      {results->names[RIVAL], ALIGN_RIGHT},
        {"peak", ALIGN_RIGHT},      {"speed", ALIGN_RIGHT},
        {"workspace", ALIGN_RIGHT}, {"thread gain", ALIGN_RIGHT},
    };
    struct table table = {
        .columns = columns, .column_count = (int)COUNT_OF(columns) - (series == 0), .indent = 2};
    const int last_pass = results->options->pass == ANY_PASS ? CONVOY_BACKWARD_FILTER : ANY_PASS;
    for (size_t w = 0; w < summary_rows(results); w++)
        for (int pass = ANY_PASS; pass <= last_pass; pass++)
            add_summary_row(&table, results, summary_row(results, w), series, pass);

    terminal_print(stdout, STYLE_PLAIN, "\n");
    terminal_print(stdout, STYLE_BOLD, "Summary on %s\n", results_place(results, series).text);
    const convoy_status status = table_print(&table);
    const struct worst worst = worst_layer(results, series);
    if (worst.layer)
        terminal_print(stdout, STYLE_PLAIN, "  worst layer that takes 1%% or more: %.2f, %s in %s\n",
                       layer_speed(worst.layer, series), worst.layer->label, worst.workload->name);
    if (!isnan(depthwise_speed(results, series)))
        terminal_print(stdout, STYLE_PLAIN, "  depthwise layers together: %.2f\n",
                       depthwise_speed(results, series));
    int64_t unopposed = 0;
    for (size_t w = 0; w < results->workload_count; w++)
        unopposed += workload_score(results, &results->workloads[w], series, ANY_PASS).unopposed;
    if (unopposed > 0)
        terminal_print(stdout, STYLE_WARNING,
                       "  in no speed: %s for which %s has no implementation, or only reference code\n",
                       phrase_count(unopposed, "layer").text, results->names[RIVAL]);
    return status;
}

convoy_status report_summary(const struct results *results) {
    for (int series = 0; series < results->series_count; series++) {
        const convoy_status status = print_summary(results, series);
        if (status != CONVOY_OK) return status;
    }
    const char *subject = results->names[SUBJECT];
    const char *rival = results->names[RIVAL];
    terminal_print(stdout, STYLE_PLAIN, "\n");
    terminal_print(stdout, STYLE_DIM, "speed: %s's time over %s's%s\n", rival, subject,
                   results->options->each_line ? ", as the geometric mean over a workload's lines" : "");
    terminal_print(stdout, STYLE_DIM, "peak: a direct convolution's FLOP/s, as a share of the peak\n");
    if (results->series_count > 1)
        terminal_print(stdout, STYLE_DIM, "thread gain: %s's gain over %s, as a share of %s's gain\n",
                       subject, results_place(results, 0).text, rival);
    return CONVOY_OK;
}

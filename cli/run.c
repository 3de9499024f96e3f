/* convoy run: plans, runs, checks and times each problem. */
#include <inttypes.h>

#include "base/arithmetic.h"
#include "cli/job.h"
#include "cli/measure.h"

static const struct column columns[] = {
    {"layer", ALIGN_LEFT},    {"count", ALIGN_RIGHT},     {"solver", ALIGN_LEFT},
    {"origin", ALIGN_LEFT},   {"plan", ALIGN_RIGHT},      {"run", ALIGN_RIGHT},
    {"GFLOP/s", ALIGN_RIGHT}, {"workspace", ALIGN_RIGHT}, {"verified", ALIGN_LEFT}};

/* Over the problems that ran. Planning counts once for each, and running once for each call. */
struct totals {
    int64_t calls;
    double plan_seconds, run_seconds, operations;
    size_t largest_workspace;
};

static void add_figures(struct table *table, enum style style, const struct totals *figures) {
    table_cell(table, style, "%s", phrase_seconds(figures->plan_seconds).text);
    table_cell(table, style, "%s", phrase_seconds(figures->run_seconds).text);
    table_cell(table, style, "%.1f", gigaflops(figures->operations, figures->run_seconds));
    table_cell(table, style, "%s", phrase_bytes((double)figures->largest_workspace).text);
}

static void add_to_totals(struct totals *totals, const struct totals *one, int64_t calls) {
    totals->calls = saturating_add(totals->calls, calls);
    totals->plan_seconds += one->plan_seconds;
    totals->run_seconds += (double)calls * one->run_seconds;
    totals->operations += (double)calls * one->operations;
    if (one->largest_workspace > totals->largest_workspace)
        totals->largest_workspace = one->largest_workspace;
}

/* Fails for a wrong result. */
static convoy_status show_run(const struct planned *planned, const struct measurement *measurement,
                              struct table *table, struct totals *totals) {
    const struct totals one = {1, planned->seconds, measurement->seconds,
                               layer_operations(&planned->entry->layer),
                               convoy_plan_workspace_size(planned->plan)};
    const bool passed = measurement->check.passed;
    json_number(planned->object, "run_ms", one.run_seconds * 1e3);
    json_number(planned->object, "gflops", gigaflops(one.operations, one.run_seconds));
    table_cell(table, STYLE_PLAIN, "%s", convoy_plan_solver(planned->plan));
    table_cell(table, STYLE_PLAIN, "%s", name_of(origin_names, planned->choice.origin));
    add_figures(table, STYLE_PLAIN, &one);
    table_cell(table, passed ? STYLE_GOOD : STYLE_BAD, "%s", passed ? "yes" : "NO");
    add_to_totals(totals, &one, planned->entry->count);
    if (passed) return CONVOY_OK;
    return FAIL(CONVOY_DEVICE_FAILURE, "%s gave a wrong result: its relative error is %.3g",
                convoy_plan_solver(planned->plan), measurement->check.error);
}

static convoy_status run_problems(struct job *job) {
    struct table table = {columns, .column_count = COUNT_OF(columns)};
    struct totals totals = {0};
    for (size_t i = 0; i < job->workload.count; i++) {
        const struct workload_entry *entry = &job->workload.entries[i];
        table_cell(&table, STYLE_PLAIN, "%s", describe_layer(&entry->layer, entry->constant_filter).text);
        table_cell(&table, STYLE_PLAIN, "%" PRId64, entry->count);
        struct planned planned;
        struct measurement measurement;
        convoy_status status = job_plan(job, i, &planned);
        if (status == CONVOY_OK) status = measure_plan(planned.plan, &entry->layer, &measurement);
        if (status == CONVOY_OK)
            status = show_run(&planned, &measurement, &table, &totals);
        else
            table_remark(&table, STYLE_BAD, "failed");
        json_boolean(planned.object, "verified", status == CONVOY_OK);
        job_finish(job, &planned, status);
    }
    if (totals.calls > 1) {
        table_cell(&table, STYLE_BOLD, "total");
        table_cell(&table, STYLE_BOLD, "%" PRId64, totals.calls);
        table_skip(&table, 2);
        add_figures(&table, STYLE_BOLD, &totals);
    }
    return table_print(&table);
}

static enum exit_status start(const struct options *options) {
    return job_run(options, true, run_problems, NULL);
}

const struct command run_command = {
    .name = "run",
    .summary = "plan, run, check and time each convolution",
    .description = "Plans each distinct convolution, searching if the find-db has no answer. Then runs\n"
                   "it on random data, checks the result against sums in float64, and times it. The\n"
                   "total is for all calls.\n\n"
                   "  convoy run --layout nhwc --constant-filter workloads/resnet50.txt\n"
                   "  convoy run conv -n 8 -c 64 -H 56 -W 56 -k 64 -y 3 -x 3 -p 1 -q 1 -F 1\n",
    .option_groups = OPTIONS_INPUT | OPTIONS_DEVICE | OPTIONS_PLANNING,
    .run = start,
};

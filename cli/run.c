/* convoy run: plans, runs, checks and times each problem. */
#include <inttypes.h>

#include "base/arithmetic.h"
#include "cli/job.h"
#include "cli/measure.h"
#include "frontend/table.h"

static const struct column columns[] = {
    {"layer", ALIGN_LEFT},    {"count", ALIGN_RIGHT},     {"solver", ALIGN_LEFT},
    {"origin", ALIGN_LEFT},   {"plan", ALIGN_RIGHT},      {"run", ALIGN_RIGHT},
    {"GFLOP/s", ALIGN_RIGHT}, {"workspace", ALIGN_RIGHT}, {"verified", ALIGN_LEFT}};

struct outcome {
    struct planned planned;
    bool has_run;
    struct measurement measurement;
};

/* Over the problems that ran. Planning counts once for each, and running once for each call. */
struct totals {
    int64_t calls;
    double plan_seconds, run_seconds, operations;
    size_t largest_workspace;
};

static convoy_status attempt(const struct job *job, const struct workload_entry *entry,
                             struct outcome *outcome) {
    convoy_status status = job_plan(job, entry, &outcome->planned);
    if (status == CONVOY_OK)
        status = measure_plan(outcome->planned.plan, &entry->layer, &outcome->measurement);
    outcome->has_run = status == CONVOY_OK;
    if (!outcome->has_run || outcome->measurement.check.passed) return status;
    return FAIL(CONVOY_DEVICE_FAILURE, "%s gave a wrong result: its relative error is %.3g",
                convoy_plan_solver(outcome->planned.plan), outcome->measurement.check.error);
}

static cJSON *add_object(struct job *job, const struct workload_entry *entry, const struct outcome *outcome) {
    cJSON *object = job_add_problem(job, entry);
    if (outcome->planned.plan) job_add_plan(object, &outcome->planned);
    if (outcome->has_run) {
        json_number(object, "run_ms", outcome->measurement.seconds * 1e3);
        json_number(object, "gflops",
                    gigaflops(layer_operations(&entry->layer), outcome->measurement.seconds));
    }
    json_boolean(object, "verified", outcome->has_run && outcome->measurement.check.passed);
    return object;
}

static void add_figures(struct table *table, enum style style, const struct totals *figures) {
    table_cell(table, style, "%s", phrase_seconds(figures->plan_seconds).text);
    table_cell(table, style, "%s", phrase_seconds(figures->run_seconds).text);
    table_cell(table, style, "%.1f", gigaflops(figures->operations, figures->run_seconds));
    table_cell(table, style, "%s", phrase_bytes((double)figures->largest_workspace).text);
}

static void add_row(struct table *table, const struct workload_entry *entry, const struct outcome *outcome,
                    struct totals *totals) {
    table_cell(table, STYLE_PLAIN, "%s", describe_layer(&entry->layer, entry->constant_filter).text);
    table_cell(table, STYLE_PLAIN, "%" PRId64, entry->count);
    if (!outcome->has_run) {
        table_remark(table, STYLE_BAD, "failed");
        return;
    }
    const struct planned *planned = &outcome->planned;
    const struct totals one = {1, planned->seconds, outcome->measurement.seconds,
                               layer_operations(&entry->layer), convoy_plan_workspace_size(planned->plan)};
    const bool passed = outcome->measurement.check.passed;
    table_cell(table, STYLE_PLAIN, "%s", convoy_plan_solver(planned->plan));
    table_cell(table, STYLE_PLAIN, "%s", origin_name(planned->choice.origin));
    add_figures(table, STYLE_PLAIN, &one);
    table_cell(table, passed ? STYLE_GOOD : STYLE_BAD, "%s", passed ? "yes" : "NO");

    totals->calls = saturating_add(totals->calls, entry->count);
    totals->plan_seconds += one.plan_seconds;
    totals->run_seconds += (double)entry->count * one.run_seconds;
    totals->operations += (double)entry->count * one.operations;
    if (one.largest_workspace > totals->largest_workspace) totals->largest_workspace = one.largest_workspace;
}

static convoy_status print_table(const struct job *job, struct table *table, const struct totals *totals) {
    if (totals->calls > 1) {
        table_cell(table, STYLE_BOLD, "total");
        table_cell(table, STYLE_BOLD, "%" PRId64, totals->calls);
        table_skip(table, 2);
        add_figures(table, STYLE_BOLD, totals);
    }
    const convoy_status status = table_print(table);
    if (status == CONVOY_OK) job_print_summary(job);
    return status;
}

static convoy_status run_problems(struct job *job) {
    struct table table = {columns, .column_count = COUNT_OF(columns)};
    struct totals totals = {0};
    for (size_t i = 0; i < job->workload.count; i++) {
        const struct workload_entry *entry = &job->workload.entries[i];
        struct outcome outcome = {0};
        const convoy_status status = attempt(job, entry, &outcome);
        cJSON *object = NULL;
        if (job->options->json)
            object = add_object(job, entry, &outcome);
        else
            add_row(&table, entry, &outcome, &totals);
        if (status != CONVOY_OK) job_fail(job, entry, object, error_text());
        convoy_plan_destroy(outcome.planned.plan);
    }
    return job->options->json ? CONVOY_OK : print_table(job, &table, &totals);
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

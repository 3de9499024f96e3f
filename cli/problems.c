/* convoy problems: what the input holds. */
#include <inttypes.h>

#include "base/arithmetic.h"
#include "cli/job.h"

static convoy_status list_problems(struct job *job) {
    static const struct column columns[] = {{"layer", ALIGN_LEFT},  {"count", ALIGN_RIGHT},
                                            {"filter", ALIGN_LEFT}, {"output", ALIGN_LEFT},
                                            {"MFLOP", ALIGN_RIGHT}, {"share", ALIGN_RIGHT}};
    const struct workload_entry *const entries = job->workload.entries;
    double total = 0;
    for (size_t i = 0; i < job->workload.count; i++)
        total += (double)entries[i].count * layer_operations(&entries[i].layer);

    struct table table = {columns, .column_count = COUNT_OF(columns)};
    for (const struct workload_entry *entry = entries; entry < entries + job->workload.count; entry++) {
        job_add_problem(job, entry);
        const double operations = layer_operations(&entry->layer);
        table_cell(&table, STYLE_PLAIN, "%s", describe_layer(&entry->layer, entry->constant_filter).text);
        table_cell(&table, STYLE_PLAIN, "%" PRId64, entry->count);
        table_cell(&table, STYLE_PLAIN, "%s", describe_tensor(&entry->layer, TENSOR_W).text);
        table_cell(&table, STYLE_PLAIN, "%s", describe_tensor(&entry->layer, TENSOR_Y).text);
        table_cell(&table, STYLE_PLAIN, "%.1f", operations / 1e6);
        table_cell(&table, STYLE_PLAIN, "%.1f%%",
                   total > 0 ? 100 * (double)entry->count * operations / total : 0);
    }
    table_cell(&table, STYLE_BOLD, "all calls");
    table_skip(&table, 3);
    table_cell(&table, STYLE_BOLD, "%.1f", total / 1e6);
    return table_print(&table);
}

static enum exit_status start(const struct options *options) {
    return job_run(options, false, list_problems, NULL);
}

const struct command problems_command = {
    .name = "problems",
    .summary = "list the distinct convolutions in a log, and how often each is called",
    .description = "Lists the distinct convolutions in files of MIOpenDriver lines, in order of first\n"
                   "appearance, with their share of the arithmetic. Other output in a log is skipped.\n"
                   "Nothing is planned or run.\n\n"
                   "  convoy problems workloads/resnet50.txt\n"
                   "  MIOPEN_ENABLE_LOGGING_CMD=1 python train.py 2>&1 | convoy problems -\n",
    /* The device has no effect here, but one set of arguments then serves every command that reads lines. */
    .option_groups = OPTIONS_INPUT | OPTIONS_DEVICE,
    .run = start,
};

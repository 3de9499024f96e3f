/* convoy find: how each problem's solver was chosen. */
#include "api/handles.h"
#include "base/arithmetic.h"
#include "cli/job.h"

static void add_candidate(struct table *table, cJSON *item, size_t index, const convoy_candidate *candidate,
                          double operations) {
    json_text(item, "solver", candidate->solver);
    json_text(item, "configuration", candidate->configuration);
    json_text(item, "origin", name_of(origin_names, candidate->origin));
    json_number(item, "run_ms", candidate->seconds * 1e3);
    json_integer(item, "workspace", (int64_t)candidate->workspace_size);

    const bool is_estimate = candidate->origin == CONVOY_ORIGIN_ESTIMATED;
    const enum style usual = is_estimate ? STYLE_DIM : STYLE_PLAIN;
    const enum style style = index == 0 ? STYLE_GOOD : usual;
    const char *about = is_estimate ? "~" : "";
    table_cell(table, style, "%zu", index + 1);
    table_cell(table, style, "%s", candidate->solver);
    table_cell(table, style, "%s", candidate->configuration);
    table_cell(table, style, "%s%s", about, phrase_seconds(candidate->seconds).text);
    table_cell(table, style, "%s%.1f", about, gigaflops(operations, candidate->seconds));
    table_cell(table, style, "%s", phrase_bytes((double)candidate->workspace_size).text);
    table_cell(table, style, "%s", name_of(origin_names, candidate->origin));
}

static convoy_status show_ranking(const struct job *job, const struct planned *planned) {
    static const struct column columns[] = {
        {"#", ALIGN_RIGHT},    {"solver", ALIGN_LEFT},   {"configuration", ALIGN_LEFT},
        {"run", ALIGN_RIGHT},  {"GFLOP/s", ALIGN_RIGHT}, {"workspace", ALIGN_RIGHT},
        {"origin", ALIGN_LEFT}};
    const struct workload_entry *entry = planned->entry;
    if (entry - job->workload.entries > job->failures) terminal_print(stdout, STYLE_PLAIN, "\n");
    terminal_print(stdout, STYLE_BOLD, "%s", describe_layer(&entry->layer, entry->constant_filter).text);
    terminal_print(stdout, STYLE_PLAIN, "  (%s, planned in %s)\n", phrase_count(entry->count, "call").text,
                   phrase_seconds(planned->seconds).text);

    struct table table = {columns, .column_count = COUNT_OF(columns), .indent = 2};
    cJSON *candidates = json_array(planned->object, "candidates");
    convoy_candidate candidate = {.size = sizeof candidate};
    for (size_t i = 0; convoy_plan_candidate(planned->plan, i, &candidate) == CONVOY_OK; i++) {
        cJSON *item = json_object(candidates, NULL);
        add_candidate(&table, item, i, &candidate, layer_operations(&entry->layer));
        json_number(item, "estimate_ms", planned->plan->choice->ranking[i].estimate * 1e3);
    }
    cJSON *declined = json_array(planned->object, "declined");
    convoy_decline decline = {.size = sizeof decline};
    for (size_t i = 0; convoy_plan_decline(planned->plan, i, &decline) == CONVOY_OK; i++) {
        cJSON *item = json_object(declined, NULL);
        json_text(item, "solver", decline.solver);
        json_text(item, "reason", decline.reason);
        table_cell(&table, STYLE_DIM, "-");
        table_cell(&table, STYLE_DIM, "%s", decline.solver);
        table_remark(&table, STYLE_DIM, phrase_of("declined: %s", decline.reason).text);
    }
    return table_print(&table);
}

static convoy_status rank_problems(struct job *job) {
    for (size_t i = 0; i < job->workload.count; i++) {
        struct planned planned;
        const convoy_status status = job_plan(job, i, &planned);
        job_finish(job, &planned, status == CONVOY_OK ? show_ranking(job, &planned) : status);
    }
    return CONVOY_OK;
}

static enum exit_status start(const struct options *options) {
    return job_run(options, true, rank_problems, NULL);
}

const struct command find_command = {
    .name = "find",
    .summary = "rank the solvers for each convolution, and say why the others declined",
    .description = "Plans each distinct convolution and lists its candidates, the chosen one first, and\n"
                   "why each other solver declined. A time after ~ is an estimate: the default mode times\n"
                   "only the most promising, and --find-mode normal times every solver.\n\n"
                   "  convoy find --find-mode normal conv -n 8 -c 64 -H 56 -W 56 -k 64 -p 1 -q 1 -F 1\n",
    .option_groups = OPTIONS_INPUT | OPTIONS_DEVICE | OPTIONS_PLANNING,
    .run = start,
};

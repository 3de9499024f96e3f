/* convoy-bench-scaling: the most that a number of threads could gain, measured on one.
 *
 * A plan for that many threads runs on the caller's alone, which times each item and deals them out as if to
 * threads that never wait for memory or for each other. What is left is the critical path. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/folder.h"
#include "base/memory.h"
#include "bench/machine.h"
#include "bench/task.h"
#include "frontend/arguments.h"
#include "frontend/describe.h"
#include "frontend/table.h"
#include "frontend/workload.h"

enum { ROUNDS = 15 };

struct settings {
    int64_t threads, batch;
    bool channels_first, shows_layers, help;
    struct operand_list files;
};

#define AT(field) .offset = offsetof(struct settings, field)

static const struct option_row options_table[] = {
    {"--threads", "N", "the default is 64", option_integer, AT(threads), 1, MAX_THREADS},
    {"--batch", "N", "the default is 1", option_integer, AT(batch), 1, 1 << 30},
    {"--nchw", NULL, "channels-first tensors, in place of channels-last", option_switch, AT(channels_first)},
    {"--layers", NULL, "a row for each layer too", option_switch, AT(shows_layers)},
    {"--help", NULL, "this help", option_switch, AT(help)},
    {0},
};

/* In seconds. */
struct spans {
    double alone; /* the plan for one thread */
    double work, path;
};

/* An item's time is its least in any round: the path follows the slowest items, and so would any noise. */
struct trace {
    double *least; /* null in the first round, which counts the items */
    size_t items;
    double in_jobs, work, path;
};

/* Each item goes to the thread that is free first. A single item may itself use the team. */
static void deal_items(const struct team *team, int64_t count, team_work work, const void *job) {
    if (count <= 1) {
        if (count == 1) work(job, 0, 0);
        return;
    }
    struct trace *trace = team->data;
    const double start = clock_seconds();
    double busy[MAX_THREADS], longest = 0;
    memset(busy, 0, (size_t)team->threads * sizeof *busy);
    for (int64_t item = 0; item < count; item++, trace->items++) {
        const double before = clock_seconds();
        work(job, item, 0);
        double seconds = clock_seconds() - before;
        if (trace->least) seconds = trace->least[trace->items] = fmin(trace->least[trace->items], seconds);
        double *first = busy;
        for (int i = 1; i < team->threads; i++) first = busy[i] < *first ? &busy[i] : first;
        longest = fmax(longest, *first += seconds);
        trace->work += seconds;
    }
    trace->path += longest;
    trace->in_jobs += clock_seconds() - start;
}

static convoy_status time_rounds(const struct plan *plan, struct operands operands, struct spans *spans) {
    struct trace trace = {0};
    operands.team.data = &trace;
    plan_run(plan, &operands);
    double *least = memory_allocate(trace.items + 1, sizeof *least), serial = INFINITY;
    if (!least) return CONVOY_OUT_OF_MEMORY;
    for (size_t i = 0; i < trace.items; i++) least[i] = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        trace = (struct trace){.least = least};
        const double start = clock_seconds();
        plan_run(plan, &operands);
        serial = fmin(serial, clock_seconds() - start - trace.in_jobs);
    }
    spans->work = serial + trace.work;
    spans->path = serial + trace.path;
    memory_free(least);
    return CONVOY_OK;
}

static convoy_status time_plan(const struct plan *plan, struct stage *stage, int threads,
                               struct spans *spans) {
    struct operands operands = stage->placed.operands;
    void *packed = stage_allocate(stage, plan->packed_size);
    operands.workspace = stage_allocate(stage, plan_workspace_size(plan));
    operands.team = (struct team){.threads = threads, .schedule = deal_items};
    convoy_status status = stage->stream.status;
    if (status == CONVOY_OK) {
        plan->functions->pack(plan, operands.w, packed, &(struct team){.threads = 1});
        operands.w = packed;
        status = time_rounds(plan, operands, spans);
    }
    stage_release(stage, operands.workspace);
    stage_release(stage, packed);
    return status;
}

/* The contexts are for one thread and for many. */
static convoy_status time_layer(convoy_context *contexts[2], const convoy_problem *layer, struct spans *times,
                                struct phrase *solver) {
    const convoy_plan_options options = {.size = sizeof options, .constant_filter = true};
    struct task task = {.layer = *layer};
    convoy_status status = task_open(&task, &contexts[0]->context);
    for (int i = 0; i < 2 && status == CONVOY_OK; i++) {
        convoy_plan *plan = NULL;
        convoy_candidate chosen = {.size = sizeof chosen};
        status = convoy_plan_create(contexts[i], layer, &options, &plan);
        if (status == CONVOY_OK) status = convoy_plan_candidate(plan, 0, &chosen);
        if (status == CONVOY_OK) {
            status = time_plan(plan->choice->plan, &task.stage, contexts[i]->context.threads, times);
            if (i == 0) times->alone = times->work;
            *solver = phrase_of("%s %s", chosen.solver, chosen.configuration);
        }
        convoy_plan_destroy(plan);
    }
    stage_close(&task.stage);
    return status;
}

static void add_row(struct table *table, const char *name, struct spans times, const char *solver) {
    table_cell(table, STYLE_PLAIN, "%s", name);
    table_cell(table, STYLE_PLAIN, "%s", phrase_seconds(times.path).text);
    table_cell(table, STYLE_PLAIN, "%.1f", times.work / times.path);
    table_cell(table, STYLE_PLAIN, "%.1f", times.alone / times.path);
    table_cell(table, STYLE_PLAIN, "%s", solver);
}

static convoy_status run_file(const struct settings *settings, convoy_context *contexts[2], const char *path,
                              struct table *table) {
    struct workload workload;
    convoy_status status =
        task_read_workload(path, settings->channels_first, 1 << CONVOY_FORWARD, settings->batch, &workload);
    struct spans total = {0};
    for (size_t i = 0; i < workload.count && status == CONVOY_OK; i++) {
        const double calls = (double)workload.entries[i].count;
        struct spans times = {0};
        struct phrase solver = {0};
        status = time_layer(contexts, &workload.entries[i].layer, &times, &solver);
        times = (struct spans){calls * times.alone, calls * times.work, calls * times.path};
        total = (struct spans){total.alone + times.alone, total.work + times.work, total.path + times.path};
        if (settings->shows_layers)
            add_row(table, describe_layer(&workload.entries[i].layer, false).text, times, solver.text);
    }
    add_row(table, path, total, "");
    workload_destroy(&workload);
    return status;
}

/* The estimates choose, since no search here could time so many threads. */
static convoy_status run(const struct settings *settings, const char *folder) {
    static const struct column columns[] = {{"", ALIGN_LEFT},
                                            {"critical path", ALIGN_RIGHT},
                                            {"work over it", ALIGN_RIGHT},
                                            {"one thread's plan over it", ALIGN_RIGHT},
                                            {"", ALIGN_LEFT}};
    struct table table = {columns, .column_count = COUNT_OF(columns)};
    convoy_context *contexts[2] = {NULL, NULL};
    convoy_status status = CONVOY_OK;
    for (int i = 0; i < 2 && status == CONVOY_OK; i++)
        status =
            convoy_context_create(&(convoy_context_options){.size = sizeof(convoy_context_options),
                                                            .device = "cpu",
                                                            .cache_dir = folder,
                                                            .threads = i ? (int32_t)settings->threads : 1,
                                                            .find_mode = CONVOY_FIND_FAST},
                                  &contexts[i]);
    for (int i = 0; i < settings->files.count && status == CONVOY_OK; i++)
        status = run_file(settings, contexts, settings->files.words[i], &table);
    for (int i = 0; i < 2; i++) convoy_context_destroy(contexts[i]);
    return status == CONVOY_OK ? table_print(&table) : status;
}

int main(int argc, char **argv) {
    struct settings settings = {.threads = 64, .batch = 1};
    if (arguments_read(&(struct syntax){.table = options_table}, argc, argv, &settings, &settings.files)) {
        terminal_error("%s (see --help)", error_text());
        return EXIT_USAGE;
    }
    if (settings.help || settings.files.count == 0) {
        (void)puts("usage: convoy-bench-scaling [OPTION...] FILE...\n\nBounds what threads can gain in the "
                   "forward pass of each file's layers, on a machine that need not have them.\n");
        arguments_print_help(options_table, 0);
        return settings.help ? EXIT_DONE : EXIT_USAGE;
    }
    (void)unsetenv("CONVOY_USER_DB");
    (void)unsetenv("CONVOY_SYSTEM_DB");
    struct path folder;
    const convoy_status status =
        machine_create_folder(&folder) ? run(&settings, folder.text) : CONVOY_INVALID;
    if (status != CONVOY_OK) terminal_error("%s", error_text());
    folder_remove(folder.text);
    return status != CONVOY_OK;
}

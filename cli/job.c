#include "cli/job.h"

#include <inttypes.h>
#include <string.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/memory.h"
#include "cli/onnx/layers.h"
#include "frontend/terminal.h"
#include "problem/driver/write.h"

/* ---- Input ---- */

static convoy_status read_driver_command(struct job *job) {
    const struct options *options = job->options;
    size_t size = 1;
    for (int i = 0; i < options->operands.count; i++) size += strlen(options->operands.words[i]) + 1;
    char *line = memory_allocate(size, 1);
    if (!line) return CONVOY_OUT_OF_MEMORY;
    char *end = line;
    for (int i = 0; i < options->operands.count; i++)
        end = stpcpy(stpcpy(end, options->operands.words[i]), " ");
    const convoy_status status = workload_read_line(&job->workload, "the driver command", line);
    memory_free(line);
    return status;
}

static convoy_status read_files(struct job *job, struct given_shapes *shapes) {
    const struct options *options = job->options;
    convoy_status status = CONVOY_OK;
    for (char **path = options->operands.words;
         path < options->operands.words + options->operands.count && status == CONVOY_OK; path++)
        status = is_onnx_path(*path) ? workload_read_onnx(&job->workload, *path, shapes)
                                     : workload_read_file(&job->workload, *path);
    return status;
}

static convoy_status read_input(struct job *job) {
    struct given_shapes shapes = job->options->shapes;
    const convoy_status status =
        job->options->operands.rest > 0 ? read_driver_command(job) : read_files(job, &shapes);
    for (const struct given_shape *item = shapes.items; item < shapes.items + shapes.count; item++) {
        if (item->is_used || status != CONVOY_OK) continue;
        terminal_error("--shape names \"%.*s\", which no .onnx file that could be read has",
                       item->name_length, item->name);
        job->workload.errors++;
    }
    return status;
}

/* ---- Problems ---- */

convoy_plan_options job_plan_options(const struct job *job, const struct workload_entry *entry) {
    convoy_plan_options options = job->options->plan;
    options.constant_filter = entry->constant_filter;
    if (entry->allow_tf32) options.allow_tf32 = CONVOY_ON;
    return options;
}

convoy_status job_plan(struct job *job, size_t index, struct planned *planned) {
    const struct workload_entry *entry = &job->workload.entries[index];
    terminal_progress("[%zu/%zu] %s", index + 1, job->workload.count,
                      describe_layer(&entry->layer, entry->constant_filter).text);
    const convoy_plan_options options = job_plan_options(job, entry);
    *planned =
        (struct planned){entry, job_add_problem(job, entry), .choice = {.size = sizeof planned->choice}};
    const double start = clock_seconds();
    const convoy_status status = convoy_plan_create(job->context, &entry->layer, &options, &planned->plan);
    planned->seconds = clock_seconds() - start;
    if (status != CONVOY_OK) return status;
    (void)convoy_plan_candidate(planned->plan, 0, &planned->choice); /* every plan has one */
    json_text(planned->object, "solver", convoy_plan_solver(planned->plan));
    json_text(planned->object, "configuration", planned->choice.configuration);
    json_text(planned->object, "origin", name_of(origin_names, planned->choice.origin));
    json_number(planned->object, "plan_ms", planned->seconds * 1e3);
    json_integer(planned->object, "workspace", (int64_t)convoy_plan_workspace_size(planned->plan));
    return CONVOY_OK;
}

void job_finish(struct job *job, const struct planned *planned, convoy_status status) {
    if (status != CONVOY_OK) {
        json_text(planned->object, "error", options_reword(error_text()).text);
        job_fail(job, planned->entry, error_text());
    }
    convoy_plan_destroy(planned->plan);
}

void job_fail(struct job *job, const struct workload_entry *entry, const char *error) {
    job->failures++;
    terminal_error("%s: %s", describe_layer(&entry->layer, entry->constant_filter).text,
                   options_reword(error).text);
}

cJSON *job_add_problem(struct job *job, const struct workload_entry *entry) {
    static const char *const keys[TENSORS] = {"x", "w", "y"};
    cJSON *object = json_object(job->problems, NULL);
    json_text(object, "command", driver_write(&entry->layer, entry->constant_filter, 1).text);
    json_integer(object, "count", entry->count);
    json_text(object, "pass", name_of(pass_names, entry->layer.pass));
    json_text(object, "dtype", name_of(dtype_names, entry->layer.dtype));
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        const struct shape shape = layer_shape(&entry->layer, tensor);
        cJSON *extents = json_array(object, keys[tensor]);
        for (int i = 0; i < shape.rank; i++) json_integer(extents, NULL, shape.extent[i]);
    }
    return object;
}

/* ---- The whole job ---- */

static convoy_counters counters_of(const struct job *job) {
    convoy_counters counters = {.size = sizeof counters};
    if (job->context) (void)convoy_context_counters(job->context, &counters);
    return counters;
}

static bool is_on_stand_in(const struct job *job) {
    return job->context && job->context->context.gpu.stand_in;
}

/* One line for people: the numbers of problems and calls, what was left out, and what find did. */
static void print_summary(const struct job *job) {
    const struct workload *workload = &job->workload;
    int64_t calls = 0;
    for (size_t i = 0; i < workload->count; i++) calls = saturating_add(calls, workload->entries[i].count);

    struct phrase summary = phrase_count((int64_t)workload->count, "problem");
    phrase_append(&summary, " in %s", phrase_count(calls, "call").text);
    if (job->context) {
        const convoy_counters counters = counters_of(job);
        phrase_append(&summary, " on %s%s: %" PRIu64 " from the find-db", convoy_context_device(job->context),
                      is_on_stand_in(job) ? " (a stand-in, whose times mean nothing)" : "", counters.db_hits);
        if (counters.neighbour_hits)
            phrase_append(&summary, " (%" PRIu64 " from neighbours)", counters.neighbour_hits);
        phrase_append(&summary, ", %" PRIu64 " searched", counters.searches);
        if (counters.timed)
            phrase_append(&summary, ", %s timed", phrase_count((int64_t)counters.timed, "candidate").text);
        if (counters.compiles)
            phrase_append(&summary, ", %s compiled", phrase_count((int64_t)counters.compiles, "kernel").text);
    }
    if (workload->skipped)
        phrase_append(&summary, "; %s skipped", phrase_count(workload->skipped, "other operator").text);

    terminal_print(stdout, STYLE_PLAIN, "\n");
    terminal_print(stdout, STYLE_PLAIN, "%s.", summary.text);
    if (job->failures)
        terminal_print(stdout, STYLE_BAD, " %s failed.", phrase_count(job->failures, "problem").text);
    if (workload->errors)
        terminal_print(stdout, STYLE_BAD, " %s in the input.", phrase_count(workload->errors, "error").text);
    terminal_print(stdout, STYLE_PLAIN, "\n");
}

static void add_totals(const struct job *job) {
    const convoy_counters counters = counters_of(job);
    if (job->context) json_text(job->document, "device", convoy_context_device(job->context));
    if (is_on_stand_in(job)) json_boolean(job->document, "stand_in", true);
    cJSON *stats = json_object(job->document, "stats");
    json_integer(stats, "searches", (int64_t)counters.searches);
    json_integer(stats, "timed", (int64_t)counters.timed);
    json_integer(stats, "compiles", (int64_t)counters.compiles);
    json_integer(stats, "db_hits", (int64_t)counters.db_hits);
    json_integer(stats, "neighbour_hits", (int64_t)counters.neighbour_hits);
    cJSON *input = json_object(job->document, "input");
    json_integer(input, "skipped", job->workload.skipped);
    json_integer(input, "errors", job->workload.errors);
}

enum exit_status job_run(const struct options *options, bool plans, convoy_status (*work)(struct job *job),
                         void *data) {
    struct job job = {options, .workload = {.overrides = options->overrides}, .data = data};
    convoy_status status = plans ? convoy_context_create(&options->context, &job.context) : CONVOY_OK;
    if (status != CONVOY_OK) return command_refuse(status);
    job.document = command_begin(options);
    job.problems = json_array(job.document, "problems");
    status = read_input(&job);
    if (status == CONVOY_OK && (job.workload.count > 0 || options->json)) {
        status = work(&job);
        print_summary(&job);
    }
    add_totals(&job);
    if (status == CONVOY_OK && job.workload.count == 0 && job.workload.errors == 0)
        status = FAIL(
            CONVOY_INVALID,
            "there is no convolution to work on; a line should look like 'MIOpenDriver conv -n 8 -c 64 ...'");
    const enum exit_status result =
        command_end(options, job.document, status, job.workload.errors > 0 || job.failures > 0);
    workload_destroy(&job.workload);
    convoy_context_destroy(job.context);
    return result;
}

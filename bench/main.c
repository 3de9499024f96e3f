/* convoy-bench: times Convoy beside a rival on workloads of driver lines. doc/internals/benchmarking.md has
 * the method.
 */
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "bench/machine.h"
#include "bench/report/chart.h"
#include "bench/report/report.h"
#include "bench/report/sweep.h"
#include "bench/setup.h"
#include "frontend/describe.h"
#include "frontend/output_file.h"
#include "frontend/terminal.h"
#include "frontend/workload.h"

/* An argument that names no file may name one of the project's workloads. */
static convoy_status read_workload(const struct options *options, const char *argument,
                                   struct workload *workload) {
    const struct driver_overrides overrides = {
        .has_layout = true,
        .layout = (enum convoy_layout)options->layout,
        .has_batch = options->batch > 0,
        .batch = options->batch,
        .dtype = (enum convoy_dtype)options->dtype,
        .passes = options->pass == ANY_PASS ? ALL_PASSES : 1U << options->pass,
    };
    if (!options->sweep) workload->overrides = overrides;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s.txt", WORKLOADS_FOLDER, argument);
    const bool is_name = access(argument, F_OK) != 0 && access(path, F_OK) == 0;
    return workload_read_file(workload, is_name ? path : argument);
}

/* The file's name, without its folder or its endings. */
static void name_workload(const char *argument, struct workload_result *result) {
    const char *slash = strrchr(argument, '/');
    const char *file = strcmp(argument, "-") == 0 ? "standard input" : slash ? slash + 1 : argument;
    const int length = *file ? 1 + (int)strcspn(file + 1, ".") : 0;
    (void)snprintf(result->name, sizeof result->name, "%.*s", length, file);
    text_sanitize(result->name);
}

/* A layer of a quantized network, in the types that oneDNN is best at. */
static void quantize(convoy_problem *layer) {
    layer->w_dtype = CONVOY_I8;
    layer->y_dtype = CONVOY_U8;
    layer->bias_dtype = CONVOY_F32;
    layer->has_scale = layer->pass == CONVOY_FORWARD;
}

/* Leaves out the type and the layout where they are the same for all. */
static void label_layer(const struct options *options, convoy_problem layer, struct layer_result *result) {
    if (!options->sweep) {
        layer.dtype = CONVOY_F32;
        layer.x_layout = layer.w_layout = layer.y_layout = CONVOY_CHANNELS_FIRST;
    }
    (void)snprintf(result->label, sizeof result->label, "%.*s", (int)sizeof result->label - 1,
                   describe_layer(&layer, false).text);
}

/* Returns the number of layers that failed, each of which has been reported and is left out of the result. */
static size_t measure_layers(const struct options *options, const struct comparison *comparison,
                             const struct workload *workload, struct workload_result *result) {
    size_t failures = 0;
    for (size_t i = 0; i < workload->count; i++) {
        const struct workload_entry *entry = &workload->entries[i];
        struct layer_result *layer = &result->layers[result->layer_count];
        *layer = (struct layer_result){.pass = (enum convoy_pass)entry->layer.pass, .calls = entry->count};
        convoy_problem timed = entry->layer;
        const convoy_status status = options->sweep ? sweep_fit_batch(&timed) : CONVOY_OK;
        label_layer(options, timed, layer);
        if (options->dtype == CONVOY_U8 && !options->sweep) quantize(&timed);
        if (options->layers && !strstr(layer->label, options->layers)) continue;

        terminal_progress("%s, %zu of %zu: %s", result->name, i + 1, workload->count, layer->label);
        if (status == CONVOY_OK && comparison_run(comparison, &timed, layer) == CONVOY_OK) {
            result->layer_count++;
        } else {
            terminal_error("%s: %s: %s", result->name, layer->label, error_text());
            failures++;
        }
    }
    terminal_end_progress();
    return failures;
}

/* Adds the workload to the results, which have room for it, unless none of its layers was measured. */
static convoy_status measure_workload(const struct options *options, const struct comparison *comparison,
                                      const char *argument, struct results *results) {
    struct workload workload = {0};
    struct workload_result result = {0};
    name_workload(argument, &result);
    convoy_status status = read_workload(options, argument, &workload);
    if (status == CONVOY_OK) {
        result.layers = memory_allocate(workload.count, sizeof *result.layers);
        if (!result.layers) status = CONVOY_OUT_OF_MEMORY;
    }
    if (status == CONVOY_OK)
        results->failures +=
            (size_t)workload.errors + measure_layers(options, comparison, &workload, &result);
    workload_destroy(&workload);
    if (result.layer_count == 0) {
        memory_free(result.layers);
        return status;
    }
    results->workloads[results->workload_count++] = result;
    return options->json || options->summary ? CONVOY_OK : report_layers(results, &result);
}

static convoy_status measure(const struct options *options, const struct comparison *comparison,
                             struct results *results) {
    glob_t defaults = {0};
    char **arguments = options->workloads.words;
    size_t count = (size_t)options->workloads.count;
    if (count == 0 && glob(WORKLOADS_FOLDER "/*.txt", 0, NULL, &defaults) == 0) {
        arguments = defaults.gl_pathv;
        count = defaults.gl_pathc;
    }
    results->workloads = memory_allocate(count, sizeof *results->workloads);
    convoy_status status = results->workloads ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
    for (size_t i = 0; i < count && status == CONVOY_OK; i++) {
        (void)fflush(stdout);
        status = measure_workload(options, comparison, arguments[i], results);
    }
    globfree(&defaults);
    if (status == CONVOY_OK && results->workload_count == 0)
        return FAIL(CONVOY_INVALID, "no layer was measured");
    return status;
}

static void note_a_busy_machine(double elapsed, struct results *results) {
    const double tolerable_share = 0.05;
    const double waited = machine_seconds_waited();
    if (waited > tolerable_share * elapsed)
        (void)snprintf(results->warning, sizeof results->warning,
                       "threads waited %.20s for a core in a run of %.20s: the machine is busy, so distrust "
                       "these figures",
                       phrase_seconds(waited).text, phrase_seconds(elapsed).text);
}

static const struct file_kind chart_kind = {"a chart", "<svg "};

static convoy_status write_chart(void *results, FILE *stream) {
    chart_write(results, stream);
    return CONVOY_OK;
}

static convoy_status conclude(const struct options *options, const struct results *results) {
    convoy_status status = options->json ? report_json(results) : report_summary(results);
    for (int i = 0; options->sweep && !options->json && i < results->series_count && status == CONVOY_OK; i++)
        status = sweep_report(results, i);
    if (status != CONVOY_OK) return status;
    if (results->failures > 0)
        return FAIL(CONVOY_INVALID, "the figures leave out %s%s",
                    phrase_count((int64_t)results->failures, "failure").text,
                    options->chart ? ", so no chart is drawn" : "");
    return options->chart ? output_file_write(options->chart, chart_kind, write_chart, (void *)results)
                          : CONVOY_OK;
}

static convoy_status run(const char *folder, struct comparison *comparison, struct results *results) {
    const struct options *options = comparison->options;
    const double start = clock_seconds();
    convoy_status status = output_db_check(options->db);
    if (status == CONVOY_OK && options->chart) status = output_file_check(options->chart, chart_kind);
    if (status == CONVOY_OK) status = setup_open(folder, comparison, results);
    if (status == CONVOY_OK && !options->json) report_heading(results);
    if (status == CONVOY_OK) status = measure(options, comparison, results);
    if (status == CONVOY_OK && !results->gpu) note_a_busy_machine(clock_seconds() - start, results);
    return status == CONVOY_OK ? conclude(options, results) : status;
}

int main(int argc, char **argv) {
    struct options options;
    if (options_parse(argc, argv, &options) != CONVOY_OK) {
        terminal_error("%s (see --help)", error_text());
        return EXIT_USAGE;
    }
    if (options.help) {
        options_print_help();
        return terminal_flush() ? EXIT_DONE : EXIT_FAILED;
    }

    struct comparison comparison = {.options = &options};
    struct results results = {.options = &options};
    char *folder = machine_create_folder();
    const convoy_status status = folder ? run(folder, &comparison, &results) : CONVOY_INVALID;
    const bool is_written = terminal_flush();
    if (results.warning[0]) terminal_warning("%s", results.warning);
    if (status != CONVOY_OK) terminal_error("%s", error_text());
    results_destroy(&results);
    setup_close(&comparison);
    machine_remove_folder(folder);
    return status == CONVOY_OK && is_written ? EXIT_DONE : EXIT_FAILED;
}

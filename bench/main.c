/* convoy-bench-layers: times Convoy beside a rival on workloads of driver lines, and prints the times as JSON
 * for bench/report/. doc/internals/benchmarking.md has the method. */
#include <glob.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/folder.h"
#include "bench/document.h"
#include "bench/machine.h"
#include "bench/setup.h"
#include "frontend/describe.h"
#include "frontend/output_file.h"
#include "frontend/terminal.h"
#include "frontend/workload.h"
#include "solvers/cpu/engine/common.h"

struct run {
    struct options options;
    struct comparison comparison;
    struct document document;
    int64_t layers;   /* that were measured */
    int64_t failures; /* lines and layers that are left out, being invalid, refused or wrong */
};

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
static struct phrase name_workload(const char *argument) {
    const char *slash = strrchr(argument, '/');
    const char *file = strcmp(argument, "-") == 0 ? "standard input" : slash ? slash + 1 : argument;
    const int length = *file ? 1 + (int)strcspn(file + 1, ".") : 0;
    return phrase_of("%.*s", length, file);
}

/* For a sweep: lowers the batch until the layer runs quickly. */
static convoy_status fit_batch(convoy_problem *layer) {
    const double most_bytes = 0x1p32, quick_bytes = 0x1p28, quick_flops = 4e9;
    convoy_problem one = *layer;
    struct problem problem;
    one.batch = 1;
    const convoy_status status = problem_from_public(&one, &problem);
    if (status != CONVOY_OK) return status;
    const double bytes = cpu_tensor_bytes(&problem);
    if (bytes > most_bytes)
        return FAIL(CONVOY_UNSUPPORTED, "one image takes %s, over the 4 GiB of a sweep",
                    phrase_bytes(bytes).text);
    const double images = fmin(quick_bytes / bytes, quick_flops / (2 * problem_products(&problem)));
    layer->batch = min64(layer->batch, max64((int64_t)images, 1));
    return CONVOY_OK;
}

/* A layer of a quantized network, in the types that oneDNN is best at. */
static void quantize(convoy_problem *layer) {
    layer->w_dtype = CONVOY_I8;
    layer->y_dtype = CONVOY_U8;
    layer->bias_dtype = CONVOY_F32;
    layer->has_scale = layer->pass == CONVOY_FORWARD;
}

/* Leaves out the type and the layout where they are the same for all. */
static struct phrase label_layer(const struct options *options, convoy_problem layer) {
    if (!options->sweep) {
        layer.dtype = CONVOY_F32;
        layer.x_layout = layer.w_layout = layer.y_layout = CONVOY_CHANNELS_FIRST;
    }
    return describe_layer(&layer, false);
}

/* A workload enters the document with its first layer. */
static void measure_layers(struct run *run, const struct workload *workload, const char *name) {
    const struct options *options = &run->options;
    const int64_t earlier_layers = run->layers;
    for (size_t i = 0; i < workload->count; i++) {
        convoy_problem timed = workload->entries[i].layer;
        const convoy_status status = options->sweep ? fit_batch(&timed) : CONVOY_OK;
        const struct phrase label = label_layer(options, timed);
        if (options->dtype == CONVOY_U8 && !options->sweep) quantize(&timed);
        if (options->layers && !strstr(label.text, options->layers)) continue;

        terminal_progress("%s, %zu of %zu: %s", name, i + 1, workload->count, label.text);
        struct layer_result result;
        if (status != CONVOY_OK || comparison_run(&run->comparison, &timed, &result) != CONVOY_OK) {
            terminal_error("%s: %s: %s", name, label.text, error_text());
            run->failures++;
            continue;
        }
        if (run->layers++ == earlier_layers) document_add_workload(&run->document, name);
        document_add_layer(&run->document, label.text, &workload->entries[i], &result);
    }
    terminal_end_progress();
}

static convoy_status measure_workloads(struct run *run) {
    glob_t defaults = {0};
    struct operand_list files = run->options.workloads;
    if (files.count == 0 && glob(WORKLOADS_FOLDER "/*.txt", 0, NULL, &defaults) == 0)
        files = (struct operand_list){defaults.gl_pathv, .count = (int)defaults.gl_pathc};
    convoy_status status = CONVOY_OK;
    for (int i = 0; i < files.count && status == CONVOY_OK; i++) {
        struct workload workload = {0};
        status = read_workload(&run->options, files.words[i], &workload);
        run->failures += workload.errors;
        if (status == CONVOY_OK) measure_layers(run, &workload, name_workload(files.words[i]).text);
        workload_destroy(&workload);
    }
    globfree(&defaults);
    return status == CONVOY_OK && run->layers == 0 ? FAIL(CONVOY_INVALID, "no layer was measured") : status;
}

static void warn(cJSON *warnings, const char *text) {
    json_text(warnings, NULL, text);
    terminal_warning("%s", text);
}

static void add_warnings(cJSON *warnings, const struct gpu *gpu, double elapsed) {
    const double tolerable_share = 0.05, waited = machine_seconds_waited();
    if (gpu->stand_in) warn(warnings, "the device is a stand-in, so none of these figures is a speed");
    if (gpu->session || waited <= tolerable_share * elapsed) return;
    const struct phrase busy = phrase_of(
        "threads waited %s for a core in a run of %s: the machine is busy, so distrust these figures",
        phrase_seconds(waited).text, phrase_seconds(elapsed).text);
    warn(warnings, busy.text);
}

static convoy_status measure(struct run *run, const char *folder) {
    const double start = clock_seconds();
    convoy_status status = output_db_check(run->options.db);
    if (status == CONVOY_OK) status = setup_open(folder, &run->comparison);
    if (status != CONVOY_OK) return status;
    run->document = document_create(&run->comparison);
    cJSON *root = run->document.root;
    status = measure_workloads(run);
    if (status != CONVOY_OK) {
        cJSON_Delete(root);
        return status;
    }
    json_integer(root, "failures", run->failures);
    add_warnings(json_array(root, "warnings"), &run->comparison.context.gpu, clock_seconds() - start);
    status = json_print(root);
    if (status != CONVOY_OK || run->failures == 0) return status;
    return FAIL(CONVOY_INVALID, "the figures leave out %s", phrase_count(run->failures, "failure").text);
}

int main(int argc, char **argv) {
    struct run run = {.comparison.options = &run.options};
    if (options_parse(argc, argv, &run.options) != CONVOY_OK) {
        terminal_error("%s (see --help)", error_text());
        return EXIT_USAGE;
    }
    if (run.options.help) {
        options_print_help();
        return terminal_flush() ? EXIT_DONE : EXIT_FAILED;
    }

    struct path folder;
    const convoy_status status = machine_create_folder(&folder) ? measure(&run, folder.text) : CONVOY_INVALID;
    const bool is_written = terminal_flush();
    if (status != CONVOY_OK) terminal_error("%s", error_text());
    setup_close(&run.comparison);
    folder_remove(folder.text);
    return status == CONVOY_OK && is_written ? EXIT_DONE : EXIT_FAILED;
}

#include "bench/document.h"

#include <inttypes.h>
#include <math.h>

#include "bench/machine.h"
#include "frontend/text.h"
#include "solvers/gpu/engine/tile.h"

static const char *const side_keys[SIDES] = {[SUBJECT] = "subject", [RIVAL] = "rival"};

static void add_names(cJSON *root, const struct comparison *comparison) {
    const struct cpu *cpu = &comparison->context.cpu;
    const struct gpu *gpu = &comparison->context.gpu;
    const struct phrase processor = gpu->session ? phrase_of("%s, %s", gpu->model, gpu->architecture)
                                                 : phrase_of("%s, %s", cpu->model, cpu->kernels->name);
    json_text(root, "device", comparison->context.device.name);
    json_text(root, "processor", processor.text);
    for (enum side side = 0; side < SIDES; side++) {
        const struct implementation *library = comparison->implementations[0][side];
        const int64_t factor = comparison->options->batch_factor;
        struct phrase name = phrase_of("%s", library ? library->name : "no rival");
        if (side == SUBJECT && factor > 1) phrase_append(&name, " x%" PRId64, factor);
        cJSON *entry = json_object(root, side_keys[side]);
        json_text(entry, "name", name.text);
        json_text(entry, "version", library ? library->version : "");
    }
}

/* In FLOP/s, as worked out from its clocks. */
static double gpu_peak(const struct options *options, const struct context *context) {
    const bool is_half = options->dtype == CONVOY_F16 || options->dtype == CONVOY_BF16;
    const struct gpu_peaks peaks = gpu_peaks_of(&context->gpu);
    const double rate = options->dtype == CONVOY_F64 ? peaks.f64 : peaks.f32;
    const bool is_tf32 =
        options->dtype == CONVOY_F32 && options->allow_tf32 && has_matrix_units(context, CONVOY_F32);
    const double matrix_rate = is_half ? peaks.matrix : is_tf32 ? peaks.matrix / GPU_TF32_SLOWDOWN : 0;
    return 2 * fmax(rate, matrix_rate);
}

static void add_limits(cJSON *series, const struct options *options, const struct context *context,
                       int threads) {
    const bool is_gpu = context->gpu.session;
    json_integer(series, "threads", threads);
    json_number(series, "peak_gflops",
                (is_gpu ? gpu_peak(options, context) : machine_peak(&context->cpu, threads)) / 1e9);
    json_number(series, "bytes_per_second",
                is_gpu           ? gpu_peaks_of(&context->gpu).bytes
                : options->sweep ? machine_bandwidth(threads)
                                 : NAN);
}

struct document document_create(const struct comparison *comparison) {
    struct document document = {json_create(), .series_count = comparison->series_count};
    add_names(document.root, comparison);
    options_describe(comparison->options, document.root);
    cJSON *all_series = json_array(document.root, "series");
    for (int i = 0; i < document.series_count; i++) {
        cJSON *series = json_object(all_series, NULL);
        add_limits(series, comparison->options, &comparison->context, comparison->threads[i]);
        document.workloads[i] = json_array(series, "workloads");
    }
    return document;
}

void document_add_workload(struct document *document, const char *name) {
    for (int i = 0; i < document->series_count; i++) {
        cJSON *workload = json_object(document->workloads[i], NULL);
        json_text(workload, "name", name);
        document->layers[i] = json_array(workload, "layers");
    }
}

static void add_outcome(cJSON *object, const struct outcome *outcome) {
    json_number(object, "ms", 1e3 * outcome->seconds);
    json_text(object, "method", outcome->method);
    json_integer(object, "workspace", (int64_t)outcome->workspace_size);
    json_number(object, "prepare_ms", 1e3 * outcome->prepare_seconds);
    json_number(object, "error", outcome->error);
}

void document_add_layer(struct document *document, const char *label, const struct workload_entry *entry,
                        const struct layer_result *result) {
    for (int i = 0; i < document->series_count; i++) {
        cJSON *layer = json_object(document->layers[i], NULL);
        json_text(layer, "layer", label);
        json_text(layer, "pass", name_of(pass_names, entry->layer.pass));
        json_integer(layer, "calls", entry->count);
        json_boolean(layer, "depthwise", result->is_depthwise);
        json_number(layer, "flops", result->flops);
        json_number(layer, "bytes", result->bytes);
        for (enum side side = 0; side < SIDES; side++)
            add_outcome(json_object(layer, side_keys[side]), &result->outcomes[i][side]);
    }
}

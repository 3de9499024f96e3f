#include "cli/onnx/layers.h"

#include <strings.h>

#include "api/handles.h"
#include "api/plan.h"
#include "cli/onnx/infer.h"
#include "cli/onnx/prepare.h"
#include "frontend/terminal.h"
#include "graph/plan/plan.h"
#include "onnx/regions.h"
#include "onnx/translate.h"
#include "problem/driver/write.h"

struct reading {
    struct workload *workload;
    const char *path;
    convoy_context *context;
    struct onnx_file file;
    int lacking; /* regions without shapes; the later ones mostly follow from the first */
};

bool is_onnx_path(const char *path) {
    const char *suffix = strrchr(path, '.');
    return suffix && strcasecmp(suffix, ".onnx") == 0;
}

/* Only a lack of memory ends the reading of other files. */
static convoy_status report(struct reading *reading, convoy_status status) {
    if (status == CONVOY_OK || status == CONVOY_OUT_OF_MEMORY) return status;
    terminal_error("%s: %s", reading->path, error_text());
    reading->workload->errors++;
    return CONVOY_OK;
}

/* ---- One region ---- */

/* `uses` is room for a count for each value, and the border for all values on both sides. */
static void find_border(const struct onnx_model *model, int *uses, struct onnx_border *border) {
    memset(uses, 0, (size_t)model->value_count * sizeof *uses);
    for (const struct onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        for (int i = 0; i < node->input_count; i++) {
            struct onnx_value *value = node->inputs[i];
            if (!value || value->constant) continue;
            const bool is_inner = value->producer && value->producer->region == border->region;
            if (is_inner != (node->region == border->region) && uses[value->index]++ == 0 && !is_inner)
                border->inputs[border->input_count++] = value;
        }
    for (const struct onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        for (int i = 0; node->region == border->region && i < node->output_count; i++)
            if (node->outputs[i] && (node->outputs[i]->is_output || uses[node->outputs[i]->index]))
                border->outputs[border->output_count++] = node->outputs[i];
}

static convoy_status add_steps(struct reading *reading, const struct graph_plan *plan) {
    convoy_status status = CONVOY_OK;
    for (int i = 0; i < plan->step_count && status == CONVOY_OK; i++) {
        const struct convolution *convolution = step_convolution(&plan->steps[i]);
        if (!convolution) continue;
        struct driver_line line = driver_write(&convolution->layer, convolution->packing != NULL, 1);
        status = workload_read_line(reading->workload, reading->path, line.text);
    }
    return status;
}

static convoy_status ask_for_shape(const struct onnx_value *value) {
    return FAIL(CONVOY_INVALID, "the shape of \"%.100s\" is not fixed, so give it: --shape '%.100s=%s'%s",
                value->name, value->name, shape_text(&value->shape).text,
                value->producer ? "; or else use a log, from CONVOY_LOG_COMMANDS=1" : "");
}

/* The earliest value without a shape that this one follows from. */
static const struct onnx_value *first_without_shape(const struct onnx_value *value) {
    for (int i = 0; value->producer && i < value->producer->input_count; i++) {
        if (!value->producer->inputs[i] || has_shape(value->producer->inputs[i])) continue;
        value = value->producer->inputs[i];
        i = -1;
    }
    return value;
}

static convoy_status add_region(struct reading *reading, const struct onnx_border *border,
                                convoy_tensor *tensors) {
    for (int i = 0; i < border->input_count; i++) {
        if (!has_shape(border->inputs[i]))
            return reading->lacking++ ? CONVOY_OK : ask_for_shape(first_without_shape(border->inputs[i]));
        tensors[i] = (convoy_tensor){sizeof *tensors, .rank = border->inputs[i]->shape.rank};
        memcpy(tensors[i].shape, border->inputs[i]->shape.of, sizeof tensors->shape);
    }
    convoy_graph *graph = NULL;
    char reason[ONNX_REASON_CAPACITY];
    convoy_status status = onnx_translate(reading->context, &reading->file.model, border, &graph, reason);
    if (status != CONVOY_OK) return FAIL(status, "%s", reason);
    struct graph_request request = {tensors, .outputs = graph->graph.outputs, graph->graph.output_count};
    struct graph_plan plan;
    (void)options_to_query(reading->context, &(convoy_plan_options){0}, &request.rules);
    status = graph_plan_open(&graph->graph, &request, &plan);
    if (status == CONVOY_OK) status = add_steps(reading, &plan);
    graph_plan_close(&plan);
    convoy_graph_destroy(graph);
    return status;
}

/* ---- The file ---- */

static convoy_status add_regions(struct reading *reading) {
    struct onnx_model *model = &reading->file.model;
    const size_t count = (size_t)model->value_count;
    int *uses = onnx_allocate(model, count, sizeof *uses);
    struct onnx_value **values = onnx_allocate(model, 2 * count, sizeof(struct onnx_value *));
    convoy_tensor *tensors = onnx_allocate(model, count, sizeof *tensors);
    if (!model->is_exhausted) onnx_cut_regions(reading->context, model);
    convoy_status status =
        model->is_exhausted ? FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for the model") : CONVOY_OK;
    for (int region = 1; region <= model->region_count && status == CONVOY_OK; region++) {
        struct onnx_border border = {region, values, .outputs = values + count};
        find_border(model, uses, &border);
        status = report(reading, add_region(reading, &border, tensors));
    }
    for (const struct onnx_node *node = model->nodes;
         node < model->nodes + model->node_count && status == CONVOY_OK; node++)
        if (onnx_is_convolution(node) && !node->region)
            terminal_warning("%s: the provider leaves the %s node that gives \"%s\": %s", reading->path,
                             node->type, node->outputs[0]->name, node->reason);
    if (status == CONVOY_OK && model->region_count == 0)
        terminal_warning("%s holds no convolution to take", reading->path);
    return status;
}

static convoy_status read_file(struct reading *reading, struct given_shapes *given) {
    struct onnx_file *file = &reading->file;
    convoy_status status = onnx_file_read(reading->path, file);
    if (status == CONVOY_OK) status = onnx_prepare(reading->context, given, file);
    for (int i = 0; i < file->input_count && status == CONVOY_OK; i++)
        if (file->inputs[i]->uses > 0 && file->inputs[i]->shape.rank > 0 && !has_shape(file->inputs[i])) {
            reading->lacking++;
            status = report(reading, ask_for_shape(file->inputs[i]));
        }
    return status == CONVOY_OK && !reading->lacking ? add_regions(reading) : status;
}

/* The layers do not depend on their solvers, so the plans get one that is free to choose and to pack for. */
convoy_status workload_read_onnx(struct workload *workload, const char *path, struct given_shapes *given) {
    const convoy_context_options options = {sizeof options,
                                            "cpu",
                                            .solvers = "cpu.naive",
                                            .log_level = CONVOY_LOG_NONE,
                                            .find_mode = CONVOY_FIND_FAST,
                                            .find_enforce = CONVOY_ENFORCE_NONE};
    struct reading reading = {workload, .path = path};
    convoy_status status = convoy_context_create(&options, &reading.context);
    if (status == CONVOY_OK) status = read_file(&reading, given);
    convoy_context_destroy(reading.context);
    onnx_model_close(&reading.file.model);
    return report(&reading, status);
}

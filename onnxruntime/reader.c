#include "onnxruntime/reader.h"

/* Makes the call unless something has failed, and tells whether all has gone well. */
#define TRY(reader, call) (is_well(reader) && !((reader)->status = (call)))

static bool is_well(struct reader *reader) {
    if (!reader->status && reader->model->is_exhausted) reader->status = out_of_memory();
    return !reader->status;
}

/* ---- Values ---- */

static ort_status *read_extents(const struct ort_shape *given, struct onnx_shape *shape) {
    size_t rank = 0;
    ort_status *status = ort.GetDimensionsCount(given, &rank);
    shape->rank = (int)rank;
    return status ? status
                  : ort.GetDimensions(given, shape->of, rank < ONNX_MOST_AXES ? rank : ONNX_MOST_AXES);
}

ort_status *read_shape(const struct ort_value *tensor, struct onnx_shape *shape) {
    struct ort_shape *given = NULL;
    ort_status *status = ort.GetTensorTypeAndShape(tensor, &given);
    if (status) return status;
    status = read_extents(given, shape);
    ort.ReleaseTensorTypeAndShapeInfo(given);
    return status;
}

/* A value with no type gives an error, and an unknown rank looks like a scalar's. */
static void read_type(struct reader *reader, const struct ort_value_info *info, struct onnx_value *value) {
    const struct ort_type *type = NULL;
    const struct ort_shape *shape = NULL;
    ort.ReleaseStatus(ort.GetValueInfoTypeInfo(info, &type));
    if (!type || !TRY(reader, ort.CastTypeInfoToTensorInfo(type, &shape)) || !shape) return;
    if (TRY(reader, ort.GetTensorElementType(shape, &value->type)) &&
        TRY(reader, read_extents(shape, &value->shape)) && value->shape.rank == 0)
        value->shape.rank = ONNX_UNKNOWN;
}

static void read_constant(struct reader *reader, const struct ort_value_info *info,
                          struct onnx_value *value) {
    bool is_constant = false;
    const struct ort_value *tensor = NULL;
    const void *elements = NULL;
    if (!onnx_type_size(value->type) ||
        !TRY(reader, ort.ValueInfo_IsConstantInitializer(info, &is_constant)) || !is_constant ||
        !TRY(reader, ort.ValueInfo_GetInitializerValue(info, &tensor)) || !tensor ||
        !TRY(reader, read_shape(tensor, &value->shape)) || !TRY(reader, ort.GetTensorData(tensor, &elements)))
        return;
    const int64_t count = onnx_count(&value->shape);
    if (count < 0) return;
    value->constant = count == 0 ? "" : elements;
}

static struct onnx_value *read_value(struct reader *reader, const struct ort_value_info *info) {
    const char *name = NULL;
    if (!info || !TRY(reader, ort.GetValueInfoName(info, &name))) return NULL;
    const int known = reader->model->value_count;
    struct onnx_value *value = onnx_value_named(reader->model, name);
    if (!value || value->index < known) return value;
    read_type(reader, info, value);
    read_constant(reader, info, value);
    bool is_outer = false;
    if (TRY(reader, ort.ValueInfo_IsGraphOutput(info, &value->is_output)) &&
        TRY(reader, ort.ValueInfo_IsFromOuterScope(info, &is_outer)))
        reader->is_nested |= is_outer;
    return value;
}

typedef ort_status *(*value_lister)(const struct ort_node *node, const struct ort_value_info **infos,
                                    size_t count);

static void read_values(struct reader *reader, const struct ort_node *node, value_lister list, size_t count,
                        struct onnx_value **values) {
    const struct ort_value_info **infos =
        onnx_allocate(reader->model, count, sizeof(struct ort_value_info *));
    if (count == 0 || !TRY(reader, list(node, infos, count))) return;
    for (size_t i = 0; i < count; i++) values[i] = read_value(reader, infos[i]);
}

/* ---- Nodes ---- */

/* It tells its size by an error, and a text gets a terminator. */
static void *read_bytes(struct reader *reader, const struct ort_attribute *given, int type, size_t *size) {
    ort.ReleaseStatus(ort.ReadOpAttr(given, type, NULL, 0, size));
    void *bytes = onnx_allocate(reader->model, *size + 1, 1);
    return *size == 0 || TRY(reader, ort.ReadOpAttr(given, type, bytes, *size, size)) ? bytes : NULL;
}

static void read_attribute(struct reader *reader, const struct ort_attribute *given,
                           struct onnx_attribute *attribute) {
    const char *name = "";
    int type = 0;
    size_t size = 0;
    if (!TRY(reader, ort.OpAttr_GetName(given, &name))) return;
    attribute->name = onnx_format(reader->model, "%s", name);
    ort.ReleaseStatus(
        ort.OpAttr_GetType(given, &type)); /* it fails for the types that it has no number for */
    if (type == ORT_OP_ATTR_FLOAT) {
        (void)TRY(reader, ort.ReadOpAttr(given, type, &attribute->number, sizeof attribute->number, &size));
    } else if (type == ORT_OP_ATTR_STRING) {
        attribute->text = read_bytes(reader, given, type, &size);
    } else if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS) {
        attribute->integers = read_bytes(reader, given, type, &size);
        attribute->count = (int)(size / sizeof *attribute->integers);
    }
}

static void read_attributes(struct reader *reader, const struct ort_node *given, struct onnx_node *node) {
    const size_t count = (size_t)node->attribute_count;
    const struct ort_attribute **list = onnx_allocate(reader->model, count, sizeof(struct ort_attribute *));
    if (count == 0 || !TRY(reader, ort.Node_GetAttributes(given, list, count))) return;
    for (size_t i = 0; i < count; i++) read_attribute(reader, list[i], &node->attributes[i]);
}

void read_node(struct reader *reader, const struct ort_node *given, struct onnx_node *node) {
    const char *name = NULL, *domain = NULL, *type = NULL;
    size_t inputs = 0, implicit = 0, outputs = 0, attributes = 0;
    if (!TRY(reader, ort.Node_GetName(given, &name)) || !TRY(reader, ort.Node_GetDomain(given, &domain)) ||
        !TRY(reader, ort.Node_GetOperatorType(given, &type)) ||
        !TRY(reader, ort.Node_GetNumInputs(given, &inputs)) ||
        !TRY(reader, ort.Node_GetNumImplicitInputs(given, &implicit)) ||
        !TRY(reader, ort.Node_GetNumOutputs(given, &outputs)) ||
        !TRY(reader, ort.Node_GetNumAttributes(given, &attributes)))
        return;
    *node = (struct onnx_node){.input_count = (int)(inputs + implicit), (int)outputs, (int)attributes};
    if (onnx_node_open(reader->model, node, name, domain, type) &&
        TRY(reader, ort.Node_GetSinceVersion(given, &node->version))) {
        read_values(reader, given, ort.Node_GetInputs, inputs, node->inputs);
        read_values(reader, given, ort.Node_GetImplicitInputs, implicit, node->inputs + inputs);
        read_values(reader, given, ort.Node_GetOutputs, outputs, node->outputs);
        read_attributes(reader, given, node);
    }
    (void)is_well(reader);
}

const struct ort_node **read_graph(struct reader *reader, const struct ort_graph *graph) {
    struct onnx_model *model = reader->model;
    size_t count = 0;
    const struct ort_node *parent = NULL;
    if (!TRY(reader, ort.Graph_GetNumNodes(graph, &count)) ||
        !TRY(reader, ort.Graph_GetParentNode(graph, &parent)))
        return NULL;
    reader->is_nested = parent; /* early runtimes never tell, so the values are asked too */
    const struct ort_node **given = onnx_allocate(model, count, sizeof(struct ort_node *));
    model->nodes = onnx_allocate(model, count, sizeof *model->nodes);
    if (count == 0 || !TRY(reader, ort.Graph_GetNodes(graph, given, count))) return NULL;
    for (size_t n = 0; n < count; n++) {
        const char *provider = NULL;
        read_node(reader, given[n], &model->nodes[n]);
        if (!TRY(reader, ort.Node_GetEpName(given[n], &provider))) return NULL;
        if (provider && *provider) model->nodes[n].reason = "it has a provider already";
    }
    model->node_count = (int)count;
    for (const struct onnx_node *node = model->nodes; reader->is_nested && node < model->nodes + count;
         node++)
        for (int i = 0; i < node->input_count; i++) /* nothing checks what these declare */
            if (node->inputs[i] && !node->inputs[i]->constant) node->inputs[i]->may_vary = true;
    onnx_model_link(model);
    return given;
}

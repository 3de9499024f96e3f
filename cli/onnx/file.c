#include "cli/onnx/file.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "cli/onnx/infer.h"
#include "format.pb-c.h"

#define MOST_BLANK_BYTES (INT64_C(8) << 30)

enum { ATTRIBUTE_INTEGER = 2, FIRST_IR_WITH_DEFAULTS = 4 };

struct source {
    const char *path;
    struct onnx_file *file;
    struct onnx_model *model;
    int opset;
};

static convoy_status check_memory(const struct onnx_model *model) {
    return model->is_exhausted ? FAIL(CONVOY_OUT_OF_MEMORY, "there is no memory left for the model")
                               : CONVOY_OK;
}

/* ---- Constants ---- */

static int64_t bytes_of(const struct onnx_value *value) {
    return saturating_multiply(onnx_count(&value->shape), (int64_t)onnx_type_size(value->type));
}

convoy_status onnx_file_blank(struct onnx_file *file, struct onnx_value *value) {
    file->blank_bytes = saturating_add(file->blank_bytes, bytes_of(value));
    if (file->blank_bytes > MOST_BLANK_BYTES)
        return FAIL(CONVOY_UNSUPPORTED, "its weights are over the limit of 8 GiB");
    value->constant = onnx_allocate(&file->model, (size_t)bytes_of(value), 1);
    return check_memory(&file->model);
}

/* It is in the model's folder, or below. Of weights, only the last byte is read. */
static convoy_status read_external(const struct source *source, const Format__Tensor *tensor, char *elements,
                                   size_t size, bool is_wanted) {
    const char *location = "", *slash = strrchr(source->path, '/');
    off_t offset = 0;
    for (size_t i = 0; i < tensor->n_external; i++) {
        if (strcmp(tensor->external[i]->key, "location") == 0) location = tensor->external[i]->value;
        if (strcmp(tensor->external[i]->key, "offset") == 0)
            offset = strtoll(tensor->external[i]->value, NULL, 10);
    }
    const char *bounded = onnx_format(source->model, "/%s/", location);
    const char *path = onnx_format(source->model, "%.*s%s", slash ? (int)(slash + 1 - source->path) : 0,
                                   source->path, location);
    if (!bounded || !path) return check_memory(source->model);
    if (*location == '/' || strstr(bounded, "/../"))
        return FAIL(CONVOY_INVALID, "\"%.100s\" is in %.200s, outside the model's folder", tensor->name,
                    location);
    if (!is_wanted && size > 0) {
        offset = saturating_add(max64(offset, 0), (int64_t)size - 1);
        size = 1;
    }
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const ssize_t length = descriptor < 0 ? -1 : pread(descriptor, elements, size, offset);
    const char *fault = length < 0 ? strerror(errno) : "the file is too short";
    if (descriptor >= 0) close(descriptor);
    if (length == (ssize_t)size) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "\"%.100s\" cannot be read from %.200s: %s", tensor->name, path, fault);
}

/* Types of under 4 bytes have a word for each element. */
static convoy_status read_tensor(const struct source *source, const Format__Tensor *tensor,
                                 struct onnx_value *value) {
    value->type = tensor->type;
    value->shape.rank = (int)min64((int64_t)tensor->n_extents, ONNX_MOST_AXES + 1);
    for (int a = 0; a < min64(value->shape.rank, ONNX_MOST_AXES); a++)
        value->shape.of[a] = tensor->extents[a];
    const size_t each = onnx_type_size(value->type), count = (size_t)onnx_count(&value->shape);
    if (!each || onnx_count(&value->shape) < 0) return CONVOY_OK;
    const convoy_status status = onnx_file_blank(source->file, value);
    if (status != CONVOY_OK) return status;
    const bool is_wanted = has_true_elements(value);
    char *elements = (char *)value->constant;
    if (tensor->n_external > 0)
        return read_external(source, tensor, is_wanted ? elements : (char[1]){0}, count * each, is_wanted);
    const struct {
        const void *start;
        size_t count, step;
    } forms[] = {{tensor->raw.data, tensor->raw.len / each, each},
                 {tensor->floats, tensor->n_floats, sizeof *tensor->floats},
                 {tensor->words, tensor->n_words, sizeof *tensor->words},
                 {tensor->integers, tensor->n_integers, sizeof *tensor->integers},
                 {tensor->doubles, tensor->n_doubles, sizeof *tensor->doubles}};
    for (size_t f = 0; f < COUNT_OF(forms); f++) {
        if (forms[f].count != count || forms[f].step < each) continue;
        for (size_t i = 0; is_wanted && i < count; i++)
            memcpy(elements + i * each, (const char *)forms[f].start + i * forms[f].step, each);
        return CONVOY_OK;
    }
    return FAIL(CONVOY_INVALID, "\"%.100s\" does not have the elements that its shape needs", value->name);
}

/* A Constant node, whose one attribute is a tensor or stands for one. */
static convoy_status read_constant(const struct source *source, Format__Attribute *given,
                                   struct onnx_value *value) {
    if (given->tensor) return read_tensor(source, given->tensor, value);
    const bool is_float = strstr(given->name, "float"), is_list = given->n_numbers + given->n_integers > 0;
    if (!is_float && !strstr(given->name, "int")) return CONVOY_OK;
    int64_t count = is_list ? (int64_t)(is_float ? given->n_numbers : given->n_integers) : 1;
    const Format__Tensor tensor = {.type = is_float ? ONNX_FLOAT : ONNX_INT64,
                                   .n_extents = is_list,
                                   &count,
                                   .n_floats = is_float ? (size_t)count : 0,
                                   is_list ? given->numbers : &given->number,
                                   .n_integers = is_float ? 0 : (size_t)count,
                                   is_list ? given->integers : &given->integer};
    return read_tensor(source, &tensor, value);
}

/* A ConstantOfShape node gets the type and the one element of its attribute. */
static convoy_status read_filling(const struct source *source, const Format__Tensor *tensor,
                                  struct onnx_node *node) {
    struct onnx_value filling = {.name = node->outputs[0]->name};
    const convoy_status status = read_tensor(source, tensor, &filling);
    node->outputs[0]->type = filling.type;
    node->attributes[0].number = onnx_is_scalar(&filling) ? (float)onnx_element(&filling, 0) : NAN;
    return status;
}

/* ---- Nodes ---- */

static struct onnx_attribute attribute_of(struct onnx_model *model, const Format__Attribute *given) {
    const bool is_one = given->has_integer || given->type == ATTRIBUTE_INTEGER;
    const size_t count = is_one ? 1 : given->n_integers;
    return (struct onnx_attribute){
        onnx_format(model, "%s", given->name), given->text ? onnx_format(model, "%s", given->text) : NULL,
        onnx_copy(model, is_one ? &given->integer : given->integers, count * sizeof(int64_t)), (int)count,
        given->number};
}

enum { MOST_NESTING = 16 };

/* What a branch or a loop reads of the main graph is one of that graph's results. */
static void mark_reads(struct onnx_model *model, const Format__Node *node, int depth) {
    for (size_t i = 0; depth > 0 && i < node->n_inputs; i++) {
        struct onnx_value *value = onnx_find_value(model, node->inputs[i]);
        if (value) value->is_output = true;
    }
    for (size_t i = 0; depth < MOST_NESTING && i < node->n_attributes; i++) {
        const ProtobufCBinaryData *bytes = &node->attributes[i]->graph;
        Format__Graph *graph = bytes->len ? format__graph__unpack(NULL, bytes->len, bytes->data) : NULL;
        for (size_t n = 0; graph && n < graph->n_nodes; n++) mark_reads(model, graph->nodes[n], depth + 1);
        format__graph__free_unpacked(graph, NULL);
    }
}

static convoy_status read_node(const struct source *source, const Format__Node *given) {
    struct onnx_model *model = source->model;
    struct onnx_node *node = &model->nodes[model->node_count];
    *node = (struct onnx_node){.version = source->opset,
                               .input_count = (int)given->n_inputs,
                               (int)given->n_outputs,
                               (int)given->n_attributes};
    if (!onnx_node_open(model, node, given->name, given->domain, given->type)) return check_memory(model);
    for (int i = 0; i < node->input_count; i++) {
        node->inputs[i] = onnx_find_value(model, given->inputs[i]);
        if (!node->inputs[i] && *given->inputs[i])
            return FAIL(CONVOY_INVALID, "a %.50s node reads \"%.100s\", which nothing before it gives",
                        node->type, given->inputs[i]);
    }
    for (int i = 0; i < node->output_count; i++) {
        if (onnx_find_value(model, given->outputs[i]))
            return FAIL(CONVOY_INVALID, "\"%.100s\" is given twice", given->outputs[i]);
        node->outputs[i] = onnx_value_named(model, given->outputs[i]);
    }
    for (int i = 0; i < node->attribute_count; i++)
        node->attributes[i] = attribute_of(model, given->attributes[i]);
    mark_reads(model, given, 0);
    for (int i = 1; !onnx_output(node, 0) && onnx_input(node, 0) && i < node->output_count; i++)
        if (node->outputs[i]) node->outputs[i]->type = ONNX_FLOAT; /* a recurrent layer's state */
    if (model->is_exhausted || !onnx_output(node, 0)) return check_memory(model);
    if (onnx_is(node, "Constant") && node->attribute_count == 1)
        return read_constant(source, given->attributes[0], node->outputs[0]);
    model->node_count++;
    const bool fills =
        onnx_is(node, "ConstantOfShape") && node->attribute_count == 1 && given->attributes[0]->tensor;
    return fills ? read_filling(source, given->attributes[0]->tensor, node) : CONVOY_OK;
}

/* ---- The graph ---- */

static void declare(const Format__Declaration *given, struct onnx_value *value) {
    const Format__TensorType *type = given->type ? given->type->tensor : NULL;
    if (!value || !type || value->constant) return;
    value->type = type->type;
    if (!type->shape || type->shape->n_extents > ONNX_MOST_AXES) return;
    value->shape.rank = (int)type->shape->n_extents;
    for (int a = 0; a < value->shape.rank; a++)
        value->shape.of[a] = max64(type->shape->extents[a]->value, ONNX_UNKNOWN);
}

/* An initializer that is an input too is only a default, which a caller may replace. */
static convoy_status read_inputs(const struct source *source, const Format__Graph *graph, bool has_defaults) {
    struct onnx_file *file = source->file;
    convoy_status status = CONVOY_OK;
    for (size_t i = 0; i < graph->n_initializers && status == CONVOY_OK; i++) {
        struct onnx_value *value = onnx_value_named(source->model, graph->initializers[i]->name);
        if (value) *value = (struct onnx_value){value->name, .index = value->index};
        if (value) status = read_tensor(source, graph->initializers[i], value);
    }
    file->inputs = onnx_allocate(source->model, graph->n_inputs, sizeof(struct onnx_value *));
    for (size_t i = 0; file->inputs && i < graph->n_inputs; i++) {
        struct onnx_value *value = onnx_find_value(source->model, graph->inputs[i]->name);
        if (value && has_defaults && value->shape.rank > 1) value->constant = NULL;
        if (value || !(value = onnx_value_named(source->model, graph->inputs[i]->name))) continue;
        declare(graph->inputs[i], file->inputs[file->input_count++] = value);
    }
    return status == CONVOY_OK ? check_memory(source->model) : status;
}

static convoy_status read_model(struct source *source, const Format__Model *given) {
    struct onnx_model *model = source->model;
    const Format__Graph *graph = given->graph;
    for (size_t i = 0; i < given->n_opsets; i++)
        if (!*given->opsets[i]->domain || strcmp(given->opsets[i]->domain, "ai.onnx") == 0)
            source->opset = (int)clamp64(given->opsets[i]->version, 0, INT32_MAX);
    if (given->n_functions + graph->n_sparse_initializers > 0)
        return FAIL(CONVOY_UNSUPPORTED,
                    "it has %s, which cannot be read; use a log, from CONVOY_LOG_COMMANDS=1",
                    given->n_functions ? "functions that onnx.inliner has not inlined" : "sparse weights");
    model->nodes = onnx_allocate(model, graph->n_nodes, sizeof *model->nodes);
    convoy_status status = read_inputs(source, graph, given->ir_version >= FIRST_IR_WITH_DEFAULTS);
    for (size_t n = 0; n < graph->n_nodes && status == CONVOY_OK; n++)
        status = read_node(source, graph->nodes[n]);
    for (size_t i = 0; i < graph->n_others + graph->n_outputs; i++) {
        const bool is_output = i >= graph->n_others;
        const Format__Declaration *declaration =
            is_output ? graph->outputs[i - graph->n_others] : graph->others[i];
        struct onnx_value *value = onnx_find_value(model, declaration->name);
        declare(declaration, value);
        if (value) value->is_output |= is_output;
    }
    return status;
}

static convoy_status unpack(int descriptor, Format__Model **given) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) return FAIL(CONVOY_INVALID, "%s", strerror(errno));
    if (!S_ISREG(facts.st_mode) || facts.st_size == 0 || facts.st_size > INT32_MAX)
        return FAIL(CONVOY_INVALID, "it is no ONNX model, which is a plain file of 1 byte to 2 GiB");
    void *bytes = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) return FAIL(CONVOY_INVALID, "%s", strerror(errno));
    *given = format__model__unpack(NULL, (size_t)facts.st_size, bytes);
    (void)munmap(bytes, (size_t)facts.st_size);
    return *given && (*given)->graph ? CONVOY_OK
                                     : FAIL(CONVOY_INVALID, "it is no ONNX model, or is cut short");
}

convoy_status onnx_file_read(const char *path, struct onnx_file *file) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return FAIL(CONVOY_INVALID, "%s", strerror(errno));
    Format__Model *given = NULL;
    convoy_status status = unpack(descriptor, &given);
    close(descriptor);
    if (status == CONVOY_OK) status = read_model(&(struct source){path, file, .model = &file->model}, given);
    format__model__free_unpacked(given, NULL);
    return status;
}

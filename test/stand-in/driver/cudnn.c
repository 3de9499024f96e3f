/* The stand-in for cuDNN's graph API, for the benchmark. Like that for cuBLAS, it is part of the driver's.
 * Its engines are one plain loop, with the quirks that real ones have. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/element.h"
#include "bench/cudnn/declarations.h"
#include "test/stand-in/driver/machine.h"

/* The last is the fallback, and the heuristics rank the others in this order. */
enum engine { ON_TENSOR_CORES, UNBUILDABLE, IDLE, WITH_WORKSPACE, PLAIN };

enum { X, W, Y, ROLES, MOST_RANK = 5, MOST_ATTRIBUTES = 8, WORKSPACE_BYTES = 1000 };

union values {
    int64_t numbers[MOST_RANK];
    void *pointers[MOST_RANK];
    int code;
};

struct descriptor {
    int kind, count;
    bool is_final;
    struct setting {
        int attribute;
        int64_t count;
        union values values;
    } settings[MOST_ATTRIBUTES];
    const struct descriptor *graph; /* of a configuration or an engine, with the next */
    enum engine engine;
};

/* All zeros if it was not set. */
static const struct setting *setting_of(const struct descriptor *descriptor, int attribute) {
    static const struct setting unset;
    for (int i = 0; i < descriptor->count; i++)
        if (descriptor->settings[i].attribute == attribute) return &descriptor->settings[i];
    return &unset;
}

static const int64_t *numbers_of(const struct descriptor *descriptor, int attribute) {
    return setting_of(descriptor, attribute)->values.numbers;
}

static const struct descriptor *part_of(const struct descriptor *descriptor, int attribute) {
    return setting_of(descriptor, attribute)->values.pointers[0];
}

static size_t version(void) { return 90000; }

static const char *error_name(int error) {
    return error == CUDNN_STATUS_NOT_SUPPORTED ? "CUDNN_STATUS_NOT_SUPPORTED" : "CUDNN_STATUS_BAD_PARAM";
}

/* A handle is the state of the device that was current. */
static int create(void **handle) {
    if (call_begin(NEEDS_DEVICE)) return call_end(CUDNN_STATUS_BAD_PARAM);
    *handle = &devices[thread_device()];
    return call_end(0);
}

static int destroy(void *handle) { return handle ? 0 : CUDNN_STATUS_BAD_PARAM; }

static int create_descriptor(int kind, void **result) {
    struct descriptor *descriptor = *result = calloc(1, sizeof *descriptor);
    if (descriptor) descriptor->kind = kind;
    return descriptor ? 0 : CUDNN_STATUS_BAD_PARAM;
}

static int destroy_descriptor(void *descriptor) {
    free(descriptor);
    return 0;
}

static int set(void *handle, int attribute, int type, int64_t count, const void *values) {
    struct descriptor *descriptor = handle;
    const bool is_narrow = type == CUDNN_TYPE_DATA_TYPE || type == CUDNN_TYPE_FLOAT ||
                           type == CUDNN_TYPE_CONVOLUTION_MODE || type == CUDNN_TYPE_HEUR_MODE;
    if (descriptor->is_final || descriptor->count == MOST_ATTRIBUTES || count < 1 || count > MOST_RANK ||
        (type == CUDNN_TYPE_BACKEND_DESCRIPTOR && !(*(struct descriptor *const *)values)->is_final))
        return CUDNN_STATUS_BAD_PARAM;
    struct setting *setting = &descriptor->settings[descriptor->count++];
    *setting = (struct setting){.attribute = attribute, .count = count};
    memcpy(&setting->values, values, (size_t)count * (is_narrow ? sizeof(int) : sizeof(int64_t)));
    return 0;
}

static int finalize(void *handle) {
    struct descriptor *descriptor = handle;
    const struct descriptor *configuration = part_of(descriptor, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    descriptor->is_final = !configuration || configuration->engine != UNBUILDABLE;
    return descriptor->is_final ? 0 : CUDNN_STATUS_NOT_SUPPORTED;
}

static void name_engine(struct descriptor *descriptor, const struct descriptor *graph, enum engine engine) {
    descriptor->graph = graph;
    descriptor->engine = engine;
    descriptor->is_final = true;
}

static int64_t rank_engines(const struct descriptor *heuristics, int64_t capacity, void *const *ranked) {
    const bool falls_back =
        setting_of(heuristics, CUDNN_ATTR_ENGINEHEUR_MODE)->values.code != CUDNN_HEUR_MODE_A;
    const int count = falls_back ? 1 : PLAIN;
    for (int i = 0; i < count && i < capacity; i++)
        name_engine(ranked[i], part_of(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH),
                    falls_back ? PLAIN : (enum engine)i);
    return count;
}

static int64_t workspace_of(const struct descriptor *plan) {
    return part_of(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)->engine == WITH_WORKSPACE ? WORKSPACE_BYTES
                                                                                            : 0;
}

static int get(void *handle, int attribute, int type, int64_t capacity, int64_t *count, void *values) {
    (void)type;
    const struct descriptor *descriptor = handle;
    if (!descriptor->is_final) return CUDNN_STATUS_BAD_PARAM;
    *count = 1;
    switch (attribute) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS: *count = rank_engines(descriptor, capacity, values); return 0;
    case CUDNN_ATTR_ENGINECFG_ENGINE:
        name_engine(*(void **)values, descriptor->graph, descriptor->engine);
        return 0;
    case CUDNN_ATTR_ENGINE_GLOBAL_INDEX: *(int64_t *)values = descriptor->engine; return 0;
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE: *(int64_t *)values = workspace_of(descriptor); return 0;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
        *count = descriptor->engine == ON_TENSOR_CORES;
        *(int *)values = CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
        return 0;
    default: return CUDNN_STATUS_BAD_PARAM;
    }
}

/* ---- Convolving ---- */

struct operand {
    void *address;
    int64_t extents[MOST_RANK], strides[MOST_RANK], elements;
};

struct work {
    struct operand operands[ROLES];
    int result, rank;
    enum convoy_dtype type;
    int64_t paddings[MOST_RANK], steps[MOST_RANK], dilations[MOST_RANK];
};

/* Where an element of y and one of its channel's filter meet. False if that is in the padding. */
static bool locate(const struct work *work, int64_t output, int64_t weight, int64_t offsets[ROLES]) {
    const struct operand *x = &work->operands[X], *w = &work->operands[W], *y = &work->operands[Y];
    offsets[X] = offsets[W] = offsets[Y] = 0;
    for (int i = work->rank - 1; i >= 2; output /= y->extents[i], weight /= w->extents[i], i--) {
        const int64_t out = output % y->extents[i], tap = weight % w->extents[i];
        const int64_t in = out * work->steps[i - 2] + tap * work->dilations[i - 2] - work->paddings[i - 2];
        if (in < 0 || in >= x->extents[i]) return false;
        offsets[X] += in * x->strides[i];
        offsets[W] += tap * w->strides[i];
        offsets[Y] += out * y->strides[i];
    }
    const int64_t image = output / y->extents[1], channel = output % y->extents[1];
    const int64_t group = channel / (y->extents[1] / (x->extents[1] / w->extents[1]));
    offsets[X] += image * x->strides[0] + (group * w->extents[1] + weight) * x->strides[1];
    offsets[W] += channel * w->strides[0] + weight * w->strides[1];
    offsets[Y] += image * y->strides[0] + channel * y->strides[1];
    return true;
}

static int convolve(int device, const void *data) {
    const struct work *work = data;
    const struct operand *operands = work->operands;
    void *storage[ROLES];
    for (int role = 0; role < ROLES; role++) {
        const size_t bytes = (size_t)operands[role].elements * dtype_size(work->type);
        storage[role] = storage_of(device, operands[role].address, bytes);
        if (!storage[role]) return refuse(ERROR_ILLEGAL_ADDRESS, "a tensor of cuDNN's is out of reach");
    }
    const int result = work->result, first = (result + 1) % ROLES, second = (result + 2) % ROLES;
    double *sums = calloc((size_t)operands[result].elements, sizeof *sums);
    if (!sums) return DRIVER_OUT_OF_MEMORY;
    int64_t at[ROLES];
    for (int64_t output = 0; output < operands[Y].elements; output++)
        for (int64_t weight = 0; weight < operands[W].elements / operands[W].extents[0]; weight++)
            if (locate(work, output, weight, at))
                sums[at[result]] += element_load(work->type, storage[first], at[first]) *
                                    element_load(work->type, storage[second], at[second]);
    for (int64_t i = 0; i < operands[result].elements; i++)
        element_store(work->type, storage[result], i, sums[i]);
    free(sums);
    return 0;
}

static int do_nothing(int device, const void *data) {
    (void)device, (void)data;
    return 0;
}

static enum convoy_dtype dtype_of(const struct descriptor *tensor) {
    switch (setting_of(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE)->values.code) {
    case CUDNN_DATA_HALF: return CONVOY_F16;
    case CUDNN_DATA_BFLOAT16: return CONVOY_BF16;
    case CUDNN_DATA_DOUBLE: return CONVOY_F64;
    default: return CONVOY_F32;
    }
}

static struct operand operand_of(const struct descriptor *tensor, const struct descriptor *pack) {
    const struct setting *extents = setting_of(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS);
    const struct setting *ids = setting_of(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    struct operand operand = {.elements = 1};
    for (int i = 0; i < extents->count; i++) {
        operand.elements *= operand.extents[i] = extents->values.numbers[i];
        operand.strides[i] = numbers_of(tensor, CUDNN_ATTR_TENSOR_STRIDES)[i];
    }
    for (int i = 0; i < ids->count; i++)
        if (ids->values.numbers[i] == *numbers_of(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID))
            operand.address = setting_of(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)->values.pointers[i];
    return operand;
}

static struct work work_of(const struct descriptor *operation, const struct descriptor *pack) {
    /* By the result: the attributes of x, w, y and the convolution. */
    static const int attributes[ROLES][ROLES + 1] = {
        [X] = {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC},
        [W] = {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC},
        [Y] = {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
               CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
               CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC}};
    struct work work = {.result = Y};
    if (operation->kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) work.result = X;
    if (operation->kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR) work.result = W;
    const int *parts = attributes[work.result];
    for (int role = 0; role < ROLES; role++)
        work.operands[role] = operand_of(part_of(operation, parts[role]), pack);
    work.type = dtype_of(part_of(operation, parts[X]));

    const struct descriptor *convolution = part_of(operation, parts[ROLES]);
    work.rank = 2 + (int)*numbers_of(convolution, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
    memcpy(work.paddings, numbers_of(convolution, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS), sizeof work.paddings);
    memcpy(work.steps, numbers_of(convolution, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES), sizeof work.steps);
    memcpy(work.dilations, numbers_of(convolution, CUDNN_ATTR_CONVOLUTION_DILATIONS), sizeof work.dilations);
    return work;
}

static int execute(void *handle, void *plan, void *pack) {
    if (call_begin(NEEDS_DEVICE) || handle != &devices[thread_device()])
        return call_end(CUDNN_STATUS_BAD_PARAM);
    const size_t needed = (size_t)workspace_of(plan);
    if (needed && !storage_of(thread_device(), part_of(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE), needed))
        return call_end(CUDNN_STATUS_BAD_PARAM);
    const struct descriptor *configuration = part_of(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    const struct work work = work_of(part_of(configuration->graph, CUDNN_ATTR_OPERATIONGRAPH_OPS), pack);
    char label[ITEM_CAPACITY];
    (void)snprintf(label, sizeof label, "cudnn-%d", (int)configuration->engine);
    const struct task task = {.run = configuration->engine == IDLE ? do_nothing : convolve,
                              .data = &work,
                              .size = sizeof work,
                              .milliseconds = scripted_milliseconds(label)};
    return call_end(stream_submit(NULL, task) ? CUDNN_STATUS_BAD_PARAM : 0);
}

#define EXPORT(member, symbol, ...) EXPORT_AS(cudnn_functions, member, symbol)
CUDNN_FUNCTIONS(EXPORT)

/* Pasting loses the indentation, so the names alone say where a line belongs:
 *
 *   I! CuDNN (v91900 56) function cudnnConvolutionForward() called:
 *   i!     xDesc: type=cudnnTensorDescriptor_t:
 *   i!         dimA: type=int; val=[2,8,10,12];
 *   i! Time: ... */
#include "frontend/logs/cudnn.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "frontend/logs/scan.h"

/* ---- A whole convolution ---- */

static convoy_status check_complete(const struct cudnn_convolution *convolution, int rank) {
    static const char *const tensors[TENSORS] = {"x", "w", "y"};
    if (*convolution->fault)
        return FAIL(CONVOY_UNSUPPORTED, "cuDNN's %s is not supported", convolution->fault);
    for (int t = 0; t < TENSORS; t++)
        if (convolution->sizes[t].count != rank + 2 || rank < 1 || !convolution->call.tensors[t].type)
            return FAIL(CONVOY_INVALID,
                        "cuDNN's call lacks the dataType or a fitting dimA of %s; it may have been cut",
                        tensors[t]);
    if (convolution->pads.count == rank && convolution->strides[PART_CONVOLUTION].count == rank)
        return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "cuDNN's call lacks a padA and a strideA of %d numbers; it may have been cut",
                rank);
}

static convoy_status add_convolution(struct source *source, const struct cudnn_convolution *convolution) {
    const int64_t *x = convolution->sizes[TENSOR_X].of, *w = convolution->sizes[TENSOR_W].of,
                  *y = convolution->sizes[TENSOR_Y].of;
    struct call call = convolution->call;
    call.rank = convolution->sizes[TENSOR_X].count - 2;
    const convoy_status status = check_complete(convolution, call.rank);
    if (status != CONVOY_OK) return status;
    if (w[1] < 1 || x[1] % w[1] != 0 || y[1] != w[0] || y[0] != x[0] ||
        (call.groups && call.groups != x[1] / w[1]))
        return FAIL(CONVOY_INVALID,
                    "in cuDNN's call, the batches and channels of x, w and y do not fit each other");
    call.batch = x[0];
    call.in_channels = x[1];
    call.out_channels = y[1];
    call.groups = x[1] / w[1];
    const struct cudnn_array *end_pads =
        convolution->end_pads.count ? &convolution->end_pads : &convolution->pads;
    for (int a = 0; a < call.rank; a++)
        call.axes[a] = (struct call_axis){x[2 + a],
                                          w[2 + a],
                                          convolution->strides[PART_CONVOLUTION].of[a],
                                          convolution->dilations.count ? convolution->dilations.of[a] : 1,
                                          convolution->pads.of[a],
                                          y[2 + a],
                                          .pad_end = end_pads->of[a]};
    for (int t = 0; t < TENSORS; t++) {
        if (convolution->strides[t].count != call.rank + 2) continue;
        call.tensors[t].layout = CONVOY_STRIDED;
        memcpy(call.tensors[t].strides, convolution->strides[t].of, sizeof call.tensors[t].strides);
    }
    call.allow_tf32 &= call.tensors[TENSOR_X].type == CONVOY_F32;
    return call_add(source, &call);
}

/* Many functions with such a name take no tensors, or only some. And a call's status comes in a second block.
 */
static void end_convolution(struct cudnn_log *log, struct source *source) {
    struct cudnn_convolution *convolution = &log->convolution;
    int tensors = 0;
    for (int t = 0; t < TENSORS; t++) tensors += convolution->sizes[t].count > 0;
    if (convolution->line && (log->is_call || tensors == TENSORS)) {
        const bool is_inner = log->block == BLOCK_GRAPH && log->follows_legacy;
        convolution->call.count = log->is_call && !is_inner;
        const int64_t line = source->line;
        source->line = convolution->line;
        if (add_convolution(source, convolution) != CONVOY_OK) source_refuse(source);
        source->line = line;
        if (log->is_call) log->follows_legacy = log->block == BLOCK_LEGACY;
    }
    convolution->line = 0;
}

void cudnn_finish(struct cudnn_log *log, struct source *source) {
    end_convolution(log, source);
    log->block = BLOCK_NONE;
}

static void begin_convolution(struct cudnn_log *log, const struct source *source, int pass) {
    log->convolution = (struct cudnn_convolution){source->line > 0 ? source->line : 1, PART_OTHER,
                                                  .call.passes = 1U << pass};
}

/* ---- Lines ---- */

static void read_header(struct cudnn_log *log, struct source *source, struct driver_word function) {
    static const struct name passes[] = {{"ConvolutionForward", CONVOY_FORWARD},
                                         {"ConvolutionBiasActivationForward", CONVOY_FORWARD},
                                         {"ConvolutionBackwardData", CONVOY_BACKWARD_DATA},
                                         {"ConvolutionBackwardFilter", CONVOY_BACKWARD_FILTER},
                                         {NULL, 0}};
    const bool is_search = scan_text(&function, "Find") || scan_text(&function, "Get");
    int pass = 0;
    if (scan_name(&function, passes, &pass)) {
        log->block = BLOCK_LEGACY;
        log->is_call = !is_search && word_starts_with(function, "(");
        begin_convolution(log, source, pass);
    } else if (word_starts_with(function, "BackendExecute(") ||
               word_starts_with(function, "BackendFinalize(")) {
        log->block = BLOCK_GRAPH;
        log->is_call = word_starts_with(function, "BackendExecute");
    }
}

static enum cudnn_part part_named(struct driver_word name, const struct call *call) {
    static const struct name parts[] = {{"xDesc", TENSOR_X},
                                        {"dxDesc", TENSOR_X},
                                        {"srcDesc", TENSOR_X},
                                        {"wDesc", TENSOR_W},
                                        {"dwDesc", TENSOR_W},
                                        {"filterDesc", TENSOR_W},
                                        {"yDesc", TENSOR_Y},
                                        {"dyDesc", TENSOR_Y},
                                        {"destDesc", TENSOR_Y},
                                        {"diffDesc", TENSOR_Y},
                                        {"biasDesc", PART_BIAS},
                                        {"convDesc", PART_CONVOLUTION},
                                        {"activationDesc", PART_ACTIVATION},
                                        {NULL, 0}};
    if (word_is(name, "gradDesc"))
        return (enum cudnn_part)(call->passes == 1 << CONVOY_BACKWARD_DATA ? TENSOR_X : TENSOR_W);
    const struct name *found = word_look_up(name, parts);
    return found ? (enum cudnn_part)found->value : PART_OTHER;
}

/* Leaves `result` alone if the value is not in the table. */
static void read_name(struct cudnn_convolution *convolution, struct driver_word value,
                      const struct name *table, int *result) {
    value = scan_piece(&value, ' ');
    const struct name *found = word_look_up(value, table);
    if (found)
        *result = found->value;
    else if (!*convolution->fault)
        (void)snprintf(convolution->fault, sizeof convolution->fault, "%.*s", WORD_SHOWN(value));
}

/* Has no numbers unless it is whole. */
static struct cudnn_array array_of(struct driver_word value) {
    struct cudnn_array array = {0};
    for (bool goes_on = scan_text(&value, "["); goes_on && array.count < MAX_RANK;
         goes_on = scan_text(&value, ",")) {
        (void)scan_text(&value, " ");
        if (!scan_number(&value, &array.of[array.count++])) break;
        if (scan_text(&value, "]")) return array;
    }
    return (struct cudnn_array){0};
}

static void read_tensor_value(struct cudnn_convolution *convolution, struct driver_word name,
                              struct driver_word value) {
    static const struct name types[] = {
        {"CUDNN_DATA_FLOAT", CONVOY_F32},     {"CUDNN_DATA_HALF", CONVOY_F16},
        {"CUDNN_DATA_BFLOAT16", CONVOY_BF16}, {"CUDNN_DATA_DOUBLE", CONVOY_F64},
        {"CUDNN_DATA_INT8", CONVOY_I8},       {"CUDNN_DATA_UINT8", CONVOY_U8},
        {"CUDNN_DATA_INT32", CONVOY_I32},     {NULL, 0}};
    static const struct name formats[] = {
        {"CUDNN_TENSOR_NCHW", CONVOY_CHANNELS_FIRST}, {"CUDNN_TENSOR_NHWC", CONVOY_CHANNELS_LAST}, {NULL, 0}};
    struct call *call = &convolution->call;
    const int part = (int)convolution->part;
    int found = 0;
    if (word_is(name, "dataType") || word_is(name, "type")) {
        read_name(convolution, value, types, &found);
        *(part == PART_BIAS ? &call->bias_type : &call->tensors[part].type) = (enum convoy_dtype)found;
    } else if (word_is(name, "format") && part != PART_BIAS) {
        read_name(convolution, value, formats, &found);
        call->tensors[part].layout = (enum convoy_layout)found;
    }
}

/* A flipped filter, under CUDNN_CONVOLUTION, costs the same. */
static void read_value(struct cudnn_convolution *convolution, struct driver_word name,
                       struct driver_word value) {
    static const struct name activations[] = {
        {"CUDNN_ACTIVATION_RELU", CONVOY_RELU}, {"CUDNN_ACTIVATION_IDENTITY", CONVOY_IDENTITY}, {NULL, 0}};
    struct call *call = &convolution->call;
    if (word_is(name, "beta") || word_is(name, "alpha2"))
        call->epilogue.has_residual = strtod(value.text, NULL) != 0;
    else if (word_is(name, "dimA"))
        convolution->sizes[convolution->part] = array_of(value);
    else if (word_is(name, "strideA"))
        convolution->strides[convolution->part] = array_of(value);
    else if (word_is(name, "padA") || word_is(name, "lowerPadA"))
        convolution->pads = array_of(value);
    else if (word_is(name, "upperPadA"))
        convolution->end_pads = array_of(value);
    else if (word_is(name, "dilationA"))
        convolution->dilations = array_of(value);
    else if (word_is(name, "groupCount"))
        (void)scan_number(&value, &call->groups);
    else if (word_is(name, "mathType"))
        call->allow_tf32 = word_starts_with(value, "CUDNN_TENSOR_OP_MATH");
    else if (convolution->part <= PART_BIAS)
        read_tensor_value(convolution, name, value);
    else if (convolution->part == PART_ACTIVATION && word_is(name, "mode")) {
        int found = CONVOY_IDENTITY;
        read_name(convolution, value, activations, &found);
        call->epilogue.activation = (enum convoy_activation)found;
    }
}

/* "name: type=TYPE; val=VALUE;", or the head of a descriptor, which has no value. */
static void read_entry(struct cudnn_log *log, struct source *source, const char *text) {
    static const struct name operations[] = {
        {"CONVOLUTION_FORWARD_DESCRIPTOR:", CONVOY_FORWARD},
        {"CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:", CONVOY_BACKWARD_DATA},
        {"CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:", CONVOY_BACKWARD_FILTER},
        {NULL, 0}};
    struct driver_word rest = word_of(text + strspn(text, " \t"));
    const struct driver_word name = scan_piece(&rest, ':');
    struct driver_word operation = word_find(rest, "CUDNN_BACKEND_OPERATION_"),
                       value = word_find(rest, "val=");
    int pass = 0;
    if (word_is(name, "Time")) {
        cudnn_finish(log, source);
    } else if (word_is(name, "status")) {
        log->convolution.line = 0;
    } else if (log->block == BLOCK_GRAPH && scan_text(&operation, "CUDNN_BACKEND_OPERATION_")) {
        end_convolution(log, source);
        if (scan_name(&operation, operations, &pass)) begin_convolution(log, source, pass);
    } else if (scan_text(&value, "val=")) {
        read_value(&log->convolution, name, scan_piece(&value, ';'));
    } else if (word_ends_with(name, "Desc")) {
        log->convolution.part = part_named(name, &log->convolution.call);
    }
}

/* Blocks of warnings and errors have other letters before their marks. */
bool cudnn_read(struct cudnn_log *log, struct source *source, const char *line) {
    static const char function_mark[] = " function cudnn";
    const char *header = strstr(line, "! CuDNN"), *function = header ? strstr(header, function_mark) : NULL;
    if (function) {
        cudnn_finish(log, source);
        if (header > line && header[-1] == 'I')
            read_header(log, source, word_of(function + strlen(function_mark)));
        return true;
    }
    const char *entry = log->block != BLOCK_NONE ? strstr(line, "i!") : NULL;
    if (entry) read_entry(log, source, entry + 2);
    return entry != NULL;
}

/* Releases add fields at the front and in the middle, so a field is known by what it says and not by its
 * place:
 *
 *   onednn_verbose,v1,primitive,exec,cpu,convolution,jit:avx2,forward_inference,src:f32:a:blocked:acdb::f0
 * ..., attr-post-ops:sum,alg:convolution_direct,mb2_ic8oc4_ih10oh8kh3sh1dh0ph0_iw12ow10kw3sw1dw0pw0,0.02 */
#include "frontend/logs/onednn_verbose.h"

#include <string.h>

#include "base/error.h"
#include "frontend/logs/onednn_terms.h"
#include "frontend/logs/scan.h"

static const struct name propagations[] = {{"forward", CONVOY_FORWARD},
                                           {"backward_data", CONVOY_BACKWARD_DATA},
                                           {"backward_weights", CONVOY_BACKWARD_FILTER},
                                           {NULL, 0}};
static const struct name tensor_names[] = {
    {"src", TENSOR_X}, {"wei", TENSOR_W}, {"dst", TENSOR_Y}, {"bia", TYPED_BIAS}, {NULL, 0}};

/* "f32:a:blocked:acdb:960x1x96x8:f0". The flag `a` says that the library chose the layout, and that the
 * caller's tensor was copied to it. Only a tensor that is not dense has strides. */
static convoy_status read_memory(struct driver_word word, struct call_tensor *tensor) {
    const convoy_status status = onednn_read_type(scan_piece(&word, ':'), &tensor->type);
    if (word_starts_with(scan_piece(&word, ':'), "a")) return status;
    (void)scan_piece(&word, ':');
    tensor->layout = onednn_layout(scan_piece(&word, ':'));
    if (scan_numbers(&word, 'x', tensor->strides, MAX_RANK) > 2) tensor->layout = CONVOY_STRIDED;
    return status;
}

/* "src:" or "src_" and then the memory, or "fsrc:nChw8c" from MKL-DNN, which names no type. */
static convoy_status read_tensor(struct driver_word word, struct call_tensor tensors[TYPED_TENSORS]) {
    const bool is_bare = scan_text(&word, "f");
    int t = 0;
    (void)scan_text(&word, "diff_");
    if (!scan_name(&word, tensor_names, &t) || !(scan_text(&word, ":") || scan_text(&word, "_")))
        return CONVOY_OK;
    if (word_starts_with(word, "fused")) return CONVOY_OK; /* which its post-op tells of */
    if (!is_bare) return read_memory(word, &tensors[t]);
    tensors[t] = (struct call_tensor){word_is(word, "undef") ? 0 : CONVOY_F32, .layout = onednn_layout(word)};
    return CONVOY_OK;
}

static convoy_status read_attribute(struct driver_word word, struct epilogue *epilogue) {
    (void)scan_text(&word, "attr-");
    if (scan_text(&word, "post-ops:")) return onednn_read_post_ops(word, '+', epilogue);
    if (scan_text(&word, "scales:") || scan_text(&word, "oscale:")) epilogue->has_scale = true;
    word = word_find(word, "post_ops:'");
    return scan_text(&word, "post_ops:'") ? onednn_read_post_ops(word, ';', epilogue) : CONVOY_OK;
}

/* PyTorch gives oneDNN a 1-D layer as one line of an image. */
static void drop_empty_height(struct call *call) {
    const struct call_axis *height = &call->axes[0], *width = &call->axes[1];
    if (call->rank != 2 || height->in != 1 || height->out != 1 || height->taps != 1 || height->stride != 1 ||
        height->pad != 0 || width->in * width->out == 1)
        return;
    call->axes[0] = *width;
    call->rank = 1;
    for (int t = 0; t < TENSORS; t++) call->tensors[t].strides[2] = call->tensors[t].strides[3];
}

/* Up to and with the descriptor. */
static convoy_status read_fields(struct driver_word fields, struct call *call) {
    struct call_tensor tensors[TYPED_TENSORS] = {0};
    struct driver_word field = scan_piece(&fields, ',');
    convoy_status status = CONVOY_OK;
    for (; field.text && !onednn_is_descriptor(field); field = scan_piece(&fields, ',')) {
        int pass = 0;
        if (scan_name(&field, propagations, &pass)) call->passes = 1U << pass;
        while (field.text && status == CONVOY_OK) {
            const struct driver_word word = scan_piece(&field, ' ');
            status = read_tensor(word, tensors);
            if (status == CONVOY_OK) status = read_attribute(word, &call->epilogue);
        }
    }
    if (status != CONVOY_OK) return status;
    const bool has_tensors = tensors[TENSOR_X].type && tensors[TENSOR_W].type && tensors[TENSOR_Y].type;
    if (!field.text || !call->passes || !has_tensors)
        return FAIL(CONVOY_INVALID, "oneDNN's line lacks its %s; it may have been cut or wrapped",
                    !call->passes ? "propagation kind"
                    : has_tensors ? "sizes"
                                  : "tensors");
    memcpy(call->tensors, tensors, sizeof call->tensors);
    call->bias_type = tensors[TYPED_BIAS].type;
    /* The library nearly always has the filter in a layout of its own. */
    call->tensors[TENSOR_W].layout =
        tensors[TENSOR_X].layout == CONVOY_CHANNELS_LAST ? CONVOY_CHANNELS_LAST : CONVOY_CHANNELS_FIRST;
    field = scan_piece(&field, ' ');
    return onednn_read_descriptor(&field, true, call);
}

static bool is_creation(struct driver_word field) {
    return word_is(field, "create") || word_starts_with(field, "create:cache_") ||
           word_ends_with(field, "_hit") || word_is(field, "create:from_cache_blob");
}

/* Of the graph API, only the primitives that it runs count, and those have lines of their own. */
static void read_line(struct source *source, struct driver_word fields) {
    struct driver_word field = scan_piece(&fields, ',');
    while (field.text && !word_starts_with(field, "exec") && !is_creation(field)) {
        if (word_is(field, "graph") || word_is(field, "info") || word_is(field, "error")) return;
        field = scan_piece(&fields, ',');
    }
    if (!field.text || word_is(field, "exec:check")) return;
    struct call call = {.count = !is_creation(field)};
    field = scan_piece(&fields, ',');
    if (word_starts_with(field, "cpu") || word_starts_with(field, "gpu")) field = scan_piece(&fields, ',');
    call.transposed = scan_text(&field, "de");
    const bool is_cut =
        !fields.text && field.length > 2 && strncmp(field.text, "convolution", (size_t)field.length) == 0;
    if (!word_is(field, "convolution") && !is_cut) {
        source->workload->skipped += call.count;
        return;
    }
    convoy_status status = read_fields(fields, &call);
    drop_empty_height(&call);
    if (status == CONVOY_OK) status = call_add(source, &call);
    if (status != CONVOY_OK) source_refuse(source);
}

/* Two processes that share a pipe may run their lines together. */
bool onednn_verbose_read(struct source *source, const char *line) {
    static const char mark[] = "_verbose";
    const char *start = strstr(line, mark);
    if (!start || start - line < 3 || (memcmp(start - 3, "dnn", 3) != 0 && memcmp(start - 3, "nnl", 3) != 0))
        return false;
    if (line[strspn(line, " \t")] == '#') return true;
    if (start[strlen(mark)] != ',') {
        if (!strstr(start, "convolution")) return false;
        error_set("the fields of oneDNN's line must be split by commas, as it wrote them");
        source_refuse(source);
        return true;
    }
    for (const char *next = NULL; start; start = next) {
        next = strstr(start + 1, mark);
        read_line(source,
                  (struct driver_word){start, (int)(next ? (size_t)(next - start) : strlen(start)), false});
    }
    return true;
}

#include "bench/cudnn/descriptors.h"

#include "base/arithmetic.h"
#include "context/gpu/vendors/vendor.h"

convoy_status cudnn_load(struct cudnn_functions *cudnn) {
    struct library library;
    if (library_open(&library, (struct library_query){"libcudnn", cuda_vendor.compiler.paths, 9, 9}) &&
        library_bind(&library, CUDNN_FUNCTIONS(AS_SYMBOL), cudnn))
        return CONVOY_OK;
    return FAIL(CONVOY_UNSUPPORTED, "the rival on a CUDA device is cuDNN, but %s", library.text);
}

void *batch_create(struct batch *batch, int kind) {
    void *descriptor = NULL;
    if (!batch->error && batch->count == BATCH_CAPACITY) batch->error = CUDNN_STATUS_BAD_PARAM;
    if (!batch->error) batch->error = batch->cudnn->create_descriptor(kind, &descriptor);
    if (!batch->error) batch->descriptors[batch->count++] = descriptor;
    return descriptor;
}

void batch_set(struct batch *batch, void *descriptor, int attribute, int type, int64_t count,
               const void *values) {
    if (!batch->error) batch->error = batch->cudnn->set(descriptor, attribute, type, count, values);
}

void batch_set_descriptor(struct batch *batch, void *descriptor, int attribute, void *value) {
    batch_set(batch, descriptor, attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &value);
}

void *batch_finalize(struct batch *batch, void *descriptor) {
    if (!batch->error) batch->error = batch->cudnn->finalize(descriptor);
    return descriptor;
}

int64_t batch_get(struct batch *batch, void *descriptor, int attribute, int type, int64_t capacity,
                  void *values) {
    int64_t count = 0;
    if (!batch->error)
        batch->error = batch->cudnn->get(descriptor, attribute, type, capacity, &count, values);
    if (batch->error) return 0;
    return values ? min64(count, capacity) : count;
}

void batch_destroy(struct batch *batch) {
    while (batch->count > 0) (void)batch->cudnn->destroy_descriptor(batch->descriptors[--batch->count]);
}

/* ONNX Runtime's functions, and errors in its form. */
#ifndef CONVOY_ONNXRUNTIME_RUNTIME_H
#define CONVOY_ONNXRUNTIME_RUNTIME_H

#include <convoy.h>

#include "onnxruntime/declarations.h"

#define PROVIDER_NAME "ConvoyExecutionProvider"

extern struct ort_functions ort;

/* Whether the runtime is older than a version, such as "1.23.2". */
bool runtime_is_before(const char *version);

/* Call it first. */
ort_status *runtime_open(const struct ort_base *base);

/* The message gets Convoy's name before it. */
__attribute__((format(printf, 2, 3))) ort_status *failure(convoy_status status, const char *format, ...);

/* With the message of the call into Convoy that gave it. Null for success. */
static inline ort_status *status_of(convoy_status status) {
    return status == CONVOY_OK ? NULL : failure(status, "%s", convoy_last_error());
}

static inline ort_status *out_of_memory(void) { return failure(CONVOY_OUT_OF_MEMORY, "out of memory"); }

#endif

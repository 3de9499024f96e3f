#include "onnxruntime/runtime.h"

#include <stdarg.h>
#include <stdio.h>

struct ort_functions ort;

#define LOAD(slot, result, name, ...) ort.name = (result(*)(__VA_ARGS__))slots[slot];

ort_status *runtime_open(const struct ort_base *base) {
    const ort_slot *slots = base->GetApi(ORT_VERSION);
    if (!slots) {
        ort.CreateStatus = (ort_status * (*)(int, const char *)) base->GetApi(1)[0];
        return failure(CONVOY_UNSUPPORTED, "it needs ONNX Runtime 1.%d or later, and this is %s", ORT_VERSION,
                       base->GetVersionString());
    }
    if (ort.CreateEpDevice) return NULL; /* sessions may be using them */
    ORT_FUNCTIONS(LOAD)
    slots = ort.GetEpApi();
    ORT_EP_FUNCTIONS(LOAD)
    return NULL;
}

/* Never ORT_EP_FAIL, which Python answers by running the model again without the provider. */
ort_status *failure(convoy_status status, const char *format, ...) {
    char message[2048];
    const int start = snprintf(message, sizeof message, "Convoy: ");
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message + start, sizeof message - (size_t)start, format, arguments);
    va_end(arguments);
    return ort.CreateStatus(status == CONVOY_INVALID ? ORT_INVALID_ARGUMENT : ORT_FAIL, message);
}

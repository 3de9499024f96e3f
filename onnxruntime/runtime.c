#include "onnxruntime/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct ort_functions ort;
static const char *own_version;

/* The release before has the interface, but puts copies that nothing can run around a plug-in's nodes. */
#define FIRST_VERSION "1.23.1"

#define LOAD(slot, result, name, ...) ort.name = (result(*)(__VA_ARGS__))slots[slot];

bool runtime_is_before(const char *version) { return strverscmp(own_version, version) < 0; }

ort_status *runtime_open(const struct ort_base *base) {
    if (ort.CreateEpDevice) return NULL; /* sessions may be using them */
    own_version = base->GetVersionString();
    const ort_slot *slots = runtime_is_before(FIRST_VERSION) ? NULL : base->GetApi(ORT_VERSION);
    if (!slots) {
        ort.CreateStatus = (ort_status * (*)(int, const char *)) base->GetApi(1)[0];
        return failure(CONVOY_UNSUPPORTED, "it needs ONNX Runtime %s or later, and this is %s", FIRST_VERSION,
                       own_version);
    }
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

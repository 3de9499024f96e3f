/* A session's options for the provider. */
#ifndef CONVOY_ONNXRUNTIME_SETTINGS_H
#define CONVOY_ONNXRUNTIME_SETTINGS_H

#include "onnxruntime/runtime.h"

struct settings {
    convoy_context_options context; /* its strings are in `entries` */
    int32_t quantized;              /* enum convoy_switch: whether to take layers in 8 bits */
    struct ort_pairs *entries;
};

/* Close them even if this fails. */
ort_status *settings_read(const struct ort_options *given, struct settings *settings);
void settings_close(struct settings *settings);

/* For Python, which hides an error in making a session: writes what is wrong with some options and the
 * environment, or else nothing. The library must have been registered. */
CONVOY_API void convoy_onnxruntime_check(const char *const *names, const char *const *texts, size_t count,
                                         char *message, size_t room);

/* The enum convoy_log_level that the options or the environment ask for, or 0 if neither does. */
int32_t settings_log_level(const struct settings *settings);

#endif

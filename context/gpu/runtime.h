/* A GPU back end's driver and compiler, opened once for the process. */
#ifndef CONVOY_CONTEXT_GPU_RUNTIME_H
#define CONVOY_CONTEXT_GPU_RUNTIME_H

#include "context/backend.h"
#include "context/gpu/compiler.h"

/* A peer mask has a bit for each. Further devices are not used. */
enum { MAX_DEVICES = 64 };

struct runtime {
    enum backend backend;
    const struct vendor *vendor;
    struct library driver;
    struct driver_functions call;
    int major, minor;             /* the driver's version */
    struct library_query toolkit; /* the compiler's, narrowed to what suits the driver and the devices */
    struct gpu_compiler compiler;
    char absence[768]; /* why the back end cannot be used, or empty */
    bool may_have_gpu; /* there is a driver, and it does not deny that */
};

/* The first call starts the driver. Thread-safe. */
const struct runtime *runtime_of(enum backend backend);

/* 0 if the back end is absent. */
int runtime_count_devices(const struct runtime *runtime);

/* Describes a device without retaining it, so `gpu` gets no session. */
convoy_status runtime_describe(const struct runtime *runtime, int index, struct gpu *gpu);

/* CONVOY_UNSUPPORTED, with what to install, if no kernel can be built for a device that has been described.
 */
convoy_status runtime_check_compiler(const struct runtime *runtime, const struct gpu *gpu);

/* For a driver's result that is not to be reported. It keeps a failure from the caller's own later checks. */
static inline bool runtime_succeeded(const struct runtime *runtime, int error) {
    if (error) (void)runtime->vendor->take_error(error);
    return !error;
}

/* Turns a driver's result into a status. The error reads "cuda:0 could not <action>: <cause>". */
convoy_status runtime_check(const struct runtime *runtime, int index, int error, const char *action);

#endif

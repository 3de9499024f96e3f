/* Back ends, and the choice of a device among them. */
#ifndef CONVOY_CONTEXT_BACKEND_H
#define CONVOY_CONTEXT_BACKEND_H

#include "base/log.h"
#include "base/names.h"

/* In order of preference. */
enum backend { BACKEND_CUDA, BACKEND_HIP, BACKEND_CPU, BACKENDS };

extern const struct name backend_names[];

struct device {
    enum backend backend;
    int index;
    char name[24]; /* "cpu", "cuda:0" */
};

struct device device_named(enum backend backend, int index);

/* Why a back end has no device here, or null if it has one. For a GPU's, this starts the driver. */
const char *backend_absence(enum backend backend);

/* Reads CONVOY_BACKENDS. */
convoy_status backends_allowed(bool allowed[BACKENDS]);

/* Chooses by `option`, or by CONVOY_DEVICE if that is null. Under `auto`, it warns of a GPU that it must pass
 * over. */
convoy_status device_choose(const char *option, const struct log *log, struct device *device);

#endif

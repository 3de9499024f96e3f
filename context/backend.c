#include "context/backend.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/environment.h"
#include "base/error.h"
#include "context/gpu/runtime.h"

const struct name backend_names[] = {
    {"cuda", BACKEND_CUDA}, {"hip", BACKEND_HIP}, {"cpu", BACKEND_CPU}, {NULL, 0}};

const char *backend_absence(enum backend backend) {
    const char *absence = backend == BACKEND_CPU ? "" : runtime_of(backend)->absence;
    return absence[0] ? absence : NULL;
}

convoy_status backends_allowed(bool allowed[BACKENDS]) {
    const char *list = variable_value(VARIABLE_BACKENDS);
    for (int backend = 0; backend < BACKENDS; backend++) allowed[backend] = !list;
    char item[32];
    while (list && name_list_next(&list, item, sizeof item)) {
        int backend = 0;
        const convoy_status status = name_parse(backend_names, "an item of CONVOY_BACKENDS", item, &backend);
        if (status != CONVOY_OK) return status;
        allowed[backend] = true;
    }
    return CONVOY_OK;
}

struct device device_named(enum backend backend, int index) {
    struct device device = {.backend = backend, .index = index, .name = "cpu"};
    if (backend != BACKEND_CPU)
        (void)snprintf(device.name, sizeof device.name, "%s:%d", name_of(backend_names, (int)backend), index);
    return device;
}

/* A GPU back end without an index means its first device. */
static bool parse_device(const char *text, struct device *device) {
    const size_t length = strcspn(text, ":");
    const struct name *backend = backend_names;
    while (backend->name && (strncasecmp(text, backend->name, length) != 0 || backend->name[length]))
        backend++;
    const char *index = text[length] ? text + length + 1 : "0";
    const size_t digits = strspn(index, "0123456789");
    if (!backend->name || (backend->value == BACKEND_CPU && text[length])) return false;
    if (digits == 0 || digits > 6 || index[digits] != '\0') return false;
    *device = device_named((enum backend)backend->value, (int)strtol(index, NULL, 10));
    return true;
}

/* Once for the process, to the first log that would show it. */
static void warn_of_unused_gpu(enum backend backend, const struct log *log) {
    static atomic_bool warned[BACKENDS];
    const struct runtime *runtime = runtime_of(backend);
    if (runtime->may_have_gpu && log->level >= CONVOY_LOG_WARNING && !atomic_exchange(&warned[backend], true))
        log_message(log, CONVOY_LOG_WARNING, "no %s GPU is used: %s", runtime->vendor->name,
                    runtime->absence);
}

static convoy_status choose_best(const bool allowed[BACKENDS], const struct log *log, struct device *device) {
    for (enum backend backend = 0; backend < BACKENDS; backend++) {
        if (!allowed[backend]) continue;
        if (!backend_absence(backend)) {
            *device = device_named(backend, 0);
            return CONVOY_OK;
        }
        warn_of_unused_gpu(backend, log);
    }
    return FAIL(CONVOY_UNSUPPORTED,
                "no back end in CONVOY_BACKENDS (%.100s) has a device here; add cpu to it",
                variable_value(VARIABLE_BACKENDS));
}

convoy_status device_choose(const char *option, const struct log *log, struct device *device) {
    bool allowed[BACKENDS];
    const convoy_status status = backends_allowed(allowed);
    if (status != CONVOY_OK) return status;

    const struct setting wanted = setting_choose(option, "options.device", VARIABLE_DEVICE);
    if (!wanted.text || strcasecmp(wanted.text, "auto") == 0) return choose_best(allowed, log, device);
    if (!parse_device(wanted.text, device))
        return FAIL(CONVOY_INVALID, "%s is \"%.100s\", but must be one of: auto, cpu, cuda:N, hip:N",
                    wanted.source, wanted.text);
    if (!allowed[device->backend])
        return FAIL(CONVOY_UNSUPPORTED, "%s asks for %s, which CONVOY_BACKENDS (%.100s) rules out",
                    wanted.source, device->name, variable_value(VARIABLE_BACKENDS));
    const char *absence = backend_absence(device->backend);
    if (absence)
        return FAIL(CONVOY_UNSUPPORTED, "%s asks for %s, which is absent: %s", wanted.source, device->name,
                    absence);
    const int count = device->backend == BACKEND_CPU ? 1 : runtime_count_devices(runtime_of(device->backend));
    if (device->index >= count)
        return FAIL(CONVOY_UNSUPPORTED, "%s asks for %s, but the last device is %s", wanted.source,
                    device->name, device_named(device->backend, count - 1).name);
    return CONVOY_OK;
}

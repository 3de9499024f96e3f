/* The part of convoy doctor that is about back ends and their devices. */
#include "cli/doctor/findings.h"
#include "context/gpu/mesh.h"
#include "context/gpu/vendors/cublas.h"
#include "frontend/text.h"

static void examine_device(struct report *report, const struct runtime *runtime, int index) {
    const struct device device = device_named(runtime->backend, index);
    struct gpu gpu;
    if (runtime_describe(runtime, index, &gpu) != CONVOY_OK)
        add_finding(report, device.name, STATE_ERROR, "%s", error_text());
    else if (runtime_check_compiler(runtime, &gpu) != CONVOY_OK)
        add_finding(report, device.name, STATE_WARNING, "%s cannot be used: %s", gpu.model, error_text());
    else
        add_finding(report, device.name, gpu.stand_in ? STATE_WARNING : STATE_OK, "%s: %s, %s%s", gpu.model,
                    gpu.architecture, phrase_count(gpu.compute_units, "compute unit").text,
                    gpu.stand_in ? "; it runs on the CPU, and its times mean nothing" : "");
}

/* One row of the matrix, with the reason for its first gap. */
static void examine_reader(struct report *report, struct mesh *mesh, struct device reader) {
    struct phrase row = {""};
    const char *first_obstacle = NULL;
    for (int owner = 0; owner < mesh->size; owner++) {
        const char *obstacle = mesh_obstacle(mesh, reader.index, owner);
        phrase_append(&row, "%*s", owner ? 3 : 0, obstacle ? "." : "x");
        if (!first_obstacle) first_obstacle = obstacle;
    }
    if (first_obstacle) phrase_append(&row, "   (%s)", first_obstacle);
    add_finding(report, phrase_of("%s reaches", reader.name).text, STATE_OK, "%s", row.text);
}

static void examine_peers(struct report *report, const struct runtime *runtime) {
    const struct phrase topic = phrase_of("%s peers", name_of(backend_names, (int)runtime->backend));
    uint64_t admitted = 0;
    if (mesh_read_mask(&admitted) != CONVOY_OK) {
        add_finding(report, topic.text, STATE_ERROR, "%s", error_text());
        return;
    }
    struct mesh mesh;
    mesh_open(&mesh, runtime, admitted);
    struct phrase heading = {""};
    for (int owner = 0; owner < mesh.size; owner++) phrase_append(&heading, "%*d", owner ? 3 : 0, owner);
    add_finding(report, topic.text, STATE_OK, "%s   (the mesh is %s)", heading.text,
                mesh_is_complete(&mesh) ? "complete" : "not complete");
    for (int reader = 0; reader < mesh.size; reader++)
        examine_reader(report, &mesh, device_named(runtime->backend, reader));
    mesh_close(&mesh);
}

static void examine_runtime(struct report *report, const struct runtime *runtime) {
    const struct vendor *vendor = runtime->vendor;
    add_finding(report, phrase_of("%s driver", vendor->name).text, STATE_OK, "%s: version %d.%d",
                runtime->driver.text, runtime->major, runtime->minor);
    add_finding(report, vendor->compiler_name, STATE_OK, "%s", runtime->compiler.library.text);
    if (runtime->backend == BACKEND_CUDA) {
        bool found = false;
        const char *cublas = cublas_describe(&found);
        add_finding(report, "cuBLAS", found ? STATE_OK : STATE_ABSENT, "%s", cublas);
    }
    const int count = runtime_count_devices(runtime);
    for (int index = 0; index < count; index++) examine_device(report, runtime, index);
    if (count > 1) examine_peers(report, runtime);
}

void examine_backends(struct report *report, const struct context *context) {
    bool allowed[BACKENDS];
    (void)backends_allowed(allowed); /* the context was made with the same list */
    for (enum backend backend = 0; backend < BACKENDS; backend++) {
        const struct phrase topic = phrase_of("%s back end", name_of(backend_names, (int)backend));
        const char *absence = allowed[backend] ? backend_absence(backend) : "CONVOY_BACKENDS rules it out";
        if (absence)
            add_finding(report, topic.text,
                        allowed[backend] && runtime_of(backend)->may_have_gpu ? STATE_WARNING : STATE_ABSENT,
                        "%s", absence);
        else if (backend == context->device.backend)
            add_finding(report, topic.text, STATE_OK, "in use, as the device %s", context->device.name);
        else
            add_finding(report, topic.text, STATE_OK, "available");
        if (!absence && backend != BACKEND_CPU) examine_runtime(report, runtime_of(backend));
    }
}

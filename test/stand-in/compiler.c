/* The stand-in for NVRTC and for hiprtc. It hands the source to the emulator. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "context/gpu/vendors/declarations.h"
#include "test/stand-in/emulator/emulator.h"
#include "test/stand-in/settings.h"

/* As both vendors number them. */
enum { SUCCESS = 0, OUT_OF_MEMORY = 1, INVALID_PROGRAM = 4, INVALID_OPTION = 5, COMPILATION = 6 };

struct program {
    char *source;
    struct image_header header;
    struct emulator_image image;
};

/* One file serves under the name of each version. */
static int major_version(void) {
    static const char here = 0;
    Dl_info library;
    return dladdr(&here, &library) ? (int)strtol(strrchr(library.dli_fname, '.') + 1, NULL, 10) : 0;
}

/* No real one has this minor version, so no real one's builtins pass for the stand-in's. */
enum { MINOR_VERSION = 99 };

static int version(int *major, int *minor) {
    *major = major_version();
    *minor = MINOR_VERSION;
    return SUCCESS;
}

#ifdef STAND_IN_HIP
static bool can_build_for(const char *architecture) { return architecture != NULL; }
#else
enum { TARGETS = 5 };

/* Version 12 is one from before Blackwell. */
static const int *targets(void) {
    static const int all[TARGETS + 1] = {70, 75, 80, 86, 90, 120};
    return all + (major_version() >= 13);
}

static int count_targets(int *count) {
    *count = TARGETS;
    return SUCCESS;
}

static int list_targets(int *capabilities) {
    memcpy(capabilities, targets(), TARGETS * sizeof *capabilities);
    return SUCCESS;
}

#define EXPORT_OWN(member, symbol, ...) EXPORT_AS(nvrtc_functions, member, symbol)
NVRTC_FUNCTIONS(EXPORT_OWN)

/* As the real one does, it opens its builtins by their bare name. */
static bool can_build_for(const char *architecture) {
    char builtins[64];
    (void)snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major_version(), MINOR_VERSION);
    if (!architecture || !dlopen(builtins, RTLD_LAZY)) return false;
    char *suffix = NULL;
    const long capability = strtol(architecture + strlen("sm_"), &suffix, 10);
    for (int i = 0; i < TARGETS; i++)
        if (targets()[i] == capability) return !*suffix || (capability >= 90 && strcmp(suffix, "a") == 0);
    return false;
}
#endif

static const char *error_name(int error) {
    return error == INVALID_OPTION ? "an option is invalid" : "the stand-in compiler failed";
}

/* Convoy's sources come with their headers written in. */
static int create(void **handle, const char *source, const char *name, int header_count,
                  const char *const *texts, const char *const *names) {
    if (header_count != 0 || texts || names) return INVALID_PROGRAM;
    struct program *program = calloc(1, sizeof *program);
    if (program) program->source = strdup(source);
    if (!program || !program->source) {
        free(program);
        return OUT_OF_MEMORY;
    }
    memcpy(program->header.magic, IMAGE_MAGIC, sizeof IMAGE_MAGIC);
    (void)snprintf(program->header.label, LABEL_CAPACITY, "%s", name);
    *handle = program;
    return SUCCESS;
}

static int destroy(void **handle) {
    struct program *program = *handle;
    free(program->source);
    free(program->image.bytes);
    free(program);
    *handle = NULL;
    return SUCCESS;
}

static int compile(void *handle, int count, const char *const *options) {
    static const char target[] = FOR_VENDOR("--gpu-architecture=", "--offload-arch=");
    struct program *program = handle;
    char *label = program->header.label;
    const char *architecture = NULL;
    for (int i = 0; i < count; i++) {
        (void)snprintf(label + strlen(label), LABEL_CAPACITY - strlen(label), " %s", options[i]);
        if (strncmp(options[i], target, strlen(target)) == 0)
            architecture = options[i] + strlen(target);
        else if (strncmp(options[i], "-D", 2) != 0 && strcmp(options[i], "-std=c++17") != 0)
            return INVALID_OPTION;
    }
    if (!can_build_for(architecture)) return INVALID_OPTION;
    if (fault_is_planted("compile", label))
        (void)snprintf(program->image.log, sizeof program->image.log, "error: a fault was planted\n");
    else
        program->image = emulator_compile(program->source, architecture, options, count);
    return program->image.bytes ? SUCCESS : COMPILATION;
}

static int log_size(void *handle, size_t *size) {
    *size = strlen(((struct program *)handle)->image.log) + 1;
    return SUCCESS;
}

static int copy_log(void *handle, char *log) {
    const char *text = ((struct program *)handle)->image.log;
    memcpy(log, text, strlen(text) + 1);
    return SUCCESS;
}

static int binary_size(void *handle, size_t *size) {
    const struct program *program = handle;
    *size = sizeof program->header + program->image.size;
    return program->image.bytes ? SUCCESS : INVALID_PROGRAM;
}

static int binary(void *handle, char *bytes) {
    const struct program *program = handle;
    if (!program->image.bytes) return INVALID_PROGRAM;
    memcpy(bytes, &program->header, sizeof program->header);
    memcpy(bytes + sizeof program->header, program->image.bytes, program->image.size);
    return SUCCESS;
}

#define EXPORT(member, cuda, hip, ...) EXPORT_EITHER(compiler_functions, member, cuda, hip)
COMPILER_FUNCTIONS(EXPORT)

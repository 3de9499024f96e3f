/* Builds a source into a shared object, wraps that as an image, and loads an image again. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "test/stand-in/emulator/block.h"

enum { NAME_CAPACITY = 32, MAX_OPTIONS = 64 };

extern const char emulator_device_source[]; /* device.h, with the headers that it includes by quotes */

static const char magic[16] = "emulated kernel";

/* The shared object follows. */
struct header {
    char magic[sizeof magic];
    char architecture[NAME_CAPACITY];
    uint64_t size, checksum;
};

struct path {
    char text[PATH_MAX];
};

/* The same for a name and its features, as "gfx90a" and "gfx90a:xnack-", or "sm_90" and "sm_90a". */
static struct header header_for(const char *architecture) {
    struct header header = {.size = 0};
    const size_t length =
        architecture[0] == 'g' ? strcspn(architecture, ":") : strspn(architecture, "sm_0123456789");
    memcpy(header.magic, magic, sizeof magic);
    (void)snprintf(header.architecture, NAME_CAPACITY, "%.*s", (int)length, architecture);
    return header;
}

/* The macros that a kernel can tell apart, so that architectures that are alike share their builds. */
static const char *macro_for(const char *architecture) {
    if (architecture[0] == 's') {
        const long capability = strtol(architecture + strlen("sm_"), NULL, 10);
        if (capability >= 90) return "-D__CUDA_ARCH__=900";
        return capability >= 80 ? "-D__CUDA_ARCH__=800" : "-D__CUDA_ARCH__=750";
    }
    if (strcmp(architecture, "gfx90a") == 0) return "-D__gfx90a__";
    if (strcmp(architecture, "gfx942") == 0) return "-D__gfx942__";
    if (strcmp(architecture, "gfx950") == 0) return "-D__gfx950__";
    if (strncmp(architecture, "gfx120", strlen("gfx120")) == 0) return "-D__gfx1200__";
    return strncmp(architecture, "gfx11", strlen("gfx11")) == 0 ? "-D__GFX11__" : "-D__AMDGCN__";
}

/* A new, empty file of the cache. */
static int open_temporary(struct path *path) {
    (void)mkdir(CACHE_FOLDER, 0777);
    (void)snprintf(path->text, sizeof path->text, "%s/temporary-XXXXXX", CACHE_FOLDER);
    return mkostemp(path->text, O_CLOEXEC);
}

static int open_nameless(void) {
    struct path path;
    const int file = open_temporary(&path);
    if (file >= 0) unlink(path.text);
    return file;
}

/* The compiler must not inherit the libraries that are preloaded or stood in. */
static bool run_compiler(const char *const *arguments, int input, int output) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "PATH=%s", COMPILER_PATH);
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0) return false;
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    pid_t child = 0;
    int status = 0;
    const bool ran = posix_spawn(&child, COMPILER, &actions, NULL, (char *const *)arguments,
                                 (char *[]){path, NULL}) == 0 &&
                     waitpid(child, &status, 0) == child;
    posix_spawn_file_actions_destroy(&actions);
    return ran && status == 0;
}

/* The last argument is left for the name of the output. The result appears whole or not at all. */
static bool build(const char *source, const char **arguments, int count, const struct path *object,
                  char *log) {
    struct path made;
    const int files[] = {open_nameless(), open_nameless(), open_temporary(&made)};
    arguments[count] = made.text;
    const bool is_built =
        files[0] >= 0 && files[1] >= 0 && files[2] >= 0 &&
        dprintf(files[0], "%s\n#line 1 \"kernel\"\n%s", emulator_device_source, source) > 0 &&
        lseek(files[0], 0, SEEK_SET) == 0 && run_compiler(arguments, files[0], files[1]) &&
        rename(made.text, object->text) == 0;
    arguments[count] = NULL;
    if (!is_built && pread(files[1], log, EMULATOR_TEXT_CAPACITY - 1, 0) <= 0)
        (void)snprintf(log, EMULATOR_TEXT_CAPACITY, "%s could not be run in %s", COMPILER, CACHE_FOLDER);
    if (!is_built) unlink(made.text);
    for (int i = 0; i < 3; i++)
        if (files[i] >= 0) close(files[i]);
    return is_built;
}

static void wrap(const struct path *object, struct header header, struct emulator_image *image) {
    const int file = open(object->text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    const off_t size = lseek(file, 0, SEEK_END);
    char *bytes = size > 0 ? malloc(sizeof header + (size_t)size) : NULL;
    if (bytes && pread(file, bytes + sizeof header, (size_t)size, 0) == size) {
        header.size = (uint64_t)size;
        header.checksum = hash_bytes(HASH_START, bytes + sizeof header, header.size);
        image->bytes = memcpy(bytes, &header, sizeof header);
        image->size = sizeof header + header.size;
    } else {
        free(bytes);
    }
    close(file);
}

struct emulator_image emulator_compile(const char *source, const char *architecture,
                                       const char *const *options, int option_count) {
    const struct header header = header_for(architecture);
    /* Signed sums wrap, as on a GPU: kernels work out addresses that they then do not use. */
    const char *arguments[MAX_OPTIONS + 20] = {COMPILER,
                                               "-xc",
                                               "-std=gnu11",
                                               "-Og",
                                               "-fwrapv",
                                               "-shared",
                                               "-fPIC",
                                               "-nostdlib",
                                               "-pipe",
                                               "-Wall",
                                               "-Werror",
                                               "-Wno-psabi",
                                               macro_for(header.architecture)};
    int count = 0;
    while (arguments[count]) count++;
    if (strcmp(architecture, "sm_90a") == 0) arguments[count++] = "-D__CUDA_ARCH_FEAT_SM90_ALL";
    for (int i = 0; i < option_count && i < MAX_OPTIONS; i++)
        if (strncmp(options[i], "-D", 2) == 0) arguments[count++] = options[i];
    arguments[count++] = "-";
    arguments[count++] = "-o";

    uint64_t key = hash_text(hash_text(HASH_START, emulator_device_source), source);
    for (int i = 0; i < count; i++) key = hash_text(key, arguments[i]);
    struct path object;
    (void)snprintf(object.text, sizeof object.text, "%s/%016llx.so", CACHE_FOLDER, (unsigned long long)key);

    struct emulator_image image = {NULL, 0, ""};
    if (access(object.text, R_OK) == 0 || build(source, arguments, count, &object, image.log))
        wrap(&object, header, &image);
    return image;
}

/* The loader takes only files. */
struct emulator_module *emulator_load(const void *image, const char *architecture) {
    struct header header = header_for(architecture);
    if (strncmp(image, magic, sizeof magic) != 0 ||
        memcmp(image, &header, offsetof(struct header, size)) != 0)
        return NULL;
    memcpy(&header, image, sizeof header);
    const char *object = (const char *)image + sizeof header;
    if (hash_bytes(HASH_START, object, header.size) != header.checksum) return NULL;

    struct path path;
    const int file = open_temporary(&path);
    if (file < 0) return NULL;
    const bool is_written = write(file, object, header.size) == (ssize_t)header.size;
    close(file);
    void *library = is_written ? dlopen(path.text, RTLD_NOW | RTLD_LOCAL) : NULL;
    unlink(path.text);
    if (library) *(const struct machine **)dlsym(library, "emulated") = &machine;
    return library;
}

void emulator_unload(struct emulator_module *module) {
    if (module) dlclose(module);
}

const struct emulator_kernel *emulator_find(const struct emulator_module *module, const char *name) {
    char symbol[256];
    (void)snprintf(symbol, sizeof symbol, "kernel_%s", name);
    return dlsym((void *)module, symbol);
}

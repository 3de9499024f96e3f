#include "context/compiler.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/folder.h"
#include "base/memory.h"
#include "context/process.h"
#include "db/kernel_cache.h"
#include "db/private_folder.h"

/* A kernel takes about a second, so this is only for a compiler that hangs. */
#define TIME_LIMIT_SECONDS 60.0

/* A kernel calls no library, so none is linked and the C library's development files need not be there. */
#define COMMON_OPTIONS "-std=c11 -O2 -ffp-contract=fast -fno-stack-protector -fPIC -shared -nostdlib -pipe -w"

enum { OPTIONS_CAPACITY = 256, MAX_ARGUMENTS = OPTIONS_CAPACITY / 2 };

struct compiler {
    struct path path;              /* empty if none was found */
    _Atomic(const char *) absence; /* as compiler_absence returns it */
    _Atomic(char *) identity;      /* its path and version; null until a kernel is needed */
};

/* ---- Finding it ---- */

static bool try_program(struct path *path, const char *folder, const char *name) {
    struct stat status;
    return path_join(path, folder, name) && stat(path->text, &status) == 0 && S_ISREG(status.st_mode) &&
           access(path->text, X_OK) == 0;
}

/* The path is absolute, but keeps its links: programs such as ccache act on the name that they are called by.
 */
static bool find_program(const char *name, struct path *path) {
    char folder[PATH_MAX];
    if (name[0] == '/') return try_program(path, "", name + 1);
    if (strchr(name, '/')) return getcwd(folder, sizeof folder) && try_program(path, folder, name);
    for (const char *list = variable_value(VARIABLE_PATH); folder_list_next(&list, folder);)
        if (try_program(path, folder, name)) return true;
    return false;
}

/* Null, or why there is none. */
static const char *find_compiler(struct path *path) {
    static const char *const usual_names[] = {"cc", "gcc", "clang"};
    const char *chosen = variable_value(VARIABLE_CC);
    if (chosen)
        return find_program(chosen, path) ? NULL : "no C compiler was found: CONVOY_CC names no program";
    for (size_t i = 0; i < COUNT_OF(usual_names); i++)
        if (find_program(usual_names[i], path)) return NULL;
    return "no C compiler was found";
}

convoy_status compiler_create(struct compiler **compiler) {
    struct compiler *made = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    made->absence = find_compiler(&made->path);
    if (made->absence) made->path.text[0] = '\0';
    *compiler = made;
    return CONVOY_OK;
}

void compiler_destroy(struct compiler *compiler) {
    if (compiler) memory_free(compiler->identity);
    memory_free(compiler);
}

const char *compiler_path(const struct context *context) {
    return context->compiler->path.text[0] ? context->compiler->path.text : NULL;
}

const char *compiler_absence(const struct context *context) { return context->compiler->absence; }

/* ---- Running it ---- */

/* Asks for the version, since the file at the path may be a wrapper that outlasts an upgrade. */
static convoy_status identify(struct compiler *compiler) {
    if (compiler->identity) return CONVOY_OK;
    const char *const arguments[] = {compiler->path.text, "--version", NULL};
    struct process_output version;
    const convoy_status status = process_run(arguments, TIME_LIMIT_SECONDS, &version);
    if (status != CONVOY_OK) return status;
    char *identity = memory_format("%s\n%s", compiler->path.text, version.text);
    if (!identity) return CONVOY_OUT_OF_MEMORY;
    if (!atomic_compare_exchange_strong(&compiler->identity, &(char *){NULL}, identity))
        memory_free(identity);
    return CONVOY_OK;
}

convoy_status compiler_version(const struct context *context, char *text, size_t capacity) {
    struct compiler *compiler = context->compiler;
    const convoy_status status = identify(compiler);
    if (status != CONVOY_OK) return status;
    const char *version = compiler->identity + strlen(compiler->path.text) + 1;
    (void)snprintf(text, capacity, "%.*s", (int)strcspn(version, "\n"), version);
    return CONVOY_OK;
}

/* Never -march=native, which would ignore CONVOY_MAX_ISA and break a cache that several machines share. */
static const char *options_for(const struct cpu_kernels *kernels) {
    if (strcmp(kernels->name, "avx512") == 0)
        return COMMON_OPTIONS " -mavx512f -mfma -mprefer-vector-width=512";
    if (strcmp(kernels->name, "avx2") == 0) return COMMON_OPTIONS " -mavx2 -mfma";
    return COMMON_OPTIONS;
}

static convoy_status run_compiler(const char *program, const char *options, const char *input,
                                  const char *output) {
    const char *arguments[MAX_ARGUMENTS] = {program, input, "-o", output};
    size_t count = 4;
    char words[OPTIONS_CAPACITY];
    (void)snprintf(words, sizeof words, "%s", options);
    for (char *rest = words; rest;) arguments[count++] = strsep(&rest, " ");

    struct process_output said;
    const convoy_status status = process_run(arguments, TIME_LIMIT_SECONDS, &said);
    if (status != CONVOY_OK || access(output, F_OK) == 0) return status;
    return FAIL(CONVOY_UNSUPPORTED, "%s wrote no kernel%s%.*s", program, said.text[0] ? ": " : "",
                process_first_line(&said), said.text);
}

struct order {
    const struct context *context;
    struct kernel_key key;
    const char *name;
    struct module *module;
};

static convoy_status build(void *data, const char *folder, const char *output) {
    const struct order *order = data;
    const struct context *context = order->context;
    const double start = clock_seconds();
    struct path input;
    if (!path_join(&input, folder, "kernel.c")) return CONVOY_UNSUPPORTED;
    convoy_status status = file_write_new(input.text, order->key.source, strlen(order->key.source));
    if (status == CONVOY_OK)
        status = run_compiler(compiler_path(context), order->key.options, input.text, output);
    if (status != CONVOY_OK) return status;
    atomic_fetch_add(&context->counters->compiles, 1);
    log_message(&context->log, CONVOY_LOG_INFO, "compiled a kernel in %.2f s", clock_seconds() - start);
    return CONVOY_OK;
}

static convoy_status load(void *data, const struct kernel_binary *binary) {
    const struct order *order = data;
    struct module *module = order->module;
    module->library = dlopen(binary->path, RTLD_NOW | RTLD_LOCAL);
    if (module->library) module->function = (void (*)(void))dlsym(module->library, order->name);
    if (module->function) return CONVOY_OK;
    error_set("could not load a kernel: %s", dlerror());
    module_unload(module);
    return CONVOY_UNSUPPORTED;
}

/* The cause of a failure is the machine's far more often than the kernel's, and would cost every later
 * search. */
static void give_up(const struct context *context) {
    if (atomic_exchange(&context->compiler->absence, "an earlier kernel failed to build")) return;
    log_message(&context->log, CONVOY_LOG_WARNING, "no more kernels will be compiled: %s", error_text());
}

convoy_status compiler_load(const struct context *context, const char *source, const char *name,
                            struct module *module) {
    struct compiler *compiler = context->compiler;
    *module = (struct module){0};
    if (compiler->absence) return FAIL(CONVOY_UNSUPPORTED, "%s", compiler->absence);
    convoy_status status = identify(compiler);
    if (status == CONVOY_OK) {
        struct utsname system = {0};
        (void)uname(&system);
        const struct kernel_key key = {source, options_for(context->cpu.kernels), system.machine,
                                       compiler->identity};
        struct order order = {context, key, name, module};
        status =
            kernel_cache_load(context->kernel_cache, &key, &(struct kernel_toolchain){build, load, &order});
    }
    if (status == CONVOY_UNSUPPORTED) give_up(context);
    return status;
}

void module_unload(struct module *module) {
    if (module->library) (void)dlclose(module->library);
    *module = (struct module){0};
}

/* A context's kernels: from source, by way of the kernel cache, to a launch. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/memory.h"
#include "context/context.h"
#include "context/gpu/session.h"
#include "context/gpu/stream.h"
#include "db/kernel_cache.h"

struct gpu_kernel {
    struct gpu_kernel *next;
    void *function;
    char entry[];
};

/* A program that has been asked for. The session's lock guards the list and the failures, and a module's own
 * lock the rest, so that different programs compile at once. */
struct gpu_module {
    struct gpu_module *next;
    struct digest files;
    char *options;
    char *failure; /* in place of the handle, so that it is neither built nor warned of again */
    pthread_mutex_t lock;
    void *handle;
    void *image; /* which HIP reads for as long as the module is loaded */
    struct gpu_kernel *kernels;
};

/* ---- Building ---- */

struct order {
    const struct context *context;
    const struct gpu_program *program;
    struct gpu_stream *stream;
    struct gpu_module *module;
};

static convoy_status write_binary(const char *path, const struct gpu_binary *binary) {
    FILE *file = fopen(path, "wbxe");
    const bool written = file && fwrite(binary->bytes, 1, binary->size, file) == binary->size;
    if (file && fclose(file) == 0 && written) return CONVOY_OK;
    return FAIL(CONVOY_UNSUPPORTED, "could not write %s: %s", path, strerror(errno));
}

static convoy_status build(void *data, const char *folder, const char *output) {
    (void)folder;
    const struct order *order = data;
    const struct context *context = order->context;
    const double start = clock_seconds();
    struct gpu_binary binary;
    convoy_status status = gpu_compile(&context->gpu.session->runtime->compiler, order->program,
                                       context->gpu.architecture, &binary);
    if (status == CONVOY_OK) status = write_binary(output, &binary);
    memory_free(binary.bytes);
    memory_free(binary.log);
    if (status != CONVOY_OK) return status;
    atomic_fetch_add(&context->counters->compiles, 1);
    log_message(&context->log, CONVOY_LOG_INFO, "compiled %s (%s) in %.2f s", order->program->files->name,
                order->module->options, clock_seconds() - start);
    return CONVOY_OK;
}

static convoy_status load(void *data, const struct kernel_binary *binary) {
    const struct order *order = data;
    const struct gpu_session *session = order->stream->session;
    void *handle = NULL, *image = memory_allocate_buffer(binary->size);
    if (!image) return CONVOY_OUT_OF_MEMORY;
    const int error = session->runtime->call.load_module(&handle, memcpy(image, binary->bytes, binary->size));
    if (error) {
        memory_free(image);
    } else {
        order->module->handle = handle;
        order->module->image = image;
    }
    return runtime_check(session->runtime, session->device.index, error, "load it");
}

/* Keeps the error text. Returns whether it is the first failure of the module's source. */
static bool note_failure(struct gpu_session *session, struct gpu_module *module) {
    bool is_first = true;
    (void)pthread_mutex_lock(&session->modules_lock);
    for (const struct gpu_module *each = session->modules; each; each = each->next)
        is_first &= !each->failure || strcmp(each->files.text, module->files.text) != 0;
    module->failure = memory_format("%s", error_text());
    (void)pthread_mutex_unlock(&session->modules_lock);
    return is_first;
}

/* A lack of memory may pass, so it is not held against the program. */
static convoy_status load_module(const struct order *order) {
    const struct context *context = order->context;
    struct gpu_module *module = order->module;
    if (module->handle) return CONVOY_OK;
    if (module->failure) return FAIL(CONVOY_UNSUPPORTED, "%s", module->failure);
    const struct kernel_key key = {module->files.text, module->options, context->gpu.architecture,
                                   context->gpu.session->runtime->compiler.identity};
    const convoy_status status = kernel_cache_load(context->kernel_cache, &key,
                                                   &(struct kernel_toolchain){build, load, (void *)order});
    if (status == CONVOY_OK || status == CONVOY_OUT_OF_MEMORY) return status;
    const bool is_news = note_failure(context->gpu.session, module);
    log_message(&context->log, is_news ? CONVOY_LOG_WARNING : CONVOY_LOG_INFO,
                "the kernels of %s (%s) are left out: %s", order->program->files->name, module->options,
                error_text());
    return CONVOY_UNSUPPORTED;
}

/* ---- Finding ---- */

static struct digest digest_of(const struct gpu_file *files) {
    struct digest digest = {0};
    for (const struct gpu_file *file = files; file->name; file++) {
        digest = digest_add(digest, file->name, strlen(file->name));
        digest = digest_add(digest, file->text, strlen(file->text));
    }
    return digest;
}

/* Adds it if it is new. Null if memory ran out. */
static struct gpu_module *find_module(const struct context *context, const struct gpu_program *program) {
    struct gpu_session *session = context->gpu.session;
    const struct digest files = digest_of(program->files);
    char *options = gpu_compiler_options(&session->runtime->compiler, program, context->gpu.architecture);
    if (!options) return NULL;
    (void)pthread_mutex_lock(&session->modules_lock);
    struct gpu_module *module = session->modules;
    while (module && (strcmp(module->options, options) != 0 || strcmp(module->files.text, files.text) != 0))
        module = module->next;
    if (!module && (module = memory_allocate(1, sizeof *module)) != NULL) {
        *module = (struct gpu_module){session->modules, files, options, .lock = PTHREAD_MUTEX_INITIALIZER};
        session->modules = module;
        options = NULL;
    }
    (void)pthread_mutex_unlock(&session->modules_lock);
    memory_free(options);
    return module;
}

static convoy_status find_kernel(const struct order *order, const char *entry,
                                 const struct gpu_kernel **kernel) {
    struct gpu_module *module = order->module;
    for (*kernel = module->kernels; *kernel; *kernel = (*kernel)->next)
        if (strcmp((*kernel)->entry, entry) == 0) return CONVOY_OK;

    const struct runtime *runtime = order->stream->session->runtime;
    void *function = NULL;
    int error = runtime->call.get_function(&function, module->handle, entry);
    if (!error)
        error =
            runtime->vendor->allow_shared_memory(function, (int)order->context->gpu.max_block_shared_bytes);
    gpu_stream_note(order->stream, error, "load a kernel");
    if (error) return FAIL(order->stream->status, "%s: %s", entry, error_text());

    struct gpu_kernel *made = memory_allocate(1, sizeof *made + strlen(entry) + 1);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    made->next = module->kernels;
    made->function = function;
    memcpy(made->entry, entry, strlen(entry) + 1);
    *kernel = module->kernels = made;
    return CONVOY_OK;
}

convoy_status gpu_kernel_load(const struct context *context, const struct gpu_program *program,
                              const char *entry, const struct gpu_kernel **kernel) {
    struct gpu_module *module = find_module(context, program);
    if (!module) return CONVOY_OUT_OF_MEMORY;
    struct gpu_stream stream = gpu_stream_open(context->gpu.session, NULL);
    convoy_status status = stream.status;
    if (status == CONVOY_OK) {
        const struct order order = {context, program, &stream, module};
        (void)pthread_mutex_lock(&module->lock);
        status = load_module(&order);
        if (status == CONVOY_OK) status = find_kernel(&order, entry, kernel);
        (void)pthread_mutex_unlock(&module->lock);
    }
    (void)gpu_stream_close(&stream);
    return status;
}

void modules_unload(struct gpu_session *session) {
    while (session->modules) {
        struct gpu_module *module = session->modules;
        session->modules = module->next;
        while (module->kernels) {
            struct gpu_kernel *kernel = module->kernels;
            module->kernels = kernel->next;
            memory_free(kernel);
        }
        const int error = module->handle ? session->runtime->call.unload_module(module->handle) : 0;
        if (error) (void)session->runtime->vendor->take_error(error);
        memory_free(module->image);
        memory_free(module->options);
        memory_free(module->failure);
        memory_free(module);
    }
}

/* ---- Launching ---- */

/* A count that does not fit becomes one that the driver refuses. */
static unsigned block_count(int64_t blocks) {
    if (blocks == 0) return 1;
    return blocks > 0 && blocks < UINT32_MAX ? (unsigned)blocks : UINT32_MAX;
}

static void *launch_tag(size_t value) {
    return (void *)value; /* NOLINT(performance-no-int-to-ptr): the vendors define these as pointers */
}

void gpu_launch(struct gpu_stream *stream, const struct gpu_kernel *kernel, struct gpu_grid grid,
                const void *argument, size_t argument_size) {
    if (stream->status != CONVOY_OK || grid.blocks[0] == 0) return;
    const struct runtime *runtime = stream->session->runtime;
    void *extra[] = {launch_tag(DRIVER_LAUNCH_BUFFER), (void *)argument, launch_tag(DRIVER_LAUNCH_SIZE),
                     &argument_size, launch_tag(runtime->vendor->launch_end)};
    const int error =
        runtime->call.launch(kernel->function, block_count(grid.blocks[0]), block_count(grid.blocks[1]),
                             block_count(grid.blocks[2]), (unsigned)grid.threads, 1, 1,
                             (unsigned)grid.shared_bytes, stream->handle, NULL, extra);
    if (!error) return;
    char action[128];
    (void)snprintf(action, sizeof action, "launch %s", kernel->entry);
    gpu_stream_note(stream, error, action);
}

/* A context's kernels: from source, by way of the kernel cache, to a launch. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/folder.h"
#include "base/hash.h"
#include "base/memory.h"
#include "context/context.h"
#include "context/gpu/session.h"
#include "context/gpu/stream.h"
#include "db/kernel_cache.h"

/* One that has been asked for. The session's lock guards the list and the failures, and a kernel's own lock
 * the rest, so that different kernels compile at once. NVRTC does that from 12.3 on; hiprtc holds a lock of
 * its own. */
struct gpu_kernel {
    struct gpu_kernel *next;
    uint64_t source_hash;
    const char *options; /* stored after `entry` */
    char *failure;       /* in place of the module, so that it is neither built nor warned of again */
    pthread_mutex_t lock;
    void *module, *function;
    void *image; /* which HIP reads for as long as the module is loaded */
    char entry[];
};

/* ---- Building ---- */

struct build_job {
    const struct context *context;
    const struct gpu_source *source;
    struct gpu_kernel *kernel;
};

static convoy_status build(void *data, const char *folder, const char *output) {
    (void)folder;
    const struct build_job *job = data;
    const struct context *context = job->context;
    const double start = clock_seconds();
    struct gpu_binary binary;
    convoy_status status = gpu_compile(&context->gpu.session->runtime->compiler, job->source,
                                       job->kernel->options, context->gpu.architecture, &binary);
    if (status == CONVOY_OK) status = file_write_new(output, binary.bytes, binary.size);
    memory_free(binary.bytes);
    memory_free(binary.log);
    if (status != CONVOY_OK) return status;
    atomic_fetch_add(&context->counters->compiles, 1);
    log_message(&context->log, CONVOY_LOG_INFO, "compiled %s (%s) in %.2f s", job->source->file,
                job->kernel->options, clock_seconds() - start);
    return CONVOY_OK;
}

static convoy_status load(void *data, const struct kernel_binary *binary) {
    const struct build_job *job = data;
    const struct gpu_session *session = job->context->gpu.session;
    void *module = NULL, *image = memory_allocate_buffer(binary->size);
    if (!image) return CONVOY_OUT_OF_MEMORY;
    const int error = session->runtime->call.load_module(&module, memcpy(image, binary->bytes, binary->size));
    if (error) {
        memory_free(image);
    } else {
        job->kernel->module = module;
        job->kernel->image = image;
    }
    return runtime_check(session->runtime, session->device.index, error, "load it");
}

/* Keeps the error text. Returns whether it is the first failure of the kernel's source. */
static bool note_failure(struct gpu_session *session, struct gpu_kernel *kernel) {
    bool is_first = true;
    (void)pthread_mutex_lock(&session->kernels_lock);
    for (const struct gpu_kernel *each = session->kernels; each; each = each->next)
        is_first &= !each->failure || each->source_hash != kernel->source_hash;
    kernel->failure = memory_format("%s", error_text());
    (void)pthread_mutex_unlock(&session->kernels_lock);
    return is_first;
}

/* A lack of memory may pass, so it is not held against the kernel. */
static convoy_status load_module(const struct build_job *job) {
    const struct context *context = job->context;
    struct gpu_kernel *kernel = job->kernel;
    if (kernel->failure) return FAIL(CONVOY_UNSUPPORTED, "%s", kernel->failure);
    const struct kernel_key key = {job->source->text, kernel->options, context->gpu.architecture,
                                   context->gpu.session->runtime->compiler.identity};
    const convoy_status status =
        kernel_cache_load(context->kernel_cache, &key, &(struct kernel_toolchain){build, load, (void *)job});
    if (status == CONVOY_OK || status == CONVOY_OUT_OF_MEMORY) return status;
    const bool is_first = note_failure(context->gpu.session, kernel);
    log_message(&context->log, is_first ? CONVOY_LOG_WARNING : CONVOY_LOG_INFO,
                "the kernels of %s (%s) are left out on %s: %s", job->source->file, kernel->options,
                context->gpu.architecture, error_text());
    return CONVOY_UNSUPPORTED;
}

static convoy_status load_function(struct gpu_kernel *kernel, int least_registers, const struct gpu *gpu,
                                   struct gpu_stream *stream) {
    const struct runtime *runtime = gpu->session->runtime;
    void *function = NULL;
    int error = runtime->call.get_function(&function, kernel->module, kernel->entry);
    if (!error && runtime->vendor->allow_shared_memory)
        error = runtime->vendor->allow_shared_memory(function, (int)gpu->max_block_shared_bytes);
    int registers = 0;
    if (!error && least_registers > 0) error = runtime->vendor->count_registers(function, &registers);
    gpu_stream_note(stream, error, "load a kernel");
    if (error) return FAIL(stream->status, "%s: %s", kernel->entry, error_text());
    if (registers < least_registers)
        return FAIL(CONVOY_UNSUPPORTED, "%s was compiled with %d registers, but needs %d", kernel->entry,
                    registers, least_registers);
    kernel->function = function;
    return CONVOY_OK;
}

/* ---- Finding ---- */

/* Adds it if it is new. Null if memory ran out. */
static struct gpu_kernel *find_kernel(struct gpu_session *session, const struct gpu_source *source,
                                      const char *options) {
    const uint64_t hash = hash_text(HASH_START, source->text);
    const size_t entry_size = strlen(source->entry) + 1, options_size = strlen(options) + 1;
    (void)pthread_mutex_lock(&session->kernels_lock);
    struct gpu_kernel *kernel = session->kernels;
    while (kernel && (kernel->source_hash != hash || strcmp(kernel->options, options) != 0))
        kernel = kernel->next;
    if (!kernel && (kernel = memory_allocate(1, sizeof *kernel + entry_size + options_size)) != NULL) {
        *kernel = (struct gpu_kernel){session->kernels, hash, .lock = PTHREAD_MUTEX_INITIALIZER};
        memcpy(kernel->entry, source->entry, entry_size);
        kernel->options = memcpy(kernel->entry + entry_size, options, options_size);
        session->kernels = kernel;
    }
    (void)pthread_mutex_unlock(&session->kernels_lock);
    return kernel;
}

convoy_status gpu_kernel_load(const struct context *context, const struct gpu_source *source,
                              const char *options, const struct gpu_kernel **result) {
    struct gpu_kernel *kernel = find_kernel(context->gpu.session, source, options);
    if (!kernel) return CONVOY_OUT_OF_MEMORY;
    struct gpu_stream stream = gpu_stream_open(context->gpu.session, NULL);
    convoy_status status = stream.status;
    (void)pthread_mutex_lock(&kernel->lock);
    if (status == CONVOY_OK && !kernel->module)
        status = load_module(&(struct build_job){context, source, kernel});
    if (status == CONVOY_OK && !kernel->function)
        status = load_function(kernel, source->least_registers, &context->gpu, &stream);
    (void)pthread_mutex_unlock(&kernel->lock);
    (void)gpu_stream_close(&stream);
    if (status == CONVOY_OK) *result = kernel;
    return status;
}

void gpu_kernels_unload(struct gpu_session *session) {
    const struct runtime *runtime = session->runtime;
    while (session->kernels) {
        struct gpu_kernel *kernel = session->kernels;
        session->kernels = kernel->next;
        if (kernel->module) (void)runtime_succeeded(runtime, runtime->call.unload_module(kernel->module));
        memory_free(kernel->image);
        memory_free(kernel->failure);
        memory_free(kernel);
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

void gpu_map_tensor(struct gpu_stream *stream, const struct gpu_mapping *mapping, const void *tensor,
                    void *map) {
    const struct runtime *runtime = stream->session->runtime;
    if (stream->status == CONVOY_OK)
        gpu_stream_note(
            stream,
            runtime->vendor->map_tensor(mapping, tensor, 1000 * runtime->major + 10 * runtime->minor, map),
            "describe a tensor to TMA");
}

void gpu_launch(struct gpu_stream *stream, const struct gpu_kernel *kernel, struct gpu_grid grid,
                const void *argument, size_t argument_size) {
    if (stream->status != CONVOY_OK || grid.blocks[0] == 0) return;
    const struct runtime *runtime = stream->session->runtime;
    void *extra[] = {launch_tag(DRIVER_LAUNCH_BUFFER), (void *)argument, launch_tag(DRIVER_LAUNCH_SIZE),
                     &argument_size, launch_tag(runtime->vendor->launch_end)};
    const int error =
        grid.cluster
            ? runtime->vendor->launch_clusters(kernel->function, &grid, stream->handle, argument)
            : runtime->call.launch(kernel->function, block_count(grid.blocks[0]), block_count(grid.blocks[1]),
                                   block_count(grid.blocks[2]), (unsigned)grid.threads, 1, 1,
                                   (unsigned)grid.shared_bytes, stream->handle, NULL, extra);
    if (!error) return;
    char action[128];
    (void)snprintf(action, sizeof action, "launch %s", kernel->entry);
    gpu_stream_note(stream, error, action);
}

#include "context/gpu/compiler.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

#define LANGUAGE "-std=c++17"

bool gpu_compiler_open(struct gpu_compiler *compiler, const struct vendor *vendor,
                       struct library_query query) {
    *compiler = (struct gpu_compiler){.vendor = vendor};
    if (!library_open(&compiler->library, query) ||
        !library_bind(&compiler->library, vendor->compiler_symbols, &compiler->call))
        return false;

    (void)compiler->call.version(&compiler->major, &compiler->minor);
    if (vendor->prepare_compiler && !vendor->prepare_compiler(compiler)) return false;

    /* The version that it gives leaves out patches, and hiprtc's never changes. The file's size tells. */
    struct stat file = {0};
    (void)stat(compiler->library.text, &file);
    (void)snprintf(compiler->identity, sizeof compiler->identity, "%s %d.%d, %s, %lld bytes, " LANGUAGE,
                   vendor->compiler_name, compiler->major, compiler->minor, compiler->library.text,
                   (long long)file.st_size);
    return true;
}

bool gpu_compiler_builds_for(const struct gpu_compiler *compiler, int capability) {
    for (int i = 0; i < compiler->target_count; i++)
        if (compiler->targets[i] == capability) return true;
    return compiler->target_count == 0;
}

static convoy_status fail_call(const struct gpu_compiler *compiler, int error, const char *log) {
    const char *first = log ? strstr(log, "error") : NULL;
    while (first && first > log && first[-1] != '\n') first--;
    if (!first) first = compiler->call.error_name(error);
    return FAIL(CONVOY_UNSUPPORTED, "%s failed: %.*s", compiler->vendor->compiler_name,
                (int)strcspn(first, "\n"), first);
}

/* Null if there is none. */
static char *read_log(const struct gpu_compiler *compiler, void *unit) {
    size_t size = 0;
    char *log = compiler->call.log_size(unit, &size) == 0 ? memory_allocate(size + 1, 1) : NULL;
    if (log) (void)compiler->call.copy_log(unit, log);
    return log;
}

/* Splits `options` in place. */
static convoy_status compile_unit(const struct gpu_compiler *compiler, void *unit, char *options,
                                  struct gpu_binary *binary) {
    const char **words = memory_allocate(strlen(options), sizeof *words);
    if (!words) return CONVOY_OUT_OF_MEMORY;
    int count = 0;
    for (char *word; (word = strsep(&options, " ")) != NULL;)
        if (*word) words[count++] = word;
    int error = compiler->call.compile(unit, count, words);
    memory_free(words);
    binary->log = read_log(compiler, unit);
    if (!error) error = compiler->call.binary_size(unit, &binary->size);
    if (error) return fail_call(compiler, error, binary->log);

    binary->bytes = memory_allocate_buffer(binary->size);
    if (!binary->bytes) return CONVOY_OUT_OF_MEMORY;
    error = compiler->call.binary(unit, binary->bytes);
    return error ? fail_call(compiler, error, NULL) : CONVOY_OK;
}

convoy_status gpu_compile(const struct gpu_compiler *compiler, const struct gpu_source *source,
                          const char *options, const char *architecture, struct gpu_binary *binary) {
    *binary = (struct gpu_binary){0};
    char *all = memory_format("%s%s%s " LANGUAGE " %s", compiler->vendor->architecture_option, architecture,
                              source->is_specific ? "a" : "", options);
    if (!all) return CONVOY_OUT_OF_MEMORY;
    void *unit = NULL;
    const int error = compiler->call.create(&unit, source->text, source->file, 0, NULL, NULL);
    const convoy_status status =
        error ? fail_call(compiler, error, NULL) : compile_unit(compiler, unit, all, binary);
    if (!error) (void)compiler->call.destroy(&unit);
    memory_free(all);
    return status;
}

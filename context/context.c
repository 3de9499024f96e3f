#include "context/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/folder.h"
#include "base/memory.h"
#include "base/names.h"
#include "base/text/quantity.h"
#include "context/compiler.h"
#include "context/gpu/collectives/nccl.h"
#include "context/gpu/session.h"
#include "db/kernel_cache.h"

enum { DETERMINISTIC_THREADS = 8, DEFAULT_KERNEL_CACHE_LIMIT = 256 << 20 };

static const struct name log_levels[] = {{"none", CONVOY_LOG_NONE},
                                         {"warning", CONVOY_LOG_WARNING},
                                         {"info", CONVOY_LOG_INFO},
                                         {"debug", CONVOY_LOG_DEBUG},
                                         {NULL, 0}};

convoy_status flag_override(bool *flag, int32_t value, const char *name) {
    if (value != CONVOY_DEFAULT && value != CONVOY_ON && value != CONVOY_OFF)
        return FAIL(CONVOY_INVALID, "options.%s is %d, but must be CONVOY_DEFAULT, CONVOY_ON or CONVOY_OFF",
                    name, value);
    if (value != CONVOY_DEFAULT) *flag = value == CONVOY_ON;
    return CONVOY_OK;
}

static convoy_status read_flags(const convoy_context_options *options, struct flags *flags) {
    *flags = (struct flags){.allow_winograd = true};
    convoy_status status = flag_override(&flags->deterministic, options->deterministic, "deterministic");
    if (status == CONVOY_OK)
        status = flag_override(&flags->allow_winograd, options->allow_winograd, "allow_winograd");
    if (status == CONVOY_OK) status = flag_override(&flags->allow_tf32, options->allow_tf32, "allow_tf32");
    if (status == CONVOY_OK)
        status = flag_override(&flags->skip_slow_narrow_solvers, options->skip_slow_narrow_solvers,
                               "skip_slow_narrow_solvers");
    if (status == CONVOY_OK)
        status = flag_override(&flags->dynamic_solvers_only, options->dynamic_solvers_only,
                               "dynamic_solvers_only");
    return status;
}

static convoy_status read_log(const convoy_context_options *options, struct log *log) {
    int level = options->log_level ? options->log_level : CONVOY_LOG_WARNING;
    if (!name_of(log_levels, level))
        return FAIL(CONVOY_INVALID,
                    "options.log_level is %d, but must be CONVOY_LOG_NONE to CONVOY_LOG_DEBUG", level);
    const char *text = options->log_level ? NULL : variable_value(VARIABLE_LOG);
    const convoy_status status =
        text ? name_parse(log_levels, variable_name(VARIABLE_LOG), text, &level) : CONVOY_OK;
    *log = (struct log){(enum convoy_log_level)level, options->log, options->log_data};
    return status;
}

static convoy_status read_threads(const convoy_context_options *options, int *threads) {
    if (options->threads < 0 || options->threads > MAX_THREADS)
        return FAIL(CONVOY_INVALID, "options.threads is %d, but must be 0 to %d", options->threads,
                    MAX_THREADS);
    const char *text = options->threads ? NULL : variable_value(VARIABLE_NUM_THREADS);
    if (!text) {
        *threads = options->threads ? options->threads : team_default_threads();
        return CONVOY_OK;
    }
    char *end = NULL;
    const long count = strtol(text, &end, 10);
    if (*end != '\0' || count < 1 || count > MAX_THREADS)
        return FAIL(CONVOY_INVALID, "%s is \"%.100s\", but must be a number from 1 to %d",
                    variable_name(VARIABLE_NUM_THREADS), text, MAX_THREADS);
    *threads = (int)count;
    return CONVOY_OK;
}

static convoy_status read_cache_dir(const convoy_context_options *options, char **folder) {
    const char *given = setting_choose(options->cache_dir, "options.cache_dir", VARIABLE_CACHE_DIR).text;
    const char *xdg = variable_value(VARIABLE_XDG_CACHE_HOME);
    const char *home = variable_value(VARIABLE_HOME);
    if (given)
        *folder = path_absolute(given, strlen(given));
    else if (xdg && xdg[0] == '/') /* the XDG specification has a relative path ignored */
        *folder = memory_format("%s/convoy", xdg);
    else if (home)
        *folder = memory_format("%s/.cache/convoy", home);
    else
        return CONVOY_OK;
    return *folder ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
}

static convoy_status open_kernel_cache(struct context *context) {
    struct kernel_cache *cache = context->kernel_cache = memory_allocate(1, sizeof *cache);
    if (!cache) return CONVOY_OUT_OF_MEMORY;
    *cache = (struct kernel_cache){NULL, P_tmpdir, DEFAULT_KERNEL_CACHE_LIMIT, .log = context->log};
    if (context->cache_dir) cache->folder = memory_format("%s/kernels", context->cache_dir);
    if (context->cache_dir && !cache->folder) return CONVOY_OUT_OF_MEMORY;
    const char *text = variable_value(VARIABLE_KERNEL_CACHE_LIMIT);
    return text ? size_parse(variable_name(VARIABLE_KERNEL_CACHE_LIMIT), text, &cache->limit) : CONVOY_OK;
}

/* What only a GPU uses is checked on any device, so that a mistake shows wherever a program is first tried.
 */
static convoy_status open_gpu(const convoy_context_options *options, struct context *context) {
    if (!options->allocate != !options->release)
        return FAIL(CONVOY_INVALID, "options.allocate and options.release must be set together");
    uint64_t peer_mask = 0;
    convoy_status status = mesh_read_mask(&peer_mask);
    if (status == CONVOY_OK) status = nccl_read_demand(&context->nccl);
    if (status != CONVOY_OK || context->device.backend == BACKEND_CPU) return status;
    return session_open(options, context->device, peer_mask, &context->gpu);
}

convoy_status context_open(const convoy_context_options *options, struct context *context) {
    *context = (struct context){.counters = memory_allocate(1, sizeof *context->counters),
                                .parallel_for = options->parallel_for,
                                .parallel_for_data = options->parallel_for_data};
    convoy_status status = context->counters ? read_log(options, &context->log) : CONVOY_OUT_OF_MEMORY;
    if (status == CONVOY_OK) status = read_flags(options, &context->flags);
    if (status == CONVOY_OK) status = device_choose(options->device, &context->log, &context->device);
    if (status == CONVOY_OK) status = cpu_detect(options->max_isa, &context->cpu);
    if (status == CONVOY_OK) status = read_threads(options, &context->threads);
    if (status == CONVOY_OK) status = read_cache_dir(options, &context->cache_dir);
    if (status == CONVOY_OK) status = open_kernel_cache(context);
    if (status == CONVOY_OK) status = compiler_create(&context->compiler);
    if (status == CONVOY_OK) status = open_gpu(options, context);
    if (status == CONVOY_OK)
        team_prepare_for_forks();
    else
        context_close(context);
    return status;
}

void context_close(struct context *context) {
    session_close(context->gpu.session);
    compiler_destroy(context->compiler);
    if (context->kernel_cache) memory_free(context->kernel_cache->folder);
    memory_free(context->kernel_cache);
    memory_free(context->cache_dir);
    memory_free(context->counters);
}

struct team context_team(const struct context *context) {
    return (struct team){.threads = context->threads,
                         .parallel_for = context->parallel_for,
                         .data = context->parallel_for_data};
}

int context_planning_threads(const struct context *context) {
    if (context->is_one_worker) return 1;
    return context->flags.deterministic ? DETERMINISTIC_THREADS : context->threads;
}

#include "bench/setup.h"

#include <limits.h>

#include "base/environment.h"
#include "bench/machine.h"
#include "frontend/terminal.h"

/* Each side starts from an empty db on each number of threads, or it would borrow the others' records. */
static convoy_status open_convoy(const struct comparison *comparison, const char *folder, int threads,
                                 const char *library, struct implementation **implementation) {
    const struct options *options = comparison->options;
    char db[PATH_MAX];
    (void)snprintf(db, sizeof db, "%s/%d-threads%s.sqlite", folder, threads, library ? "-other" : "");
    const bool has_db = options->db || variable_value(VARIABLE_USER_DB);
    const convoy_context_options settings = {.size = sizeof settings,
                                             .device = comparison->context.device.name,
                                             .cache_dir = options->cache_dir ? options->cache_dir : folder,
                                             .user_db = has_db ? options->db : db,
                                             .log = terminal_log,
                                             .threads = threads,
                                             .find_mode = options->find_mode};
    return implementation_open_convoy(library, &settings, implementation);
}

static convoy_status add_series(struct comparison *comparison, const char *folder, int threads) {
    const struct options *options = comparison->options;
    const struct context *context = &comparison->context;
    comparison->threads[comparison->series_count] = threads;
    struct implementation **sides = comparison->implementations[comparison->series_count++];
    const convoy_status status = open_convoy(comparison, folder, threads, NULL, &sides[SUBJECT]);
    if (status != CONVOY_OK) return status;
    if (options->library || options->batch_factor > 1)
        return open_convoy(comparison, folder, threads, options->library, &sides[RIVAL]);
    switch (context->device.backend) {
    case BACKEND_CPU: return implementation_open_onednn(threads, &sides[RIVAL]);
    case BACKEND_CUDA: return implementation_open_cudnn(context->gpu.session, &sides[RIVAL]);
    default: return CONVOY_OK;
    }
}

convoy_status setup_open(const char *folder, struct comparison *comparison) {
    const struct options *options = comparison->options;
    const convoy_context_options device = {
        .size = sizeof device, .device = options->device, .allow_tf32 = options->allow_tf32};
    struct context context;
    convoy_status status = context_open(&device, &context);
    if (status != CONVOY_OK) return status;
    comparison->context = context;

    status = machine_check_openmp();
    for (int i = 0; i < options->series_count && status == CONVOY_OK; i++) {
        const int threads =
            options->threads[i] && !context.gpu.session ? options->threads[i] : context.threads;
        if (threads != comparison->threads[0]) status = add_series(comparison, folder, threads);
    }
    return status;
}

void setup_close(struct comparison *comparison) {
    for (int series = 0; series < comparison->series_count; series++)
        for (enum side side = 0; side < SIDES; side++)
            implementation_close(comparison->implementations[series][side]);
    context_close(&comparison->context);
}

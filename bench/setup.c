#include "bench/setup.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "base/environment.h"
#include "bench/machine.h"
#include "frontend/terminal.h"
#include "solvers/gpu/engine/tile.h"

/* A GPU's peaks are worked out from its clocks. */
static struct series describe_series(const struct options *options, const struct context *context,
                                     int threads) {
    const struct gpu *gpu = &context->gpu;
    if (!gpu->session)
        return (struct series){threads, machine_peak(&context->cpu, threads),
                               options->sweep ? machine_bandwidth(threads) : 0};
    const bool is_half = options->dtype == CONVOY_F16 || options->dtype == CONVOY_BF16;
    const struct gpu_peaks peaks = gpu_peaks_of(gpu);
    const double rate = options->dtype == CONVOY_F64 ? peaks.f64 : peaks.f32;
    const bool is_tf32 =
        options->dtype == CONVOY_F32 && options->allow_tf32 && has_matrix_units(context, CONVOY_F32);
    const double matrix_rate = is_half ? peaks.matrix : is_tf32 ? peaks.matrix / GPU_TF32_SLOWDOWN : 0;
    return (struct series){threads, 2 * fmax(rate, matrix_rate), peaks.bytes};
}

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

static convoy_status add_series(struct comparison *comparison, const char *folder, int threads,
                                struct results *results) {
    const struct options *options = comparison->options;
    const struct context *context = &comparison->context;
    results->series[results->series_count++] = describe_series(options, context, threads);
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

static void name_device(const struct context *context, struct results *results) {
    const struct gpu *gpu = &context->gpu;
    (void)snprintf(results->processor, sizeof results->processor, "%s, %s",
                   gpu->session ? gpu->model : context->cpu.model,
                   gpu->session ? gpu->architecture : context->cpu.kernels->name);
    if (gpu->session) results->gpu = context->device.name;
    if (gpu->stand_in)
        (void)snprintf(results->warning, sizeof results->warning,
                       "the device is a stand-in, so none of these figures is a speed");
}

static void name_sides(struct implementation *const sides[SIDES], struct results *results) {
    for (enum side side = 0; side < SIDES; side++) {
        const int64_t factor = side == SUBJECT ? results->options->batch_factor : 1;
        (void)snprintf(results->names[side], sizeof *results->names, factor > 1 ? "%s x%" PRId64 : "%s",
                       sides[side] ? sides[side]->name : "no rival", factor);
        results->versions[side] = sides[side] ? sides[side]->version : "";
    }
}

convoy_status setup_open(const char *folder, struct comparison *comparison, struct results *results) {
    const struct options *options = comparison->options;
    const convoy_context_options device = {
        .size = sizeof device, .device = options->device, .allow_tf32 = options->allow_tf32};
    struct context context;
    convoy_status status = context_open(&device, &context);
    if (status != CONVOY_OK) return status;
    comparison->context = context;
    name_device(&comparison->context, results);

    status = machine_check_openmp();
    for (int i = 0; i < options->series_count && status == CONVOY_OK; i++) {
        const int threads = options->threads[i] && !results->gpu ? options->threads[i] : context.threads;
        if (i == 0 || threads != results->series[0].threads)
            status = add_series(comparison, folder, threads, results);
    }
    if (status == CONVOY_OK) name_sides(comparison->implementations[0], results);
    return status;
}

void setup_close(struct comparison *comparison) {
    for (int series = 0; series < comparison->series_count; series++)
        for (enum side side = 0; side < SIDES; side++)
            implementation_close(comparison->implementations[series][side]);
    context_close(&comparison->context);
}

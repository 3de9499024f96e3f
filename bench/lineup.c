#include "bench/lineup.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/folder.h"
#include "base/memory.h"
#include "bench/machine.h"
#include "cli/terminal.h"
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
static convoy_status open_convoy(const struct options *options, const struct lineup *lineup, int threads,
                                 const char *library, struct contestant **contestant) {
    char db[PATH_MAX];
    (void)snprintf(db, sizeof db, "%s/%d-threads%s.sqlite", lineup->cache_dir, threads,
                   library ? "-other" : "");
    const bool has_db = options->db || variable_value(VARIABLE_USER_DB);
    const convoy_context_options settings = {.size = sizeof settings,
                                             .device = lineup->match.context.device.name,
                                             .cache_dir =
                                                 options->cache_dir ? options->cache_dir : lineup->cache_dir,
                                             .user_db = has_db ? options->db : db,
                                             .log = terminal_log,
                                             .threads = threads,
                                             .find_mode = options->find_mode};
    return library ? contestant_open_build(library, &settings, contestant)
                   : contestant_open_convoy(&settings, contestant);
}

static convoy_status open_rival(const struct options *options, const struct lineup *lineup, int threads,
                                struct contestant **rival) {
    const struct context *context = &lineup->match.context;
    if (options->library || options->batch_factor > 1)
        return open_convoy(options, lineup, threads, options->library, rival);
    switch (context->device.backend) {
    case BACKEND_CPU: return contestant_open_onednn(threads, rival);
    case BACKEND_CUDA: return contestant_open_cudnn(context->gpu.session, rival);
    default: *rival = contestant_nobody(); return CONVOY_OK;
    }
}

static convoy_status add_series(const struct options *options, int threads, struct lineup *lineup,
                                struct results *results) {
    results->series[results->series_count++] = describe_series(options, &lineup->match.context, threads);
    struct contestant **contestants = lineup->match.contestants[lineup->match.series_count++];
    const convoy_status status = open_convoy(options, lineup, threads, NULL, &contestants[SUBJECT]);
    return status == CONVOY_OK ? open_rival(options, lineup, threads, &contestants[RIVAL]) : status;
}

static void name_device(const struct context *context, struct results *results) {
    const struct gpu *gpu = &context->gpu;
    (void)snprintf(results->processor, sizeof results->processor, "%s, %s",
                   gpu->session ? gpu->model : context->cpu.model,
                   gpu->session ? gpu->architecture : context->cpu.kernels->name);
    if (gpu->session) (void)snprintf(results->gpu, sizeof results->gpu, "%s", context->device.name);
    if (gpu->stand_in)
        (void)snprintf(results->warning, sizeof results->warning,
                       "the device is a stand-in, so none of these figures is a speed");
}

static void name_sides(const struct match *match, struct results *results) {
    for (enum side side = 0; side < SIDES; side++) {
        const struct contestant *contestant = match->contestants[0][side];
        char *name = results->names[side];
        if (side == SUBJECT && match->batch_factor > 1)
            (void)snprintf(name, sizeof *results->names, "%s x%" PRId64, contestant->name,
                           match->batch_factor);
        else
            (void)snprintf(name, sizeof *results->names, "%s", contestant->name);
        (void)snprintf(results->versions[side], sizeof *results->versions, "%s", contestant->version);
    }
}

convoy_status lineup_open(const struct options *options, struct lineup *lineup, struct results *results) {
    lineup->match = (struct match){.batch_factor = options->batch_factor,
                                   .time_packing = options->time_packing,
                                   .duration = options->duration};
    *results = (struct results){.pass = options->pass,
                                .dtype = options->dtype,
                                .layout = options->layout,
                                .batch_factor = options->batch_factor,
                                .allow_tf32 = options->allow_tf32,
                                .time_packing = options->time_packing,
                                .sweep = options->sweep,
                                .each_line = options->each_line};
    struct context context;
    convoy_status status = context_open(&(convoy_context_options){.size = sizeof(convoy_context_options),
                                                                  .device = options->device,
                                                                  .allow_tf32 = options->allow_tf32},
                                        &context);
    if (status != CONVOY_OK) return status;
    lineup->match.context = context;
    name_device(&context, results);

    status = machine_check_openmp();
    if (status == CONVOY_OK) status = machine_temporary_folder(&lineup->cache_dir);
    const bool on_gpu = context.gpu.session != NULL;
    for (int i = 0; i < options->series_count && status == CONVOY_OK; i++) {
        const int threads = options->threads[i] && !on_gpu ? options->threads[i] : context.threads;
        if (i == 0 || threads != results->series[0].threads)
            status = add_series(options, threads, lineup, results);
        if (i == 0 && status == CONVOY_OK) name_sides(&lineup->match, results);
    }
    return status;
}

void lineup_close(struct lineup *lineup) {
    for (int series = 0; series < lineup->match.series_count; series++)
        for (enum side side = 0; side < SIDES; side++) {
            struct contestant *contestant = lineup->match.contestants[series][side];
            if (contestant) contestant->close(contestant);
        }
    context_close(&lineup->match.context);
    if (lineup->cache_dir) folder_remove(lineup->cache_dir);
    memory_free(lineup->cache_dir);
}

#include "bench/setup.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/folder.h"
#include "base/memory.h"
#include "bench/machine.h"
#include "frontend/terminal.h"
#include "solvers/gpu/tile.h"

/* A GPU's peaks are worked out from its clocks. */
static struct series describe_series(const struct options *options, const struct context *context,
                                     int threads) {
    const struct gpu *gpu = &context->gpu;
    if (!gpu->session)
        return (struct series){threads, machine_peak(&context->cpu, threads),
                               options->sweep ? machine_bandwidth(threads) : 0};
    const bool is_half = options->dtype == CONVOY_F16 || options->dtype == CONVOY_BF16;
    const double rate = options->dtype == CONVOY_F64 ? gpu->f64_rate : gpu->f32_rate;
    const bool is_tf32 =
        options->dtype == CONVOY_F32 && options->allow_tf32 && has_matrix_units(context, CONVOY_F32);
    const double matrix_rate = is_half ? gpu->matrix_rate : is_tf32 ? gpu->matrix_rate / 2 : 0;
    return (struct series){threads, 2 * fmax(rate, matrix_rate), gpu->bytes_per_second};
}

/* Each side starts from an empty db on each number of threads, or it would borrow the others' records. */
static convoy_status open_convoy(const struct options *options, const struct setup *setup, int threads,
                                 const char *library, struct implementation **implementation) {
    char db[PATH_MAX];
    (void)snprintf(db, sizeof db, "%s/%d-threads%s.sqlite", setup->cache_dir, threads,
                   library ? "-other" : "");
    const bool has_db = options->db || variable_value(VARIABLE_USER_DB);
    const convoy_context_options settings = {.size = sizeof settings,
                                             .device = setup->comparison.context.device.name,
                                             .cache_dir =
                                                 options->cache_dir ? options->cache_dir : setup->cache_dir,
                                             .user_db = has_db ? options->db : db,
                                             .log = terminal_log,
                                             .threads = threads,
                                             .find_mode = options->find_mode};
    return library ? implementation_open_build(library, &settings, implementation)
                   : implementation_open_convoy(&settings, implementation);
}

static convoy_status open_rival(const struct options *options, const struct setup *setup, int threads,
                                struct implementation **rival) {
    const struct context *context = &setup->comparison.context;
    if (options->library || options->batch_factor > 1)
        return open_convoy(options, setup, threads, options->library, rival);
    switch (context->device.backend) {
    case BACKEND_CPU: return implementation_open_onednn(threads, rival);
    case BACKEND_CUDA: return implementation_open_cudnn(context->gpu.session, rival);
    default: *rival = implementation_none(); return CONVOY_OK;
    }
}

static convoy_status add_series(const struct options *options, int threads, struct setup *setup,
                                struct results *results) {
    results->series[results->series_count++] = describe_series(options, &setup->comparison.context, threads);
    struct implementation **implementations =
        setup->comparison.implementations[setup->comparison.series_count++];
    const convoy_status status = open_convoy(options, setup, threads, NULL, &implementations[SUBJECT]);
    return status == CONVOY_OK ? open_rival(options, setup, threads, &implementations[RIVAL]) : status;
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

static void name_sides(const struct comparison *comparison, struct results *results) {
    for (enum side side = 0; side < SIDES; side++) {
        const struct implementation *implementation = comparison->implementations[0][side];
        char *name = results->names[side];
        if (side == SUBJECT && comparison->batch_factor > 1)
            (void)snprintf(name, sizeof *results->names, "%s x%" PRId64, implementation->name,
                           comparison->batch_factor);
        else
            (void)snprintf(name, sizeof *results->names, "%s", implementation->name);
        (void)snprintf(results->versions[side], sizeof *results->versions, "%s", implementation->version);
    }
}

convoy_status setup_open(const struct options *options, struct setup *setup, struct results *results) {
    setup->comparison = (struct comparison){.batch_factor = options->batch_factor,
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
    setup->comparison.context = context;
    name_device(&context, results);

    status = machine_check_openmp();
    if (status == CONVOY_OK) status = machine_temporary_folder(&setup->cache_dir);
    const bool on_gpu = context.gpu.session != NULL;
    for (int i = 0; i < options->series_count && status == CONVOY_OK; i++) {
        const int threads = options->threads[i] && !on_gpu ? options->threads[i] : context.threads;
        if (i == 0 || threads != results->series[0].threads)
            status = add_series(options, threads, setup, results);
        if (i == 0 && status == CONVOY_OK) name_sides(&setup->comparison, results);
    }
    return status;
}

void setup_close(struct setup *setup) {
    for (int series = 0; series < setup->comparison.series_count; series++)
        for (enum side side = 0; side < SIDES; side++) {
            struct implementation *implementation = setup->comparison.implementations[series][side];
            if (implementation) implementation->close(implementation);
        }
    context_close(&setup->comparison.context);
    if (setup->cache_dir) folder_remove(setup->cache_dir);
    memory_free(setup->cache_dir);
}

/* convoy-bench-lookup: what convoy_plan_create costs when the answer is known, with a large find-db.
 *
 * It searches each layer of a workload once. Copies of those records at other batch sizes then fill the file,
 * so that every look-up is a real hit on a problem that the context has not seen. */
#include <unistd.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/median.h"
#include "base/memory.h"
#include "db/upkeep.h"
#include "find/records/scope.h"
#include "frontend/terminal.h"
#include "frontend/workload.h"

enum { RECORDS = 100000, SAMPLES = 2000, CACHE_HITS_A_SAMPLE = 100, NEIGHBOURS = 4 };

struct bench {
    struct workload workload;
    convoy_context_options options;
    int64_t batches; /* that each layer has a record for */
};

/* ---- Filling the file ---- */

static convoy_status plan_once(convoy_context *context, const convoy_problem *layer) {
    convoy_plan *plan = NULL;
    const convoy_status status = convoy_plan_create(context, layer, NULL, &plan);
    convoy_plan_destroy(plan);
    return status;
}

static convoy_status search(convoy_context *context, const convoy_problem *layer, struct records *found) {
    struct problem problem;
    convoy_status status = plan_once(context, layer);
    if (status == CONVOY_OK) status = problem_from_public(layer, &problem);
    if (status != CONVOY_OK) return status;
    *found =
        find_db_read(&context->finder.db, &(struct record_key){&problem, device_key_of(&context->context)});
    return found->count > 0 ? CONVOY_OK : FAIL(CONVOY_INVALID, "a layer left no record");
}

static convoy_status add_copy(struct upkeep *file, const convoy_context *context, convoy_problem layer,
                              int64_t batch, struct record record) {
    layer.batch = batch;
    struct problem problem;
    const convoy_status status = problem_from_public(&layer, &problem);
    if (status != CONVOY_OK) return status;
    record.key = stored_key_of(&(struct record_key){&problem, device_key_of(&context->context)});
    return upkeep_add(file, &record, false, &(struct tally){0});
}

static convoy_status fill(const struct bench *bench) {
    const struct workload *workload = &bench->workload;
    struct records *found = memory_allocate(workload->count, sizeof *found);
    if (!found) return CONVOY_OUT_OF_MEMORY;
    convoy_context *context = NULL;
    convoy_status status = convoy_context_create(&bench->options, &context);
    for (size_t i = 0; i < workload->count && status == CONVOY_OK; i++)
        status = search(context, &workload->entries[i].layer, &found[i]);
    if (status == CONVOY_OK) {
        struct upkeep file;
        status = upkeep_begin(&file, bench->options.user_db, ACCESS_WRITE, false);
        for (int64_t batch = 2; batch <= bench->batches; batch++)
            for (size_t i = 0; i < workload->count && status == CONVOY_OK; i++)
                status = add_copy(&file, context, workload->entries[i].layer, batch, *found[i].items);
        status = upkeep_end(&file, status);
    }
    for (size_t i = 0; i < workload->count; i++) records_free(&found[i]);
    memory_free(found);
    convoy_context_destroy(context);
    return status;
}

/* ---- Timing ---- */

enum measure { DB_HIT, CACHE_HIT, NEIGHBOURS_READ, MEASURES };

/* A different problem for each sample. At a still larger batch a copied record would be no hit, since its
 * winner declines a gradient whose sums are too long. */
enum { LARGEST_SAMPLED_BATCH = 512 };

static convoy_problem sample_layer(const struct bench *bench, size_t sample) {
    const size_t layers = bench->workload.count;
    const int64_t rounds = (int64_t)(SAMPLES / layers + 1);
    convoy_problem layer = bench->workload.entries[sample % layers].layer;
    layer.batch = 1 + (int64_t)(sample / layers) * min64(bench->batches, LARGEST_SAMPLED_BATCH) / rounds;
    return layer;
}

static convoy_status time_sample(const struct bench *bench, convoy_context *context, size_t sample,
                                 double seconds[MEASURES][SAMPLES]) {
    const convoy_problem layer = sample_layer(bench, sample);
    double start = clock_seconds();
    convoy_status status = plan_once(context, &layer);
    seconds[DB_HIT][sample] = clock_seconds() - start;

    start = clock_seconds();
    for (int i = 0; i < CACHE_HITS_A_SAMPLE && status == CONVOY_OK; i++) status = plan_once(context, &layer);
    seconds[CACHE_HIT][sample] = (clock_seconds() - start) / CACHE_HITS_A_SAMPLE;

    struct problem problem;
    if (status == CONVOY_OK) status = problem_from_public(&layer, &problem);
    if (status != CONVOY_OK) return status;
    const struct record_key key = {&problem, device_key_of(&context->context)};
    start = clock_seconds();
    struct records neighbours = find_db_read_neighbours(&context->finder.db, &key, NEIGHBOURS);
    seconds[NEIGHBOURS_READ][sample] = clock_seconds() - start;
    const bool has_neighbours = neighbours.count > 0;
    records_free(&neighbours);
    return has_neighbours ? CONVOY_OK : FAIL(CONVOY_INVALID, "a problem had no neighbours");
}

static void print_times(const struct bench *bench, double seconds[MEASURES][SAMPLES]) {
    static const char *const names[MEASURES] = {"find-db hit", "plan-cache hit", "reading 8 neighbours"};
    terminal_print(stdout, STYLE_PLAIN, "%d problems, in a find-db of %zu records\n", SAMPLES,
                   (size_t)bench->batches * bench->workload.count);
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        double total = 0;
        for (size_t i = 0; i < SAMPLES; i++) total += seconds[measure][i];
        terminal_print(stdout, STYLE_PLAIN, "%-20s  median %7.2f us, mean %7.2f us\n", names[measure],
                       1e6 * median(seconds[measure], SAMPLES), 1e6 * total / SAMPLES);
    }
}

static convoy_status time_hits(const struct bench *bench) {
    static double seconds[MEASURES][SAMPLES];
    convoy_context *context = NULL;
    convoy_status status = convoy_context_create(&bench->options, &context);
    for (size_t i = 0; i < SAMPLES && status == CONVOY_OK; i++)
        status = time_sample(bench, context, i, seconds);
    convoy_counters counters = {.size = sizeof counters};
    if (status == CONVOY_OK) status = convoy_context_counters(context, &counters);
    convoy_context_destroy(context);
    if (status == CONVOY_OK && counters.db_hits != SAMPLES)
        return FAIL(CONVOY_INVALID, "only %d of %d look-ups were hits", (int)counters.db_hits, SAMPLES);
    if (status == CONVOY_OK) print_times(bench, seconds);
    return status;
}

static convoy_status run(struct bench *bench, const char *workload_path) {
    convoy_status status = workload_read_file(&bench->workload, workload_path);
    const size_t layers = bench->workload.count;
    if (status != CONVOY_OK) return status;
    if (layers == 0) return FAIL(CONVOY_INVALID, "%s holds no convolution", workload_path);
    bench->batches = (int64_t)((RECORDS + layers - 1) / layers);
    status = fill(bench);
    return status == CONVOY_OK ? time_hits(bench) : status;
}

int main(int argc, char **argv) {
    if (argc != 3 || access(argv[2], F_OK) == 0) {
        terminal_error("give a workload, and the path of a find-db that does not exist yet");
        return 2;
    }
    struct bench bench = {.workload.overrides = {.has_batch = true, .batch = 1, .passes = ALL_PASSES},
                          .options = {.size = sizeof bench.options, .device = "cpu", .user_db = argv[2]}};
    const convoy_status status = run(&bench, argv[1]);
    if (status != CONVOY_OK) terminal_error("%s", error_text());
    workload_destroy(&bench.workload);
    return status != CONVOY_OK;
}

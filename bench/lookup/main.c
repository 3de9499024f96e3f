/* convoy-bench-lookup: what convoy_plan_create costs when the answer is known, with a large find-db.
 *
 * It searches each layer of a workload once. Copies of those records at other batch sizes then fill the file,
 * so that every look-up is a real hit on a problem that the context has not seen. */
#include <unistd.h>

#include "api/handles.h"
#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/median.h"
#include "db/upkeep.h"
#include "find/records/scope.h"
#include "frontend/terminal.h"
#include "frontend/workload.h"

enum { RECORDS = 100000, SAMPLES = 2000, CACHE_HITS_A_SAMPLE = 100 };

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

/* Searches the layer, and stores copies of its record for the other batches. */
static convoy_status add_layer(const struct bench *bench, convoy_context *context, convoy_problem layer) {
    struct problem problem;
    const struct record_key key = {&problem, device_key_of(&context->context)};
    convoy_status status = plan_once(context, &layer);
    if (status == CONVOY_OK) status = problem_from_public(&layer, &problem);
    if (status != CONVOY_OK) return status;
    struct records found = find_db_read(&context->finder.db, &key);
    if (found.count == 0) return FAIL(CONVOY_INVALID, "a layer left no record");
    struct upkeep file;
    status = upkeep_begin(&file, bench->options.user_db, ACCESS_WRITE, false);
    while (status == CONVOY_OK && ++layer.batch <= bench->batches) {
        status = problem_from_public(&layer, &problem);
        found.items->key = stored_key_of(&key);
        if (status == CONVOY_OK) status = upkeep_add(&file, found.items, false, &(struct tally){0});
    }
    records_free(&found);
    return upkeep_end(&file, status);
}

static convoy_status fill(const struct bench *bench) {
    convoy_context *context = NULL;
    convoy_status status = convoy_context_create(&bench->options, &context);
    for (size_t i = 0; i < bench->workload.count && status == CONVOY_OK; i++)
        status = add_layer(bench, context, bench->workload.entries[i].layer);
    convoy_context_destroy(context);
    return status;
}

/* ---- Timing ---- */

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

static convoy_status time_hits(const struct bench *bench) {
    static double db_hits[SAMPLES], cache_hits[SAMPLES];
    convoy_context *context = NULL;
    convoy_status status = convoy_context_create(&bench->options, &context);
    for (size_t i = 0; i < SAMPLES && status == CONVOY_OK; i++) {
        const convoy_problem layer = sample_layer(bench, i);
        const double start = clock_seconds();
        status = plan_once(context, &layer);
        db_hits[i] = clock_seconds() - start;
        for (int hit = 0; hit < CACHE_HITS_A_SAMPLE && status == CONVOY_OK; hit++)
            status = plan_once(context, &layer);
        cache_hits[i] = (clock_seconds() - start - db_hits[i]) / CACHE_HITS_A_SAMPLE;
    }
    convoy_counters counters = {.size = sizeof counters};
    if (status == CONVOY_OK) status = convoy_context_counters(context, &counters);
    convoy_context_destroy(context);
    if (status != CONVOY_OK) return status;
    if (counters.db_hits != SAMPLES)
        return FAIL(CONVOY_INVALID, "only %d of %d look-ups were hits", (int)counters.db_hits, SAMPLES);
    terminal_print(stdout, STYLE_PLAIN,
                   "medians among %zu records: find-db hit %.1f us, plan-cache hit %.2f us\n",
                   (size_t)bench->batches * bench->workload.count, 1e6 * median(db_hits, SAMPLES),
                   1e6 * median(cache_hits, SAMPLES));
    return CONVOY_OK;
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

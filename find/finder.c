#include "find/finder.h"

#include "base/environment.h"
#include "base/memory.h"
#include "find/lock.h"
#include "find/steps.h"

/* Several thousand plans. One that is evicted costs only a look-up in the find-db. */
#define CACHE_BYTES ((size_t)64 << 20)

static convoy_status open_db(const struct context *context, const convoy_context_options *options,
                             struct find_db *db) {
    const char *user = setting_choose(options->user_db, "options.user_db", VARIABLE_USER_DB).text;
    const char *system = setting_choose(options->system_db, "options.system_db", VARIABLE_SYSTEM_DB).text;
    char *by_default = NULL;
    if (!user && context->cache_dir) {
        user = by_default = memory_format("%s/find-db.sqlite", context->cache_dir);
        if (!user) return CONVOY_OUT_OF_MEMORY;
    }
    if (!user)
        log_message(&context->log, CONVOY_LOG_WARNING,
                    "searches will not be remembered, since there is no home folder; set CONVOY_CACHE_DIR");
    const convoy_status status = find_db_open(user, system, &context->log, db);
    memory_free(by_default);
    return status;
}

convoy_status finder_open(const struct context *context, const convoy_context_options *options,
                          struct finder *finder) {
    *finder = (struct finder){.context = context,
                              .cache = cache_create(CACHE_BYTES),
                              .warned = memory_allocate(solver_count(), sizeof *finder->warned)};
    if (!finder->cache || !finder->warned) return CONVOY_OUT_OF_MEMORY;
    convoy_status status = settings_choose(context, options, &finder->settings);
    if (status == CONVOY_OK) status = filter_open(options->solvers, &finder->filter);
    return status == CONVOY_OK ? open_db(context, options, &finder->db) : status;
}

void finder_close(struct finder *finder) {
    cache_destroy(finder->cache);
    memory_free(finder->warned);
    find_db_close(&finder->db);
}

static convoy_status make_choice(const struct finder *finder, const struct query *query,
                                 struct choice **choice) {
    const struct policy policy = policy_of(query, &finder->settings);
    const convoy_status status = steps_choose(finder, query, &policy, choice);
    if (status != CONVOY_OK) return status;
    const struct ranked_candidate *winner = (*choice)->ranking;
    finder->context->counters->db_hits += choice_is_from_records(*choice);
    finder->context->counters->neighbour_hits += winner->origin == CONVOY_ORIGIN_NEIGHBOUR;
    log_message(&finder->context->log, CONVOY_LOG_INFO, "chose %s (%s): %.4g ms, %s", winner->solver,
                winner->configuration, 1e3 * winner->seconds, name_of(origin_names, (int)winner->origin));
    cache_put(finder->cache, query, *choice);
    return CONVOY_OK;
}

static bool take_from_cache(const struct finder *finder, const struct query *query, struct choice **choice) {
    *choice = cache_get(finder->cache, query);
    if (*choice) finder->context->counters->plan_cache_hits++;
    return *choice != NULL;
}

convoy_status finder_choose(const struct finder *finder, const struct query *query, struct choice **choice) {
    if (query->capturing) { /* the usual case is that of a caller who has warmed up outside the capture */
        struct query eager = *query;
        eager.capturing = false;
        if (take_from_cache(finder, &eager, choice)) return CONVOY_OK;
    }
    if (take_from_cache(finder, query, choice)) return CONVOY_OK;
    /* Of the threads that miss together, the first does the work and the others find it in the cache. */
    struct claim claim;
    claim_take(&claim, finder, query);
    const convoy_status status =
        take_from_cache(finder, query, choice) ? CONVOY_OK : make_choice(finder, query, choice);
    claim_drop(&claim);
    return status;
}

convoy_status finder_adopt(const struct finder *finder, const struct query *query,
                           const struct ranked_candidate *winner, struct choice **choice) {
    if (is_idle(&query->problem)) return finder_choose(finder, query, choice); /* which is never searched */
    const convoy_status status = steps_adopt(finder, query, winner, choice);
    if (status != CONVOY_OK) return status;
    struct claim claim;
    claim_take(&claim, finder, query);
    struct choice *earlier = cache_get(finder->cache, query);
    if (!earlier) cache_put(finder->cache, query, *choice);
    choice_release(earlier);
    claim_drop(&claim);
    return CONVOY_OK;
}

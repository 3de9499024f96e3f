#include "find/finder.h"

#include "base/environment.h"
#include "base/memory.h"
#include "find/decide.h"
#include "find/lock.h"
#include "find/refusal.h"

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
    filter_close(&finder->filter);
    find_db_close(&finder->db);
}

/* A miss counts as answered by the find-db too, if its records held all the times that it needed. */
static void report(const struct context *context, const struct choice *choice) {
    bool timed = false;
    for (size_t i = 0; i < choice->ranking_count; i++)
        timed |= choice->ranking[i].origin == CONVOY_ORIGIN_SEARCHED;
    const struct standing *winner = choice->ranking;
    context->counters->db_hits += !timed && winner->origin != CONVOY_ORIGIN_ESTIMATED;
    log_message(&context->log, CONVOY_LOG_INFO, "chose %s (%s): %.4g ms, %s", winner->solver,
                winner->configuration, 1e3 * winner->seconds, name_of(origin_names, (int)winner->origin));
}

static convoy_status make_choice(const struct finder *finder, struct query query, struct choice **choice) {
    const struct policy policy = policy_of(&query, &finder->settings);
    /* There is nothing to run, but packed filters must be those of the same layer with images in it. */
    const bool idle = is_idle(&query.problem);
    if (idle) query.problem.batch = 1;

    struct candidates candidates;
    convoy_status status = candidates_open(&candidates, finder, &query);
    if (status == CONVOY_OK) status = decide(&candidates, &policy);
    if (status == CONVOY_OK && !idle) refusal_warn_of_workspace(&candidates);
    if (status == CONVOY_OK) status = choice_create(&candidates, idle, choice);
    if (status == CONVOY_OK) report(finder->context, *choice);
    candidates_close(&candidates);
    return status;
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
    convoy_status status = CONVOY_OK;
    if (!take_from_cache(finder, query, choice)) {
        status = make_choice(finder, *query, choice);
        if (status == CONVOY_OK) cache_put(finder->cache, query, *choice);
    }
    claim_drop(&claim);
    return status;
}

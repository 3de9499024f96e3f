#include "find/dossier.h"

#include <assert.h>
#include <stdio.h>

#include "base/memory.h"
#include "find/neighbours.h"

static_assert((int)ROW_TEXT_CAPACITY == (int)RECIPE_TEXT_CAPACITY, "texts are copied whole");

/* A record's offer lists the trees that its search chose among, as in " cpu.gemm@2 phases(cpu.gemm)@1/2 ".
 * That covers every way in which a tree can be missing from a search: a filter, a pin, a compiler that was
 * not yet installed, or a version of the library that lacked the solver or had another revision of it. */
struct offer_item {
    char text[2 * RECIPE_TEXT_CAPACITY + sizeof " @ "];
};

static struct offer_item offer_item(const struct candidate *candidate) {
    struct offer_item item;
    (void)snprintf(item.text, sizeof item.text, " %s@%s ", candidate->text.solver, candidate->text.revision);
    return item;
}

static char *write_offer(const struct candidates *candidates) {
    char *offer = memory_allocate(candidates->count + 1, sizeof(struct offer_item));
    for (size_t i = 0, used = 0; offer && i < candidates->count; i++) {
        const struct offer_item item = offer_item(&candidates->items[i]);
        if (strstr(offer, item.text)) continue;
        memcpy(offer + used, item.text, strlen(item.text) + 1);
        used += strlen(item.text) - 1; /* neighbours share a blank */
    }
    return offer;
}

/* A stand-in is a back end of its own, so that no real device takes its records even for a neighbour's. */
struct device_key device_key_of(const struct context *context) {
    const struct gpu *gpu = &context->gpu;
    const enum backend backend = context->device.backend;
    const char *name = name_of(backend_names, (int)backend);
    if (backend == BACKEND_CPU)
        return (struct device_key){name, context->cpu.model, context->cpu.kernels->name, context->threads};
    if (gpu->stand_in) name = backend == BACKEND_CUDA ? "cuda-stand-in" : "hip-stand-in";
    return (struct device_key){name, gpu->model, gpu->architecture, gpu->compute_units};
}

convoy_status dossier_open(struct dossier *dossier, const struct candidates *candidates,
                           const struct policy *policy) {
    const struct context *context = candidates->finder->context;
    const struct query *query = candidates->query;
    const struct flags *flags = &candidates->context.flags;
    *dossier =
        (struct dossier){.policy = policy,
                         .key = {&query->problem, device_key_of(context)},
                         .search = {.effort = policy->effort,
                                    .limits = {.workspace = (int64_t)query->workspace_limit,
                                               .packed_id = query->packed_id,
                                               .skip_slow_narrow_solvers = flags->skip_slow_narrow_solvers,
                                               .dynamic_solvers_only = flags->dynamic_solvers_only,
                                               .allow_winograd = flags->allow_winograd,
                                               .allow_tf32 = flags->allow_tf32},
                                    .offered = write_offer(candidates)}};
    if (!dossier->search.offered) return CONVOY_OUT_OF_MEMORY;
    if (policy->cleans) find_db_remove(&candidates->finder->db, &dossier->key);
    if (policy->reads_records) dossier->stored = find_db_read(&candidates->finder->db, &dossier->key);
    return CONVOY_OK;
}

void dossier_close(struct dossier *dossier) {
    record_free(&dossier->search);
    records_free(&dossier->stored);
}

/* False if the row names a solver that is gone, or another revision of one. */
static bool read_recipe(const struct row *row, struct recipe *recipe) {
    struct recipe_text text;
    memcpy(text.solver, row->solver, sizeof text.solver);
    memcpy(text.configuration, row->configuration, sizeof text.configuration);
    memcpy(text.revision, row->revision, sizeof text.revision);
    return recipe_from_text(&text, recipe);
}

static bool is_as_free(const struct limits *stored, const struct limits *wanted) {
    return stored->workspace >= wanted->workspace &&
           (stored->packed_id == 0 || stored->packed_id == wanted->packed_id) &&
           stored->skip_slow_narrow_solvers <= wanted->skip_slow_narrow_solvers &&
           stored->dynamic_solvers_only <= wanted->dynamic_solvers_only &&
           stored->allow_winograd >= wanted->allow_winograd && stored->allow_tf32 >= wanted->allow_tf32;
}

bool record_is_stale(const struct record *record) {
    struct recipe recipe;
    for (size_t i = 0; i < record->row_count; i++)
        if (!read_recipe(&record->rows[i], &recipe)) return true;
    return false;
}

static bool vouches_for(const struct record *record, const struct record *search) {
    return !record_is_stale(record) && is_as_free(&record->limits, &search->limits) &&
           offer_covers(record->offered, search->offered);
}

/* What a time from the record has to be multiplied by. 0 if the candidate does not take that problem. */
static double scale_from(const struct record *record, const struct candidates *candidates,
                         const struct candidate *candidate) {
    struct plan *there = NULL;
    const char *reason = NULL;
    if (recipe_plan(&candidate->recipe, &candidates->context, &record->key.problem,
                    candidates->query->workspace_limit, &there, &reason) != CONVOY_OK)
        return 0;
    const double scale = plan_seconds(candidate->plan) / plan_seconds(there);
    plan_destroy(there);
    return scale;
}

static convoy_status answer_from(const struct record *record, struct candidates *candidates,
                                 struct flags flags, bool *hit) {
    const bool borrows = record->origin == CONVOY_ORIGIN_NEIGHBOUR;
    const unsigned never_lent = TRAIT_BUILT_PER_SHAPE | TRAIT_SLOW_NARROW | TRAIT_LAST_RESORT;
    for (const struct row *row = record->rows; row < record->rows + record->row_count; row++) {
        struct recipe recipe;
        if ((size_t)row->workspace > candidates->query->workspace_limit || !read_recipe(row, &recipe) ||
            (borrows && (recipe_traits(&recipe) & never_lent)))
            continue;
        struct candidate *candidate = NULL;
        const convoy_status status = candidates_admit(candidates, &recipe, flags, &candidate);
        if (status != CONVOY_OK) return status;
        const double scale = candidate && borrows ? scale_from(record, candidates, candidate) : 1;
        if (!candidate || scale == 0) continue;
        candidate->seconds = row->seconds * scale;
        candidate->origin = record->origin;
    }
    candidates_rank(candidates);
    while (!*hit && candidates->count > 0 && is_measured(&candidates->items[0]))
        *hit = candidates_load(candidates, 0);
    return CONVOY_OK;
}

static convoy_status look_up_among(struct dossier *dossier, struct candidates *candidates, bool user_only,
                                   bool *hit) {
    for (enum effort effort = EFFORT_TUNED; effort >= dossier->search.effort; effort--)
        for (size_t i = 0; i < dossier->stored.count; i++) {
            const struct record *record = &dossier->stored.items[i];
            if (user_only && record->origin != CONVOY_ORIGIN_USER_DB) continue;
            if (record->effort != effort || !vouches_for(record, &dossier->search)) continue;
            const convoy_status status = answer_from(record, candidates, dossier->policy->hit_flags, hit);
            if (*hit) dossier->answer = record;
            if (status != CONVOY_OK || *hit) return status;
        }
    return CONVOY_OK;
}

/* Where system dbs are verified, the user's record is the outcome of that, however hard theirs were searched.
 */
static convoy_status look_up(struct dossier *dossier, struct candidates *candidates, bool *hit) {
    *hit = false;
    const convoy_status status =
        dossier->policy->verifies ? look_up_among(dossier, candidates, /*user_only=*/true, hit) : CONVOY_OK;
    return status != CONVOY_OK || *hit ? status
                                       : look_up_among(dossier, candidates, /*user_only=*/false, hit);
}

/* Tries to build the best of those that are slow to build, as the search after a miss would, and goes on
 * while that fails. Returns whether any was dropped. */
static bool drop_unbuildable(struct candidates *candidates) {
    const size_t count = candidates->count;
    for (size_t i = 0; i < candidates->count;) {
        if (!is_slow_to_build(&candidates->items[i]))
            i++;
        else if (candidates_load(candidates, i))
            break;
    }
    return candidates->count < count;
}

static bool has_hard_enough_record(const struct dossier *dossier) {
    for (size_t i = 0; i < dossier->stored.count; i++)
        if (dossier->stored.items[i].effort >= dossier->search.effort) return true;
    return false;
}

convoy_status dossier_answer(struct dossier *dossier, struct candidates *candidates, bool *hit) {
    const convoy_status status = look_up(dossier, candidates, hit);
    if (status != CONVOY_OK || *hit || !has_hard_enough_record(dossier) || !drop_unbuildable(candidates))
        return status;
    /* A broken compiler shows only when it is run, and a record need not cover what it cannot build. */
    memory_free(dossier->search.offered);
    dossier->search.offered = write_offer(candidates);
    return dossier->search.offered ? look_up(dossier, candidates, hit) : CONVOY_OUT_OF_MEMORY;
}

convoy_status dossier_borrow(const struct dossier *dossier, struct candidates *candidates, bool *hit) {
    struct records near = neighbours_read(&candidates->finder->db, &dossier->key);
    struct flags flags = dossier->policy->miss_flags;
    flags.general_kernels_only = false; /* a kernel that has won a search is worth its build */
    convoy_status status = CONVOY_OK;
    *hit = false;
    for (size_t i = 0; i < near.count && status == CONVOY_OK && !*hit; i++)
        if (vouches_for(&near.items[i], &dossier->search))
            status = answer_from(&near.items[i], candidates, flags, hit);
    records_free(&near);
    return status;
}

void dossier_distrust_system(struct dossier *dossier) {
    const struct records *stored = &dossier->stored;
    size_t count = 0;
    while (count < stored->count && stored->items[count].origin == CONVOY_ORIGIN_USER_DB) count++;
    records_truncate(&dossier->stored, count);
    dossier->answer = NULL;
}

/* A solver fits its blocks to the limit, so with another workspace it is another plan. */
static bool describes(const struct row *row, const struct candidate *candidate) {
    return strcmp(row->solver, candidate->text.solver) == 0 &&
           strcmp(row->configuration, candidate->text.configuration) == 0 &&
           strcmp(row->revision, candidate->text.revision) == 0 &&
           (size_t)row->workspace == plan_workspace_size(candidate->plan);
}

static void recall_time(const struct records *records, struct candidate *candidate) {
    for (const struct record *record = records->items; record < records->items + records->count; record++)
        for (size_t i = 0; i < record->row_count; i++)
            if (describes(&record->rows[i], candidate)) {
                candidate->seconds = record->rows[i].seconds;
                candidate->origin = record->origin;
                candidate->occasion = (size_t)(record - records->items);
                return;
            }
}

void dossier_recall_times(const struct dossier *dossier, struct candidates *candidates) {
    for (size_t i = 0; dossier->stored.count > 0 && i < candidates->count; i++)
        recall_time(&dossier->stored, &candidates->items[i]);
}

static struct row row_of(const struct candidate *candidate) {
    struct row row = {.seconds = candidate->seconds,
                      .workspace = (int64_t)plan_workspace_size(candidate->plan)};
    memcpy(row.solver, candidate->text.solver, sizeof row.solver);
    memcpy(row.configuration, candidate->text.configuration, sizeof row.configuration);
    memcpy(row.revision, candidate->text.revision, sizeof row.revision);
    return row;
}

/* The other rows have not been verified, and stay behind. Unless the winner is the record's own, it won only
 * under this call's limits, which the copy must then have. */
void dossier_adopt(const struct dossier *dossier, const struct candidates *candidates) {
    const struct record *answer = dossier->answer;
    struct row winner = row_of(&candidates->items[0]);
    struct record copy = *answer;
    for (size_t i = 0; i < answer->row_count; i++)
        if (answer->rows[i].seconds < winner.seconds) copy = dossier->search;
    copy.effort = answer->effort;
    copy.rows = &winner;
    copy.row_count = 1;
    find_db_write(&candidates->finder->db, &dossier->key, &copy);
}

void dossier_store(const struct dossier *dossier, const struct candidates *candidates) {
    struct record record = dossier->search;
    record.rows = memory_allocate(candidates->count, sizeof *record.rows);
    if (!record.rows) return;
    for (size_t i = 0; i < candidates->count; i++)
        if (is_measured(&candidates->items[i]))
            record.rows[record.row_count++] = row_of(&candidates->items[i]);
    find_db_write(&candidates->finder->db, &dossier->key, &record);
    memory_free(record.rows);
}

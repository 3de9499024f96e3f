#include "group/ranks/plans.h"

#include "base/hash.h"
#include "base/memory.h"
#include "find/finder.h"
#include "find/records/scope.h"

/* Both exchanges are sums of a table in which each place is filled by one rank, and is zero on the others. */
#define WORDS(table, count) ((count) * sizeof *(table) / sizeof(int32_t))

/* What a rank has to plan. Ranks with the same signature are a subgroup. */
struct signature {
    uint64_t hash, count;
};

struct subgroup {
    size_t place, members; /* this rank's among them */
    size_t first, total;   /* of the subgroup's winners in the table, and of all subgroups' */
};

static uint64_t hash_query(uint64_t hash, const struct query *query) {
    hash = hash_bytes(hash_bytes(hash, &query->problem, sizeof query->problem), &query->flags,
                      sizeof query->flags);
    hash = hash_integer(hash_integer(hash, (int64_t)query->workspace_limit), (int64_t)query->packed_id);
    return hash_text(hash_integer(hash, query->mode), query->pinned);
}

static struct signature signature_of(const struct context *context, const struct query *queries,
                                     size_t count) {
    const struct device_key device = device_key_of(context);
    uint64_t hash =
        hash_text(hash_text(hash_text(HASH_START, device.backend), device.model), device.architecture);
    hash = hash_integer(hash_text(hash, convoy_version()), device.units);
    for (size_t i = 0; i < count; i++) hash = hash_query(hash, &queries[i]);
    return (struct signature){hash, count};
}

static bool is_same(const struct signature *a, const struct signature *b) {
    return a->hash == b->hash && a->count == b->count;
}

static struct subgroup subgroup_of(const struct signature *signatures, int ranks, int own) {
    struct subgroup subgroup = {.members = 1};
    for (int rank = 0; rank < ranks; rank++) {
        int leader = 0;
        while (!is_same(&signatures[leader], &signatures[rank])) leader++;
        const bool is_member = is_same(&signatures[rank], &signatures[own]);
        if (leader == rank && is_member) subgroup.first = subgroup.total;
        if (leader == rank) subgroup.total += signatures[rank].count;
        subgroup.place += is_member && rank < own;
        subgroup.members += is_member && rank != own;
    }
    return subgroup;
}

static convoy_status find_subgroup(struct ranks *ranks, const char *name, struct signature own,
                                   struct subgroup *subgroup) {
    struct signature *signatures = memory_allocate((size_t)ranks->count, sizeof *signatures);
    if (!signatures) return ranks_forfeit(ranks, name, CONVOY_OUT_OF_MEMORY);
    signatures[ranks->rank] = own;
    const convoy_status status =
        ranks_exchange(ranks, name, OPERATION_SUM, signatures, WORDS(signatures, (size_t)ranks->count));
    if (status == CONVOY_OK) *subgroup = subgroup_of(signatures, ranks->count, ranks->rank);
    memory_free(signatures);
    return status;
}

static size_t first_like(const struct query *queries, size_t index) {
    size_t first = 0;
    while (!query_equal(&queries[first], &queries[index])) first++;
    return first;
}

/* Deals the distinct queries round. A failure leaves no winner, so each rank then meets it for itself. */
static void search_share(const struct finder *finder, const struct query *queries, size_t count,
                         const struct subgroup *subgroup, struct choice **choices,
                         struct ranked_candidate *winners) {
    for (size_t i = 0, dealt = 0; i < count; i++)
        if (first_like(queries, i) == i && dealt++ % subgroup->members == subgroup->place &&
            finder_choose(finder, &queries[i], &choices[i]) == CONVOY_OK)
            winners[i] = choices[i]->ranking[0];
}

static convoy_status take_winner(const struct finder *finder, const struct query *query,
                                 const struct ranked_candidate *winner, struct choice **choice) {
    if (winner->solver[0]) {
        if (finder_adopt(finder, query, winner, choice) == CONVOY_OK) return CONVOY_OK;
        log_message(&finder->context->log, CONVOY_LOG_WARNING, "planning apart from the other ranks: %s",
                    error_text());
    }
    return finder_choose(finder, query, choice);
}

convoy_status ranks_choose(struct ranks *ranks, const char *name, const struct finder *finder,
                           const struct query *queries, size_t count, struct choice **choices) {
    struct subgroup subgroup = {.members = 1};
    convoy_status status =
        find_subgroup(ranks, name, signature_of(finder->context, queries, count), &subgroup);
    if (status != CONVOY_OK) return status;
    struct ranked_candidate *table = memory_allocate(subgroup.total, sizeof *table);
    if (!table) return ranks_forfeit(ranks, name, CONVOY_OUT_OF_MEMORY);
    struct ranked_candidate *winners = table + subgroup.first;
    search_share(finder, queries, count, &subgroup, choices, winners);
    status = ranks_exchange(ranks, name, OPERATION_SUM, table, WORDS(table, subgroup.total));
    for (size_t i = 0; i < count && status == CONVOY_OK; i++) {
        const size_t first = first_like(queries, i);
        if (first < i) choices[i] = choice_retain(choices[first]);
        if (!choices[i]) status = take_winner(finder, &queries[i], &winners[i], &choices[i]);
    }
    memory_free(table);
    return status;
}

#include "find/finder.h"

#include "find/candidates.h"
#include "find/mode.h"

convoy_status finder_open(const struct context *context, const convoy_context_options *options,
                          struct finder *finder) {
    *finder = (struct finder){.context = context};
    const convoy_status status = mode_choose(options->find_mode, &finder->mode);
    return status == CONVOY_OK ? filter_open(options->solvers, &finder->filter) : status;
}

void finder_close(struct finder *finder) { filter_close(&finder->filter); }

convoy_status finder_choose(const struct finder *finder, const struct query *query, struct choice **choice) {
    struct candidates candidates;
    convoy_status status = candidates_open(&candidates, finder->context, &finder->filter, query);
    if (status == CONVOY_OK) status = candidates_list(&candidates, policy_of(query).miss_flags);
    while (status == CONVOY_OK && candidates.count > 0 && !candidates_load(&candidates, 0)) continue;
    if (status == CONVOY_OK)
        status = candidates.count > 0 ? choice_create(&candidates, choice) : candidates_fail(&candidates);
    candidates_close(&candidates);
    return status;
}

/* A record's `offered` is a list of three kinds of item:
 *
 *     phases(cpu.gemm)@1/2       a tree that the search could choose, with its revisions
 *     cpu.gemm:late-packing      a configuration that one of their solvers had for this search
 *     instructions:avx2+vnni     what the processor had
 *
 * That covers every way in which a candidate can be missing from a search: a filter, a pin, a compiler that
 * was not yet installed, or a version of the library that lacked it. An offer that has no item for a name
 * before a colon says nothing about it, and so rules nothing out. */
#include "find/records/scope.h"

#include "base/memory.h"
#include "find/records/chains.h"

#define INSTRUCTIONS "instructions"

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

static struct limits limits_of(const struct candidates *candidates) {
    const struct flags *flags = &candidates->context.flags;
    return (struct limits){.workspace = (int64_t)candidates->query->workspace_limit,
                           .packed_id = candidates->query->packed_id,
                           .skip_slow_narrow_solvers = flags->skip_slow_narrow_solvers,
                           .dynamic_solvers_only = flags->dynamic_solvers_only,
                           .allow_winograd = flags->allow_winograd,
                           .allow_tf32 = flags->allow_tf32};
}

/* With a null value, whether there is any item of that name. Every hit comes here, and snprintf is slow. */
static bool has_item(const char *offer, const char *name, const char *mark, const char *value) {
    char item[2 * RECIPE_TEXT_CAPACITY + sizeof " @ "] = " ";
    char *end = stpcpy(stpcpy(item + 1, name), mark);
    if (value) (void)stpcpy(stpcpy(end, value), " ");
    return strstr(offer, item) != NULL;
}

static bool allows(const char *offer, const char *name, const char *value) {
    return has_item(offer, name, ":", value) || !has_item(offer, name, ":", NULL);
}

/* The offer is null once memory has run out. */
static void add_item(char **offer, const char *name, const char *mark, const char *value) {
    if (!*offer || has_item(*offer, name, mark, value)) return;
    char *longer = memory_format("%s%s%s%s ", *offer, name, mark, value);
    memory_free(*offer);
    *offer = longer;
}

/* One that declined this problem counts too, since it may take a neighbour that borrows the record. */
static void add_configurations(char **offer, const struct step *step, bool for_tuning) {
    for (const struct configuration *each = step->solver->configurations; each->name; each++)
        if (for_tuning || !each->tuning_only || each == step->configuration)
            add_item(offer, step->solver->name, ":", each->name);
}

convoy_status scope_record(const struct candidates *candidates, enum effort effort, struct record *record) {
    const struct context *context = &candidates->context;
    char *offer = memory_format(" ");
    for (const struct candidate *each = candidates->all; each; each = each->next) {
        if (!each->is_listed) continue;
        add_item(&offer, each->text.solver, "@", each->text.revision);
        for (int i = 0; i < each->recipe.count; i++)
            add_configurations(&offer, &each->recipe.steps[i], candidates->for_tuning);
    }
    if (context->device.backend == BACKEND_CPU)
        add_item(&offer, INSTRUCTIONS, ":", context->cpu.instructions);
    *record = (struct record){.effort = effort, .limits = limits_of(candidates), .offered = offer};
    return offer ? CONVOY_OK : CONVOY_OUT_OF_MEMORY;
}

bool record_has_instructions(const struct record *record, const struct context *context) {
    return context->device.backend != BACKEND_CPU ||
           allows(record->offered, INSTRUCTIONS, context->cpu.instructions);
}

static bool is_as_free(const struct limits *stored, struct limits wanted) {
    return stored->workspace >= wanted.workspace &&
           (stored->packed_id == 0 || stored->packed_id == wanted.packed_id) &&
           stored->skip_slow_narrow_solvers <= wanted.skip_slow_narrow_solvers &&
           stored->dynamic_solvers_only <= wanted.dynamic_solvers_only &&
           stored->allow_winograd >= wanted.allow_winograd && stored->allow_tf32 >= wanted.allow_tf32;
}

static bool was_offered(const char *offer, const struct candidate *candidate) {
    const struct recipe *recipe = &candidate->recipe;
    for (const struct step *step = recipe->steps; step < recipe->steps + recipe->count; step++)
        if (!allows(offer, step->solver->name, step->configuration->name)) return false;
    return has_item(offer, candidate->text.solver, "@", candidate->text.revision);
}

bool record_covers(const struct record *record, const struct candidates *candidates) {
    for (struct candidate *each = first_listed(candidates->all); each; each = first_listed(each->next))
        if (!was_offered(record->offered, each)) return false;
    return is_as_free(&record->limits, limits_of(candidates)) &&
           record_has_instructions(record, &candidates->context) && !record_is_stale(record);
}

bool record_is_stale(const struct record *record) {
    struct recipe recipe;
    for (size_t i = 0; i < record->row_count; i++)
        if (!recipe_from_text(&record->rows[i].text, &recipe) &&
            chaining_of(&record->rows[i].text) == CHAININGS)
            return true;
    return false;
}

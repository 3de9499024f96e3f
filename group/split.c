/* Planning a split batch. */
#include "group/split.h"

#include <stdio.h>

#include "base/arithmetic.h"
#include "find/finder.h"
#include "problem/view.h"

static convoy_status check_density(const struct problem *problem,
                                   const struct footprint footprints[OPERANDS]) {
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++) {
        const enum operand operand = tensor == problem_result(problem) ? OPERAND_OUT : (enum operand)tensor;
        if (!footprint_is_empty(&footprints[operand]) && problem_layout(problem, tensor) == CONVOY_STRIDED)
            return FAIL(CONVOY_UNSUPPORTED, "a group needs tensors that are channels-first or channels-last");
    }
    return CONVOY_OK;
}

/* ---- The sums ---- */

/* NCCL chooses its order by the machine's topology, and needs a term from every member. */
static convoy_status open_sums(struct split *split, bool is_deterministic) {
    const struct problem *problem = &split->problem;
    const bool may_link = !is_deterministic && split->share_count == split->group->count;
    convoy_status status = may_link ? group_link(split->group) : CONVOY_OK;
    struct sum_shape shape = {.term_type = problem_sum_type(problem), .terms = split->share_count};
    shape.by_nccl = may_link && split->group->communicators[0].handle;
    for (int operand = OPERAND_OUT; operand < OPERANDS && split->bytes[operand] > 0 && status == CONVOY_OK;
         operand++) {
        shape.type = operand == OPERAND_OUT ? problem->types[TENSOR_W] : problem->bias_type;
        shape.elements = split->bytes[operand] / (int64_t)dtype_size(shape.type);
        shape.has_residual = operand == OPERAND_OUT && problem->has_residual;
        status = sum_open(&split->sums[split->sum_count++], split->group, shape);
    }
    return status;
}

size_t split_scratch_offset(const struct split *split, int member, int sum) {
    size_t offset = 0;
    for (int i = 0; i < sum; i++) offset += sum_scratch_size(&split->sums[i], member);
    return offset;
}

/* ---- The shares ---- */

static struct problem problem_of_share(const struct split *split, struct range images) {
    struct problem problem = split->problem;
    problem.batch = range_count(images);
    if (split->sum_count > 0) {
        problem.types[TENSOR_W] = problem_sum_type(&problem);
        if (problem.bias != BIAS_NONE) problem.bias_type = problem_sum_type(&problem);
        problem.has_residual = false;
    }
    problem_normalize(&problem);
    return problem;
}

static bool is_same_model(const struct context *a, const struct context *b) {
    return a->device.backend == b->device.backend && strcmp(a->gpu.model, b->gpu.model) == 0 &&
           strcmp(a->gpu.architecture, b->gpu.architecture) == 0 &&
           a->gpu.compute_units == b->gpu.compute_units;
}

/* Takes another device's recipe, whatever the find mode and whether or not there is a find-db. If this
 * context's own settings rule that out, it chooses without timing anything. */
static convoy_status follow(const struct finder *finder, struct query query, const struct choice *leaders,
                            struct choice **choice) {
    const convoy_status status = finder_adopt(finder, &query, leaders->ranking, choice);
    if (status != CONVOY_UNSUPPORTED) return status;
    query.mode = CONVOY_FIND_FAST;
    return finder_choose(finder, &query, choice);
}

static convoy_status open_share(struct split *split, int member, struct query query) {
    convoy_group *group = split->group;
    const struct member *own = &group->members[member];
    struct share *share = &split->shares[member];
    share->images = group_share(group, member, split->problem.batch);
    query.problem = problem_of_share(split, share->images);

    int leader = 0;
    while (leader < member && !is_same_model(group->members[leader].context, own->context)) leader++;
    convoy_status status = leader == member
                               ? finder_choose(own->finder, &query, &share->choice)
                               : follow(own->finder, query, split->shares[leader].choice, &share->choice);
    if (status != CONVOY_OK) return status;

    const struct plan *plan = share->choice->plan;
    status = group_reserve(group, member,
                           split_scratch_offset(split, member, split->sum_count) + plan_workspace_size(plan));
    if (status != CONVOY_OK || !query.problem.constant_filter) return status;
    return group_allocate(group, member, plan->packed_size ? plan->packed_size : 1, &share->packed);
}

convoy_status split_open(struct split *split, convoy_group *group, const struct query *queries,
                         const struct footprint footprints[OPERANDS], enum convoy_pass callers_pass) {
    const struct problem *problem = &queries[0].problem;
    *split = (struct split){.group = group, .problem = *problem};
    (void)snprintf(split->operation, sizeof split->operation, "the %s pass",
                   name_of(pass_names, (int)callers_pass));
    convoy_status status = check_density(problem, footprints);
    if (status != CONVOY_OK || is_idle(problem)) return status;
    for (enum operand operand = 0; operand < OPERANDS; operand++)
        split->bytes[operand] = footprints[operand].end;
    split->share_count = (int)clamp64(problem->batch, 1, group->count);
    if (problem->pass == CONVOY_BACKWARD_FILTER && split->share_count > 1)
        status = open_sums(split, queries[0].flags.deterministic);
    for (int member = 0; member < split->share_count && status == CONVOY_OK; member++)
        status = open_share(split, member, queries[member]);
    return status;
}

void split_close(struct split *split) {
    for (int member = 0; member < split->share_count; member++) {
        group_release(split->group, member, split->shares[member].packed);
        choice_release(split->shares[member].choice);
    }
    for (int i = 0; i < split->sum_count; i++) sum_close(&split->sums[i]);
}

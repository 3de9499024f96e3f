#include "group/sum.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "solvers/gpu/engine/reduction.h"

struct adder {
    struct kernels kernels;
    struct reduction reduction;

    /* Of the run that is under way. */
    struct sum_operands operands;
    void *term;
};

static int64_t term_bytes(const struct sum_shape *shape) {
    return shape->elements * (int64_t)dtype_size(shape->term_type);
}

/* NCCL's total is then the result as it stands. */
static bool is_in_place(const struct sum_shape *shape) {
    return shape->by_nccl && shape->type == shape->term_type && !shape->has_residual;
}

/* How many terms, or totals, lie in a member's scratch for its own kernel to add and round. */
static int parts_on(const struct sum *sum, int member) {
    if (!sum_ends_on(sum, member) || is_in_place(&sum->shape)) return 0;
    return sum->shape.by_nccl ? 1 : sum->shape.terms;
}

bool sum_ends_on(const struct sum *sum, int member) { return sum->shape.by_nccl || member == 0; }

size_t sum_scratch_size(const struct sum *sum, int member) {
    return (size_t)round_up(parts_on(sum, member) * term_bytes(&sum->shape), GPU_ALIGNMENT);
}

static convoy_status load_adder(struct sum *sum, int member) {
    const struct context *context = sum->group->members[member].context;
    if (parts_on(sum, member) == 0 || !context->gpu.session) return CONVOY_OK;
    if (sum->shape.elements > MAX_COUNT)
        return FAIL(CONVOY_UNSUPPORTED, "a GPU cannot add gradients of over 2^30 elements");
    struct adder *adder = &sum->adders[member];
    const struct view line = {{1, 1, 1, 1, 1, sum->shape.elements}, {[VIEW_RANK - 1] = 1}};
    adder->reduction =
        reduction_plan(&adder->kernels, &context->gpu, &line, sum->shape.term_type, parts_on(sum, member));
    return kernels_load(&adder->kernels, context);
}

convoy_status sum_open(struct sum *sum, convoy_group *group, struct sum_shape shape) {
    *sum = (struct sum){group, shape, .adders = memory_allocate((size_t)shape.terms, sizeof *sum->adders)};
    if (!sum->adders) return CONVOY_OUT_OF_MEMORY;
    buffer_open(&sum->others, group, "the terms of a gradient", (shape.terms - 1) * term_bytes(&shape));
    convoy_status status = CONVOY_OK;
    for (int member = 0; member < shape.terms && status == CONVOY_OK; member++)
        status = load_adder(sum, member);
    return status;
}

void sum_close(struct sum *sum) {
    buffer_close(&sum->others);
    memory_free(sum->adders);
}

convoy_status sum_prepare(struct sum *sum, int member, struct sum_operands operands, void **term) {
    struct adder *adder = &sum->adders[member];
    adder->operands = operands;
    adder->term = is_in_place(&sum->shape) ? operands.out : operands.scratch;
    const struct range own = range_part(sum->others.bytes, term_bytes(&sum->shape), member - 1);
    const convoy_status status =
        sum_ends_on(sum, member) ? CONVOY_OK : buffer_write(&sum->others, member, own, &adder->term);
    *term = adder->term;
    return status;
}

/* ---- Finishing ---- */

static convoy_status reduce_by_nccl(const struct sum *sum) {
    convoy_group *group = sum->group;
    void *streams[MAX_MEMBERS], *terms[MAX_MEMBERS];
    for (int member = 0; member < group->count; member++) {
        streams[member] = group->members[member].stream;
        terms[member] = sum->adders[member].term;
    }
    group->traffic.nccl_sums++;
    return communicators_sum(group->communicators, streams, terms, group->count, (size_t)sum->shape.elements,
                             sum->shape.term_type);
}

static convoy_status gather_on_first(struct sum *sum) {
    const struct reading all = {0, {0, sum->others.bytes}, sum->others.newest + 1, "a sum"};
    convoy_status status = CONVOY_OK;
    for (int member = 1; member < sum->shape.terms && status == CONVOY_OK; member++)
        status = buffer_commit(&sum->others, sum->adders[member].term, all.version);
    if (status != CONVOY_OK) return status;
    return buffer_read_into(&sum->others, all, sum->adders[0].operands.scratch + term_bytes(&sum->shape));
}

static void add_on_host(const struct sum_shape *shape, const struct sum_operands *operands) {
    for (int64_t i = 0; i < shape->elements; i++) {
        double total = operands->residual ? element_load(shape->type, operands->residual, i) : 0;
        for (int term = 0; term < shape->terms; term++)
            total += element_load(shape->term_type, operands->scratch, term * shape->elements + i);
        element_store(shape->type, operands->out, i, total);
    }
}

static convoy_status add_and_round(const struct sum *sum, int member) {
    const struct adder *adder = &sum->adders[member];
    const struct sum_operands *operands = &adder->operands;
    const struct gpu_epilogue result = {operands->out, .residual = operands->residual,
                                        .type = (int)sum->shape.type};
    struct gpu_stream stream = group_stream(sum->group, member);
    if (stream.session)
        reduction_run(&adder->reduction, &stream, operands->scratch, result);
    else
        add_on_host(&sum->shape, operands);
    return gpu_stream_close(&stream);
}

convoy_status sum_finish(struct sum *sum) {
    convoy_status status = sum->shape.by_nccl ? reduce_by_nccl(sum) : gather_on_first(sum);
    for (int member = 0; member < sum->shape.terms && status == CONVOY_OK; member++)
        if (parts_on(sum, member) > 0) status = add_and_round(sum, member);
    return status;
}

/* Running a split batch. Each step is queued for all members before the next, so that no device waits for
 * another's convolution just to copy an input from it, and a missing input leaves the results untouched. */
#include "group/split.h"

/* One member's memory for a run. */
struct pointers {
    const void *inputs[OPERAND_OUT];
    void *results[RESULTS]; /* in their buffers */
    void *targets[RESULTS]; /* which its plan writes: the results, or its terms of them */
};

struct run {
    struct split *split;
    const struct split_operands *operands;
    struct pointers members[MAX_MEMBERS];
};

/* The bytes of an operand's buffer that a member reads or writes. */
static struct range range_of(const struct split *split, int member, enum operand operand) {
    const int64_t bytes = split->bytes[operand];
    const bool has_images = operand == OPERAND_X || operand == OPERAND_Y ||
                            (operand >= OPERAND_RESIDUAL && split->problem.pass != CONVOY_BACKWARD_FILTER);
    if (has_images && bytes > 0) {
        const struct range images = split->shares[member].images;
        const int64_t image_bytes = bytes / split->problem.batch;
        return (struct range){images.begin * image_bytes, images.end * image_bytes};
    }
    const bool is_elsewhere =
        operand >= OPERAND_RESIDUAL && split->sum_count > 0 && !sum_ends_on(&split->sums[0], member);
    return (struct range){0, is_elsewhere ? 0 : bytes};
}

static bool has_packed(const struct share *share, const convoy_buffer *w) {
    return share->packed && share->packed_serial == w->serial && share->packed_version == w->newest;
}

static convoy_status read_inputs(struct run *run, int member) {
    const struct split *split = run->split;
    convoy_status status = CONVOY_OK;
    for (enum operand operand = 0; operand < OPERAND_OUT && status == CONVOY_OK; operand++) {
        convoy_buffer *buffer = run->operands->buffers[operand];
        const struct reading reading = {member, range_of(split, member, operand), CONVOY_LATEST,
                                        split->operation};
        if (range_count(reading.range) == 0 ||
            (operand == OPERAND_W && has_packed(&split->shares[member], buffer)))
            continue;
        status = buffer_read(buffer, reading, &run->members[member].inputs[operand]);
    }
    return status;
}

static char *scratch_of(const struct split *split, int member, int sum) {
    char *scratch = split->group->members[member].scratch;
    return scratch ? scratch + split_scratch_offset(split, member, sum) : NULL;
}

static convoy_status open_results(struct run *run, int member) {
    struct split *split = run->split;
    struct pointers *own = &run->members[member];
    convoy_status status = CONVOY_OK;
    for (int i = 0; i < RESULTS && split->bytes[OPERAND_OUT + i] > 0 && status == CONVOY_OK; i++) {
        const enum operand operand = OPERAND_OUT + i;
        status = buffer_write(run->operands->buffers[operand], member, range_of(split, member, operand),
                              &own->results[i]);
        own->targets[i] = own->results[i];
        if (status != CONVOY_OK || i >= split->sum_count) continue;
        const struct sum_operands operands = {scratch_of(split, member, i), own->results[i],
                                              operand == OPERAND_OUT ? own->inputs[OPERAND_RESIDUAL] : NULL};
        status = sum_prepare(&split->sums[i], member, operands, &own->targets[i]);
    }
    return status;
}

static convoy_status convolve(struct run *run, int member) {
    struct split *split = run->split;
    struct share *share = &split->shares[member];
    const struct pointers *own = &run->members[member];
    const struct plan *plan = share->choice->plan;
    struct gpu_stream stream = group_stream(split->group, member);
    struct team team = context_team(split->group->members[member].context);
    if (stream.session) team.stream = &stream;
    const struct operands operands = {.x = own->inputs[OPERAND_X],
                                      .w = share->packed ? share->packed : own->inputs[OPERAND_W],
                                      .y = own->inputs[OPERAND_Y],
                                      .scale = own->inputs[OPERAND_SCALE],
                                      .bias = own->inputs[OPERAND_BIAS],
                                      .residual =
                                          plan->problem.has_residual ? own->inputs[OPERAND_RESIDUAL] : NULL,
                                      .w_zero = own->inputs[OPERAND_W_ZERO],
                                      .source_zero = run->operands->source_zero,
                                      .result_zero = run->operands->result_zero,
                                      .out = own->targets[0],
                                      .bias_gradient = own->targets[OPERAND_BIAS_GRADIENT - OPERAND_OUT],
                                      .workspace = scratch_of(split, member, split->sum_count),
                                      .team = team};
    if (share->packed && own->inputs[OPERAND_W]) {
        const convoy_buffer *w = run->operands->buffers[OPERAND_W];
        plan->functions->pack(plan, own->inputs[OPERAND_W], share->packed, &team);
        share->packed_serial = stream.status == CONVOY_OK ? w->serial : 0;
        share->packed_version = w->newest;
    }
    plan_run(plan, &operands);
    return gpu_stream_close(&stream);
}

static convoy_status commit_result(const struct run *run, int result) {
    convoy_buffer *buffer = run->operands->buffers[OPERAND_OUT + result];
    const uint64_t version = buffer->newest + 1;
    convoy_status status = CONVOY_OK;
    for (int member = 0; member < run->split->share_count && status == CONVOY_OK; member++)
        status = buffer_commit(buffer, run->members[member].results[result], version);
    return status;
}

convoy_status split_run(struct split *split, const struct split_operands *operands) {
    struct run run = {.split = split, .operands = operands};
    const int shares = split->share_count;
    convoy_status status = CONVOY_OK;
    for (int member = 0; member < shares && status == CONVOY_OK; member++) status = read_inputs(&run, member);
    for (int member = 0; member < shares && status == CONVOY_OK; member++)
        status = open_results(&run, member);
    /* The CPU's share is done on this thread, so the GPUs get theirs first. */
    for (int member = 0; member < shares && status == CONVOY_OK; member++)
        if (group_place(split->group, member) != CONVOY_HOST) status = convolve(&run, member);
    for (int member = 0; member < shares && status == CONVOY_OK; member++)
        if (group_place(split->group, member) == CONVOY_HOST) status = convolve(&run, member);
    for (int i = 0; i < split->sum_count && status == CONVOY_OK; i++) status = sum_finish(&split->sums[i]);
    for (int i = 0; i < RESULTS && split->bytes[OPERAND_OUT + i] > 0 && status == CONVOY_OK; i++)
        status = commit_result(&run, i);
    return status;
}

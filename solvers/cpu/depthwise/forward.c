/* Depthwise convolution: one channel in each group. */
#include "solvers/cpu/depthwise/boxes.h"

static void run_row(const struct work *work, struct depthwise_row *row, ptrdiff_t y_offset, int64_t channel) {
    const struct problem *problem = &work->plan->problem;
    row->factors = (const float *)work->operands->w + channel * problem_taps(problem);
    row_aim(row, problem, work->operands, y_offset, channel);
    struct requantize results;
    if (dtype_is_byte(problem->types[TENSOR_Y])) {
        results = cpu_requantize(problem, work->operands, channel);
        row->requantize = &results;
    }
    row->x_zero = work->operands->source_zero;
    work->plan->microkernels->depthwise(row);
    row->requantize = NULL;
}

static void run_box(const struct work *work, int64_t item) {
    const int64_t blocks = ((const struct boxes *)work->plan)->channel_blocks;
    boxes_walk(work, item / blocks, item % blocks, run_row);
}

static void run(const struct plan *plan, const struct operands *operands) {
    cpu_run(plan, operands, run_box, NULL);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = boxes_unsuited(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    if (problem->axes[WIDTH].stride > 2) return "needs a stride of 1 or 2 along the width";
    if (problem->axes[WIDTH].dilation != 1) return "needs no dilation along the width";
    return NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = lane_filter_pack, .run = run};
    const convoy_status status = boxes_start(request, sizeof(struct boxes), &functions, result);
    if (status != CONVOY_OK) return status;
    const struct boxes *boxes = (const struct boxes *)*result;
    lane_filter_describe(request->context, *result);
    cpu_reserve_scratch(*result, request->context, cpu_bias_size(request->problem), boxes->stage_size,
                        boxes->places * boxes->channel_blocks);
    cpu_estimate(*result, request->context, boxes->cycles);
    return CONVOY_OK;
}

const struct solver cpu_depthwise_solver = {
    .name = "cpu.depthwise",
    .summary = "one channel in each group, several outputs for each load",
    .revision = 1,
    .error_bound = DIRECT_BOUND(LONGEST_CHAIN),
    .configurations = depthwise_configurations,
    .applicable = applicable,
    .plan = make_plan,
};

/* Depthwise convolution: one channel in each group. */
#include "solvers/cpu/depthwise/boxes.h"
#include "solvers/cpu/engine/common.h"
#include "solvers/cpu/engine/lane_filter.h"

struct depthwise_plan {
    struct plan base;
    struct boxes boxes;
};

struct job {
    const struct depthwise_plan *plan;
    const struct operands *operands;
};

static void run_row(const void *data, struct depthwise_row *row, ptrdiff_t y_offset, int64_t channel) {
    const struct job *job = data;
    const struct problem *problem = &job->plan->base.problem;
    row->factors = (const float *)job->operands->w + channel * problem_taps(problem);
    row_aim(row, problem, job->operands, y_offset, channel);
    struct requantize results;
    if (dtype_is_byte(problem->types[TENSOR_Y])) {
        results = cpu_requantize(problem, job->operands, channel);
        row->requantize = &results;
    }
    row->x_zero = job->operands->source_zero;
    job->plan->boxes.kernels->depthwise(row);
    row->requantize = NULL;
}

static void run_box(const void *data, int64_t item, int worker) {
    const struct job *job = data;
    const struct boxes *boxes = &job->plan->boxes;
    const struct box box = {item / boxes->channel_blocks, item % boxes->channel_blocks, job->operands->x,
                            job->operands->out,
                            cpu_scratch(job->operands, boxes->stage_size, worker) +
                                cpu_bias_size(&job->plan->base.problem) / sizeof(float)};
    box_walk(boxes, &job->plan->base.problem, box, run_row, job);
}

static void run(const struct plan *base, const struct operands *operands) {
    const struct depthwise_plan *plan = (const struct depthwise_plan *)base;
    const struct operands widened = cpu_widen_bias(plan->boxes.kernels, &base->problem, operands, 0);
    team_run(&operands->team, plan->boxes.places * plan->boxes.channel_blocks, run_box,
             &(struct job){plan, &widened});
}

static void pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    (void)team;
    lane_filter_pack(((const struct depthwise_plan *)plan)->boxes.kernels, &plan->problem, w, packed);
}

static const char *applicable(const struct context *context, const struct problem *problem) {
    const char *reason = boxes_unsuited(context, problem, CONVOY_FORWARD);
    if (reason) return reason;
    if (problem->axes[WIDTH].stride > 2) return "needs a stride of 1 or 2 along the width";
    if (problem->axes[WIDTH].dilation != 1) return "needs no dilation along the width";
    return NULL;
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions functions = {.pack = pack, .run = run};
    if (boxes_declined(request)) return decline(request, boxes_declined(request));
    struct depthwise_plan *plan = plan_create(sizeof *plan, &functions, request->problem);
    if (!plan) return CONVOY_OUT_OF_MEMORY;
    plan->boxes = boxes_of(request);
    lane_filter_describe(request->context, &plan->base);
    const struct cost cost = {plan->boxes.cycles, cpu_tensor_bytes(request->problem),
                              plan->boxes.places * plan->boxes.channel_blocks};
    cpu_reserve_scratch(&plan->base, request->context, cpu_bias_size(request->problem),
                        plan->boxes.stage_size, cost.items);
    plan->base.run_seconds = cpu_seconds(request->context, cost);
    *result = &plan->base;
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

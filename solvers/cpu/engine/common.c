#include "solvers/cpu/engine/common.h"

#include "base/memory.h"
#include "problem/activation.h"

bool cpu_computes_in_place(const struct problem *problem) {
    return problem->types[TENSOR_X] == CONVOY_F32 && problem->types[TENSOR_Y] == CONVOY_F32 &&
           (problem->bias_type == CONVOY_F32 || problem->pass == CONVOY_BACKWARD_FILTER);
}

const char *cpu_needs_more(const struct problem *problem) {
    if (problem->types[TENSOR_W] != CONVOY_F32) return "needs the filter in f32";
    const bool is_simple = problem->activation == CONVOY_IDENTITY || problem->activation == CONVOY_RELU;
    return is_simple && !problem->has_scale && !problem->has_residual ? NULL : "fuses only a bias and ReLU";
}

const char *cpu_unsuited_pass(const struct context *context, const struct problem *problem,
                              enum convoy_pass pass) {
    static const char *const other_pass[] = {
        [CONVOY_FORWARD] = "does only the forward pass of a plain layer",
        [CONVOY_BACKWARD_DATA] = "does only backward data",
        [CONVOY_BACKWARD_FILTER] = "does only the filter gradient",
    };
    if (context->device.backend != BACKEND_CPU) return "runs only on the CPU";
    if (problem->pass != pass) return other_pass[pass];
    return problem->batch == 0 ? "the batch is empty" : NULL;
}

const char *cpu_unsuited_floating(const struct context *context, const struct problem *problem,
                                  enum convoy_pass pass) {
    const char *reason = cpu_unsuited_pass(context, problem, pass);
    if (reason) return reason;
    return dtype_is_integer(problem->types[TENSOR_X]) ? "needs x and y in floating types" : NULL;
}

const char *cpu_unsuited(const struct context *context, const struct problem *problem,
                         enum convoy_pass pass) {
    const char *reason = cpu_unsuited_floating(context, problem, pass);
    if (reason) return reason;
    return cpu_computes_in_place(problem) ? NULL : "needs x, y and the bias in f32";
}

const char *cpu_unsuited_channels_last(const struct context *context, const struct problem *problem,
                                       enum convoy_pass pass) {
    const char *reason = cpu_unsuited(context, problem, pass);
    if (reason) return reason;
    return problem->x.channel == 1 && problem->y.channel == 1 ? NULL : "needs channels-last x and y";
}

size_t cpu_bias_size(const struct problem *problem) {
    const bool is_narrow = problem->bias_type == CONVOY_F16 || problem->bias_type == CONVOY_BF16;
    const bool is_read = problem->bias != BIAS_NONE && problem->pass != CONVOY_BACKWARD_FILTER;
    return is_narrow && is_read ? cpu_scratch_size(problem_epilogue_channels(problem)) : 0;
}

double cpu_finished(const struct problem *problem, const struct operands *operands, int64_t channel,
                    int64_t offset, double sum) {
    const enum convoy_dtype type = problem->types[problem_result(problem)];
    const bool has_bias = problem->bias != BIAS_NONE && problem->pass != CONVOY_BACKWARD_FILTER;
    const double bias = has_bias ? element_load(problem->bias_type, operands->bias, channel) : 0;
    if (problem_is_integer(problem))
        sum = wrapped_to_i32(problem->bias_type == CONVOY_I32 ? sum + bias : sum);
    if (problem->has_scale) sum *= element_load(problem_sum_type(problem), operands->scale, channel);
    if (has_bias && problem->bias_type != CONVOY_I32) sum += bias;
    if (problem->has_residual) sum += element_load(type, operands->residual, offset) - operands->result_zero;
    if (problem_stays_integer(problem)) sum = wrapped_to_i32(sum);
    const double value = activation_apply(problem->activation, problem->leaky_slope, sum);
    return dtype_is_byte(type) ? rint(value) + operands->result_zero : value;
}

bool cpu_requantizes_plainly(const struct problem *problem) {
    const struct requantize results = {.out_type = problem->types[problem_result(problem)],
                                       .epilogue.activation = problem->activation};
    return requantize_is_plain(&results) && !problem->has_residual && !problem->has_w_zero;
}

bool cpu_f32_is_exact(const struct problem *problem) {
    const int64_t inputs = problem->pass == CONVOY_FORWARD ? problem->in_channels : problem->out_channels;
    const int64_t largest_product =
        UINT8_MAX * (problem->types[TENSOR_W] == CONVOY_I8 ? -INT8_MIN : UINT8_MAX);
    return problem_taps(problem) * inputs <= (1 << 24) / largest_product;
}

int64_t cpu_workers(const struct context *context, int64_t items) {
    return min64(context_planning_threads(context), items);
}

size_t cpu_scratch_size(int64_t floats) { return cpu_array_size(floats, sizeof(float)); }

size_t cpu_array_size(int64_t count, size_t each) {
    return (size_t)round_up(min64(saturating_multiply(count, (int64_t)each), INT64_MAX / 4), CACHE_LINE);
}

void cpu_reserve_scratch(struct plan *plan, const struct context *context, size_t shared, size_t each,
                         int64_t items) {
    plan->items = items;
    plan->shared_size = shared;
    plan->worker_size = each;
    plan->scratch_size =
        shared +
        (size_t)min64(saturating_multiply((int64_t)each, cpu_workers(context, items)), INT64_MAX / 4);
}

void cpu_estimate(struct plan *plan, const struct context *context, double cycles) {
    plan->run_seconds =
        cpu_seconds(context, (struct cost){cycles, cpu_tensor_bytes(&plan->problem), plan->items});
}

struct job {
    struct work work; /* of the first worker */
    void (*do_item)(const struct work *work, int64_t item);
};

static void do_item_of_job(const void *data, int64_t item, int worker) {
    const struct job *job = data;
    struct work work = job->work;
    work.scratch += work.plan->worker_size * (size_t)worker;
    job->do_item(&work, item);
}

void cpu_run(const struct plan *plan, const struct operands *operands,
             void (*do_item)(const struct work *work, int64_t item), void *data) {
    static float none;
    const struct problem *problem = &plan->problem;
    struct operands widened = *operands;
    if (cpu_bias_size(problem) > 0) {
        plan->microkernels->copy(&(struct copy){operands->bias,
                                                operands->workspace,
                                                1,
                                                problem_epilogue_channels(problem),
                                                {0, 1},
                                                {0, 1},
                                                .from_type = problem->bias_type});
        widened.bias = operands->workspace;
    }
    char *scratch = operands->workspace ? (char *)operands->workspace + plan->shared_size : (char *)&none;
    team_run(&operands->team, plan->items, do_item_of_job,
             &(struct job){{plan, &widened, scratch, data}, do_item});
}

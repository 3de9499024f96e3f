#include "test/solvers/support/harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "problem/driver/write.h"
#include "solvers/cpu/engine/gemm.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/layers.h"
#include "test/support/accuracy.h"
#include "test/support/guarded.h"
#include "test/support/sandbox.h"

enum { MAX_ISAS = 4, MAX_SOLVERS = 48, MAX_CONFIGURATIONS = 32 };

extern const struct cpu_kernels cpu_kernels_emulated_avx512 __attribute__((weak));

static int coverage[MAX_ISAS][MAX_SOLVERS][MAX_CONFIGURATIONS];

struct tensor_memory {
    struct shape shape;
    struct guarded memory;
    enum convoy_dtype dtype;
    void *first; /* element 0 */
};

struct check {
    const convoy_problem *layer;
    struct conditions conditions;
    struct problem problem;
    struct context context;
    int isa;
    struct tensor_memory tensors[ROLES], scale, bias, residual, bias_gradient, w_zero;
    int32_t x_zero, y_zero;
    struct exact *exact;
    int64_t *offsets; /* of the result's elements */
    bool is_whole;    /* every input */
    int plans;
    struct recipe last; /* that was checked */
};

/* Every instruction set that this processor runs, and AVX-512 emulated if it lacks that or its dot products.
 */
static int list_kernels(const struct cpu_kernels *list[MAX_ISAS]) {
    static const char *const caps[MAX_ISAS] = {"portable", "neon", "avx2", "avx512"};
    int count = 0;
    struct cpu cpu;
    for (int i = 0; i < MAX_ISAS; i++) {
        assert_ok(cpu_detect(caps[i], &cpu));
        if (count == 0 || cpu.kernels != list[count - 1]) list[count++] = cpu.kernels;
    }
    if (!cpu_family(&cpu, FAMILY_bf16) && &cpu_kernels_emulated_avx512)
        list[count++] = &cpu_kernels_emulated_avx512;
    return count;
}

static int *coverage_of(int isa, const struct solver *solver, const struct configuration *configuration) {
    int row = 0;
    while (solver_table[row] != solver) row++;
    assert_true(row < MAX_SOLVERS && configuration - solver->configurations < MAX_CONFIGURATIONS);
    return &coverage[isa][row][configuration - solver->configurations];
}

/* A configuration that needs a dot product is named for its type. An offered family may suit few layers, so
 * families_test.c sees to it that each is reached. */
static bool can_run(const struct cpu_kernels *kernels, const struct solver *solver,
                    const struct configuration *configuration) {
    struct cpu cpu;
    cpu_use_kernels(&cpu, kernels);
    if (configuration->parameters[FAMILY_PARAMETER] >= FIRST_OFFERED_FAMILY) return false;
    if (strncmp(configuration->name, "bf16", 4) == 0) return cpu_family(&cpu, FAMILY_bf16) != NULL;
    if (strcmp(configuration->name, "u8") == 0) return cpu_family(&cpu, FAMILY_bytes) != NULL;
    return kernels != &cpu_kernels_emulated_avx512 || !(solver->traits & TRAIT_BUILT_PER_SHAPE);
}

int harness_coverage(const struct solver *solver, const struct configuration *configuration) {
    if (device_context()) return *coverage_of(0, solver, configuration);
    const struct cpu_kernels *kernels[MAX_ISAS];
    int fewest = INT32_MAX;
    for (int isa = list_kernels(kernels) - 1; isa >= 0; isa--)
        if (can_run(kernels[isa], solver, configuration))
            fewest = (int)min64(fewest, *coverage_of(isa, solver, configuration));
    return fewest;
}

struct context harness_context(void) {
    struct context context;
    assert_ok(context_open(&(convoy_context_options){.device = "cpu", .threads = 3}, &context));
    return context;
}

/* Bytes are often at an end of their range, where products are largest. */
static double draw_integer(struct check *check, enum convoy_dtype dtype) {
    uint64_t *seed = &check->conditions.seed;
    if (dtype == CONVOY_I32) return (double)draw(seed, -100000, 100000);
    if (check->conditions.data == DATA_HUGE) return dtype == CONVOY_I8 ? INT8_MIN : UINT8_MAX;
    const int64_t least = (int64_t)dtype_least(dtype);
    return (double)(least + clamp64(draw(seed, -20, 275), 0, UINT8_MAX));
}

static bool is_uneven(const struct check *check) { return check->conditions.family.of[0] != NULL; }

static double draw_value(struct check *check, enum convoy_dtype dtype) {
    struct conditions *conditions = &check->conditions;
    if (dtype_is_integer(dtype)) return draw_integer(check, dtype);
    if (conditions->data == DATA_SWEEP) return 0;
    if (conditions->data == DATA_SMALL_INTEGERS) return (double)draw(&conditions->seed, -3, 3);
    /* A family's epilogue has zeros, which hide no error, and keeps whole numbers whole. */
    if (is_uneven(check) && draw(&conditions->seed, 0, 1)) return 0;
    if (is_uneven(check)) return (double)draw(&conditions->seed, -3, 3);
    const double value = (double)draw(&conditions->seed, -1000000, 1000000) / 1e6;
    if (conditions->allows_tf32) return nearest_of_type(CONVOY_F16, value); /* which TF32 holds exactly */
    if (conditions->data != DATA_HUGE) return conditions->data == DATA_POSITIVE ? fabs(value) : value;
    const bool is_f16 = reference_dtype(check->layer, reference_result(check->layer)) == CONVOY_F16;
    return (is_f16 ? 200 : 1.6e19) * (1 + value / 16);
}

static void tensor_set(const struct tensor_memory *tensor, int64_t index, double value) {
    element_store(tensor->dtype, tensor->first, shape_offset(&tensor->shape, index), value);
}

/* What lies between the elements stays NaN. */
static struct tensor_memory tensor_create(struct check *check, struct shape shape, enum convoy_dtype dtype) {
    int64_t low = 0;
    int64_t high = 0;
    for (int i = 0; i < 5; i++)
        *(shape.stride[i] < 0 ? &low : &high) += (shape.extent[i] - 1) * shape.stride[i];
    const size_t size = shape_elements(&shape) ? (size_t)(high - low + 1) * dtype_size(dtype) : 0;
    struct tensor_memory tensor = {shape, guarded_create(size, draw(&check->conditions.seed, 0, 3) > 0),
                                   dtype, NULL};
    tensor.first = writable_element_at(dtype, tensor.memory.data, size ? -low : 0);
    for (int64_t i = 0; i < shape_elements(&shape); i++) tensor_set(&tensor, i, draw_value(check, dtype));
    return tensor;
}

/* The steps are finest around 0, where the activations bend. */
static void fill_with_sweep(const struct tensor_memory *tensor) {
    static const double landmarks[] = {NAN, INFINITY, -INFINITY, 0, -3, 3, 6, -6e4, 6e4};
    const int64_t steps = shape_elements(&tensor->shape) - (int64_t)COUNT_OF(landmarks);
    assert_true(steps > 100);
    for (int64_t i = 0; i < steps; i++)
        tensor_set(tensor, i, 100 * pow(2 * (double)i / (double)(steps - 1) - 1, 3));
    for (size_t i = 0; i < COUNT_OF(landmarks); i++) tensor_set(tensor, steps + (int64_t)i, landmarks[i]);
}

static void report(const struct check *check, const struct recipe *recipe) {
    const struct driver_line line = driver_write(check->layer, check->conditions.constant_filter, 1);
    const struct recipe_text text = recipe_to_text(recipe);
    const struct context *context = &check->context;
    print_error("%s in %s on %s:\n%s\n", text.solver, text.configuration,
                context->gpu.session ? context->gpu.architecture : context->cpu.kernels->name, line.text);
    const struct pattern *const *of = check->conditions.family.of;
    if (check->conditions.label)
        print_error("%s\n", check->conditions.label);
    else if (is_uneven(check))
        print_error("data=%s,%s\n", of[0]->name, of[1]->name);
}

static void compare(struct check *check, const struct recipe *recipe, const struct plan *plan,
                    const struct tensor_memory *results, const int64_t *offsets, const struct exact *exact) {
    const int64_t count = shape_elements(&results->shape);
    const bool is_integer = problem_is_integer(&check->problem);
    const bool transforms = (recipe_traits(recipe) & TRAIT_WINOGRAD) && !is_integer;
    struct accuracy accuracy = {.dtype = results->dtype,
                                .zero = check->y_zero,
                                .transforms = transforms,
                                .error_bound = plan->error_bound,
                                .is_noise = !is_uneven(check),
                                .may_cancel = check->conditions.may_cancel,
                                .sums_are_exact = is_integer && problem_stays_integer(&check->problem),
                                .is_whole = check->is_whole && check->layer->activation <= CONVOY_RELU6};
    for (int64_t i = 0; i < count; i++) accuracy.largest = fmax(accuracy.largest, exact[i].magnitude);
    for (int64_t i = 0; i < count; i++) {
        const double result = element_load(results->dtype, results->first, offsets ? offsets[i] : i);
        if (accuracy_add(&accuracy, result, exact[i])) continue;
        report(check, recipe);
        int64_t at[5];
        shape_locate(&results->shape, i, at);
        fail_msg("element (%lld, %lld, %lld, %lld, %lld) is %.17g, not %.17g; its terms' magnitudes add up "
                 "to %.3g",
                 (long long)at[0], (long long)at[1], (long long)at[2], (long long)at[3], (long long)at[4],
                 result, exact[i].value, exact[i].magnitude);
    }
    if (accuracy_holds(&accuracy)) return;
    report(check, recipe);
    fail_msg("the relative error is %.3g, and the terms' norm is %.3g times the result's",
             accuracy_error(&accuracy), sqrt(accuracy.terms / accuracy.values));
}

static bool writes_bias_gradient(const convoy_problem *layer) {
    return layer->has_bias && layer->pass == CONVOY_BACKWARD_FILTER;
}

/* The caller's threads at their least helpful: one at a time, last first. */
static void run_backwards(void *data, int32_t count, convoy_task task, void *task_data) {
    (void)data;
    while (count-- > 0) task(task_data, count);
}

/* Spoils the results, or puts the residual there. */
static struct operands prepare_operands(const struct check *check) {
    const struct tensor_memory *tensors = check->tensors;
    const struct tensor_memory *result = &tensors[reference_result(check->layer)];
    const void *residual = check->conditions.in_place ? result->first : check->residual.first;
    if (check->conditions.in_place)
        memcpy(result->memory.data, check->residual.memory.data, result->memory.size);
    else
        memset(result->memory.data, 0xFF, result->memory.size);
    memset(check->bias_gradient.memory.data, 0xFF, check->bias_gradient.memory.size);
    return (struct operands){.x = tensors[check->layer->transposed ? ROLE_Y : ROLE_X].first,
                             .w = tensors[ROLE_W].first,
                             .y = tensors[check->layer->transposed ? ROLE_X : ROLE_Y].first,
                             .scale = check->layer->has_scale ? check->scale.first : NULL,
                             .bias = check->bias.first,
                             .residual = check->layer->has_residual ? residual : NULL,
                             .w_zero = check->layer->has_w_zero ? check->w_zero.first : NULL,
                             .source_zero = check->x_zero,
                             .result_zero = check->y_zero,
                             .out = result->first,
                             .bias_gradient = check->bias_gradient.first};
}

static void run_on_cpu(const struct check *check, const struct recipe *recipe, const struct plan *plan,
                       struct team team) {
    const struct tensor_memory *result = &check->tensors[reference_result(check->layer)];
    const bool is_packed = check->conditions.constant_filter;
    struct guarded workspace =
        guarded_create((size_t)round_up((int64_t)plan_workspace_size(plan), CACHE_LINE), true);
    struct guarded packed = guarded_create(is_packed ? plan->packed_size : 0, true);
    struct operands operands = prepare_operands(check);
    operands.workspace = workspace.data;
    operands.team = team;
    if (is_packed) {
        plan->functions->pack(plan, operands.w, packed.data, &team);
        operands.w = packed.data;
    }
    plan_run(plan, &operands);
    if (!guarded_is_intact(&workspace) || !guarded_is_intact(&packed) ||
        !guarded_is_intact(&result->memory) || !guarded_is_intact(&check->bias_gradient.memory)) {
        report(check, recipe);
        fail_msg("guard bytes were overwritten");
    }
    guarded_destroy(&workspace);
    guarded_destroy(&packed);
}

/* Bit i of `shifted` puts the ith tensor an element off the alignment of its allocation. */
static void run_on_gpu(const struct check *check, const struct recipe *recipe, const struct plan *plan,
                       unsigned shifted) {
    const struct tensor_memory *result = &check->tensors[reference_result(check->layer)];
    const struct tensor_memory *all[] = {&check->tensors[ROLE_X], &check->tensors[ROLE_W],
                                         &check->tensors[ROLE_Y], &check->residual,
                                         &check->scale,           &check->bias,
                                         &check->bias_gradient};
    struct device_memory memory[COUNT_OF(all)];
    for (size_t i = 0; i < COUNT_OF(all); i++)
        memory[i] = (struct device_memory){&all[i]->memory, shifted >> i & 1 ? dtype_size(all[i]->dtype) : 0,
                                           all[i] == result || all[i] == &check->bias_gradient};
    const convoy_status status = device_run(plan, prepare_operands(check), memory, COUNT_OF(memory));
    if (status != CONVOY_OK) report(check, recipe);
    assert_ok(status);
}

/* The second run has a single thread or, on a GPU, unaligned tensors: all of them, or one of the first four.
 */
static void run_plan(const struct check *check, const struct recipe *recipe, const struct plan *plan,
                     bool is_second) {
    const struct team team = {check->context.threads,
                              .parallel_for = check->plans % 8 ? run_backwards : NULL};
    const unsigned turn = (unsigned)((check->conditions.seed >> 33) + (uint64_t)check->plans) % 6;
    if (check->context.gpu.session)
        run_on_gpu(check, recipe, plan, !is_second ? 0 : turn < 4 ? 1U << turn : ~0U);
    else
        run_on_cpu(check, recipe, plan, is_second ? (struct team){.threads = 1} : team);
}

/* Puts the elements back to NaN, after which the gaps between them must be no different. */
static void check_gaps(const struct check *check, const struct recipe *recipe) {
    const struct tensor_memory *result = &check->tensors[reference_result(check->layer)];
    const int64_t count = shape_elements(&result->shape);
    for (int64_t i = 0; i < count; i++)
        memset(writable_element_at(result->dtype, result->first, check->offsets[i]), 0xFF,
               dtype_size(result->dtype));
    const uint8_t *bytes = result->memory.data;
    for (size_t i = 0; i < result->memory.size; i++)
        if (bytes[i] != UINT8_MAX) {
            report(check, recipe);
            fail_msg("a gap in the result was written");
        }
}

/* The emulator is slow. So a GPU's rewrites, and its kernels for unaligned tensors, which all configurations
 * share, get only the first configuration that takes a layer. */
static bool is_repeat_on_gpu(const struct check *check, const struct recipe *recipe) {
    bool is_repeat = check->context.gpu.session && recipe->count == check->last.count;
    for (int i = 0; i < recipe->count; i++)
        is_repeat &= recipe->steps[i].solver == check->last.steps[i].solver;
    return is_repeat;
}

static void check_plan(struct check *check, const struct recipe *recipe, const struct plan *plan) {
    const struct tensor_memory *result = &check->tensors[reference_result(check->layer)];
    const int64_t count = shape_elements(&result->shape);
    run_plan(check, recipe, plan, false);
    compare(check, recipe, plan, result, check->offsets, check->exact);
    if (writes_bias_gradient(check->layer))
        compare(check, recipe, plan, &check->bias_gradient, NULL, check->exact + count);

    if (!(recipe_traits(recipe) & TRAIT_NONDETERMINISTIC) && !check->conditions.stays_aligned &&
        !is_repeat_on_gpu(check, recipe)) {
        void *first_run = malloc(result->memory.size + 1);
        memcpy(first_run, result->memory.data, result->memory.size);
        run_plan(check, recipe, plan, true);
        const bool same = memcmp(first_run, result->memory.data, result->memory.size) == 0;
        free(first_run);
        if (!same) report(check, recipe);
        assert_true(same);
    }
    check_gaps(check, recipe);
}

/* A solver that declares no bound is right on noise alone. */
static bool suits_the_data(const struct check *check, const struct recipe *recipe) {
    if (isfinite(recipe->steps[recipe->count - 1].solver->error_bound)) return true;
    return !is_uneven(check) && !check->conditions.one_nan && check->conditions.data != DATA_HUGE &&
           check->conditions.data != DATA_SWEEP;
}

static convoy_status check_recipe(void *data, const struct recipe *recipe) {
    struct check *check = data;
    if (!suits_the_data(check, recipe)) return CONVOY_OK;
    const char *only = check->conditions.only;
    if (only && strcmp(only, recipe->steps[recipe->count - 1].solver->name) != 0) return CONVOY_OK;
    if (check->conditions.wants && !check->conditions.wants(recipe)) return CONVOY_OK;
    if ((check->conditions.no_rewrites || is_repeat_on_gpu(check, recipe)) && recipe->count > 1)
        return CONVOY_OK;
    const size_t limit = check->conditions.has_limit ? check->conditions.workspace_limit : (size_t)256 << 20;
    struct plan *plan = NULL;
    const char *reason = NULL;
    convoy_status status = recipe_plan(recipe, &check->context, &check->problem, limit, &plan, &reason);
    if (status == CONVOY_UNSUPPORTED) {
        assert_non_null(reason);
        return CONVOY_OK;
    }
    assert_ok(status);
    assert_true(plan_workspace_size(plan) <= limit);
    assert_true(plan_seconds(plan) > 0 && isfinite(plan_seconds(plan)));
    status = plan_load(plan, &check->context);
    /* A machine may lack a library, but a GPU's kernels must all build. */
    if (status != CONVOY_UNSUPPORTED ||
        (check->context.gpu.session && !(recipe_traits(recipe) & TRAIT_NONDETERMINISTIC))) {
        assert_ok(status);
        check_plan(check, recipe, plan);
        check->plans++;
        check->last = *recipe;
        if (check->conditions.passed) check->conditions.passed(check->layer, recipe);
        for (int i = 0; i < recipe->count; i++)
            ++*coverage_of(check->isa, recipe->steps[i].solver, recipe->steps[i].configuration);
    }
    plan_destroy(plan);
    return CONVOY_OK;
}

static int32_t draw_zero_point(struct check *check, enum convoy_dtype dtype) {
    if (!dtype_is_byte(dtype)) return 0;
    if (check->conditions.data == DATA_HUGE) return dtype == CONVOY_I8 ? INT8_MAX : 0;
    return draw(&check->conditions.seed, 0, 3) > 0 ? (int32_t)draw_integer(check, dtype) : 0;
}

/* The scale is made small enough that few 8-bit results saturate. */
static void quantize_tensors(struct check *check, struct shape channels) {
    const struct tensor_memory *tensors = check->tensors;
    check->x_zero = draw_zero_point(check, tensors[ROLE_X].dtype);
    check->y_zero = draw_zero_point(check, tensors[ROLE_Y].dtype);
    if (check->layer->has_w_zero) check->w_zero = tensor_create(check, channels, tensors[ROLE_W].dtype);
    const double terms = (double)shape_elements(&tensors[ROLE_W].shape) / (double)check->layer->out_channels;
    for (int64_t i = 0; i < shape_elements(&check->scale.shape); i++)
        tensor_set(&check->scale, i, draw_value(check, CONVOY_F32) * 0.01 / pow(terms, 0.75));
}

static bool holds_whole_numbers(const struct tensor_memory *tensor) {
    if (dtype_is_integer(tensor->dtype)) return false; /* whose rules are others */
    for (int64_t i = 0; i < shape_elements(&tensor->shape); i++) {
        const double value = element_load(tensor->dtype, tensor->first, shape_offset(&tensor->shape, i));
        if (value != rint(value) && !isnan(value)) return false;
    }
    return true;
}

static void create_tensors(struct check *check) {
    const convoy_problem *layer = check->layer;
    for (enum role role = 0; role < ROLES; role++)
        check->tensors[role] =
            tensor_create(check, reference_shape(layer, role), reference_dtype(layer, role));
    const struct tensor_memory *result = &check->tensors[reference_result(layer)];
    const struct shape channels = {{1, layer->out_channels, 1, 1, 1}, {0, 1}};
    check->bias = tensor_create(check, channels, reference_bias_dtype(layer));
    check->bias_gradient = tensor_create(check, channels, reference_bias_dtype(layer));
    check->scale =
        tensor_create(check, layer->has_scale ? channels : (struct shape){0}, reference_scale_dtype(layer));
    check->residual =
        tensor_create(check, layer->has_residual ? result->shape : (struct shape){0}, result->dtype);
    if (problem_is_integer(&check->problem)) quantize_tensors(check, channels);
    if (check->conditions.data == DATA_SWEEP) fill_with_sweep(&check->residual);
    const struct tensor_memory *tensors = check->tensors;
    if (is_uneven(check))
        family_fill(check->conditions.family, layer, check->conditions.seed,
                    (void *const[]){tensors[ROLE_X].first, tensors[ROLE_W].first, tensors[ROLE_Y].first});
    const struct tensor_memory *image = &tensors[family_role(layer, 0)];
    if (check->conditions.one_nan)
        tensor_set(image, draw(&check->conditions.seed, 0, shape_elements(&image->shape) - 1), NAN);
    check->is_whole = holds_whole_numbers(image) && holds_whole_numbers(&tensors[family_role(layer, 1)]) &&
                      holds_whole_numbers(&check->scale) && holds_whole_numbers(&check->bias) &&
                      holds_whole_numbers(&check->residual);
}

static void compute_exact(struct check *check) {
    const struct tensor_memory *tensors = check->tensors;
    const struct inputs inputs = {{tensors[ROLE_X].first, tensors[ROLE_W].first, tensors[ROLE_Y].first},
                                  check->scale.first,
                                  check->bias.first,
                                  check->residual.first,
                                  check->w_zero.first,
                                  check->x_zero,
                                  check->y_zero};
    check->exact = reference_convolve(check->layer, &inputs);

    const struct shape *result = &tensors[reference_result(check->layer)].shape;
    check->offsets = calloc((size_t)shape_elements(result) + 1, sizeof *check->offsets);
    for (int64_t i = 0; i < shape_elements(result); i++) check->offsets[i] = shape_offset(result, i);
}

static void walk_instruction_sets(struct check *check) {
    check->context = harness_context();
    if (check->conditions.one_thread) check->context.threads = 1;
    const struct cpu_kernels *kernels[MAX_ISAS];
    const int count = list_kernels(kernels);
    const int64_t drawn_isa = draw(&check->conditions.seed, 0, count - 1);
    for (check->isa = count - 1; check->isa >= 0; check->isa--) {
        if (check->conditions.one_isa && check->isa != drawn_isa) continue;
        cpu_use_kernels(&check->context.cpu, kernels[check->isa]);
        check->context.flags.skip_slow_narrow_solvers =
            !check->conditions.compiles || kernels[check->isa] == &cpu_kernels_emulated_avx512;
        assert_ok(recipe_walk(&check->context, &check->problem, check_recipe, check));
    }
    context_close(&check->context);
}

/* A test of one CPU solver is one of all the GPU's. */
static void walk_gpu(struct check *check) {
    struct conditions *conditions = &check->conditions;
    if (conditions->only && strncmp(conditions->only, "cpu.", strlen("cpu.")) == 0) conditions->only = NULL;
    check->context = *device_context();
    check->context.flags.skip_slow_narrow_solvers = !conditions->compiles;
    check->context.flags.allow_tf32 = conditions->allows_tf32 || conditions->data == DATA_SMALL_INTEGERS;
    assert_ok(recipe_walk(&check->context, &check->problem, check_recipe, check));
}

struct conditions random_conditions(uint64_t *seed, const convoy_problem *layer) {
    struct conditions conditions = {.constant_filter = draw(seed, 0, 1)};
    if (!dtype_is_integer(layer->dtype)) {
        conditions.data = draw(seed, 0, 2) == 0 ? DATA_SMALL_INTEGERS : DATA_SIGNED;
        conditions.one_nan = layer->pass != CONVOY_BACKWARD_FILTER && draw(seed, 0, 7) == 0;
        if (draw(seed, 0, 2) == 0)
            conditions = (struct conditions){.constant_filter = conditions.constant_filter,
                                             .family = random_family(seed)};
    }
    conditions.has_limit = draw(seed, 0, 3) == 0;
    conditions.workspace_limit = (size_t)(INT64_C(1) << draw(seed, 10, 19)) - 1024;
    conditions.in_place = draw(seed, 0, 1);
    conditions.seed = *seed;
    return conditions;
}

static void check_all_plans(struct check *check) {
    create_tensors(check);
    compute_exact(check);

    if (check->conditions.context) {
        check->context = *check->conditions.context;
        assert_ok(recipe_walk(&check->context, &check->problem, check_recipe, check));
    } else if (device_context()) {
        walk_gpu(check);
    } else {
        walk_instruction_sets(check);
    }
    assert_true(check->plans > 0 || check->conditions.may_find_no_plan);

    for (enum role role = 0; role < ROLES; role++) guarded_destroy(&check->tensors[role].memory);
    if (check->layer->has_w_zero) guarded_destroy(&check->w_zero.memory);
    guarded_destroy(&check->scale.memory);
    guarded_destroy(&check->bias.memory);
    guarded_destroy(&check->residual.memory);
    guarded_destroy(&check->bias_gradient.memory);
    free(check->exact);
    free(check->offsets);
}

void harness_check(const convoy_problem *layer, struct conditions conditions) {
    conditions.constant_filter &= layer->pass != CONVOY_BACKWARD_FILTER;
    conditions.in_place &= layer->has_residual != 0;
    struct check check = {.layer = layer, .conditions = conditions};
    assert_ok(problem_from_public(layer, &check.problem));
    check.problem.constant_filter = conditions.constant_filter;
    check_all_plans(&check);
}

void harness_check_passes(convoy_problem layer, struct conditions conditions) {
    for (enum convoy_pass pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        const convoy_problem one = in_pass(layer, pass);
        harness_check(&one, conditions);
    }
}

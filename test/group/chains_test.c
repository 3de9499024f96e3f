/* Training steps over random chains of convolutions, on random machines, against one device.
 *
 * The data are small integers, whose sums are exact in any order. So every tensor must have the very bits
 * that a single CPU context gives, and a half type that was rounded twice would show.
 *
 * Each kernel costs the emulator a build, so only the naive solvers run unless a second argument is given. */
#include <stdio.h>
#include <stdlib.h>

#include "base/element.h"
#include "test/group/machine.h"

enum { MACHINES = 120, STEPS = 2, MOST_LAYERS = 3, PASSES = 3, CAPACITY = 1 << 15 };

/* A buffer, and what one device makes of it. */
struct twin {
    convoy_buffer *buffer;
    size_t bytes;
    _Alignas(double) char plain[CAPACITY];
    char fed[STEPS][CAPACITY]; /* what was put in it, which queued uploads may still read */
};

struct layer {
    convoy_problem problems[PASSES];
    convoy_group_plan *plans[PASSES];
    struct twin w, bias, dw, dbias;
};

struct chain {
    uint64_t state;
    struct machine machine;
    convoy_context *single;
    enum convoy_dtype dtype;
    int64_t batch;
    int length;
    struct layer layers[MOST_LAYERS];
    struct twin x[MOST_LAYERS + 1], dx[MOST_LAYERS + 1];
};

static bool tries_all_solvers;

/* What the run as a whole must have met. */
static struct { int nccl_sums, own_sums, detours, complete_meshes; } met;

/* ---- Building ---- */

static void open_twin(struct chain *chain, struct twin *twin, const char *name, int64_t elements) {
    twin->bytes = (size_t)elements * dtype_size(chain->dtype);
    assert_true(twin->bytes <= CAPACITY);
    twin->buffer = new_buffer(&chain->machine, name, twin->bytes);
}

static void open_images(struct chain *chain, int level, int64_t channels, const int64_t size[2]) {
    open_twin(chain, &chain->x[level], "x", chain->batch * channels * size[0] * size[1]);
    open_twin(chain, &chain->dx[level], "dx", chain->batch * channels * size[0] * size[1]);
}

static convoy_problem draw_problem(struct chain *chain, int64_t channels, const int64_t size[2], int layout) {
    uint64_t *state = &chain->state;
    convoy_problem problem = {sizeof problem,        .dtype = (int32_t)chain->dtype, .spatial_rank = 2,
                              .batch = chain->batch, .in_channels = channels,        .x_layout = layout,
                              .y_layout = layout};
    problem.transposed = draw(state, 4) == 0;
    problem.groups = channels % 2 == 0 ? 1 + draw(state, 2) : 1;
    problem.out_channels = problem.groups * (1 + draw(state, 3));
    problem.w_layout = draw(state, 2);
    problem.has_bias = draw(state, 2);
    for (int axis = 0; axis < 2; axis++) {
        problem.in_size[axis] = size[axis];
        problem.filter_size[axis] = 1 + draw(state, 3);
        problem.stride[axis] = problem.transposed ? 1 : 1 + (draw(state, 4) == 0);
        problem.pad_begin[axis] = problem.filter_size[axis] / 2;
        problem.pad_end[axis] = (problem.filter_size[axis] - 1) / 2;
    }
    return problem;
}

static void plan_layer(struct chain *chain, struct layer *layer, convoy_problem problem) {
    for (int pass = 0; pass < PASSES; pass++) {
        convoy_problem *own = &layer->problems[pass];
        *own = problem;
        own->pass = pass;
        own->has_bias &= pass != CONVOY_BACKWARD_DATA;
        if (pass == CONVOY_FORWARD && draw(&chain->state, 2)) own->activation = CONVOY_RELU;
        if (pass == CONVOY_BACKWARD_FILTER) own->has_residual = draw(&chain->state, 2);
        convoy_plan_options options = {sizeof options, .find_mode = CONVOY_FIND_FAST,
                                       .allow_winograd = CONVOY_OFF};
        options.constant_filter = pass != CONVOY_BACKWARD_FILTER && draw(&chain->state, 3) == 0;
        assert_ok(convoy_group_plan_create(chain->machine.group, own, &options, &layer->plans[pass]));
    }
    const int64_t taps = problem.filter_size[0] * problem.filter_size[1];
    const int64_t weights = problem.in_channels * problem.out_channels / problem.groups * taps;
    open_twin(chain, &layer->w, "w", weights);
    open_twin(chain, &layer->dw, "dw", weights);
    open_twin(chain, &layer->bias, "bias", problem.has_bias ? problem.out_channels : 0);
    open_twin(chain, &layer->dbias, "dbias", problem.has_bias ? problem.out_channels : 0);
}

static void build(struct chain *chain) {
    uint64_t *state = &chain->state;
    setenv("CONVOY_NCCL", draw(state, 2) ? "auto" : "off", 1);
    chain->machine = random_machine(state, true);
    chain->dtype = draw(state, 3) ? CONVOY_F32 : CONVOY_BF16;
    chain->batch = draw(state, 9);
    chain->length = 1 + draw(state, MOST_LAYERS);
    const int layout = draw(state, 2);
    int64_t channels = 1 + draw(state, 4), size[2] = {3, 3 + draw(state, 3)};
    open_images(chain, 0, channels, size);
    for (int i = 0; i < chain->length; i++) {
        const convoy_problem problem = draw_problem(chain, channels, size, layout);
        plan_layer(chain, &chain->layers[i], problem);
        assert_ok(convoy_problem_output_size(&problem, size));
        channels = problem.out_channels;
        open_images(chain, i + 1, channels, size);
    }
    forget_traffic(&chain->machine);
}

static void take_down(struct chain *chain) {
    for (struct layer *layer = chain->layers; layer < chain->layers + chain->length; layer++) {
        for (int pass = 0; pass < PASSES; pass++) convoy_group_plan_destroy(layer->plans[pass]);
        struct twin *const twins[] = {&layer->w, &layer->bias, &layer->dw, &layer->dbias};
        for (int i = 0; i < 4; i++) convoy_buffer_destroy(twins[i]->buffer);
    }
    for (int level = 0; level <= chain->length; level++) {
        convoy_buffer_destroy(chain->x[level].buffer);
        convoy_buffer_destroy(chain->dx[level].buffer);
    }
    machine_close(&chain->machine);
}

/* ---- Feeding ---- */

static const char *fill(struct chain *chain, struct twin *twin, int step) {
    for (size_t i = 0; i < twin->bytes / dtype_size(chain->dtype); i++)
        element_store(chain->dtype, twin->plain, (int64_t)i, draw(&chain->state, 7) - 3);
    return memcpy(twin->fed[step], twin->plain, twin->bytes);
}

static void feed_whole(struct chain *chain, struct twin *twin, int step) {
    const int place = draw(&chain->state, chain->machine.count + 1) - 1;
    put(&chain->machine, twin->buffer, place, 0, fill(chain, twin, step), twin->bytes, CONVOY_LATEST);
}

/* Whole, or each share on its own device, or on one further along. Says whether nothing need move. */
static bool feed_images(struct chain *chain, struct twin *twin, int step) {
    const int devices = chain->machine.count;
    const int shift = draw(&chain->state, 3) - 1;
    if (shift < 0 || chain->batch == 0) {
        feed_whole(chain, twin, step);
        return false;
    }
    const char *data = fill(chain, twin, step);
    const size_t image = twin->bytes / (size_t)chain->batch;
    const uint64_t version = convoy_buffer_version(twin->buffer) + 1;
    for (int device = 0; device < devices; device++) {
        int64_t first = 0, count = 0;
        assert_ok(convoy_group_share(chain->machine.group, device, chain->batch, &first, &count));
        put(&chain->machine, twin->buffer, (device + shift) % devices, (size_t)first * image,
            data + (size_t)first * image, (size_t)count * image, version);
    }
    return shift == 0;
}

/* Then the runs that follow have no reason to move it. */
static void spread(struct chain *chain, struct twin *twin) {
    const void *memory = NULL;
    for (int device = 0; device < chain->machine.count; device++)
        assert_ok(convoy_buffer_read(twin->buffer, device, 0, twin->bytes, CONVOY_LATEST, &memory));
}

/* ---- Running ---- */

static convoy_traffic checked_traffic(struct chain *chain) {
    const convoy_traffic traffic = take_traffic(&chain->machine);
    if (is_complete(&chain->machine)) assert_int_equal(traffic.downloaded_bytes, 0);
    met.detours += traffic.detoured_bytes > 0;
    return traffic;
}

static convoy_traffic run(struct chain *chain, int index, enum convoy_pass pass) {
    struct layer *layer = &chain->layers[index];
    struct twin *x = &chain->x[index], *dy = &chain->dx[index + 1];
    struct twin *const outs[PASSES] = {&chain->x[index + 1], &chain->dx[index], &layer->dw};
    const convoy_group_args args = {sizeof args,
                                    x->buffer,
                                    layer->w.buffer,
                                    dy->buffer,
                                    layer->bias.buffer,
                                    .residual = layer->dw.buffer,
                                    .out = outs[pass]->buffer,
                                    .bias_gradient = layer->dbias.buffer};
    assert_ok(convoy_group_plan_run(layer->plans[pass], &args));
    const convoy_args plain = {sizeof plain,
                               x->plain,
                               layer->w.plain,
                               .dy = dy->plain,
                               .bias = layer->bias.plain,
                               .out = outs[pass]->plain,
                               .bias_gradient = layer->dbias.plain,
                               .residual = layer->dw.plain};
    assert_ok(
        convoy_convolve(chain->single, &layer->problems[pass], PLAN_OPTIONS(.solver = "cpu.naive"), &plain));
    return checked_traffic(chain);
}

/* Only the terms of a sum that NCCL does not do may move, each once or by way of the host. */
static void check_sum(const struct chain *chain, const struct layer *layer, convoy_traffic traffic) {
    const int64_t terms = chain->batch < chain->machine.count ? chain->batch : chain->machine.count;
    const size_t term = (layer->dw.bytes + layer->dbias.bytes) / dtype_size(chain->dtype) * sizeof(float);
    const uint64_t expected = traffic.nccl_sums || terms == 0 ? 0 : (uint64_t)(terms - 1) * term;
    assert_int_equal(moved_bytes(traffic) - traffic.detoured_bytes, expected);
    met.nccl_sums += traffic.nccl_sums > 0;
    met.own_sums += expected > 0;
}

static void train(struct chain *chain, int step) {
    const bool spreads = draw(&chain->state, 3);
    for (struct layer *layer = chain->layers; layer < chain->layers + chain->length; layer++) {
        struct twin *const inputs[] = {&layer->w, &layer->bias, &layer->dw};
        for (int i = 0; i < 3; i++) {
            if (i < 2 || step == 0) feed_whole(chain, inputs[i], step);
            if (spreads) spread(chain, inputs[i]);
        }
    }
    const bool x_is_in_place = feed_images(chain, &chain->x[0], step);
    const bool dy_is_in_place = feed_images(chain, &chain->dx[chain->length], step);
    (void)checked_traffic(chain);
    for (int i = 0; i < chain->length; i++) {
        const convoy_traffic traffic = run(chain, i, CONVOY_FORWARD);
        if (spreads && (i > 0 || x_is_in_place)) assert_int_equal(moved_bytes(traffic), 0);
    }
    for (int i = chain->length - 1; i >= 0; i--) {
        convoy_traffic traffic = run(chain, i, CONVOY_BACKWARD_DATA);
        if (spreads && (i < chain->length - 1 || dy_is_in_place)) assert_int_equal(moved_bytes(traffic), 0);
        traffic = run(chain, i, CONVOY_BACKWARD_FILTER);
        if (spreads) check_sum(chain, &chain->layers[i], traffic);
    }
}

/* Zeros of either sign are equal. */
static void compare(struct chain *chain, const struct twin *twin, int seed) {
    _Alignas(double) static char seen[CAPACITY];
    const int place = draw(&chain->state, chain->machine.count + 1) - 1;
    get(&chain->machine, twin->buffer, place, 0, seen, twin->bytes, CONVOY_LATEST);
    if (place != CONVOY_HOST) finish(&chain->machine, place);
    for (int64_t i = 0; i < (int64_t)(twin->bytes / dtype_size(chain->dtype)); i++) {
        const double value = element_load(chain->dtype, seen, i);
        const double expected = element_load(chain->dtype, twin->plain, i);
        if (value != expected) fail_msg("seed %d gave %g for %g, at %d", seed, value, expected, (int)i);
    }
}

static void a_group_gives_the_result_of_one_device(void **state) {
    (void)state;
    static struct chain chain;
    convoy_context *single = new_context(CONTEXT_OPTIONS(.device = "cpu", .threads = 1));
    if (!tries_all_solvers) setenv("CONVOY_SOLVERS", "cpu.naive,gpu.naive", 1);
    for (int seed = 1; seed <= MACHINES; seed++) {
        chain.state = (uint64_t)seed;
        chain.single = single;
        build(&chain);
        for (int step = 0; step < STEPS; step++) train(&chain, step);
        for (int i = 0; i < chain.length; i++) {
            const struct twin *results[] = {&chain.x[i + 1], &chain.dx[i], &chain.layers[i].dw,
                                            &chain.layers[i].dbias};
            for (int j = 0; j < 4; j++) compare(&chain, results[j], seed);
        }
        met.complete_meshes += chain.machine.count > 1 && is_complete(&chain.machine);
        take_down(&chain);
    }
    convoy_context_destroy(single);
    print_message("%d sums by NCCL, %d without, %d steps with a detour, %d complete meshes\n", met.nccl_sums,
                  met.own_sums, met.detours, met.complete_meshes);
    assert_true(met.nccl_sums > 0 && met.own_sums > 0 && met.detours > 0 && met.complete_meshes > 0);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {ON_GPU(a_group_gives_the_result_of_one_device)};
    tries_all_solvers = count > 2;
    return rig_open(count, arguments) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}

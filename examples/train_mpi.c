/* Data-parallel training of two layers: each rank has a part of the batch, and the gradients are summed.
 *
 *   mpicc train_mpi.c -lconvoy_mpi -lconvoy -lm && mpirun -n 4 ./a.out
 *
 * To show that this is right, rank 0 also works out each step's gradients alone, from the whole batch. */
#include <convoy_mpi.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 12, SIDE = 12, CHANNELS = 16, LAYERS = 2, STEPS = 5 };
enum { IMAGE = SIDE * SIDE * CHANNELS, FILTER = CHANNELS * 3 * 3 * CHANNELS };
enum { FORWARD_1, FORWARD_2, FILTER_2, DATA_2, FILTER_1, PLANS };

static float images[BATCH * IMAGE], targets[BATCH * IMAGE], filters[LAYERS][FILTER];
static float hidden[BATCH * IMAGE], output[BATCH * IMAGE], hidden_gradient[BATCH * IMAGE];

static void check(convoy_status status) {
    if (status == CONVOY_OK) return;
    fprintf(stderr, "%s: %s\n", convoy_status_name(status), convoy_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void fill(float *values, int count, float scale, unsigned seed) {
    for (int i = 0; i < count; i++) {
        seed = seed * 1664525U + 1013904223U;
        values[i] = scale * ((float)(seed >> 8) / (1 << 23) - 1);
    }
}

/* ---- The model: two convolutions, and half the mean squared error ---- */

/* Some images of the batch, and what is computed from them. */
struct shard {
    int first, count;
    convoy_problem problems[PLANS];
    convoy_plan *plans[PLANS];
    float gradients[LAYERS][FILTER];
    double loss;
};

static void describe(struct shard *shard) {
    static const int32_t passes[PLANS] = {CONVOY_FORWARD, CONVOY_FORWARD, CONVOY_BACKWARD_FILTER,
                                          CONVOY_BACKWARD_DATA, CONVOY_BACKWARD_FILTER};
    for (int i = 0; i < PLANS; i++)
        shard->problems[i] = (convoy_problem){
            .size = sizeof(convoy_problem), .pass = passes[i], .dtype = CONVOY_F32, .spatial_rank = 2,
            .batch = shard->count, .in_channels = CHANNELS, .out_channels = CHANNELS,
            .in_size = {SIDE, SIDE}, .filter_size = {3, 3}, .pad_begin = {1, 1}, .pad_end = {1, 1},
            .x_layout = CONVOY_CHANNELS_LAST, .w_layout = CONVOY_CHANNELS_LAST, .y_layout = CONVOY_CHANNELS_LAST};
}

static void run(const convoy_plan *plan, convoy_args args) {
    args.size = sizeof args;
    args.workspace_size = convoy_plan_workspace_size(plan);
    args.workspace = malloc(args.workspace_size);
    check(convoy_plan_run(plan, &args));
    free(args.workspace);
}

static convoy_values values_of(void *data, int64_t count, int32_t dtype) {
    return (convoy_values){.size = sizeof(convoy_values), .data = data, .count = count, .dtype = dtype};
}

/* Submits a sum, unless there are no ranks, and sets it going. */
static convoy_operation *start_sum(convoy_ranks *ranks, const char *name, convoy_values values) {
    convoy_operation *operation = NULL;
    if (ranks) check(convoy_ranks_all_reduce(ranks, name, &values, &operation));
    if (ranks) check(convoy_ranks_poll(ranks));
    return operation;
}

static void find_gradients(struct shard *shard, convoy_ranks *ranks) {
    const float *x = images + shard->first * IMAGE, *target = targets + shard->first * IMAGE;
    run(shard->plans[FORWARD_1], (convoy_args){.x = x, .w = filters[0], .out = hidden});
    run(shard->plans[FORWARD_2], (convoy_args){.x = hidden, .w = filters[1], .out = output});
    shard->loss = 0;
    for (int i = 0; i < shard->count * IMAGE; i++) {
        const float error = output[i] - target[i];
        shard->loss += 0.5 * error * error / (BATCH * IMAGE);
        output[i] = error / (BATCH * IMAGE);
    }

    convoy_operation *sums[3];
    sums[0] = start_sum(ranks, "loss", values_of(&shard->loss, 1, CONVOY_F64));
    run(shard->plans[FILTER_2], (convoy_args){.x = hidden, .dy = output, .out = shard->gradients[1]});
    sums[1] = start_sum(ranks, "layer2.gradient", values_of(shard->gradients[1], FILTER, CONVOY_F32));
    run(shard->plans[DATA_2], (convoy_args){.dy = output, .w = filters[1], .out = hidden_gradient});
    run(shard->plans[FILTER_1], (convoy_args){.x = x, .dy = hidden_gradient, .out = shard->gradients[0]});
    sums[2] = start_sum(ranks, "layer1.gradient", values_of(shard->gradients[0], FILTER, CONVOY_F32));
    for (int i = 0; i < 3 && ranks; i++) check(convoy_ranks_wait(ranks, sums[i]));
}

/* ---- The job ---- */

/* The largest of the layers' relative differences, in the L2 norm. */
static double difference(const struct shard *own, const struct shard *whole) {
    double largest = 0;
    for (int layer = 0; layer < LAYERS; layer++) {
        double apart = 0, size = 0;
        for (int i = 0; i < FILTER; i++) {
            apart += pow(own->gradients[layer][i] - whole->gradients[layer][i], 2);
            size += pow(whole->gradients[layer][i], 2);
        }
        if (!(sqrt(apart / size) <= largest)) largest = sqrt(apart / size);
    }
    return largest;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    convoy_context *context = NULL;
    check(convoy_context_create(
        &(convoy_context_options){.size = sizeof(convoy_context_options), .device = "cpu"}, &context));
    convoy_ranks *ranks = NULL;
    check(convoy_mpi_join(context, MPI_COMM_WORLD, NULL, &ranks));
    const int rank = convoy_ranks_index(ranks), count = convoy_ranks_count(ranks);

    /* The ranks divide the searches among themselves. */
    static struct shard own, whole = {.count = BATCH};
    own.first = BATCH * rank / count;
    own.count = BATCH * (rank + 1) / count - own.first;
    describe(&own);
    describe(&whole);
    const convoy_problem *problems[PLANS];
    for (int i = 0; i < PLANS; i++) problems[i] = &own.problems[i];
    check(convoy_ranks_plan(ranks, "plans", problems, PLANS, NULL, own.plans));
    for (int i = 0; i < PLANS && rank == 0; i++)
        check(convoy_plan_create(context, &whole.problems[i], NULL, &whole.plans[i]));

    fill(images, BATCH * IMAGE, 1, 1);
    fill(targets, BATCH * IMAGE, 0.1F, 2);
    for (int layer = 0; layer < LAYERS && rank == 0; layer++) fill(filters[layer], FILTER, 0.15F, 3 + layer);
    const convoy_values weights = values_of(filters, LAYERS * FILTER, CONVOY_F32);
    convoy_operation *broadcast = NULL;
    check(convoy_ranks_broadcast(ranks, "weights", &weights, /*root=*/0, &broadcast));
    check(convoy_ranks_wait(ranks, broadcast));

    int mismatches = 0;
    for (int step = 1; step <= STEPS; step++) {
        find_gradients(&own, ranks);
        if (rank == 0) {
            find_gradients(&whole, NULL);
            const double apart = difference(&own, &whole);
            printf("step %d: loss %.5f; the gradients differ from one process's by %.1e\n", step, own.loss, apart);
            mismatches += !(apart < 1e-5);
        }
        for (int layer = 0; layer < LAYERS; layer++)
            for (int i = 0; i < FILTER; i++) filters[layer][i] -= 5 * own.gradients[layer][i];
    }

    for (int i = 0; i < PLANS; i++) {
        convoy_plan_destroy(own.plans[i]);
        convoy_plan_destroy(whole.plans[i]);
    }
    check(convoy_ranks_leave(ranks));
    convoy_context_destroy(context);
    MPI_Finalize();
    return mismatches > 0;
}

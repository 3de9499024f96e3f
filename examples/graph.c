/* Runs a residual block, relu(x + norm(conv(relu(norm(conv(x)))))), as one graph at two sizes of image. */
#include <convoy_graph.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHANNELS = 32, TAPS = 3 * 3 };

static void check(convoy_status status) {
    if (status == CONVOY_OK) return;
    fprintf(stderr, "%s\n", convoy_last_error());
    exit(1);
}

static int32_t add(convoy_graph *graph, convoy_node node, int32_t count, const int32_t *inputs) {
    int32_t number = 0;
    node.size = sizeof node;
    node.dtype = CONVOY_F32;
    node.input_count = count;
    node.inputs = inputs;
    check(convoy_graph_add(graph, &node, &number));
    return number;
}

/* The graph copies the values. */
static int32_t add_constant(convoy_graph *graph, convoy_node node, float value) {
    static float values[CHANNELS * CHANNELS * TAPS];
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) values[i] = value;
    node.operation = CONVOY_OP_CONSTANT;
    node.values = values;
    return add(graph, node, 0, NULL);
}

/* With these weights, it gives the mean of each window. */
static int32_t add_layer(convoy_graph *graph, int32_t x) {
    const convoy_node filter = {.rank = 4, .shape = {CHANNELS, CHANNELS, 3, 3}}, vector = {.rank = 1, .shape = {CHANNELS}};
    const convoy_node convolution = {.operation = CONVOY_OP_CONVOLUTION, .pad_begin = {1, 1}, .pad_end = {1, 1}};
    const int32_t y = add(graph, convolution, 2, (int32_t[]){x, add_constant(graph, filter, 1.0F / (CHANNELS * TAPS))});
    const int32_t ones = add_constant(graph, vector, 1), zeros = add_constant(graph, vector, 0);
    return add(graph, (convoy_node){.operation = CONVOY_OP_BATCH_NORM}, 5, (int32_t[]){y, ones, zeros, zeros, ones});
}

static void run(convoy_graph *graph, int64_t side) {
    const convoy_tensor image = {.size = sizeof image, .rank = 4, .layout = CONVOY_CHANNELS_LAST, .shape = {1, CHANNELS, side, side}};
    convoy_graph_plan *plan = NULL;
    check(convoy_graph_plan_create(graph, &image, &image, NULL, &plan));

    const size_t count = (size_t)(CHANNELS * side * side), workspace_size = convoy_graph_plan_workspace_size(plan);
    float *x = malloc(count * sizeof *x), *y = malloc(count * sizeof *y);
    void *workspace = malloc(workspace_size);
    if (!x || !y) exit(1);
    for (size_t i = 0; i < count; i++) x[i] = 1;
    const convoy_graph_args args = {.size = sizeof args, .inputs = (const void *[]){x}, .outputs = (void *[]){y},
                                    .workspace = workspace, .workspace_size = workspace_size};
    check(convoy_graph_plan_run(plan, &args));
    printf("at %dx%d, the middle pixel is %.3f\n", (int)side, (int)side, y[count / 2]);

    for (size_t i = 0; i < convoy_graph_plan_step_count(plan); i++) {
        convoy_step step = {.size = sizeof step};
        check(convoy_graph_plan_step(plan, i, &step));
        printf("  %s, for %d nodes\n", step.solver, (int)step.node_count);
    }
    free(x);
    free(y);
    free(workspace);
    convoy_graph_plan_destroy(plan);
}

int main(void) {
    const convoy_context_options options = {.size = sizeof options, .device = "cpu"};
    convoy_context *context = NULL;
    convoy_graph *graph = NULL;
    check(convoy_context_create(&options, &context));
    check(convoy_graph_create(context, &graph));

    const convoy_node relu = {.operation = CONVOY_OP_ACTIVATION, .activation = CONVOY_RELU};
    const int32_t x = add(graph, (convoy_node){.operation = CONVOY_OP_INPUT}, 0, NULL);
    const int32_t inner = add(graph, relu, 1, (int32_t[]){add_layer(graph, x)});
    const int32_t sum = add(graph, (convoy_node){.operation = CONVOY_OP_ADD}, 2, (int32_t[]){add_layer(graph, inner), x});
    const int32_t y = add(graph, relu, 1, &sum);
    check(convoy_graph_finish(graph, &y, 1));

    run(graph, 27);
    run(graph, 55);
    convoy_graph_destroy(graph);
    convoy_context_destroy(context);
    return 0;
}

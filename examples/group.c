/* A forward pass and a filter gradient, split over the devices that the arguments name: group cuda:0 cuda:1 */
#include <convoy_group.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_DEVICES = 16, BATCH = 6, CHANNELS = 4, SIDE = 5 };
enum { IMAGES = BATCH * CHANNELS * SIDE * SIDE, WEIGHTS = CHANNELS * CHANNELS };

static void check(convoy_status status) {
    if (status == CONVOY_OK) return;
    fprintf(stderr, "%s: %s\n", convoy_status_name(status), convoy_last_error());
    exit(1);
}

static void fill(convoy_buffer *buffer, size_t count, float value) {
    void *memory = NULL;
    check(convoy_buffer_write(buffer, CONVOY_HOST, 0, count * sizeof(float), &memory));
    for (size_t i = 0; i < count; i++) ((float *)memory)[i] = value;
    check(convoy_buffer_commit(buffer, memory, CONVOY_LATEST));
}

int main(int argc, char **argv) {
    const int devices = argc - 1;
    if (devices < 1 || devices > MOST_DEVICES) return 2;
    convoy_context *contexts[MOST_DEVICES];
    for (int i = 0; i < devices; i++)
        check(convoy_context_create(
            &(convoy_context_options){.size = sizeof(convoy_context_options), .device = argv[i + 1]},
            &contexts[i]));
    convoy_group *group = NULL;
    check(convoy_group_create(contexts, devices, NULL, &group));

    convoy_buffer *x = NULL, *w = NULL, *y = NULL, *dw = NULL;
    check(convoy_buffer_create(group, "x", IMAGES * sizeof(float), &x));
    check(convoy_buffer_create(group, "w", WEIGHTS * sizeof(float), &w));
    check(convoy_buffer_create(group, "y", IMAGES * sizeof(float), &y));
    check(convoy_buffer_create(group, "dw", WEIGHTS * sizeof(float), &dw));
    fill(x, IMAGES, 1.0F);
    fill(w, WEIGHTS, 0.5F);

    convoy_problem layer = {.size = sizeof layer, .dtype = CONVOY_F32, .spatial_rank = 2,
                            .batch = BATCH, .in_channels = CHANNELS, .out_channels = CHANNELS,
                            .in_size = {SIDE, SIDE}, .filter_size = {1, 1}};
    convoy_group_plan *forward = NULL, *backward = NULL;
    check(convoy_group_plan_create(group, &layer, NULL, &forward));
    layer.pass = CONVOY_BACKWARD_FILTER;
    check(convoy_group_plan_create(group, &layer, NULL, &backward));

    /* Half the sum of y's squares has y for its gradient. Each share of y stays where it was made. */
    check(convoy_group_plan_run(
        forward, &(convoy_group_args){.size = sizeof(convoy_group_args), .x = x, .w = w, .out = y}));
    check(convoy_group_plan_run(
        backward, &(convoy_group_args){.size = sizeof(convoy_group_args), .x = x, .dy = y, .out = dw}));

    const void *gradient = NULL;
    check(convoy_buffer_read(dw, CONVOY_HOST, 0, WEIGHTS * sizeof(float), CONVOY_LATEST, &gradient));
    const float first = *(const float *)gradient;
    printf("the first weight's gradient is %g\n", first);

    convoy_group_plan_destroy(forward);
    convoy_group_plan_destroy(backward);
    convoy_buffer *buffers[] = {x, w, y, dw};
    for (int i = 0; i < 4; i++) convoy_buffer_destroy(buffers[i]);
    convoy_group_destroy(group);
    for (int i = 0; i < devices; i++) convoy_context_destroy(contexts[i]);
    return first == 2.0F * BATCH * SIDE * SIDE ? 0 : 1;
}

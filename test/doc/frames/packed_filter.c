/* For doc/api.md: the second plan computes with the filter that the first one packed. */
#include "frame.h"

int main(void) {
    const float x[] = {1, 2, 3, 4, 5}, w[] = {1, 10};
    const convoy_problem layer = {.size = sizeof layer,
                                  .dtype = CONVOY_F32,
                                  .spatial_rank = 1,
                                  .batch = 1,
                                  .in_channels = 1,
                                  .out_channels = 1,
                                  .in_size = {3},
                                  .filter_size = {2}};
    convoy_problem other_size = layer;
    other_size.in_size[0] = 5;
    const convoy_plan_options options = {
        .size = sizeof options, .constant_filter = 1, .allow_winograd = CONVOY_OFF};
    convoy_context *context = cpu_context();
    convoy_plan *plan = NULL, *other_plan = NULL;
    EXPECT_OK(convoy_plan_create(context, &layer, &options, &plan));

#include BLOCK

    float y[4] = {0};
    const size_t size = convoy_plan_workspace_size(other_plan);
    const convoy_args args = {.size = sizeof args,
                              .x = x,
                              .packed_w = packed_w,
                              .out = y,
                              .workspace = malloc(size),
                              .workspace_size = size};
    EXPECT_OK(convoy_plan_run(other_plan, &args));
    EXPECT(y[0] == 21 && y[3] == 54);

    free(args.workspace);
    free(packed_w);
    convoy_plan_destroy(other_plan);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
    return 0;
}

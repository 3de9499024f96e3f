#include "bench/task.h"

convoy_status task_open(struct task *task, const struct context *context) {
    convoy_status status = problem_from_public(&task->layer, &task->problem);
    if (status == CONVOY_OK) status = stage_open(&task->stage, context, NULL, &task->problem, 0);
    if (status != CONVOY_OK) return status;
    task->allow_tf32 = context->flags.allow_tf32;
    task->tensors = trial_args(&task->stage.placed, &task->layer);
    if (context->gpu.session) task->stream = &task->stage.stream;
    return CONVOY_OK;
}

convoy_status task_read_workload(const char *path, bool is_channels_first, unsigned passes, int64_t batch,
                                 struct workload *workload) {
    *workload = (struct workload){
        .overrides = {.has_layout = true,
                      .layout = is_channels_first ? CONVOY_CHANNELS_FIRST : CONVOY_CHANNELS_LAST,
                      .has_batch = batch > 0,
                      .batch = batch,
                      .passes = passes}};
    const convoy_status status = workload_read_file(workload, path);
    if (status != CONVOY_OK || (workload->errors == 0 && workload->count > 0)) return status;
    return FAIL(CONVOY_INVALID, "%s is not a workload", path);
}

bool task_is_dense(const struct task *task) {
    const convoy_problem *layer = &task->layer;
    return layer->x_layout != CONVOY_STRIDED && layer->w_layout != CONVOY_STRIDED &&
           layer->y_layout != CONVOY_STRIDED;
}

/* The layer's word counts rather than the strides, which fit both layouts where there is one channel. */
static int32_t layout_of(const convoy_problem *layer, enum tensor tensor) {
    if (tensor == TENSOR_W) return layer->w_layout;
    return (tensor == TENSOR_X) == !layer->transposed ? layer->x_layout : layer->y_layout;
}

struct dense_shape task_shape(const struct task *task, enum tensor tensor, int axes) {
    const struct problem *problem = &task->problem;
    const int64_t ins = problem->groups * problem->in_channels,
                  outs = problem->groups * problem->out_channels;
    const int64_t channels = (const int64_t[TENSORS]){ins, problem->in_channels, outs}[tensor];
    const bool channels_last = layout_of(&task->layer, tensor) == CONVOY_CHANNELS_LAST;
    struct dense_shape shape = {2 + axes, .extents = {tensor == TENSOR_W ? outs : problem->batch, channels}};
    int64_t step = channels_last ? channels : 1;
    for (int i = shape.rank - 1; i >= 2; i--) {
        const struct axis *axis = &problem->axes[AXES - shape.rank + i];
        shape.extents[i] = (const int64_t[TENSORS]){axis->in, axis->taps, axis->out}[tensor];
        shape.strides[i] = step;
        step *= shape.extents[i];
    }
    shape.strides[1] = channels_last ? 1 : step;
    shape.strides[0] = channels_last ? step : step * channels;
    return shape;
}

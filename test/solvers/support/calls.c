#include "test/solvers/support/calls.h"

#include <stdlib.h>

#include "context/gpu/stream.h"
#include "test/solvers/support/device.h"

static struct gpu_stream open_device(void) { return gpu_stream_open(device_context()->gpu.session, NULL); }

static void *copy_to_device(struct gpu_stream *stream, const void *host, size_t bytes) {
    void *copy = gpu_allocate(stream, bytes);
    gpu_upload(stream, copy, host, bytes);
    return copy;
}

static struct trial place(struct gpu_stream *stream, const struct call *call) {
    struct trial placed = {0};
    trial_measure(&call->problem, &placed);
    for (int i = 0; i < TRIAL_BUFFERS; i++)
        placed.allocations[i] = copy_to_device(stream, call->trial.allocations[i], placed.sizes[i]);
    trial_point(&call->problem, &placed);
    assert_ok(stream->status);
    return placed;
}

static void release(struct gpu_stream *stream, const struct trial *placed) {
    for (int i = 0; i < TRIAL_BUFFERS; i++) gpu_release(stream, placed->allocations[i]);
}

static void *pack_on_device(const convoy_plan *plan, const struct call *call) {
    const size_t size = convoy_plan_packed_filter_size(plan);
    struct gpu_stream stream = open_device();
    const struct trial placed = place(&stream, call);
    void *packed = gpu_allocate(&stream, size), *copy = malloc(size);
    assert_ok(convoy_plan_pack_filter(plan, placed.operands.w, packed, NULL));
    gpu_download(&stream, copy, packed, size);
    gpu_release(&stream, packed);
    release(&stream, &placed);
    assert_ok(gpu_stream_close(&stream));
    return copy;
}

struct call new_call(const convoy_plan *plan, const convoy_problem *layer) {
    if (!device_context()) return call_create(plan, layer);
    struct call call = {.layer = *layer, .problem = canonical(layer)};
    assert_ok(trial_create(&call.problem, &call.trial));
    call.args = trial_args(&call.trial, layer);
    if (convoy_plan_packed_filter_size(plan) > 0)
        call.args.packed_w = call.packed_w = pack_on_device(plan, &call);
    return call;
}

static void run_on_device(const convoy_plan *plan, const struct call *call) {
    struct gpu_stream stream = open_device();
    const struct trial placed = place(&stream, call);
    convoy_args args = trial_args(&placed, &call->layer);
    void *packed = copy_to_device(&stream, call->args.packed_w, convoy_plan_packed_filter_size(plan));
    args.packed_w = packed;
    if (packed) args.w = NULL;
    args.workspace_size = convoy_plan_workspace_size(plan);
    args.workspace = gpu_allocate(&stream, args.workspace_size);
    assert_ok(convoy_plan_run(plan, &args));
    for (int i = 0; i < TRIAL_BUFFERS; i++)
        if (trial_is_result(&call->problem, i))
            gpu_download(&stream, call->trial.allocations[i], placed.allocations[i], placed.sizes[i]);
    (void)gpu_wait(&stream);
    gpu_release(&stream, args.workspace);
    gpu_release(&stream, packed);
    release(&stream, &placed);
    assert_ok(gpu_stream_close(&stream));
}

void run_call(const convoy_plan *plan, const struct call *call) {
    if (device_context())
        run_on_device(plan, call);
    else
        assert_ok(convoy_plan_run(plan, &call->args));
}

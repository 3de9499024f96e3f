#include "group/ranks/transfer.h"

#include "base/arithmetic.h"
#include "base/element.h"
#include "base/memory.h"
#include "context/gpu/stream.h"
#include "group/ranks/ranks.h"
#include "kernels/cpu/kernels.h"
#include "solvers/gpu/engine/copy.h"

/* Enough to hide a network's latency, and little enough to stay in the cache between its two copies. */
enum { PIECE_BYTES = 2 << 20 };

/* Each piece takes a poll to move on, so most layers' gradients should be a single one. */
enum { DEVICE_PIECE_VALUES = 4 << 20 };

static bool is_sum_of_halves(const struct submission *request) {
    return request->kind == OPERATION_SUM && (request->dtype == CONVOY_F16 || request->dtype == CONVOY_BF16);
}

/* ---- Through NCCL ---- */

/* Queues a copy of the piece that is moving. */
static void convert_on_device(struct transfer *transfer, struct gpu_stream *stream,
                              enum convoy_dtype from_type, const void *from, enum convoy_dtype to_type,
                              void *to) {
    const struct view line = {{1, 1, 1, 1, 1, transfer->moving}, {[VIEW_RANK - 1] = 1}};
    const struct gpu_copy copy =
        copy_plan(&transfer->kernels, &transfer->context->gpu, (struct typed_view){line, from_type},
                  (struct typed_view){line, to_type});
    if (stream->status == CONVOY_OK && !copy.launch.kernel->loaded)
        stream->status = kernels_load(&transfer->kernels, transfer->context);
    if (stream->status == CONVOY_OK) copy_run(&copy, stream, from, to);
}

/* NCCL would round a half type at each step, so such a sum goes in pieces through a buffer of f32. */
static void start_on_device(struct transfer *transfer, struct gpu_stream *stream,
                            const convoy_operation *operation) {
    const convoy_values *values = &operation->values;
    const enum convoy_dtype dtype = (enum convoy_dtype)values->dtype;
    transfer->moving = values->count;
    if (operation->request.kind == OPERATION_BROADCAST) {
        communicator_broadcast(&transfer->communicator, stream, values->data,
                               (size_t)values->count * dtype_size(dtype), operation->request.root);
    } else if (!is_sum_of_halves(&operation->request)) {
        communicator_sum(&transfer->communicator, stream, values->data, (size_t)values->count, dtype);
    } else {
        if (!transfer->device_buffer)
            transfer->device_buffer = gpu_allocate(stream, DEVICE_PIECE_VALUES * sizeof(float));
        transfer->moving = min64(values->count - transfer->moved, DEVICE_PIECE_VALUES);
        transfer->is_widened = true;
        transfer->stream = values->stream;
        convert_on_device(transfer, stream, dtype, element_at(dtype, values->data, transfer->moved),
                          CONVOY_F32, transfer->device_buffer);
        communicator_sum(&transfer->communicator, stream, transfer->device_buffer, (size_t)transfer->moving,
                         CONVOY_F32);
    }
}

/* A total is narrowed only once it is there, since work that was queued behind a sum would still write the
 * caller's data after that sum had been cancelled. */
static convoy_status advance_on_device(struct transfer *transfer, const convoy_operation *operation,
                                       bool *has_arrived) {
    const enum convoy_dtype dtype = (enum convoy_dtype)operation->values.dtype;
    struct gpu_stream stream = gpu_stream_open(transfer->context->gpu.session, operation->values.stream);
    if (!transfer->moving) start_on_device(transfer, &stream, operation);
    *has_arrived = communicator_poll(&transfer->communicator, &stream);
    if (*has_arrived && transfer->is_widened) {
        convert_on_device(transfer, &stream, CONVOY_F32, transfer->device_buffer, dtype,
                          writable_element_at(dtype, operation->values.data, transfer->moved));
        transfer->is_widened = gpu_wait(&stream) != CONVOY_OK;
    }
    return gpu_stream_close(&stream);
}

/* ---- Through the host ---- */

/* Where the host has a piece in the caller's type. What travels is in the buffer's first part, so half types
 * that are summed in f32 stop in its second. */
static char *plain_piece(const struct transfer *transfer, const convoy_operation *operation) {
    return (char *)transfer->buffer + (is_sum_of_halves(&operation->request) ? PIECE_BYTES : 0);
}

/* Copies the piece that is moving from the caller's memory to the host's, or back. */
static convoy_status copy(const struct transfer *transfer, const convoy_operation *operation,
                          bool is_inward) {
    const convoy_values *values = &operation->values;
    const enum convoy_dtype dtype = (enum convoy_dtype)values->dtype;
    void *own = writable_element_at(dtype, values->data, transfer->moved);
    void *plain = plain_piece(transfer, operation);
    const size_t bytes = (size_t)transfer->moving * dtype_size(dtype);
    if (!values->on_device) {
        memcpy(is_inward ? plain : own, is_inward ? own : plain, bytes);
        return CONVOY_OK;
    }
    struct gpu_stream stream = gpu_stream_open(transfer->context->gpu.session, values->stream);
    if (is_inward)
        gpu_download(&stream, plain, own, bytes);
    else
        gpu_upload(&stream, own, plain, bytes);
    (void)gpu_wait(&stream);
    return gpu_stream_close(&stream);
}

static void convert_on_host(const struct transfer *transfer, enum convoy_dtype from_type, const void *from,
                            enum convoy_dtype to_type, void *to) {
    const struct copy row = {from, to, 1, transfer->moving, {0, 1}, {0, 1}, from_type, to_type, .zero = 0};
    transfer->context->cpu.kernels->copy(&row);
}

static convoy_status start_on_host(struct transfer *transfer, const convoy_operation *operation) {
    const struct submission *request = &operation->request;
    const enum convoy_dtype dtype = (enum convoy_dtype)request->dtype;
    const enum convoy_dtype wire_dtype = is_sum_of_halves(request) ? CONVOY_F32 : dtype;
    const bool is_sum = request->kind == OPERATION_SUM;
    transfer->moving = min64(request->count - transfer->moved, PIECE_BYTES / (int64_t)dtype_size(wire_dtype));
    const convoy_status status =
        is_sum || request->root == transfer->rank ? copy(transfer, operation, true) : CONVOY_OK;
    if (status != CONVOY_OK) return status;
    void *wire = transfer->buffer;
    if (wire_dtype != dtype)
        convert_on_host(transfer, dtype, plain_piece(transfer, operation), wire_dtype, wire);

    const convoy_transport *transport = transfer->transport;
    const int32_t count = (int32_t)transfer->moving, bytes = count * (int32_t)dtype_size(dtype);
    transfer->is_in_transport = true;
    return transport_check(is_sum ? transport->start_sum(transport->data, wire, count, wire_dtype)
                                  : transport->start_broadcast(transport->data, wire, bytes, request->root));
}

static convoy_status advance_on_host(struct transfer *transfer, const convoy_operation *operation,
                                     bool *has_arrived) {
    if (!transfer->buffer) transfer->buffer = memory_allocate_buffer(PIECE_BYTES + PIECE_BYTES / 2);
    if (!transfer->buffer) return CONVOY_OUT_OF_MEMORY;
    convoy_status status = transfer->moving ? CONVOY_OK : start_on_host(transfer, operation);
    int32_t is_done = false;
    if (status == CONVOY_OK)
        status = transport_check(transfer->transport->test(transfer->transport->data, &is_done));
    if (status != CONVOY_OK || !is_done) return status;

    *has_arrived = true;
    transfer->is_in_transport = false;
    const struct submission *request = &operation->request;
    if (is_sum_of_halves(request))
        convert_on_host(transfer, CONVOY_F32, transfer->buffer, (enum convoy_dtype)request->dtype,
                        plain_piece(transfer, operation));
    const bool is_source = request->kind == OPERATION_BROADCAST && request->root == transfer->rank;
    return is_source ? CONVOY_OK : copy(transfer, operation, false);
}

/* ---- Either way ---- */

convoy_status transfer_advance(struct transfer *transfer, convoy_operation *operation, bool *has_arrived) {
    *has_arrived = operation->values.count == 0;
    const bool by_nccl = operation->verdict.all_on_device && transfer->communicator.handle;
    convoy_status status = CONVOY_OK;
    if (!*has_arrived)
        status = by_nccl ? advance_on_device(transfer, operation, has_arrived)
                         : advance_on_host(transfer, operation, has_arrived);
    if (status != CONVOY_OK || !*has_arrived) return status;
    transfer->moved += transfer->moving;
    transfer->moving = 0;
    if (transfer->moved < operation->values.count) return CONVOY_OK;
    transfer->moved = 0;
    operation->is_done = true;
    return CONVOY_OK;
}

void transfer_abort(struct transfer *transfer) {
    communicator_abort(&transfer->communicator);
    if (!transfer->is_widened) return;
    struct gpu_stream stream = gpu_stream_open(transfer->context->gpu.session, transfer->stream);
    transfer->is_widened = !gpu_is_done(&stream);
    (void)gpu_stream_close(&stream);
}

void transfer_close(struct transfer *transfer) {
    communicator_leave(&transfer->communicator);
    /* MPI cannot cancel a collective, and may yet write to its buffer. */
    if (!transfer->is_in_transport) memory_free(transfer->buffer);
    /* Nor can a kernel be cancelled that is stuck behind the caller's own work. */
    if (!transfer->device_buffer || transfer->is_widened) return;
    struct gpu_stream stream = gpu_stream_open(transfer->context->gpu.session, NULL);
    gpu_release(&stream, transfer->device_buffer);
    (void)gpu_stream_close(&stream);
}

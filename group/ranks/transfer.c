#include "group/ranks/transfer.h"

#include "base/arithmetic.h"
#include "base/element.h"
#include "base/memory.h"
#include "context/gpu/stream.h"

/* Enough to hide a network's latency, and little enough to stay in the cache between its two copies. */
enum { PIECE_BYTES = 2 << 20 };

/* ---- Through NCCL ---- */

static convoy_status advance_on_device(struct transfer *transfer, const struct submission *request,
                                       const convoy_values *values, enum transfer_progress *progress) {
    const enum convoy_dtype dtype = (enum convoy_dtype)values->dtype;
    const size_t count = (size_t)values->count;
    struct gpu_stream stream = gpu_stream_open(transfer->context->gpu.session, values->stream);
    if (!transfer->moving && request->kind == OPERATION_SUM)
        communicator_sum(transfer->communicator, &stream, values->data, count, dtype);
    if (!transfer->moving && request->kind == OPERATION_BROADCAST)
        communicator_broadcast(transfer->communicator, &stream, values->data, count * dtype_size(dtype),
                               request->root);
    const bool is_done = communicator_poll(transfer->communicator, &stream);
    transfer->moving = is_done ? 0 : values->count;
    *progress = is_done ? TRANSFER_DONE : TRANSFER_WAITS;
    return gpu_stream_close(&stream);
}

/* ---- Through the host ---- */

/* A piece of an operation. Half types are summed in f32: they arrive in the buffer's second part, and are
 * widened into its first. */
struct piece {
    enum convoy_dtype dtype, wire_dtype;
    void *own, *plain, *wire; /* the caller's; a copy of that on the host; what travels */
    int64_t count;
};

static struct piece piece_of(const struct transfer *transfer, const struct submission *request,
                             const convoy_values *values) {
    const enum convoy_dtype dtype = (enum convoy_dtype)values->dtype;
    const bool widens = request->kind == OPERATION_SUM && (dtype == CONVOY_F16 || dtype == CONVOY_BF16);
    const enum convoy_dtype wire_dtype = widens ? CONVOY_F32 : dtype;
    return (struct piece){
        .dtype = dtype,
        .wire_dtype = wire_dtype,
        .own = writable_element_at(dtype, values->data, transfer->moved),
        .plain = (char *)transfer->buffer + (widens ? PIECE_BYTES : 0),
        .wire = transfer->buffer,
        .count = min64(values->count - transfer->moved, PIECE_BYTES / (int64_t)dtype_size(wire_dtype))};
}

static convoy_status copy(const struct transfer *transfer, const convoy_values *values,
                          const struct piece *piece, bool is_inward) {
    const size_t bytes = (size_t)piece->count * dtype_size(piece->dtype);
    if (!values->on_device) {
        memcpy(is_inward ? piece->plain : piece->own, is_inward ? piece->own : piece->plain, bytes);
        return CONVOY_OK;
    }
    struct gpu_stream stream = gpu_stream_open(transfer->context->gpu.session, values->stream);
    if (is_inward)
        gpu_download(&stream, piece->plain, piece->own, bytes);
    else
        gpu_upload(&stream, piece->own, piece->plain, bytes);
    (void)gpu_wait(&stream);
    return gpu_stream_close(&stream);
}

static void widen(const struct piece *piece) {
    const uint16_t *halves = piece->plain;
    float *floats = piece->wire;
    for (int64_t i = 0; i < piece->count; i++)
        floats[i] = piece->dtype == CONVOY_F16 ? f16_widen(halves[i]) : bf16_widen(halves[i]);
}

static void narrow(const struct piece *piece) {
    uint16_t *halves = piece->plain;
    const float *floats = piece->wire;
    for (int64_t i = 0; i < piece->count; i++)
        halves[i] = piece->dtype == CONVOY_F16 ? f16_narrow(floats[i]) : bf16_narrow(floats[i]);
}

static convoy_status start_piece(struct transfer *transfer, const struct submission *request,
                                 const convoy_values *values) {
    if (!transfer->buffer) transfer->buffer = memory_allocate_buffer(PIECE_BYTES + PIECE_BYTES / 2);
    if (!transfer->buffer) return CONVOY_OUT_OF_MEMORY;
    const struct piece piece = piece_of(transfer, request, values);
    const bool is_sum = request->kind == OPERATION_SUM;
    const convoy_status status =
        is_sum || request->root == transfer->rank ? copy(transfer, values, &piece, true) : CONVOY_OK;
    if (status != CONVOY_OK) return status;
    if (piece.wire_dtype != piece.dtype) widen(&piece);

    const convoy_transport *transport = transfer->transport;
    const int32_t count = (int32_t)piece.count;
    transfer->moving = count;
    transfer->is_in_transport = true;
    return transport_check(is_sum ? transport->start_sum(transport->data, piece.wire, count, piece.wire_dtype)
                                  : transport->start_broadcast(transport->data, piece.wire,
                                                               count * (int32_t)dtype_size(piece.dtype),
                                                               request->root));
}

static convoy_status finish_piece(struct transfer *transfer, const struct submission *request,
                                  const convoy_values *values) {
    const struct piece piece = piece_of(transfer, request, values);
    transfer->moved += piece.count;
    transfer->moving = 0;
    transfer->is_in_transport = false;
    if (piece.wire_dtype != piece.dtype) narrow(&piece);
    const bool is_source = request->kind == OPERATION_BROADCAST && request->root == transfer->rank;
    return is_source ? CONVOY_OK : copy(transfer, values, &piece, false);
}

convoy_status transfer_advance(struct transfer *transfer, const struct submission *request,
                               const convoy_values *values, bool all_on_device,
                               enum transfer_progress *progress) {
    *progress = request->count == 0 ? TRANSFER_DONE : TRANSFER_WAITS;
    if (request->count == 0) return CONVOY_OK;
    if (all_on_device && transfer->communicator)
        return advance_on_device(transfer, request, values, progress);

    convoy_status status = transfer->moving ? CONVOY_OK : start_piece(transfer, request, values);
    int32_t has_arrived = false;
    if (status == CONVOY_OK)
        status = transport_check(transfer->transport->test(transfer->transport->data, &has_arrived));
    if (status != CONVOY_OK || !has_arrived) return status;
    status = finish_piece(transfer, request, values);
    *progress = transfer->moved == values->count ? TRANSFER_DONE : TRANSFER_ADVANCED;
    if (*progress == TRANSFER_DONE) transfer->moved = 0;
    return status;
}

void transfer_abort(struct transfer *transfer) {
    communicator_abort(transfer->communicator);
    transfer->communicator = NULL;
}

void transfer_close(struct transfer *transfer) {
    communicator_leave(transfer->communicator);
    /* MPI cannot cancel a collective, and may yet write to its buffer. */
    if (!transfer->is_in_transport) memory_free(transfer->buffer);
}

/* The stand-in's collectives. Where the real ones would hang or mix up data, these fail and say why. */
#include <string.h>

#include "base/element.h"
#include "test/stand-in/driver/nccl.h"

struct operation {
    struct communicator *communicator;
    const void *from;
    void *to, *stream;
    struct signature signature;
    int64_t number;       /* among its communicator's */
    int64_t first_ticket; /* of a linked one: its ranks' tasks follow each other from here */
};

/* What lies between ncclGroupStart and ncclGroupEnd: one operation for each linked rank. */
static _Thread_local struct {
    bool is_open;
    int count, error;
    struct operation operations[MOST_RANKS];
} batch;

/* 0 for a type that is not known. */
static enum convoy_dtype dtype_of(int type) {
    static const enum convoy_dtype dtypes[] = {
        [ncclInt8] = CONVOY_I8,      [ncclUint8] = CONVOY_U8,    [ncclInt32] = CONVOY_I32,
        [ncclFloat16] = CONVOY_F16,  [ncclFloat32] = CONVOY_F32, [ncclFloat64] = CONVOY_F64,
        [ncclBfloat16] = CONVOY_BF16};
    return type >= 0 && type <= ncclBfloat16 ? dtypes[type] : 0;
}

static size_t bytes_of(struct signature signature) {
    return signature.count * dtype_size(dtype_of(signature.type));
}

static struct letter *letter_of(const struct operation *operation, int rank) {
    return &operation->communicator->meeting->seats[rank].letters[operation->number % 2];
}

/* Rounds at each step, as a ring does. */
static void combine(const struct operation *operation, void *result) {
    const struct signature signature = operation->signature;
    const enum convoy_dtype dtype = dtype_of(signature.type);
    const bool is_sum = signature.root == NO_ROOT;
    memcpy(result, letter_of(operation, is_sum ? 0 : signature.root)->data, bytes_of(signature));
    for (int rank = 1; is_sum && rank < operation->communicator->ranks; rank++)
        for (int64_t i = 0; i < (int64_t)signature.count; i++)
            element_store(dtype, result, i,
                          element_load(dtype, result, i) +
                              element_load(dtype, letter_of(operation, rank)->data, i));
}

static int run_operation(int device, const void *data) {
    const struct operation *operation = data;
    const struct communicator *communicator = operation->communicator;
    if (communicator->is_aborted) return 0;
    const size_t bytes = bytes_of(operation->signature);
    const void *from = storage_of(device, operation->from, bytes);
    void *to = storage_of(device, operation->to, bytes);
    if (!from || !to) return refuse(ERROR_ILLEGAL_ADDRESS, "memory was freed during a collective");

    struct seat *seats = communicator->meeting->seats;
    if (seats[communicator->rank].posted < operation->number)
        return refuse(ERROR_LAUNCH_FAILED, "a communicator's operations run out of order, on two streams");
    if (seats[communicator->rank].posted == operation->number) {
        struct letter *letter = letter_of(operation, communicator->rank);
        letter->signature = operation->signature;
        memcpy(letter->data, from, bytes);
        seats[communicator->rank].posted++;
    }
    for (int rank = 0; rank < communicator->ranks; rank++) {
        if (communicator->is_linked && seats[rank].posted <= operation->number)
            (void)run_to_ticket(operation->first_ticket + rank);
        if (seats[rank].posted <= operation->number) return DRIVER_NOT_READY;
        if (memcmp(&letter_of(operation, rank)->signature, &operation->signature, sizeof(struct signature)) !=
            0)
            return refuse(ERROR_LAUNCH_FAILED, "ranks %d and %d queued different collectives",
                          communicator->rank, rank);
    }
    combine(operation, to);
    return 0;
}

static int queue(struct operation operation) {
    struct communicator *communicator = operation.communicator;
    const int64_t ticket = next_ticket();
    operation.number = communicator->queued;
    const struct task task = {run_operation, &operation, sizeof operation, 0};
    if (devices[communicator->device].fault || stream_submit_on(communicator->device, operation.stream, task))
        return DRIVER_FAILED;
    communicator->queued++;
    communicator->last_ticket = ticket;
    counters.collectives++;
    return 0;
}

static int check(const struct operation *operation) {
    const struct communicator *communicator = operation->communicator;
    const size_t bytes = bytes_of(operation->signature);
    if (!dtype_of(operation->signature.type) || operation->signature.root >= communicator->ranks)
        return nccl_refuse(INVALID_ARGUMENT, "the type or the root is out of range");
    if (communicator->polls_to_wait > 0)
        return nccl_refuse(INVALID_ARGUMENT, "its last call is still in progress");
    if (bytes > MOST_BYTES) return nccl_refuse(SYSTEM_ERROR, "the stand-in carries at most 32 MiB at once");
    if (!storage_of(communicator->device, operation->from, bytes) ||
        !storage_of(communicator->device, operation->to, bytes))
        return nccl_refuse(INVALID_ARGUMENT, "a collective's memory is out of its device's reach");
    if (communicator->is_linked != batch.is_open || batch.count == MOST_RANKS)
        return nccl_refuse(INVALID_USAGE, "linked ranks, and only they, must queue an operation as a group");
    return fault_is_planted("nccl-operation", "") ? nccl_refuse(SYSTEM_ERROR, "a planted fault") : 0;
}

static int submit(struct operation operation) {
    int error = call_begin(NEEDS_DRIVER) ? DRIVER_FAILED : check(&operation);
    if (error && batch.is_open) batch.error = error;
    if (!error && batch.is_open) batch.operations[batch.count++] = operation;
    if (!error && !batch.is_open) error = nccl_defer(operation.communicator, queue(operation));
    (void)call_end(0);
    return error;
}

static int reduce(const void *from, void *to, size_t count, int type, int operation, void *communicator,
                  void *stream) {
    if (operation != ncclSum) return INVALID_ARGUMENT;
    return submit((struct operation){communicator, from, to, stream, .signature = {count, type, NO_ROOT}});
}

static int broadcast(const void *from, void *to, size_t count, int type, int root, void *communicator,
                     void *stream) {
    if (root < 0) return INVALID_ARGUMENT;
    return submit((struct operation){communicator, from, to, stream, .signature = {count, type, root}});
}

static int begin_batch(void) {
    if (batch.is_open) return INVALID_USAGE;
    batch.is_open = true;
    batch.count = batch.error = 0;
    return 0;
}

static int end_batch(void) {
    int error = call_begin(NEEDS_DRIVER) || !batch.is_open ? INVALID_USAGE : batch.error;
    for (int i = 0; i < batch.count && !error; i++) {
        const struct communicator *communicator = batch.operations[i].communicator;
        if (communicator->rank != i || communicator->ranks != batch.count)
            error = nccl_refuse(INVALID_USAGE, "a group must hold one operation for each rank, in order");
        else if (devices[communicator->device].fault)
            error = DRIVER_FAILED;
        batch.operations[i].first_ticket = next_ticket();
    }
    for (int i = 0; i < batch.count && !error; i++) error = queue(batch.operations[i]);
    int result = error;
    for (int i = 0; i < batch.count && !error; i++) result = nccl_defer(batch.operations[i].communicator, 0);
    batch.is_open = false;
    batch.count = 0;
    (void)call_end(0);
    return result;
}

EXPORT_NCCL(reduce, ncclAllReduce)
EXPORT_NCCL(broadcast, ncclBroadcast)
EXPORT_NCCL(begin_batch, ncclGroupStart)
EXPORT_NCCL(end_batch, ncclGroupEnd)

/* A stand-in driver's memory. A device's addresses are reserved on the host but not mapped, so the host
 * faults on them; their bytes lie elsewhere. Nothing here waits for a stream, not even freeing. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "test/stand-in/driver/machine.h"

enum { GUARD_BYTES = 4096 };

#define DEVICE_BYTES ((size_t)16 << 30)

/* A larger allocation starts as zeros rather than NaN, and costs nothing until it is touched. */
#define MOST_POISONED_BYTES ((size_t)64 << 20)

static struct allocation *allocations;

static bool is_on_device(enum allocation_kind kind) {
    return kind == ALLOCATION_DEVICE || kind == ALLOCATION_POOL;
}

const struct allocation *allocation_at(const void *address) {
    const struct allocation *allocation = allocations;
    while (allocation && (uintptr_t)address - (uintptr_t)allocation->address >= allocation->size)
        allocation = allocation->next;
    return allocation;
}

const struct allocation *first_allocation(void) { return allocations; }

bool device_reaches(int device, const struct allocation *allocation) {
    if (!is_on_device(allocation->kind) || allocation->device == device) return true;
    const bool is_peer = devices[device].peers >> allocation->device & 1;
    if (allocation->kind == ALLOCATION_DEVICE) return is_peer;
    /* In ROCm 6, peer access covers all of a device's memory. */
    return (devices[allocation->device].pool_guests >> device & 1) || (FOR_VENDOR(false, true) && is_peer);
}

void *storage_of(int device, const void *address, size_t bytes) {
    const struct allocation *allocation = allocation_at(address);
    if (!allocation || !device_reaches(device, allocation)) return NULL;
    const size_t offset = (size_t)((const char *)address - allocation->address);
    return bytes <= allocation->size - offset ? allocation->storage + offset : NULL;
}

struct emulator_region *regions_of(int device, size_t *count) {
    struct emulator_region *regions = calloc((size_t)counters.live_allocations + 1, sizeof *regions);
    *count = 0;
    for (const struct allocation *each = allocations; regions && each; each = each->next)
        if (device_reaches(device, each))
            regions[(*count)++] =
                (struct emulator_region){(uintptr_t)each->address, each->size, each->storage};
    return regions;
}

/* ---- Allocating ---- */

static char *map(size_t bytes, int protection) {
    void *memory =
        mmap(NULL, bytes + GUARD_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void discard(struct allocation *allocation) {
    if (allocation->storage) (void)munmap(allocation->storage, allocation->size + GUARD_BYTES);
    if (allocation->address && allocation->address != allocation->storage)
        (void)munmap(allocation->address, allocation->size + GUARD_BYTES);
    free(allocation);
}

static int add_allocation(void **memory, size_t bytes, enum allocation_kind kind) {
    if (bytes == 0) return ERROR_INVALID_VALUE;
    if (bytes > DEVICE_BYTES || fault_is_planted("allocate", "")) return DRIVER_OUT_OF_MEMORY;
    struct allocation *made = malloc(sizeof *made);
    if (!made) return DRIVER_OUT_OF_MEMORY;
    *made = (struct allocation){.next = allocations, .kind = kind, .device = thread_device(), .size = bytes};
    made->storage = map(bytes, PROT_READ | PROT_WRITE);
    made->address = is_on_device(kind) ? map(bytes, PROT_NONE) : made->storage;
    if (!made->storage || !made->address) {
        discard(made);
        return DRIVER_OUT_OF_MEMORY;
    }
    if (bytes <= MOST_POISONED_BYTES) memset(made->storage, 0xFF, bytes);
    allocations = made;
    counters.allocations++;
    counters.live_allocations++;
    *memory = made->address;
    return 0;
}

static int allocate_kind(void **memory, size_t bytes, enum allocation_kind kind) {
    int error = call_begin(NEEDS_DEVICE);
    if (!error) error = check_capture_allows();
    return call_end(error ? error : add_allocation(memory, bytes, kind));
}

static int allocate(void **memory, size_t bytes) { return allocate_kind(memory, bytes, ALLOCATION_DEVICE); }

static int allocate_managed(void **memory, size_t bytes, unsigned flags) {
    return flags == MANAGED_GLOBALLY ? allocate_kind(memory, bytes, ALLOCATION_MANAGED) : ERROR_INVALID_VALUE;
}

static int allocate_pinned(void **memory, size_t bytes, unsigned flags) {
    return flags == 0 ? allocate_kind(memory, bytes, ALLOCATION_PINNED) : ERROR_INVALID_VALUE;
}

/* A capture allows it, and it then belongs to the graph. */
static int allocate_from_pool(void **memory, size_t bytes, void *stream) {
    int error = call_begin(NEEDS_DEVICE);
    void *graph = error ? NULL : graph_in_capture(stream);
    if (!error && !graph) error = check_capture_allows();
    if (!error) error = add_allocation(memory, bytes, ALLOCATION_POOL);
    if (!error) allocations->graph = graph;
    return call_end(error);
}

static int remove_allocation(const void *memory, bool pinned) {
    struct allocation **link = &allocations;
    while (*link && (*link)->address != memory) link = &(*link)->next;
    struct allocation *found = *link;
    if (!found || (found->kind == ALLOCATION_PINNED) != pinned)
        return refuse(ERROR_INVALID_VALUE, "%p is not this function's to free", memory);
    *link = found->next;
    discard(found);
    counters.live_allocations--;
    return 0;
}

/* A dead device's memory is freed all the same, as its end would free it. */
static int release_kind(void *memory, bool pinned) {
    const int state = call_begin_final(NEEDS_DEVICE);
    int error = check_capture_allows();
    if (!error) error = remove_allocation(memory, pinned);
    return call_end(state ? state : error);
}

static int release(void *memory) { return release_kind(memory, false); }

static int release_pinned(void *memory) { return release_kind(memory, true); }

static int default_pool(void **pool, int device) {
    const int error = call_begin(NEEDS_DRIVER);
    if (error || !model_of(device)) return call_end(error ? error : ERROR_INVALID_DEVICE);
    *pool = &devices[device];
    return call_end(0);
}

static int set_pool_access(void *pool, const struct pool_access *access, size_t count) {
    int error = call_begin(NEEDS_DRIVER);
    for (size_t i = 0; i < count && !error; i++) {
        if (access[i].kind == ACCESS_BY_DEVICE && access[i].flags == ACCESS_READ_WRITE &&
            model_of(access[i].device))
            ((struct device_state *)pool)->pool_guests |= 1U << access[i].device;
        else
            error = ERROR_INVALID_VALUE;
    }
    return call_end(error);
}

/* ---- Filling and copying ---- */

/* The host's memory is read or written only when the stream gets there. */
struct transfer {
    const void *device;
    size_t bytes;
    const void *from; /* for an upload */
    void *to;         /* for a download */
    unsigned char byte;
};

static int run_transfer(int device, const void *data) {
    const struct transfer *transfer = data;
    void *storage = storage_of(device, transfer->device, transfer->bytes);
    if (!storage) return refuse(ERROR_ILLEGAL_ADDRESS, "%p was freed while in use", transfer->device);
    if (transfer->from)
        memcpy(storage, transfer->from, transfer->bytes);
    else if (transfer->to)
        memcpy(transfer->to, storage, transfer->bytes);
    else
        memset(storage, transfer->byte, transfer->bytes);
    return 0;
}

static int submit_transfer(struct transfer transfer, void *stream) {
    int error = call_begin(NEEDS_DEVICE);
    if (!error && !storage_of(thread_device(), transfer.device, transfer.bytes))
        error = refuse(ERROR_INVALID_VALUE, "device %d does not reach %zu bytes at %p", thread_device(),
                       transfer.bytes, transfer.device);
    if (!error) error = stream_submit(stream, (struct task){run_transfer, &transfer, sizeof transfer, 0});
    if (!error && transfer.from) counters.uploaded += (int64_t)transfer.bytes;
    if (!error && transfer.to) counters.downloaded += (int64_t)transfer.bytes;
    return call_end(error);
}

static int fill(void *memory, unsigned char byte, size_t bytes, void *stream) {
    return submit_transfer((struct transfer){memory, bytes, .byte = byte}, stream);
}

static int upload(void *device, const void *host, size_t bytes, void *stream) {
    return submit_transfer((struct transfer){device, bytes, .from = host}, stream);
}

static int download(void *host, const void *device, size_t bytes, void *stream) {
    return submit_transfer((struct transfer){device, bytes, .to = host}, stream);
}

struct move {
    void *to;
    const void *from;
    size_t bytes;
};

static int run_move(int device, const void *data) {
    const struct move *move = data;
    void *to = storage_of(device, move->to, move->bytes);
    const void *from = storage_of(device, move->from, move->bytes);
    if (!to || !from) return refuse(ERROR_ILLEGAL_ADDRESS, "memory was freed while it was being copied");
    memmove(to, from, move->bytes);
    return 0;
}

/* A real driver would go through the host, unseen, where there is no peer access. */
static int copy(void *to, const void *from, size_t bytes, void *stream) {
    int error = call_begin(NEEDS_DEVICE);
    if (!error && !(storage_of(thread_device(), to, bytes) && storage_of(thread_device(), from, bytes)))
        error = refuse(ERROR_INVALID_VALUE, "device %d does not reach both ends of a copy", thread_device());
    const struct move move = {to, from, bytes};
    if (!error) error = stream_submit(stream, (struct task){run_move, &move, sizeof move, 0});
    if (!error) counters.copied += (int64_t)bytes;
    return call_end(error);
}

EXPORT_DRIVER(copy, cuMemcpyAsync, hipMemcpyDtoDAsync)
EXPORT_DRIVER(allocate, cuMemAlloc_v2, hipMalloc)
EXPORT_DRIVER(release, cuMemFree_v2, hipFree)
EXPORT_DRIVER(fill, cuMemsetD8Async, hipMemsetD8Async)
EXPORT_DRIVER(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync)
EXPORT_DRIVER(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync)
EXPORT_EXTRA(allocate_managed, cuMemAllocManaged, hipMallocManaged)
EXPORT_EXTRA(allocate_pinned, cuMemHostAlloc, hipHostMalloc)
EXPORT_EXTRA(release_pinned, cuMemFreeHost, hipHostFree)
EXPORT_EXTRA(allocate_from_pool, cuMemAllocAsync, hipMallocAsync)
EXPORT_EXTRA(default_pool, cuDeviceGetDefaultMemPool, hipDeviceGetDefaultMemPool)
EXPORT_EXTRA(set_pool_access, cuMemPoolSetAccess, hipMemPoolSetAccess)

/* A thread's loads and stores: their bounds and alignment, and copies that land only when they are waited
 * for. */
#include <string.h>

#include "test/stand-in/emulator/shared.h"

enum { MAX_COPIES = 64 };

/* A thread's copies in flight, as a ring. */
struct copies {
    unsigned started, landed, group;
    struct copy {
        struct chunk chunk;
        int to;
        unsigned group;
    } ring[MAX_COPIES];
};

static struct {
    struct emulator_region recent[2];
    struct copies copies[MAX_THREADS];
} memory;

void memory_start(void) {
    memset(memory.recent, 0, sizeof memory.recent);
    for (int thread = 0; thread < block_ranks() * running->threads; thread++)
        memory.copies[thread].landed = memory.copies[thread].started;
}

/* With literal sizes, which become single moves. */
static inline void move(void *to, const void *from, int bytes) {
    switch (bytes) {
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    case 8: memcpy(to, from, 8); break;
    default: memcpy(to, from, 16); break;
    }
}

static inline bool holds(const struct emulator_region *region, uintptr_t address, int bytes) {
    return address - region->address < region->size && address - region->address + bytes <= region->size;
}

static void recall_region(uintptr_t address, int bytes, const char *verb) {
    const struct emulator_region *region = &memory.recent[1];
    for (size_t i = 0; !holds(region, address, bytes); region = &running->regions[i++])
        if (i == running->region_count)
            block_fault(EMULATOR_ILLEGAL_ADDRESS,
                        "%d bytes were %s at %#zx, outside all that the device reaches", bytes, verb,
                        (size_t)address);
    const struct emulator_region found = *region;
    memory.recent[1] = memory.recent[0];
    memory.recent[0] = found;
}

static inline void *storage_of(const void *pointer, int bytes, const char *verb) {
    const uintptr_t address = (uintptr_t)pointer;
    if (address & (uintptr_t)(bytes - 1))
        block_fault(EMULATOR_MISALIGNED_ADDRESS, "%d bytes were %s at %p", bytes, verb, pointer);
    if (!holds(&memory.recent[0], address, bytes)) recall_region(address, bytes, verb);
    return (char *)memory.recent[0].storage + (address - memory.recent[0].address);
}

const void *memory_global(uintptr_t address, int bytes) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a device's */
    return storage_of((const void *)address, bytes, "read");
}

static struct chunk load_global(const void *from, int bytes, bool is_wanted) {
    struct chunk chunk = {{0}};
    if (is_counting) counters_note(GLOBAL_LOAD, (uintptr_t)from, is_wanted ? bytes : 0);
    if (is_wanted) move(&chunk, storage_of(from, bytes, "read"), bytes);
    return chunk;
}

static void store_global(void *to, int bytes, struct chunk chunk) {
    if (is_counting) counters_note(GLOBAL_STORE, (uintptr_t)to, bytes);
    move(storage_of(to, bytes, "written"), &chunk, bytes);
}

static struct chunk load_shared(int from, int bytes) {
    struct chunk chunk = {{0}};
    if (is_counting) counters_note(SHARED_LOAD, (uintptr_t)from, bytes);
    move(&chunk, shared_touch(from, bytes, false), bytes);
    return chunk;
}

static void store_shared(int to, int bytes, struct chunk chunk) {
    if (is_counting) counters_note(SHARED_STORE, (uintptr_t)to, bytes);
    move(shared_touch(to, bytes, true), &chunk, bytes);
}

static void copy_start(int to, const void *from, bool is_wanted) {
    struct copies *copies = &memory.copies[machine.thread];
    if (copies->started - copies->landed == MAX_COPIES)
        block_fault(EMULATOR_BAD_LAUNCH, "more than %d copies are in flight", MAX_COPIES);
    copies->ring[copies->started++ % MAX_COPIES] =
        (struct copy){load_global(from, LINE, is_wanted), to, copies->group};
    store_shared(to, LINE, (struct chunk){{~0U, ~0U, ~0U, ~0U}});
    shared_set_in_flight(to, true);
}

static void copies_commit(void) { memory.copies[machine.thread].group++; }

static void copies_wait(int left) {
    struct copies *copies = &memory.copies[machine.thread];
    for (; copies->landed != copies->started; copies->landed++) {
        const struct copy *copy = &copies->ring[copies->landed % MAX_COPIES];
        if (copies->group - copy->group <= (unsigned)left) break;
        shared_set_in_flight(copy->to, false);
        memcpy(shared_touch(copy->to, LINE, true), &copy->chunk, LINE);
    }
}

static void meet(void *const *operands) {
    (void)operands;
    shared_meet_warp();
}

static void warp_barrier(void) { block_meet(meet, NULL); }

void memory_install(struct machine *into) {
    into->load_global = load_global;
    into->store_global = store_global;
    into->load_shared = load_shared;
    into->store_shared = store_shared;
    into->copy_start = copy_start;
    into->copies_commit = copies_commit;
    into->copies_wait = copies_wait;
    into->warp_barrier = warp_barrier;
    into->proxy_fence = shared_fence;
}

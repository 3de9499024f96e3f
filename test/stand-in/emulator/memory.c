/* Global and shared memory: bounds, alignment, races, and copies that land only when they are waited for. */
#include <string.h>

#include "test/stand-in/emulator/block.h"

enum { LINE = sizeof(struct chunk), SEVERAL_THREADS = -1, MAX_COPIES = 64 };

/* The bytes of a line that were read, or written, since the last barrier. Once several threads have touched a
 * line, none of its bytes counts as any thread's own. */
struct touch {
    uint64_t epoch;
    int thread;
    unsigned bytes;
};

struct line {
    struct touch read, written;
    uint64_t copy_epoch; /* when a copy to it started; 0 once that has landed */
};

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
    const struct emulator_launch *launch;
    struct emulator_region recent[2];
    uint64_t epoch, first_epoch; /* barriers since the process began, and before this block */
    unsigned char shared[MAX_SHARED_BYTES];
    struct line lines[MAX_SHARED_BYTES / LINE];
    struct copies copies[MAX_THREADS];
} memory;

void memory_start_block(const struct emulator_launch *launch) {
    memory.launch = launch;
    memory.first_epoch = ++memory.epoch;
    memset(memory.recent, 0, sizeof memory.recent);
    memset(memory.shared, 0xFF, launch->shared_size);
    for (int thread = 0; thread < launch->threads; thread++)
        memory.copies[thread].landed = memory.copies[thread].started;
}

void memory_pass_barrier(void) { memory.epoch++; }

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
    for (size_t i = 0; !holds(region, address, bytes); region = &memory.launch->regions[i++])
        if (i == memory.launch->region_count)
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

static inline bool collides(const struct touch *touch, unsigned bytes) {
    return touch->epoch == memory.epoch && (touch->bytes & bytes) && touch->thread != machine.thread;
}

static inline void touch_shared(int address, int bytes, bool writes) {
    const char *verb = writes ? "written" : "read";
    if (address < 0 || (size_t)address + (size_t)bytes > memory.launch->shared_size)
        block_fault(EMULATOR_ILLEGAL_ADDRESS, "byte %d of %zu of shared memory was %s", address,
                    memory.launch->shared_size, verb);
    if (address & (bytes - 1))
        block_fault(EMULATOR_MISALIGNED_ADDRESS, "%d bytes were %s at %d in shared memory", bytes, verb,
                    address);
    struct line *line = &memory.lines[address / LINE];
    const unsigned mask = ((1U << bytes) - 1) << address % LINE;
    if (line->copy_epoch >= memory.first_epoch)
        block_fault(EMULATOR_RACE, "byte %d of shared memory was %s while a copy to it was in flight",
                    address, verb);
    if (collides(&line->written, mask) || (writes && collides(&line->read, mask)))
        block_fault(EMULATOR_RACE,
                    "byte %d of shared memory was %s with no barrier after another thread used it", address,
                    verb);
    struct touch *touch = writes ? &line->written : &line->read;
    if (touch->epoch != memory.epoch) *touch = (struct touch){memory.epoch, machine.thread, 0};
    if (touch->thread != machine.thread) touch->thread = SEVERAL_THREADS;
    touch->bytes |= mask;
}

static struct chunk load_shared(int from, int bytes) {
    struct chunk chunk = {{0}};
    if (is_counting) counters_note(SHARED_LOAD, (uintptr_t)from, bytes);
    touch_shared(from, bytes, false);
    move(&chunk, memory.shared + from, bytes);
    return chunk;
}

static void store_shared(int to, int bytes, struct chunk chunk) {
    if (is_counting) counters_note(SHARED_STORE, (uintptr_t)to, bytes);
    touch_shared(to, bytes, true);
    move(memory.shared + to, &chunk, bytes);
}

static void copy_start(int to, const void *from, bool is_wanted) {
    struct copies *copies = &memory.copies[machine.thread];
    if (copies->started - copies->landed == MAX_COPIES)
        block_fault(EMULATOR_BAD_LAUNCH, "more than %d copies are in flight", MAX_COPIES);
    copies->ring[copies->started++ % MAX_COPIES] =
        (struct copy){load_global(from, LINE, is_wanted), to, copies->group};
    store_shared(to, LINE, (struct chunk){{~0U, ~0U, ~0U, ~0U}});
    memory.lines[to / LINE].copy_epoch = memory.epoch;
}

static void copies_commit(void) { memory.copies[machine.thread].group++; }

static void copies_wait(int left) {
    struct copies *copies = &memory.copies[machine.thread];
    for (; copies->landed != copies->started; copies->landed++) {
        const struct copy *copy = &copies->ring[copies->landed % MAX_COPIES];
        if (copies->group - copy->group <= (unsigned)left) break;
        memory.lines[copy->to / LINE].copy_epoch = 0;
        touch_shared(copy->to, LINE, true);
        memcpy(memory.shared + copy->to, &copy->chunk, LINE);
    }
}

void memory_install(struct machine *into) {
    into->load_global = load_global;
    into->store_global = store_global;
    into->load_shared = load_shared;
    into->store_shared = store_shared;
    into->copy_start = copy_start;
    into->copies_commit = copies_commit;
    into->copies_wait = copies_wait;
}

#include "test/stand-in/emulator/shared.h"

#include <string.h>

enum { LINES = MAX_RANKS * MAX_SHARED_BYTES / LINE, SEVERAL_THREADS = -1 };

/* The bytes of a line that a warp last read, or wrote. Once several of its threads have, none of the bytes
 * counts as any thread's own. */
struct touch {
    uint32_t time;
    uint16_t bytes;
    int16_t thread;
};

/* What is older than the cluster, or than its last barrier, is cleared when the line is next used. */
struct line {
    uint64_t epoch;
    uint32_t touchers[2]; /* the warps that have read it and written it since that barrier */
    uint32_t stored_at;   /* the time of the last store, which wgmma and TMA see only after a fence; or 0 */
    uint32_t copy_phases; /* of the last copy by TMA; or 0 */
    uint8_t storer, copy_mbarrier, copy_swizzle;
    uint8_t products; /* that are reading it */
    bool is_in_flight;
};

static struct {
    uint64_t epoch, first_epoch; /* barriers since the process began, and before this cluster */
    bool is_in_remote_use;
    unsigned char bytes[MAX_RANKS * MAX_SHARED_BYTES];
    struct line lines[LINES];
    struct touch touches[2][MAX_WARPS][LINES];
    struct clock clocks[MAX_WARPS];
    uint32_t fenced[MAX_THREADS];
} shared;

/* ---- Clocks ---- */

struct clock *shared_clock(void) {
    return &shared.clocks[running_warp];
}

static uint32_t now(void) { return shared_clock()->times[running_warp] + 1; }

static void raise_all(uint32_t *into, const uint32_t *other, int count) {
    for (int i = 0; i < count; i++) into[i] = other[i] > into[i] ? other[i] : into[i];
}

void clock_merge(struct clock *into, const struct clock *other) {
    raise_all(into->times, other->times, MAX_WARPS);
    raise_all(into->fenced, other->fenced, MAX_WARPS);
    raise_all(into->phases, other->phases, MAX_MBARRIERS);
}

void shared_start(void) {
    shared.first_epoch = ++shared.epoch;
    shared.is_in_remote_use = false;
    for (int rank = 0; rank < block_ranks(); rank++)
        memset(shared.bytes + rank * MAX_SHARED_BYTES, 0xFF, running->shared_size);
    memset(shared.clocks, 0, sizeof shared.clocks);
    memset(shared.fenced, 0, sizeof shared.fenced);
}

static void meet(int warp) {
    uint32_t fenced = ++shared.clocks[warp].times[warp];
    for (int thread = warp * block_warp_size(); thread < (warp + 1) * block_warp_size(); thread++)
        if (shared.fenced[thread] < fenced) fenced = shared.fenced[thread];
    shared.clocks[warp].fenced[warp] = fenced;
}

void shared_meet_warp(void) { meet(running_warp); }

void shared_pass_barrier(int first_warp, int end_warp, bool is_whole_cluster) {
    for (int warp = first_warp; warp < end_warp; warp++) {
        meet(warp);
        clock_merge(&shared.clocks[first_warp], &shared.clocks[warp]);
    }
    for (int warp = first_warp + 1; warp < end_warp; warp++) shared.clocks[warp] = shared.clocks[first_warp];
    shared.epoch += is_whole_cluster;
    shared.is_in_remote_use &= !is_whole_cluster;
}

void shared_fence(void) { shared.fenced[machine.thread] = now(); }

bool shared_is_in_remote_use(void) { return shared.is_in_remote_use; }

/* ---- Accesses ---- */

struct access_to {
    int rank, address, bytes;
    bool writes;
};

static inline int index_of(struct access_to access) {
    return (access.rank * MAX_SHARED_BYTES + access.address) / LINE;
}
static inline unsigned mask_of(struct access_to access) {
    return ((1U << access.bytes) - 1) << access.address % LINE;
}

static _Noreturn void fail(enum emulator_fault fault, struct access_to access, const char *when) {
    block_fault(fault, "%d bytes at %d in shared memory were %s %s", access.bytes, access.address,
                access.writes ? "written" : "read", when);
}

static inline struct line *line_of(struct access_to access) {
    if (access.address < 0 || (size_t)access.address + (size_t)access.bytes > running->shared_size ||
        access.rank >= block_ranks())
        fail(EMULATOR_ILLEGAL_ADDRESS, access, "outside the block's");
    if (access.address & (access.bytes - 1)) fail(EMULATOR_MISALIGNED_ADDRESS, access, "without alignment");
    struct line *line = &shared.lines[index_of(access)];
    if (line->epoch < shared.first_epoch) *line = (struct line){0};
    if (line->epoch != shared.epoch) line->touchers[0] = line->touchers[1] = 0;
    line->epoch = shared.epoch;
    return line;
}

static inline struct line *checked_line(struct access_to access) {
    struct line *line = line_of(access);
    const struct clock *clock = shared_clock();
    if (line->is_in_flight || line->copy_phases > clock->phases[line->copy_mbarrier])
        fail(EMULATOR_RACE, access, "while a copy to them was in flight");
    if (access.writes && line->products > 0) fail(EMULATOR_RACE, access, "while wgmma was reading them");
    for (int kind = !access.writes; kind < 2; kind++)
        for (uint32_t warps = line->touchers[kind]; warps; warps &= warps - 1) {
            const int warp = __builtin_ctz(warps);
            const struct touch *touch = &shared.touches[kind][warp][index_of(access)];
            if (touch->bytes & mask_of(access) && touch->thread != machine.thread &&
                touch->time > clock->times[warp])
                fail(EMULATOR_RACE, access, "with no barrier after another thread used them");
        }
    shared.is_in_remote_use |= access.rank != machine.rank;
    return line;
}

static inline void note(struct line *line, struct access_to access) {
    struct touch *touch = &shared.touches[access.writes][running_warp][index_of(access)];
    if (!(line->touchers[access.writes] >> running_warp & 1) || touch->time != now())
        *touch = (struct touch){now(), 0, (int16_t)machine.thread};
    if (touch->thread != machine.thread) touch->thread = SEVERAL_THREADS;
    touch->bytes |= (uint16_t)mask_of(access);
    line->touchers[access.writes] |= 1U << running_warp;
}

static inline void *bytes_of(struct access_to access) {
    return shared.bytes + access.rank * MAX_SHARED_BYTES + access.address;
}

void *shared_touch(int address, int bytes, bool writes) {
    const struct access_to access = {machine.rank, address, bytes, writes};
    struct line *line = checked_line(access);
    note(line, access);
    if (!writes) return bytes_of(access);
    line->stored_at = now();
    line->storer = (uint8_t)running_warp;
    if (shared.fenced[machine.thread] == now()) shared.fenced[machine.thread]--;
    return bytes_of(access);
}

static struct line *fenced_line(struct access_to access) {
    struct line *line = checked_line(access);
    if (line->stored_at > shared_clock()->fenced[line->storer])
        fail(EMULATOR_MISSING_FENCE, access, "by TMA or wgmma with no proxy fence after a store");
    return line;
}

void *shared_copy_to(int rank, int address, unsigned swizzle_bytes, int mbarrier, uint32_t phases) {
    const struct access_to access = {rank, address, LINE, true};
    *fenced_line(access) = (struct line){shared.epoch, .copy_phases = phases,
                                         .copy_mbarrier = (uint8_t)mbarrier, (uint8_t)swizzle_bytes};
    return bytes_of(access);
}

const void *shared_start_reading(int address, unsigned swizzle_bytes) {
    const struct access_to access = {machine.rank, address, LINE, false};
    struct line *line = fenced_line(access);
    if (line->copy_swizzle && line->copy_swizzle != swizzle_bytes)
        fail(EMULATOR_BAD_OPERAND, access, "with another swizzle than TMA's");
    line->products++;
    return bytes_of(access);
}

void shared_end_reading(int address) {
    const struct access_to access = {machine.rank, address, LINE, false};
    struct line *line = line_of(access);
    line->products--;
    note(line, access);
    shared.touches[false][running_warp][index_of(access)].thread = SEVERAL_THREADS;
}

void shared_set_in_flight(int address, bool is_in_flight) {
    line_of((struct access_to){machine.rank, address, LINE, true})->is_in_flight = is_in_flight;
}

void shared_check_mbarrier(int rank, int address) {
    (void)checked_line((struct access_to){rank, address, sizeof(uint64_t), false});
}

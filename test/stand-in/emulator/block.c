/* Runs the threads of a cluster. The lanes of a warp take turns, each up to its next collective instruction,
 * and a warp goes on until it must wait before the one after it starts. */
#include "test/stand-in/emulator/block.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "test/stand-in/emulator/fiber.h"
#include "test/stand-in/emulator/shared.h"

/* Stacks are staggered, or the tops of all would share a set of the cache. */
enum { STACK_SIZE = (64 << 10) + 320 };

/* Where a thread has stopped, unless that is a barrier, which goes by its line. */
enum { AT_END = -1, AT_COLLECTIVE = -2 };

struct machine machine;
const struct emulator_launch *running;
int running_warp;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    struct emulator_outcome outcome;
    char *stacks;
    struct fiber scheduler, fibers[MAX_THREADS];
    int warp_end; /* the thread after the running warp */
    int block_warps;
    bool has_stopped[MAX_WARPS], has_moved;
    bool is_executing, must_retry; /* a collective instruction, on the scheduler's stack */
    jmp_buf way_out;
    int stops[MAX_THREADS];
    collective instructions[MAX_THREADS];
    void *operands[MAX_THREADS];
} block;

static void describe(enum emulator_fault fault, const char *what) {
    block.outcome.fault = fault;
    (void)snprintf(block.outcome.text, sizeof block.outcome.text, "%s, in thread %d of block (%u, %u, %u)",
                   what, machine.thread - machine.first_thread, machine.block[0] + (unsigned)machine.rank,
                   machine.block[1], machine.block[2]);
}

void block_fault(enum emulator_fault fault, const char *format, ...) {
    char what[160];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    describe(fault, what);
    if (block.is_executing) longjmp(block.way_out, 1);
    fiber_switch(&block.fibers[machine.thread], &block.scheduler);
    __builtin_unreachable();
}

static void stop(int where) {
    const int thread = machine.thread++;
    block.stops[thread] = where;
    fiber_switch(&block.fibers[thread],
                 machine.thread < block.warp_end ? &block.fibers[machine.thread] : &block.scheduler);
}

void block_meet(collective execute, void *operands) {
    block.instructions[machine.thread] = execute;
    block.operands[machine.thread] = operands;
    stop(AT_COLLECTIVE);
}

void block_retry(void) { block.must_retry = true; }

static void start_thread(void) {
    running->kernel->entry(running->argument);
    stop(AT_END);
}

/* Whether the threads of a range have all stopped where the first has. */
static bool agree(int first, int end) {
    for (machine.thread = first; machine.thread < end; machine.thread++)
        if (block.stops[machine.thread] != block.stops[first] ||
            (block.stops[first] == AT_COLLECTIVE &&
             block.instructions[machine.thread] != block.instructions[first])) {
            describe(EMULATOR_DIVERGENCE,
                     "a barrier or a warp's instruction was not reached by all its threads");
            return false;
        }
    return true;
}

/* Gives its first thread. */
static int enter_warp(int warp) {
    running_warp = warp;
    machine.rank = warp / block.block_warps;
    machine.first_thread = machine.rank * running->threads;
    return machine.thread = machine.first_thread + warp % block.block_warps * block_warp_size();
}

static bool run_warp(int warp) {
    const int first = enter_warp(warp), end = first + block_warp_size(),
              block_end = machine.first_thread + running->threads;
    block.warp_end = end < block_end ? end : block_end;
    for (;; block.has_stopped[warp] = false) {
        if (!block.has_stopped[warp]) {
            block.has_stopped[warp] = block.has_moved = true;
            fiber_switch(&block.scheduler, &block.fibers[first]);
            if (is_counting) counters_close_warp();
            if (block.outcome.fault || !agree(first, block.warp_end)) return false;
        }
        if (block.stops[first] != AT_COLLECTIVE) return true;
        machine.thread = first;
        block.must_retry = false;
        block.is_executing = true;
        if (block.warp_end < end)
            block_fault(EMULATOR_DIVERGENCE, "a warp's instruction needs all its lanes");
        block.instructions[first](block.operands + first);
        block.is_executing = false;
        if (block.must_retry) return true;
    }
}

/* Lets some blocks go on if all their threads stand at one barrier, of the cluster or not. */
static void pass_barrier(int first_rank, int ranks, bool of_cluster) {
    const int first = first_rank * block.block_warps, end = first + ranks * block.block_warps;
    const int stop = block.stops[enter_warp(first)];
    if (stop == AT_END || stop == AT_COLLECTIVE || (stop == AT_CLUSTER_BARRIER) != of_cluster) return;
    for (int warp = first; warp < end; warp++)
        if (!block.has_stopped[warp] || block.stops[enter_warp(warp)] != stop) return;
    for (int warp = first; warp < end; warp++) block.has_stopped[warp] = false;
    shared_pass_barrier(first, end, ranks == block_ranks());
    block.has_moved = true;
}

/* Once nothing moves, all must have ended. */
static bool has_ended(int warps) {
    for (int warp = 0; warp < warps; warp++)
        if (block.stops[enter_warp(warp)] == AT_COLLECTIVE) {
            describe(EMULATOR_DEADLOCK, "a wait would never end");
            return false;
        }
    if (!agree(0, block_ranks() * running->threads)) return false;
    if (shared_is_in_remote_use())
        describe(EMULATOR_RACE, "a block may have ended before another used its shared memory");
    return !block.outcome.fault;
}

static bool run_cluster(void) {
    const int warps = block_ranks() * block.block_warps;
    shared_start();
    memory_start();
    mbarriers_start();
    wgmma_start();
    for (int thread = 0; thread < block_ranks() * running->threads; thread++)
        fiber_prepare(&block.fibers[thread], block.stacks + (size_t)thread * STACK_SIZE, STACK_SIZE,
                      start_thread);
    for (int warp = 0; warp < warps; warp++) block.has_stopped[warp] = false;
    do {
        block.has_moved = false;
        for (int warp = 0; warp < warps; warp++)
            if (!run_warp(warp)) return false;
        for (int rank = 0; rank < block_ranks(); rank++) pass_barrier(rank, 1, false);
        pass_barrier(0, block_ranks(), true);
    } while (block.has_moved);
    return has_ended(warps);
}

static void run_grid(void) {
    const unsigned *grid = running->grid;
    unsigned *at = machine.block;
    block.block_warps = (running->threads - 1) / block_warp_size() + 1;
    block.is_executing = false;
    for (at[2] = 0; at[2] < grid[2]; at[2]++)
        for (at[1] = 0; at[1] < grid[1]; at[1]++)
            for (at[0] = 0; at[0] < grid[0]; at[0] += (unsigned)block_ranks())
                if (!run_cluster()) return;
}

static void run_until_fault(void) {
    if (setjmp(block.way_out) == 0) run_grid();
}

static bool prepare_machine(void) {
    if (block.stacks) return true;
    void *stacks = mmap(NULL, (size_t)MAX_THREADS * STACK_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stacks == MAP_FAILED) return false;
    block.stacks = stacks;
    machine.barrier = stop;
    memory_install(&machine);
    collectives_install(&machine);
    mbarriers_install(&machine);
    tma_install(&machine);
    wgmma_install(&machine);
    return true;
}

struct emulator_outcome emulator_run(const struct emulator_launch *launch) {
    if (launch->threads != launch->kernel->threads || launch->cluster > MAX_RANKS ||
        launch->threads * (launch->cluster > 1 ? launch->cluster : 1) > MAX_THREADS ||
        launch->shared_size > MAX_SHARED_BYTES)
        return (struct emulator_outcome){EMULATOR_BAD_LAUNCH,
                                         "the block is not one that the kernel can have"};
    pthread_mutex_lock(&lock);
    running = launch;
    block.outcome = (struct emulator_outcome){EMULATOR_NO_FAULT, ""};
    counters.launches++;
    if (prepare_machine())
        run_until_fault();
    else
        describe(EMULATOR_BAD_LAUNCH, "the host has no memory for stacks");
    const struct emulator_outcome outcome = block.outcome;
    pthread_mutex_unlock(&lock);
    return outcome;
}

void emulator_start_counting(void) {
    pthread_mutex_lock(&lock);
    counters = (struct emulator_counters){0};
    is_counting = true;
    pthread_mutex_unlock(&lock);
}

struct emulator_counters emulator_stop_counting(void) {
    pthread_mutex_lock(&lock);
    is_counting = false;
    const struct emulator_counters result = counters;
    pthread_mutex_unlock(&lock);
    return result;
}

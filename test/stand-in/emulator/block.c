/* Runs the threads of a block. The lanes of a warp take turns, each up to its next collective instruction,
 * and a warp goes all the way to the next barrier before the one after it starts. */
#include "test/stand-in/emulator/block.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "test/stand-in/emulator/fiber.h"

/* Stacks are staggered, or the tops of all would share a set of the cache. */
enum { STACK_SIZE = (64 << 10) + 320 };

/* Where a thread has stopped, unless that is a barrier, which goes by its line. */
enum { AT_END = -1, AT_COLLECTIVE = -2 };

struct machine machine;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    const struct emulator_launch *launch;
    struct emulator_outcome outcome;
    char *stacks;
    struct fiber scheduler, fibers[MAX_THREADS];
    int warp_end; /* the thread after the running warp */
    int stops[MAX_THREADS];
    collective instructions[MAX_THREADS];
    void *operands[MAX_THREADS];
} block;

static void describe(enum emulator_fault fault, const char *what) {
    block.outcome.fault = fault;
    (void)snprintf(block.outcome.text, sizeof block.outcome.text, "%s, in thread %d of block (%u, %u, %u)",
                   what, machine.thread, machine.block[0], machine.block[1], machine.block[2]);
}

void block_fault(enum emulator_fault fault, const char *format, ...) {
    char what[160];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    describe(fault, what);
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

int block_warp_size(void) { return block.launch->kernel->warp_size; }

static void start_thread(void) {
    block.launch->kernel->entry(block.launch->argument);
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

static bool run_warp(int first) {
    const int end = first + block.launch->kernel->warp_size;
    block.warp_end = end < block.launch->threads ? end : block.launch->threads;
    for (;;) {
        machine.thread = first;
        fiber_switch(&block.scheduler, &block.fibers[first]);
        if (is_counting) counters_close_warp();
        if (block.outcome.fault || !agree(first, block.warp_end)) return false;
        if (block.stops[first] != AT_COLLECTIVE) return true;
        if (block.warp_end < end) {
            describe(EMULATOR_DIVERGENCE, "a warp's instruction needs all its lanes");
            return false;
        }
        block.instructions[first](block.operands + first);
    }
}

static bool run_block(void) {
    const struct emulator_launch *launch = block.launch;
    memory_start_block(launch);
    for (int thread = 0; thread < launch->threads; thread++)
        fiber_prepare(&block.fibers[thread], block.stacks + (size_t)thread * STACK_SIZE, STACK_SIZE,
                      start_thread);
    do {
        for (int first = 0; first < launch->threads; first += launch->kernel->warp_size)
            if (!run_warp(first)) return false;
        if (!agree(0, launch->threads)) return false;
        memory_pass_barrier();
    } while (block.stops[0] != AT_END);
    return true;
}

static void run_grid(void) {
    const unsigned *grid = block.launch->grid;
    unsigned *at = machine.block;
    for (at[2] = 0; at[2] < grid[2]; at[2]++)
        for (at[1] = 0; at[1] < grid[1]; at[1]++)
            for (at[0] = 0; at[0] < grid[0]; at[0]++)
                if (!run_block()) return;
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
    return true;
}

struct emulator_outcome emulator_run(const struct emulator_launch *launch) {
    if (launch->threads != launch->kernel->threads || launch->threads > MAX_THREADS ||
        launch->shared_size > MAX_SHARED_BYTES)
        return (struct emulator_outcome){EMULATOR_BAD_LAUNCH,
                                         "the block is not one that the kernel can have"};
    pthread_mutex_lock(&lock);
    block.launch = launch;
    block.outcome = (struct emulator_outcome){EMULATOR_NO_FAULT, ""};
    counters.launches++;
    if (prepare_machine())
        run_grid();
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

/* Builds a GPU kernel's real source for the CPU and runs it, for the stand-in compilers and drivers.
 *
 * A source is one self-contained text in the common subset of C and CUDA C++. All that differs between
 * vendors is in kernels/gpu/device.h, and the emulator puts its own device.h in that header's place, so a
 * source for the emulator alone needs no header. A kernel takes one struct, by value:
 *
 *     struct fill { float *to; int count; };
 *     KERNEL(fill, struct fill, 128, 1) {
 *         const int i = (int)block_x() * 128 + thread_index();
 *         if (i < arguments.count) store_float(arguments.to + i, 1);
 *     }
 *
 * The numbers are the threads of a block and the blocks that a compute unit should hold. Blocks have one
 * dimension, and all shared memory is dynamic. Kernels touch memory only through the functions of device.h,
 * so a device's addresses need not be mapped on the host. Every function here is thread-safe. */
#ifndef CONVOY_TEST_STAND_IN_EMULATOR_EMULATOR_H
#define CONVOY_TEST_STAND_IN_EMULATOR_EMULATOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

enum { EMULATOR_TEXT_CAPACITY = 4096 };

/* Stands for a cubin or a code object. It holds its own size, its architecture and a checksum. */
struct emulator_image {
    void *bytes; /* from malloc; null if the build failed */
    size_t size;
    char log[EMULATOR_TEXT_CAPACITY];
};

/* `architecture` is such as "sm_90" or "gfx1100", and decides the width of a warp and the family of matrix
 * instructions. Of the options, those that begin with -D are used. Runs the compiler that built the tests,
 * unless an earlier call, of any process, has left the result in the build folder. */
struct emulator_image emulator_compile(const char *source, const char *architecture,
                                       const char *const *options, int option_count);

struct emulator_module;

/* Null if the bytes are no whole image, or one for another architecture. */
struct emulator_module *emulator_load(const void *image, const char *architecture);
void emulator_unload(struct emulator_module *module);

/* Lives as long as its module. */
struct emulator_kernel {
    size_t argument_size; /* of its one argument */
    int threads;          /* that a block must have */
    int warp_size;
    void (*entry)(const void *argument);
};

/* Null if the module has no kernel of that name. */
const struct emulator_kernel *emulator_find(const struct emulator_module *module, const char *name);

/* Memory that a launch may touch: `size` bytes that kernels know by `address` and the host by `storage`. */
struct emulator_region {
    uintptr_t address;
    size_t size;
    void *storage;
};

struct emulator_launch {
    const struct emulator_kernel *kernel;
    unsigned grid[3];
    int threads;
    size_t shared_size;
    const void *argument;
    const struct emulator_region *regions;
    size_t region_count;
    int cluster; /* 1 or 2 blocks along x, which run side by side; 0 means 1 */
};

/* What the stand-in driver writes into a tensor map. */
struct emulator_map {
    uint64_t address, flaws;
    uint64_t strides[4]; /* in bytes, from the second axis on */
    uint32_t extents[5];
    int16_t lower[3], upper[3];
    uint16_t box[5]; /* of an im2col map, the channels and the pixels */
    uint8_t steps[5];
    uint8_t rank, element_bytes, swizzle_bytes;
    bool is_im2col, rounds_to_tf32;
};

enum emulator_fault {
    EMULATOR_NO_FAULT,
    EMULATOR_ILLEGAL_ADDRESS, /* outside every region, or outside the block's shared memory */
    EMULATOR_MISALIGNED_ADDRESS,
    EMULATOR_RACE, /* two threads met in shared memory with no barrier between, or a copy was in flight */
    EMULATOR_MISSING_FENCE,
    EMULATOR_DEADLOCK,
    EMULATOR_BAD_OPERAND, /* of TMA, wgmma or an mbarrier */
    EMULATOR_DIVERGENCE,  /* not all threads reached the same barrier, or all lanes the same instruction */
    EMULATOR_BAD_LAUNCH   /* the block is not the kernel's, or the host is out of memory */
};

struct emulator_outcome {
    enum emulator_fault fault;
    char text[256]; /* what happened, and in which block and thread */
};

/* Runs the clusters one after another on the calling thread, and stops at the first fault. Limits of the grid
 * and of shared memory are the driver's to enforce. */
struct emulator_outcome emulator_run(const struct emulator_launch *launch);

/* What decides a kernel's speed. An instruction counts once for its whole warp. */
struct emulator_counters {
    uint64_t launches, matrix_instructions;
    uint64_t shared_loads, shared_stores;
    uint64_t bank_conflicts; /* passes over the banks beyond the fewest that the bytes need */
    uint64_t global_loads, global_stores;
    uint64_t narrow_loads, narrow_stores;       /* of fewer than 16 bytes a lane */
    uint64_t scattered_loads, scattered_stores; /* that touch more 32-byte sectors than their bytes need */
};

/* Counting is slow, so it happens only between these two, for the launches of all threads. */
void emulator_start_counting(void);
struct emulator_counters emulator_stop_counting(void);

#pragma GCC visibility pop

#endif

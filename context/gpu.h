/* A GPU as solvers see it: what it is, its kernels, and launching them. The same for both vendors. */
#ifndef CONVOY_CONTEXT_GPU_H
#define CONVOY_CONTEXT_GPU_H

#include <convoy.h>
#include <stdbool.h>

struct context;

/* The vendor is the context's device.backend. All zeros on a CPU context. */
struct gpu {
    char model[96];        /* "NVIDIA H100 80GB HBM3" */
    char architecture[24]; /* "sm_90", "gfx942" */
    int capability;        /* 90 for sm_90, and 0x942 for gfx942 */
    int compute_units, warp_size;
    int max_unit_threads;
    int64_t max_block_shared_bytes; /* static and dynamic together, with any opting in done for you */
    int64_t unit_shared_bytes;
    int64_t max_grid[3];             /* in blocks of any size */
    double core_hertz, memory_hertz; /* these three are 0 if the driver does not know them */
    int bus_bits;

    bool stand_in;               /* the driver is one of the tests', so times mean nothing */
    bool capturing;              /* set on find's copy of the context: no memory may be taken */
    struct gpu_session *session; /* the context's use of the device; null if plans are only estimated */
};

/* ---- Kernels ---- */

/* A text that includes nothing, with its name for messages and its one extern "C" kernel. */
struct gpu_source {
    const char *file, *entry, *text;
    bool is_specific;    /* it needs what only this one architecture has, and so a target such as sm_90a */
    int least_registers; /* of a thread, in a kernel that trades them and with fewer would wait for ever */
};

/* Owned by the context, and loaded for as long as that lives, so a plan has nothing to unload. */
struct gpu_kernel;

/* Compiles the source as C++17 for the context's architecture, unless the context or the kernel cache has it.
 * `options`, such as "-DTILE=128 -DHALF", are split at spaces; only -D suits both compilers. Threads compile
 * different kernels at once, and it copies what it keeps. A kernel that does not build is CONVOY_UNSUPPORTED,
 * with one warning for each source and context. For a plan's `load`. */
convoy_status gpu_kernel_load(const struct context *context, const struct gpu_source *source,
                              const char *options, const struct gpu_kernel **result);

/* ---- Work on a stream ---- */

/* A stream for the length of one call, during which its device is current. The first failure stays in
 * `status`, with the error text, and whatever is asked after it is not done. So solvers check nothing. */
struct gpu_stream {
    struct gpu_session *session;
    void *handle;
    convoy_status status;
    bool entered;                      /* the device was made current */
    int previous_device, capture_mode; /* the thread's, to restore */
};

struct gpu_grid {
    int64_t blocks[3];   /* a 0 in the first launches nothing, and in the others means 1 */
    int threads;         /* of a block, all along x */
    size_t shared_bytes; /* dynamic */
    int cluster; /* of blocks along x, on CUDA from sm_90 on. It is at least 1 if the kernel takes maps */
};

/* A kernel takes one argument, a struct, which is copied before this returns. Never allocates or waits. */
void gpu_launch(struct gpu_stream *stream, const struct gpu_kernel *kernel, struct gpu_grid grid,
                const void *argument, size_t argument_size);

/* Sets every byte. */
void gpu_fill(struct gpu_stream *stream, void *memory, unsigned char byte, size_t bytes);

#endif

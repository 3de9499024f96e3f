/* A library as the benchmark sees it. Convoy and each of its rivals implement this, and nothing else in the
 * benchmark names them. */
#ifndef CONVOY_BENCH_IMPLEMENTATION_H
#define CONVOY_BENCH_IMPLEMENTATION_H

#include <convoy.h>
#include <stdbool.h>

enum { METHOD_CAPACITY = 256 };

struct gpu_session;

/* One pass of one layer, whose tensors share one type and one dense layout. */
struct task {
    convoy_problem layer;
    convoy_args tensors;       /* the inputs and results that the pass needs, and nothing else */
    bool time_packing;         /* the filter changes at every step, so each run starts from tensors.w */
    bool allow_tf32;           /* and the inputs are then exact in it */
    struct gpu_stream *stream; /* the default stream of a GPU, which is current; null on the CPU */
};

/* Memory where the task's tensors are. The task outlives its runners. */
convoy_status task_allocate(const struct task *task, size_t bytes, void **memory);
void task_release(const struct task *task, void *memory);

/* One way of doing one task, ready to be timed. The first member of each implementation's own struct. */
struct runner {
    convoy_status (*run)(struct runner *runner);

    /* Optional. Brings a result that `run` left in the library's own layout into tensors.out. */
    convoy_status (*deliver)(struct runner *runner);

    void (*destroy)(struct runner *runner);

    char method[METHOD_CAPACITY]; /* the library's name for what it runs */
    size_t workspace_size;
    bool is_reference; /* code that is not meant to be fast: it is never run, nor counted as a rival */
};

/* A library on a fixed number of threads. The first member of each implementation's own struct. */
struct implementation {
    /* Does all that need not be repeated at each step, for one of `ways` ways of putting a task to the
     * library. Gives CONVOY_UNSUPPORTED for a way that it does not offer. The benchmark keeps the fastest. */
    convoy_status (*prepare)(struct implementation *implementation, const struct task *task, int way,
                             struct runner **runner);

    void (*close)(struct implementation *implementation);

    int ways;
    bool keeps_the_promise; /* on accuracy, to which it is then held */

    /* If not 0, this relative error replaces Convoy's own check, and a way that exceeds it is passed over. */
    double tolerated_error;

    const char *name;
    char version[64];
};

/* Convoy, through its public API. */
convoy_status implementation_open_convoy(const convoy_context_options *options,
                                         struct implementation **implementation);

/* Likewise for the libconvoy.so of another build. */
convoy_status implementation_open_build(const char *file, const convoy_context_options *options,
                                        struct implementation **implementation);

convoy_status implementation_open_onednn(int threads, struct implementation **implementation);

/* The session is of a CUDA device, and outlives the implementation. */
convoy_status implementation_open_cudnn(struct gpu_session *session, struct implementation **implementation);

/* Has no way of doing anything, so the other side is timed alone. */
struct implementation *implementation_none(void);

#endif

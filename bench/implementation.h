/* A library as the benchmark sees it. Convoy and each of its rivals implement this, and nothing else in the
 * benchmark names them. */
#ifndef CONVOY_BENCH_IMPLEMENTATION_H
#define CONVOY_BENCH_IMPLEMENTATION_H

#include "bench/task.h"

enum { MAX_WAYS = 16, MAX_BUFFERS = TENSORS + 1 };

struct outcome {
    double seconds;         /* the median for one call */
    double prepare_seconds; /* planning, with any search, and packing */
    double error;           /* against sampled float64 sums, in relative L2 norm */
    size_t workspace_size;
    char method[256]; /* the library's name for what it runs; or why it did not, and the figures are NaN */
};

/* One way of doing one task, ready to be timed. The first member of each implementation's own struct. */
struct runner {
    const struct implementation *implementation;
    struct task *task;
    struct outcome outcome; /* `prepare` gives the method and the workspace */
    bool is_reference;      /* code that is not meant to be fast: it is never run, nor counted as a rival */
    double first_seconds;   /* of the run that was checked */
    int64_t calls;          /* in each turn of a race */
    void *buffers[MAX_BUFFERS];
    int buffer_count;
};

/* A library on a fixed number of threads. The first member of each implementation's own struct. */
struct implementation {
    /* Does all that need not be repeated at each step, for one of `ways` ways of putting a task to the
     * library. Gives CONVOY_UNSUPPORTED for a way that it does not offer. The benchmark keeps the fastest. */
    convoy_status (*prepare)(struct runner *runner, int way);
    convoy_status (*run)(struct runner *runner);

    /* Optional. Brings a result that `run` left in the library's own layout into tensors.out. */
    convoy_status (*deliver)(struct runner *runner);

    void (*release)(struct runner *runner); /* follows every `prepare` */
    void (*close)(struct implementation *implementation);

    size_t runner_size; /* of its own struct, which starts as zeros */
    int ways;
    bool keeps_the_promise; /* on accuracy, to which it is then held */

    /* If not 0, this relative error replaces Convoy's own check, and a way that exceeds it is passed over. */
    double tolerated_error;

    const char *name;
    char version[64];
};

/* The task outlives the runner. Destroy it after a failure too; null is fine. */
convoy_status runner_create(const struct implementation *implementation, struct task *task, int way,
                            struct runner **runner);
void runner_destroy(struct runner *runner);

/* Memory where the task's tensors are, which lasts as long as the runner. */
convoy_status runner_allocate(struct runner *runner, size_t bytes, void **memory);

/* Follows each of the openers below, even a failure; null is fine. */
void implementation_close(struct implementation *implementation);

/* Convoy, through its public API: this build, or the libconvoy.so of another if `file` is not null. */
convoy_status implementation_open_convoy(const char *file, const convoy_context_options *options,
                                         struct implementation **implementation);
convoy_context *implementation_convoy_context(const struct implementation *convoy);

convoy_status implementation_open_onednn(int threads, struct implementation **implementation);

/* The session is of a CUDA device, and outlives the implementation. */
convoy_status implementation_open_cudnn(struct gpu_session *session, struct implementation **implementation);

#endif

/* Convoy: convolutions for deep-learning frameworks.
 *
 * Describe a layer in a convoy_problem, make a convoy_plan for it on a convoy_context, and run the plan any
 * number of times. Planning finds the fastest solver and remembers it in the find-db.
 *
 * These rules hold in all of Convoy's headers:
 *   - Every struct begins with `size`, and grows only at its end. Start from zeros and set `size` to the
 *     struct's sizeof, also for a result. A later release may rename a `reserved` field and give it a use.
 *   - In an options struct zero means the default, and a null pointer means all defaults.
 *   - A field that says yes or no, unless it is an enum convoy_switch, takes 1 or 0. Any other value is an
 *     error, CONVOY_OFF too.
 *   - A later release may add to any enum, so expect values that are not listed here.
 *   - No struct, array or string of the caller's is used after the call, unless its comment says so.
 *   - A string from Convoy is not the caller's to free.
 *   - A call that makes a handle sets it to null if it fails. A query that returns no status gives 0 or ""
 *     for a null handle. No other call may be using a handle that is destroyed. */
#ifndef CONVOY_H
#define CONVOY_H

#include <stddef.h>
#include <stdint.h>

#define CONVOY_VERSION_MAJOR 0
#define CONVOY_VERSION_MINOR 2
#define CONVOY_VERSION_PATCH 0

#if defined(__GNUC__)
#define CONVOY_API __attribute__((visibility("default")))
#else
#define CONVOY_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Status ---- */

typedef enum convoy_status {
    CONVOY_OK = 0,
    CONVOY_INVALID = 1,     /* an argument or an environment variable makes no sense */
    CONVOY_UNSUPPORTED = 2, /* it makes sense, but this library or this machine cannot do it */
    CONVOY_OUT_OF_MEMORY = 3,
    CONVOY_DEVICE_FAILURE = 4
} convoy_status;

/* The version of the library that is loaded, such as "0.2.0". It lasts for ever. */
CONVOY_API const char *convoy_version(void);

/* A status in words, such as "invalid argument". It lasts for ever. */
CONVOY_API const char *convoy_status_name(convoy_status status);

/* What went wrong in the call that has just failed on this thread; never null. The text is for people, may
 * change between releases, and lasts until the thread's next call of another of Convoy's functions. */
CONVOY_API const char *convoy_last_error(void);

/* ---- Problems ---- */

enum convoy_pass { CONVOY_FORWARD = 0, CONVOY_BACKWARD_DATA = 1, CONVOY_BACKWARD_FILTER = 2 };

enum convoy_dtype {
    CONVOY_F32 = 1,
    CONVOY_F16 = 2,
    CONVOY_BF16 = 3,
    CONVOY_F64 = 4,
    CONVOY_I8 = 5, /* the integers have only the forward pass */
    CONVOY_U8 = 6,
    CONVOY_I32 = 7 /* for their result and bias */
};

enum convoy_layout {
    CONVOY_CHANNELS_FIRST = 0, /* dense: (batch, channel, spatial...) */
    CONVOY_CHANNELS_LAST = 1,  /* dense, with the second axis moved to the end */
    CONVOY_STRIDED = 2         /* as x_strides, w_strides or y_strides says */
};

enum convoy_activation {
    CONVOY_IDENTITY = 0,
    CONVOY_RELU = 1,
    CONVOY_RELU6 = 2,
    CONVOY_LEAKY_RELU = 3, /* with the problem's leaky_slope */
    CONVOY_GELU = 4,       /* by erf */
    CONVOY_GELU_TANH = 5,
    CONVOY_SILU = 6,
    CONVOY_HARD_SWISH = 7
};

/* A layer as its forward pass sees it, whatever the pass: x is its input, w its filter and y its output. The
 * filter's axes are (out, in/groups, spatial...), or (in, out/groups, spatial...) if it is transposed.
 * Arrays of three hold spatial_rank values, outermost first; the rest are ignored. */
typedef struct convoy_problem {
    size_t size;
    int32_t pass;         /* enum convoy_pass */
    int32_t dtype;        /* enum convoy_dtype */
    int32_t spatial_rank; /* 1 to 3 */
    int32_t transposed;
    int64_t batch;        /* 0 is an empty batch */
    int64_t in_channels;  /* of all groups together */
    int64_t out_channels; /* of all groups together */
    int64_t groups;       /* 0 means 1 */
    int64_t in_size[3];
    int64_t filter_size[3];
    int64_t stride[3];   /* 0 means 1 */
    int64_t dilation[3]; /* 0 means 1 */
    int64_t pad_begin[3];
    int64_t pad_end[3];
    int64_t output_padding[3]; /* transposed layers only */
    /* Read under CONVOY_STRIDED: in elements, in channels-first axis order, spatial_rank + 2 of each. They
     * describe the gradients too. Inputs take any strides; the result takes any that do not overlap. */
    int64_t x_strides[5];
    int64_t w_strides[5];
    int64_t y_strides[5];
    int32_t x_layout; /* enum convoy_layout */
    int32_t w_layout;
    int32_t y_layout;
    /* out = activation(convolution * scale[k] + bias[k] + residual). Backward passes take only the residual.
     */
    int32_t has_bias;   /* the filter pass then writes its gradient */
    int32_t activation; /* enum convoy_activation */
    int32_t has_scale;
    int32_t has_residual;
    /* Each is an enum convoy_dtype, or 0 for `dtype`; but under an 8-bit `dtype`, 0 makes y and the bias i32.
     * A gradient has its tensor's type. */
    int32_t x_dtype;
    int32_t w_dtype;
    int32_t y_dtype;
    int32_t bias_dtype;
    int32_t has_w_zero; /* an 8-bit filter has zero points */
    double leaky_slope;
} convoy_problem;

/* Checks a problem and writes the spatial_rank spatial extents of y. */
CONVOY_API convoy_status convoy_problem_output_size(const convoy_problem *problem, int64_t *out_size);

/* ---- Contexts ---- */

/* A device, its threads, the find-db and a cache of plans. Any number of threads may use one at once. */
typedef struct convoy_context convoy_context;

/* The value of a flag in an options struct. */
enum convoy_switch { CONVOY_DEFAULT = 0, CONVOY_ON = 1, CONVOY_OFF = -1 };

enum convoy_find_mode {
    CONVOY_FIND_NORMAL = 1,         /* time every solver, whatever the find-db holds */
    CONVOY_FIND_FAST = 2,           /* on a miss, take the best estimate */
    CONVOY_FIND_HYBRID = 3,         /* on a miss, time every solver */
    CONVOY_FIND_FAST_HYBRID = 4,    /* on a miss, time a few that are quick to build; the default */
    CONVOY_FIND_DYNAMIC_HYBRID = 5, /* likewise, and never use a solver that is built for one shape */
    /* As FAST_HYBRID and as HYBRID, but a record of a system db is timed once before it is believed. */
    CONVOY_FIND_TRUST_VERIFY = 6,
    CONVOY_FIND_TRUST_VERIFY_FULL = 7
};

/* Overrides what the find mode does with the find-db. Tuning tries every configuration of every solver. */
enum convoy_find_enforce {
    CONVOY_ENFORCE_NONE = 1,             /* the default */
    CONVOY_ENFORCE_DB_UPDATE = 2,        /* search again */
    CONVOY_ENFORCE_SEARCH = 3,           /* tune, unless a record is tuned */
    CONVOY_ENFORCE_SEARCH_DB_UPDATE = 4, /* always tune */
    CONVOY_ENFORCE_DB_CLEAN = 5          /* delete each problem's records from the user db, and store none */
};

enum convoy_log_level {
    CONVOY_LOG_NONE = 1,
    CONVOY_LOG_WARNING = 2, /* the default */
    CONVOY_LOG_INFO = 3,
    CONVOY_LOG_DEBUG = 4
};

/* Hooks, and what their `data` points to, must last as long as the context does, which may be beyond
 * convoy_context_destroy. Several threads may call one at once. It must return, and not throw or jump. */

/* Receives each message, without a newline, on the thread that raised it. The message lasts for the call. It
 * must not plan on the context, nor use its groups or ranks. */
typedef void (*convoy_log_hook)(void *data, int32_t level, const char *message);

/* Gives memory of the context's GPU, aligned to 256 bytes, for use on `stream`; null refuses, which is
 * normal. It is released once no work uses it: before the same call into Convoy returns, or, if it is for a
 * group or a graph, with the handle that has it. */
typedef void *(*convoy_allocate_hook)(void *data, size_t bytes, void *stream);
typedef void (*convoy_release_hook)(void *data, void *memory, void *stream);

/* Calls task(task_data, i) once for each i below count, and returns when all have returned. Tasks never wait
 * for each other, so they may run in any order and on any number of threads. */
typedef void (*convoy_task)(void *task_data, int32_t index);
typedef void (*convoy_parallel_for)(void *data, int32_t count, convoy_task task, void *task_data);

/* An option that is set outranks the environment variable named beside it. Strings are copied. */
typedef struct convoy_context_options {
    size_t size;
    const char *device;    /* CONVOY_DEVICE: "auto", "cpu", "cuda:N" or "hip:N" */
    const char *max_isa;   /* CONVOY_MAX_ISA: "avx512", "avx2", "neon" or "portable" */
    const char *solvers;   /* CONVOY_SOLVERS: names to keep, -names to drop, +names to add, split by commas */
    const char *cache_dir; /* CONVOY_CACHE_DIR: holds the kernel cache and the default user db */
    const char *user_db;   /* CONVOY_USER_DB: a file */
    const char *system_db; /* CONVOY_SYSTEM_DB: read-only files, split by colons */
    convoy_log_hook log;   /* standard error if null */
    void *log_data;
    int32_t log_level; /* CONVOY_LOG: enum convoy_log_level */
    int32_t threads;   /* CONVOY_NUM_THREADS */
    int32_t find_mode; /* CONVOY_FIND_MODE: enum convoy_find_mode */
    /* Each of these is an enum convoy_switch. Only allow_winograd is on by default. */
    int32_t deterministic;            /* the same bits from run to run, on any number of threads */
    int32_t allow_winograd;           /* fewer multiplications, within the same bounds on the error */
    int32_t allow_tf32;               /* lets a GPU round f32 inputs to 10 bits of mantissa */
    int32_t skip_slow_narrow_solvers; /* none that is slow to build and serves few shapes */
    int32_t dynamic_solvers_only;     /* none that needs a build of its own for a new shape */
    /* All that Convoy allocates on a GPU, in place of the driver's allocator; cuBLAS and NCCL allocate for
     * themselves. Set both or neither. */
    convoy_allocate_hook allocate;
    convoy_release_hook release;
    void *allocator_data;
    /* The caller's threads, in place of OpenMP's, for searching, packing and runs. */
    convoy_parallel_for parallel_for;
    void *parallel_for_data;
    double find_budget;   /* CONVOY_FIND_BUDGET: the most seconds that a reduced search spends on a problem */
    int32_t find_enforce; /* CONVOY_FIND_ENFORCE: enum convoy_find_enforce */
    int32_t reserved;     /* must be 0 */
    const char
        *log_commands; /* CONVOY_LOG_COMMANDS: a file for driver lines, "1" for standard error, or "0" */
} convoy_context_options;

CONVOY_API convoy_status convoy_context_create(const convoy_context_options *options,
                                               convoy_context **context);

/* Gives up the caller's hold on a context, which lives on until its last plan, group and ranks are gone. Null
 * is fine. */
CONVOY_API void convoy_context_destroy(convoy_context *context);

/* The device that was chosen, such as "cpu". It lasts as long as the context. */
CONVOY_API const char *convoy_context_device(const convoy_context *context);

/* The enum convoy_find_mode that its options or the environment gave it. 0 for null. */
CONVOY_API int32_t convoy_context_find_mode(const convoy_context *context);

/* What a context has done since it was created. */
typedef struct convoy_counters {
    size_t size;
    uint64_t searches; /* problems for which candidates were timed */
    uint64_t timed;    /* candidates timed, not counting a stored winner that runs again for comparison */
    uint64_t compiles; /* kernels compiled, not counting those found in the kernel cache */
    uint64_t db_hits;  /* problems answered by the find-db, also from a neighbour */
    uint64_t plan_cache_hits; /* problems answered by a plan made before */
    uint64_t neighbour_hits;  /* those of db_hits that came from a neighbour */
} convoy_counters;

CONVOY_API convoy_status convoy_context_counters(const convoy_context *context, convoy_counters *counters);

/* ---- Plans ---- */

/* A solver made ready for one problem. It is immutable: any number of threads may run it at once, each with
 * a workspace of its own. */
typedef struct convoy_plan convoy_plan;

typedef struct convoy_plan_options {
    size_t size;
    size_t workspace_limit;    /* in bytes, with has_workspace_limit; otherwise the limit is 256 MiB */
    uint64_t packed_filter_id; /* with constant_filter: the plan must read filters packed under this id */
    const char *solver;        /* use this one, as convoy_plan_solver names it, or fail */
    void *stream;              /* for GPUs; null is the default stream */
    int32_t has_workspace_limit;
    int32_t constant_filter; /* runs take packed_w in place of w; not for the filter pass */
    /* Each of these overrides the context's. */
    int32_t find_mode;
    int32_t deterministic;
    int32_t allow_winograd;
    int32_t allow_tf32;
} convoy_plan_options;

/* The plan keeps the context alive. */
CONVOY_API convoy_status convoy_plan_create(convoy_context *context, const convoy_problem *problem,
                                            const convoy_plan_options *options, convoy_plan **plan);

/* Null is fine. */
CONVOY_API void convoy_plan_destroy(convoy_plan *plan);

/* The plan's solver, such as "cpu.gemm" or "phases(cpu.winograd)". It lasts as long as the plan. Names may
 * change between releases. */
CONVOY_API const char *convoy_plan_solver(const convoy_plan *plan);

/* The bytes of workspace that a run needs, at any alignment. */
CONVOY_API size_t convoy_plan_workspace_size(const convoy_plan *plan);

/* The bytes of a packed filter, at any alignment: never 0 with constant_filter, and 0 without. */
CONVOY_API size_t convoy_plan_packed_filter_size(const convoy_plan *plan);

/* Plans with the same id read each other's packed filters. It does not depend on the batch or the size of
 * the image, and is 0 without constant_filter. Neither it nor a packed filter is for saving. */
CONVOY_API uint64_t convoy_plan_packed_filter_id(const convoy_plan *plan);

/* Fills the caller's `packed_w` from `w`, which is not needed afterwards. On a GPU it only queues that work.
 * A packed filter may be moved by a multiple of 4 bytes, of 8 for f64, or of 16 on a GPU. On a GPU a run
 * cannot tell which id a filter was packed under. */
CONVOY_API convoy_status convoy_plan_pack_filter(const convoy_plan *plan, const void *w, void *packed_w,
                                                 void *stream);

/* The tensors of one run. A pointer need only be aligned to its element, and `out` overlaps no input but
 * an identical residual.
 *
 *   pass              reads               out
 *   forward           x, w (bias, scale)  y
 *   backward data     dy, w               the gradient of x
 *   backward filter   x, dy               the gradient of w (and bias_gradient) */
typedef struct convoy_args {
    size_t size;
    const void *x;
    const void *w;
    const void *packed_w; /* in place of w, under constant_filter */
    const void *dy;
    const void *bias;
    void *out;
    void *bias_gradient;
    void *workspace;
    size_t workspace_size;
    void *stream;                     /* for GPUs; null is the default stream */
    convoy_parallel_for parallel_for; /* in place of the context's, for this run */
    void *parallel_for_data;
    int32_t threads;      /* at most this many; 0 means the context's */
    int32_t reserved;     /* must be 0 */
    const void *scale;    /* f32, or f64 for an f64 problem */
    const void *residual; /* of out's type and strides; it may be `out` itself, which then accumulates */
    /* The values that stand for zero in 8-bit tensors. Otherwise they must be 0. */
    int32_t x_zero;
    int32_t y_zero;
    const void *w_zero; /* with has_w_zero: of w's type, one for each channel of y */
} convoy_args;

/* Never allocates, searches or compiles. On a GPU it only queues work on args.stream, and every pointer is to
 * memory that the device reaches. After an error other than CONVOY_DEVICE_FAILURE nothing has been written.
 */
CONVOY_API convoy_status convoy_plan_run(const convoy_plan *plan, const convoy_args *args);

/* Plans, keeps the plan in the context's cache, and runs it. If args has no workspace, one is allocated for
 * the call, which on a GPU then waits for the stream; if it has one, the plan fits it. It plans on
 * args.stream, and ignores options.stream. */
CONVOY_API convoy_status convoy_convolve(convoy_context *context, const convoy_problem *problem,
                                         const convoy_plan_options *options, const convoy_args *args);

/* ---- How a plan was chosen ---- */

enum convoy_origin {
    CONVOY_ORIGIN_SEARCHED = 1,
    CONVOY_ORIGIN_USER_DB = 2,
    CONVOY_ORIGIN_SYSTEM_DB = 3,
    CONVOY_ORIGIN_ESTIMATED = 4,
    CONVOY_ORIGIN_NEIGHBOUR = 5 /* borrowed from a record of the same layer at a nearby size or device */
};

/* Strings in these two structs last as long as the plan. Their words may change between releases. */
typedef struct convoy_candidate {
    size_t size;
    const char *solver;
    const char *configuration;
    double seconds; /* of one run: estimated, or else measured, perhaps at another size and scaled */
    size_t workspace_size;
    int32_t origin; /* enum convoy_origin */
    int32_t reserved;
} convoy_candidate;

typedef struct convoy_decline {
    size_t size;
    const char *solver;
    const char *reason;
} convoy_decline;

/* The candidates in order of rank: the plan's own, then the other measured ones, then the estimated. */
CONVOY_API size_t convoy_plan_candidate_count(const convoy_plan *plan);
CONVOY_API convoy_status convoy_plan_candidate(const convoy_plan *plan, size_t index,
                                               convoy_candidate *candidate);

/* The solvers that offered no candidate, each with its reason. */
CONVOY_API size_t convoy_plan_decline_count(const convoy_plan *plan);
CONVOY_API convoy_status convoy_plan_decline(const convoy_plan *plan, size_t index, convoy_decline *decline);

#ifdef __cplusplus
}
#endif

#endif

#include "context/openblas.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/arithmetic.h"
#include "base/text/append.h"
#include "context/library.h"

/* Where several builds are installed side by side, as on Fedora, the pthread build has a name of its own. */
#define USUAL_NAME "libopenblas.so.0"
#define PTHREAD_NAME "libopenblasp.so.0"

/* From cblas.h. */
enum { ROW_MAJOR = 101, COLUMN_MAJOR = 102, AS_IS = 111, TRANSPOSED = 112, PTHREAD_BUILD = 1 };

/* Written once, by open_once. */
static struct library library;
static int max_callers;
static struct {
    const char *(*get_configuration)(void);
    int (*get_build)(void);
    int (*get_threads)(void);
    void (*set_threads)(int count);
    void (*sgemm)(int order, int a_form, int b_form, int m, int n, int k, float alpha, const float *a,
                  int lda, const float *b, int ldb, float beta, float *c, int ldc);
} openblas;
static const char symbols[] = "openblas_get_config, openblas_get_parallel, openblas_get_num_threads, "
                              "openblas_set_num_threads, cblas_sgemm";

/* The calls in progress, from all plans of all contexts. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int count;
    int forks;        /* that wait for the count to reach 0 */
    int host_threads; /* the library's thread count before the first of the calls */
} callers = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* ---- Sharing it with the host ---- */

/* The threads are ours, so OpenBLAS is held to one while any call lasts. */
static void enter(void) {
    pthread_mutex_lock(&callers.lock);
    while (callers.forks > 0 || callers.count == max_callers)
        pthread_cond_wait(&callers.changed, &callers.lock);
    if (callers.count++ == 0) {
        callers.host_threads = openblas.get_threads();
        if (callers.host_threads != 1) openblas.set_threads(1);
    }
    pthread_mutex_unlock(&callers.lock);
}

static void leave(void) {
    pthread_mutex_lock(&callers.lock);
    if (--callers.count == 0 && callers.host_threads != 1) openblas.set_threads(callers.host_threads);
    pthread_cond_broadcast(&callers.changed);
    pthread_mutex_unlock(&callers.lock);
}

/* A fork during a call would leave the child with the library's locks taken and its thread count at 1. */
static void before_fork(void) {
    pthread_mutex_lock(&callers.lock);
    callers.forks++;
    while (callers.count > 0) pthread_cond_wait(&callers.changed, &callers.lock);
}

static void after_fork_in_parent(void) {
    callers.forks--;
    pthread_cond_broadcast(&callers.changed);
    pthread_mutex_unlock(&callers.lock);
}

static void after_fork_in_child(void) {
    callers.forks = 0;
    pthread_cond_init(&callers.changed, NULL); /* forgets waiters that the child does not have */
    pthread_mutex_unlock(&callers.lock);
}

/* ---- Opening it ---- */

/* Each caller takes one of a fixed number of buffers, and the library may exit when they run out. It has as
 * many to spare as the threads that it was built for. */
static int read_max_callers(const char *configuration) {
    static const char field[] = "MAX_THREADS=";
    const char *found = strstr(configuration, field);
    return found ? (int)clamp64(strtol(found + strlen(field), NULL, 10), 1, INT32_MAX) : 1;
}

/* Null, or why this build will not do. */
static const char *adopt_build(void) {
    if (openblas.get_build() != PTHREAD_BUILD)
        return "is not the pthread build, which alone takes concurrent callers";
    const char *configuration = openblas.get_configuration();
    if (strstr(configuration, "USE64BITINT")) return "has 64-bit integers";
    max_callers = read_max_callers(configuration);
    /* Registered after the library's own handler, so it runs before that one stops the library's threads. */
    if (pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0)
        return "could not be made safe for forks";
    APPEND(library.text, ": %s", configuration);
    return NULL;
}

/* Its names stay apart from those of the host's BLAS. It has threads of its own, so it is never closed. */
static void open_once(void) {
    struct library preferred;
    if (library_open_file(&preferred, PTHREAD_NAME))
        library = preferred;
    else if (!library_open_file(&library, USUAL_NAME))
        APPEND(library.text, "; %s", preferred.text);
    const char *refusal = library.handle && library_bind(&library, symbols, &openblas) ? adopt_build() : NULL;
    if (refusal) library_give_up(&library, refusal);
}

static bool is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

const char *openblas_absence(void) {
    /* It maps 128 MiB for each caller, and retries for ever if it cannot. Both limits count those maps. */
    if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
        return "OpenBLAS can hang under this process's address-space limit";
    return NULL;
}

convoy_status openblas_open(const struct context *context) {
    bool found = false;
    const char *description = openblas_describe(context, &found);
    return found ? CONVOY_OK : FAIL(CONVOY_UNSUPPORTED, "OpenBLAS cannot be used: %s", description);
}

const char *openblas_describe(const struct context *context, bool *found) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *absence = openblas_absence();
    if (!absence) (void)pthread_once(&once, open_once);
    const char *description = absence ? absence : library.text;
    log_message(&context->log, CONVOY_LOG_DEBUG, "BLAS: %s", description);
    *found = !absence && library.handle;
    return description;
}

/* ---- Multiplying ---- */

void openblas_multiply(const float *a, struct matrix a_shape, const float *b, struct matrix b_shape, float *c,
                       struct matrix c_shape) {
    const struct matrix_storage left = matrix_storage_of(a_shape);
    const struct matrix_storage right = matrix_storage_of(b_shape);
    const struct matrix_storage result = matrix_storage_of(c_shape);
    enter();
    for (int64_t done = 0; done < a_shape.columns; done += OPENBLAS_PART_TERMS)
        openblas.sgemm(result.by_rows ? ROW_MAJOR : COLUMN_MAJOR,
                       left.by_rows == result.by_rows ? AS_IS : TRANSPOSED,
                       right.by_rows == result.by_rows ? AS_IS : TRANSPOSED, (int)c_shape.rows,
                       (int)c_shape.columns, (int)min64(a_shape.columns - done, OPENBLAS_PART_TERMS), 1.0F,
                       a + done * a_shape.column_step, left.leading, b + done * b_shape.row_step,
                       right.leading, done > 0 ? 1.0F : 0.0F, c, result.leading);
    leave();
}

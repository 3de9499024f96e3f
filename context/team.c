#include "context/team.h"

#include <dlfcn.h>
#include <fenv.h>
#include <omp.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "problem/problem.h"

enum { RUNS_PER_WORKER = 4, MOST_SHARES = 32 };

static bool has_lost_openmp; /* in the child of a fork that OpenMP could not be prepared for */

/* Neighbouring items, which the same workers start on in every run. What those items touch is then still in
 * their own caches, and is not next to what other cores are writing. */
struct share {
    alignas(CACHE_LINE) atomic_int_fast64_t next;
    int64_t end;
};

struct queue {
    team_work work;
    const void *job;
    int workers, share_count;
    femode_t mode; /* the caller's rounding and treatment of subnormals, so that it does not matter who takes
                      an item */
    struct share shares[MOST_SHARES];
};

/* Takes runs of items, which shrink as the end nears. */
static void take_items(const struct queue *queue, struct share *share, int worker) {
    const int64_t parts = RUNS_PER_WORKER * ceil_div(queue->workers, queue->share_count);
    for (;;) {
        const int64_t left = share->end - atomic_load_explicit(&share->next, memory_order_relaxed);
        if (left <= 0) return;
        const int64_t run = max64(left / parts, 1);
        const int64_t first = atomic_fetch_add_explicit(&share->next, run, memory_order_relaxed);
        for (int64_t item = first; item < min64(first + run, share->end); item++)
            queue->work(queue->job, item, worker);
    }
}

static void drain(void *data, int32_t worker) {
    struct queue *queue = data;
    femode_t own;
    (void)fegetmode(&own);
    (void)fesetmode(&queue->mode);
    const int first = worker * queue->share_count / queue->workers;
    for (int i = 0; i < queue->share_count; i++)
        take_items(queue, &queue->shares[(first + i) % queue->share_count], worker);
    (void)fesetmode(&own);
}

/* The region always has the team's size: libgomp ends the threads that a smaller one leaves out. */
static void run_on_openmp(struct queue *queue, int threads, int workers) {
#pragma omp parallel num_threads(threads)
    if (omp_get_thread_num() < workers) drain(queue, omp_get_thread_num());
}

void team_run(const struct team *team, int64_t count, team_work work, const void *job) {
    if (team->schedule) {
        team->schedule(team, count, work, job);
        return;
    }
    const int workers = has_lost_openmp && !team->parallel_for ? 1 : (int)min64(team->threads, count);
    if (workers <= 1) { /* libgomp would allocate for a region of one thread */
        for (int64_t item = 0; item < count; item++) work(job, item, 0);
        return;
    }
    struct queue queue; /* most of the shares are unused, and are not worth clearing */
    queue.work = work;
    queue.job = job;
    queue.workers = workers;
    queue.share_count = (int)min64(workers, MOST_SHARES);
    for (int i = 0; i < queue.share_count; i++) {
        const struct range items = range_share(count, queue.share_count, i);
        atomic_init(&queue.shares[i].next, items.begin);
        queue.shares[i].end = items.end;
    }
    (void)fegetmode(&queue.mode);
    if (team->parallel_for)
        team->parallel_for(team->data, workers, drain, &queue);
    else
        run_on_openmp(&queue, team->threads, workers);
}

int team_default_threads(void) { return (int)clamp64(omp_get_max_threads(), 1, MAX_THREADS); }

/* A child inherits libgomp's record of its threads but not the threads, and would wait for them for ever. */
static int (*pause_openmp)(omp_pause_resource_t kind);

static void end_idle_threads(void) { (void)pause_openmp(omp_pause_soft); }

static void give_up_openmp(void) { has_lost_openmp = true; }

/* Looked up, since the process may have loaded a runtime from before OpenMP 5, as PyTorch 2.6 does. */
static void register_fork_handler(void) {
    *(void **)&pause_openmp = dlsym(RTLD_DEFAULT, "omp_pause_resource_all");
    if (pause_openmp)
        (void)pthread_atfork(end_idle_threads, NULL, NULL);
    else
        (void)pthread_atfork(NULL, NULL, give_up_openmp);
}

void team_prepare_for_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, register_fork_handler);
}

#include "onnxruntime/threads.h"

#include <sched.h>
#include <stdatomic.h>
#include <threads.h>
#include <unistd.h>

static thread_local const struct ort_kernel *current_kernel;

void threads_use(const struct ort_kernel *kernel) { current_kernel = kernel; }

struct call {
    convoy_task task;
    void *data;
};

static void run_task(void *data, size_t index) {
    const struct call *call = data;
    call->task(call->data, (int32_t)index);
}

void threads_run(void *data, int32_t count, convoy_task task, void *task_data) {
    (void)data;
    struct call call = {task, task_data};
    if (current_kernel) /* it fails only if a task throws */
        ort.ReleaseStatus(ort.KernelContext_ParallelFor(current_kernel, run_task, (size_t)count, 0, &call));
    for (int32_t i = 0; !current_kernel && i < count; i++) task(task_data, i);
}

/* The runtime does not tell, so each thread that takes a task stays in it until no more are coming. */
struct roll_call {
    atomic_int present;
    atomic_bool is_over;
    int most;
};

enum { NAP_NANOSECONDS = 1000000, QUIET_NAPS = 20 };

static void answer(void *data, int32_t index) {
    (void)index;
    struct roll_call *roll = data;
    if (roll->is_over) return;
    for (int seen = ++roll->present, naps = 0; !roll->is_over && seen < roll->most && naps < QUIET_NAPS;) {
        (void)thrd_sleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        naps = seen == roll->present ? naps + 1 : 0;
        seen = roll->present;
    }
    roll->is_over = true;
}

int32_t threads_count(void) {
    cpu_set_t allowed;
    const bool is_known = sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0;
    struct roll_call roll = {.most = is_known ? CPU_COUNT(&allowed) : CPU_SETSIZE};
    threads_run(NULL, roll.most, answer, &roll);
    return roll.present;
}

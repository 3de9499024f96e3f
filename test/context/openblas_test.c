/* The loader, against a stand-in on LD_LIBRARY_PATH. A process opens OpenBLAS only once, so each scenario
 * runs in a child, and returns null or what went wrong. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "context/openblas.h"
#include "test/support/sandbox.h"

enum { HOST_THREADS = 5, MAX_CALLERS = 2, CALLERS = 4, FORKS = 20 };

static const struct context context = {.log.level = CONVOY_LOG_NONE};

static bool passes_in_child(const char *(*scenario)(void)) {
    const pid_t child = fork();
    if (child == 0) {
        const char *fault = scenario();
        if (fault) (void)fprintf(stderr, "%s\n", fault);
        _exit(fault != NULL);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void *stand_in(void) { return dlopen("libopenblasp.so.0", RTLD_NOW | RTLD_NOLOAD); }

static int thread_count(void) { return ((int (*)(void))dlsym(stand_in(), "openblas_get_num_threads"))(); }

static const char *open_on_request(void) {
    if (openblas_absence() || stand_in()) return "it was opened to ask whether it is absent";
    bool found = false;
    if (!strstr(openblas_describe(&context, &found), "stand-in") || !found) return "it was not found";
    return dlsym(RTLD_DEFAULT, "cblas_sgemm") ? "its names are global" : NULL;
}

static const char *expect_refusal(const char *words) {
    if (openblas_open(&context) != CONVOY_UNSUPPORTED) return "it was not refused";
    return strstr(error_text(), words) ? NULL : "the reason is wrong";
}

static const char *open_serial_build(void) {
    setenv("STAND_IN_BUILD", "0", 1);
    return expect_refusal("pthread build");
}

static const char *open_build_with_wide_integers(void) {
    setenv("STAND_IN_CONFIG", "stand-in USE64BITINT", 1);
    return expect_refusal("64-bit");
}

static const char *open_under_limit(void) {
    const struct rlimit limit = {(rlim_t)1 << 62, (rlim_t)1 << 62};
    if (setrlimit(RLIMIT_AS, &limit) != 0) return "the limit could not be set";
    const char *fault = expect_refusal("address-space limit");
    return stand_in() ? "it was opened" : fault;
}

static const char *multiply(void) {
    const float ones[2] = {1, 1};
    float report[2] = {0};
    const struct matrix pair = {1, 2, 2, 1};
    openblas_multiply(ones, (struct matrix){1, 1, 1, 1}, ones, pair, report, pair);
    if (report[0] != 1) return "a product had threads of its own";
    return report[1] > MAX_CALLERS ? "there were too many callers" : NULL;
}

static atomic_bool finished;

static void *keep_multiplying(void *unused) {
    (void)unused;
    const char *fault = NULL;
    while (!fault && !finished) fault = multiply();
    return (void *)fault;
}

static const char *multiply_alone(void) {
    const char *fault = multiply();
    return thread_count() == HOST_THREADS ? fault : "the thread count was not restored";
}

static const char *multiply_and_fork(void) {
    if (openblas_open(&context) != CONVOY_OK) return error_text();
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        if (pthread_create(&threads[i], NULL, keep_multiplying, NULL) != 0) return "a thread did not start";
    const char *fault = NULL;
    for (int i = 0; i < FORKS; i++)
        if (!passes_in_child(multiply_alone)) fault = "a forked child failed";
    finished = true;
    for (int i = 0; i < CALLERS; i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        if (result) fault = result;
    }
    return fault ? fault : multiply_alone();
}

static void need_no_limit(void) {
    if (!openblas_absence()) return;
    print_message("%s\n", openblas_absence());
    skip();
}

static void it_is_opened_on_request_and_privately(void **state) {
    (void)state;
    need_no_limit();
    assert_true(passes_in_child(open_on_request));
}

static void what_is_unsafe_is_refused(void **state) {
    (void)state;
    need_no_limit();
    assert_true(passes_in_child(open_serial_build));
    assert_true(passes_in_child(open_build_with_wide_integers));
    assert_true(passes_in_child(open_under_limit));
}

static void overlapping_calls_and_forks_leave_the_thread_count_alone(void **state) {
    (void)state;
    need_no_limit();
    assert_true(passes_in_child(multiply_and_fork));
}

static void only_matrices_that_blas_can_describe_are_taken(void **state) {
    (void)state;
    const int64_t huge = (int64_t)INT32_MAX + 1;
    assert_true(blas_takes((struct matrix){3, 5, 7, 1}));
    assert_true(blas_takes((struct matrix){3, 5, 1, INT32_MAX}));
    assert_true(blas_takes((struct matrix){1, 5, 0, 2}));
    assert_false(blas_takes((struct matrix){3, 5, 4, 1}));
    assert_false(blas_takes((struct matrix){3, 5, -5, 1}));
    assert_false(blas_takes((struct matrix){3, 5, 10, 2}));
    assert_false(blas_takes((struct matrix){3, 5, 1, huge}));
    assert_false(blas_takes((struct matrix){huge, 5, 5, 1}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_opened_on_request_and_privately),
        cmocka_unit_test(what_is_unsafe_is_refused),
        cmocka_unit_test(overlapping_calls_and_forks_leave_the_thread_count_alone),
        cmocka_unit_test(only_matrices_that_blas_can_describe_are_taken),
    };
    setenv("STAND_IN_CONFIG", "stand-in MAX_THREADS=2", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Stands in for OpenBLAS, to see how it is called. STAND_IN_BUILD and STAND_IN_CONFIG say which build it is.
 * A product computes nothing: it reports the thread count in c[0] and the calls in progress in c[1]. */
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#pragma GCC visibility push(default)
const char *openblas_get_config(void);
int openblas_get_parallel(void);
int openblas_get_num_threads(void);
void openblas_set_num_threads(int count);
void cblas_sgemm(int order, int a_form, int b_form, int m, int n, int k, float alpha, const float *a, int lda,
                 const float *b, int ldb, float beta, float *c, int ldc);
#pragma GCC visibility pop

static atomic_int threads = 5, calls;

const char *openblas_get_config(void) { return getenv("STAND_IN_CONFIG"); }

int openblas_get_parallel(void) {
    const char *build = getenv("STAND_IN_BUILD");
    return build ? build[0] - '0' : 1;
}

int openblas_get_num_threads(void) { return threads; }
void openblas_set_num_threads(int count) { threads = count; }

void cblas_sgemm(int order, int a_form, int b_form, int m, int n, int k, float alpha, const float *a, int lda,
                 const float *b, int ldb, float beta, float *c, int ldc) {
    (void)order, (void)a_form, (void)b_form, (void)m, (void)n, (void)k, (void)alpha;
    (void)a, (void)lda, (void)b, (void)ldb, (void)beta, (void)ldc;
    c[1] = (float)++calls;
    sched_yield();
    c[0] = (float)threads;
    calls--;
}

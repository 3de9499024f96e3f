/* A table of scripted solvers and a scripted clock, which the linker puts in place of the real ones. Each
 * solver computes as the naive one does, and then moves the clock on by its scripted time. So a test of find
 * depends on neither the machine's speed nor the real solvers' estimates.
 *
 *   candidate      estimate  time
 *   built          0.95      1      slow to build, and for one shape
 *   alpha          1         3
 *   beta           1.2       2      Winograd, with a workspace
 *   alpha/second   1.8       4
 *   alpha/far      3         6
 *   gamma          5         1.5
 *   alpha/tuning   0.1       0.1    for tuning only
 *   cpu.naive                       the real one
 *
 * The rewrite `wrap` takes only a layer with ReLU, and gives its child the same layer without. No other
 * scripted solver but gamma takes ReLU. */
#ifndef CONVOY_TEST_FIND_SCRIPT_H
#define CONVOY_TEST_FIND_SCRIPT_H

#include "solvers/solver.h"
#include "test/support/fixtures.h"

enum role { BUILT, ALPHA, BETA, ALPHA_SECOND, ALPHA_FAR, GAMMA, ALPHA_TUNING, ROLES };

/* Times are in milliseconds. */
struct part {
    double estimate, time;
    double fixed; /* more for both, which does not scale with the pixels */
    size_t workspace;
    convoy_status load_status;
    bool wrong;           /* in one corner */
    int stalled_runs;     /* so many of its first runs take 8 ms longer */
    void (*on_run)(void); /* optional */
    atomic_int loads, packs, runs;
    atomic_int_fast64_t last_pixels; /* of the problem that it ran last */
};

extern struct part parts[ROLES];
extern double busy_until; /* on the clock: until then, each run loses its core and takes 5 ms longer */
extern bool times_scale;  /* with the pixels, so that the table holds for small_layer() alone */
extern struct solver beta_solver;
extern struct configuration alpha_configurations[]; /* "default", "second", "far" and "tuning" */

/* Restores the table above, and enters the sandbox with one thread. */
int script_enter(void **state);

#define SCRIPTED(test) cmocka_unit_test_setup_teardown(test, script_enter, sandbox_leave)

/* What came of planning small_layer() in a context of its own, as a new process would. */
struct result {
    char solver[64], configuration[64];
    enum convoy_origin origin;
    double planning_ms, run_ms;
    convoy_counters counters;
    struct warnings warnings;
};

struct result plan_afresh(const convoy_plan_options *options);
struct result plan_layer_afresh(convoy_problem layer, const convoy_plan_options *options);

int64_t in_user_db(const char *sql);
void make_user_db_the_system_db(void);

/* Asserts the winner, its origin and the number of candidates timed, and that the other counters agree. */
#define assert_result(result, solver, origin, timed) \
    assert_result_at(result, solver, CONVOY_ORIGIN_##origin, timed, __FILE__, __LINE__)
void assert_result_at(struct result result, const char *solver, enum convoy_origin origin, uint64_t timed,
                      const char *file, int line);

#define IN_MODE(mode) PLAN_OPTIONS(.find_mode = CONVOY_FIND_##mode)

#endif

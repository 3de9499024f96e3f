#include "test/find/script.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "problem/view.h"

extern const struct solver cpu_naive_solver;

struct part parts[ROLES];
double busy_until;
bool times_scale;

static atomic_int_fast64_t nanoseconds, switches;

int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now) {
    (void)clock;
    const int64_t time = nanoseconds;
    *now = (struct timespec){.tv_sec = time / 1000000000, .tv_nsec = time % 1000000000};
    return 0;
}

int __wrap_nanosleep(const struct timespec *duration, struct timespec *left);
int __wrap_nanosleep(const struct timespec *duration, struct timespec *left) {
    (void)left;
    nanoseconds += duration->tv_sec * 1000000000 + duration->tv_nsec;
    return 0;
}

int64_t __wrap_load_preemptions(void);
int64_t __wrap_load_preemptions(void) { return switches; }

double __wrap_load_waited_seconds(void);
double __wrap_load_waited_seconds(void) { return 5e-3 * (double)switches; }

/* ---- The solvers that compute ---- */

struct scripted_plan {
    struct plan base;
    struct part *part;
};

static struct part *part_of(const struct plan *plan) { return ((const struct scripted_plan *)plan)->part; }

static double size_of(const struct problem *problem) {
    return times_scale ? (double)problem_out_pixels(problem) / (2 * 7 * 9) : 1;
}

static convoy_status load(struct plan *plan, const struct context *context) {
    (void)context;
    struct part *part = part_of(plan);
    part->loads++;
    return part->load_status == CONVOY_OK ? CONVOY_OK : FAIL(part->load_status, "the script says so");
}

static void pack(const struct plan *plan, const void *w, void *packed, const struct team *team) {
    part_of(plan)->packs++;
    nanoseconds += 20000000;
    plan->children[0]->functions->pack(plan->children[0], w, packed, team);
}

static void run(const struct plan *plan, const struct operands *operands) {
    struct part *part = part_of(plan);
    plan_run(plan->children[0], operands);
    if (part->workspace > 0) memset(operands->workspace, 0, part->workspace);
    if (part->wrong) *(float *)operands->out += 1;
    if (part->on_run) part->on_run();
    part->last_pixels = problem_out_pixels(&plan->problem);
    const bool is_busy = 1e-9 * (double)nanoseconds < busy_until;
    switches += is_busy;
    const double stall = (part->runs++ < part->stalled_runs ? 8 : 0) + (is_busy ? 5 : 0);
    nanoseconds += (int64_t)(1e6 * (part->time * size_of(&plan->problem) + part->fixed + stall));
}

static convoy_status make_plan(const struct request *request, struct plan **result) {
    static const struct plan_functions with_packing = {.load = load, .pack = pack, .run = run};
    static const struct plan_functions without_packing = {.load = load, .run = run};
    const struct problem *problem = request->problem;
    struct scripted_plan *plan = plan_create(
        request, sizeof *plan, problem->constant_filter ? &with_packing : &without_packing, result);
    struct plan *naive = NULL;
    assert_ok(cpu_naive_solver.plan(request, &naive));
    assert_ok(plan_add_child(&plan->base, naive));

    const enum role role = (enum role)request->configuration->parameters[0];
    plan->part = &parts[role];
    plan->base.run_seconds = 1e-3 * (plan->part->estimate * size_of(problem) + plan->part->fixed);
    plan->base.scratch_size = plan->part->workspace;
    plan->base.packed_size = naive->packed_size;
    plan->base.packed_id = plan_packed_id(problem, "scripted", role == ALPHA_SECOND ? ALPHA : role);
    return CONVOY_OK;
}

static const char *takes_any(const struct context *context, const struct problem *problem) {
    (void)context;
    return problem->batch == 0 ? "the batch is empty" : NULL;
}

static const char *takes_no_relu(const struct context *context, const struct problem *problem) {
    return problem->activation == CONVOY_RELU ? "has no ReLU" : takes_any(context, problem);
}

static const char *built_applicable(const struct context *context, const struct problem *problem) {
    if (context->flags.skip_slow_narrow_solvers) return "slow to build";
    return context->flags.dynamic_solvers_only ? "built for one shape" : takes_no_relu(context, problem);
}

static const char *beta_applicable(const struct context *context, const struct problem *problem) {
    return context->flags.allow_winograd ? takes_no_relu(context, problem) : "Winograd is not allowed";
}

#define ONLY(role) ((const struct configuration[]){{"default", false, {role}}, {NULL, false, {0}}})

struct configuration alpha_configurations[] = {{"default", false, {ALPHA}},
                                               {"second", false, {ALPHA_SECOND}},
                                               {"far", false, {ALPHA_FAR}},
                                               {"tuning", true, {ALPHA_TUNING}},
                                               {NULL, false, {0}}};

static const struct solver built_solver = {.name = "built",
                                           .revision = 1,
                                           .traits = TRAIT_SLOW_NARROW | TRAIT_BUILT_PER_SHAPE,
                                           .error_bound = PROMISED_BOUND,
                                           .configurations = ONLY(BUILT),
                                           .applicable = built_applicable,
                                           .plan = make_plan};
static const struct solver alpha_solver = {.name = "alpha",
                                           .revision = 1,
                                           .error_bound = PROMISED_BOUND,
                                           .configurations = alpha_configurations,
                                           .applicable = takes_no_relu,
                                           .plan = make_plan};
struct solver beta_solver = {.name = "beta",
                             .traits = TRAIT_WINOGRAD,
                             .error_bound = PROMISED_BOUND,
                             .configurations = ONLY(BETA),
                             .applicable = beta_applicable,
                             .plan = make_plan};
static const struct solver gamma_solver = {.name = "gamma",
                                           .revision = 1,
                                           .error_bound = PROMISED_BOUND,
                                           .configurations = ONLY(GAMMA),
                                           .applicable = takes_any,
                                           .plan = make_plan};

/* ---- The rewrite ---- */

static const char *takes_only_relu(const struct context *context, const struct problem *problem) {
    return problem->activation == CONVOY_RELU ? takes_any(context, problem) : "needs ReLU";
}

static void without_relu(const struct problem *problem, const struct configuration *configuration,
                         struct problem *child) {
    (void)configuration;
    *child = *problem;
    child->activation = CONVOY_IDENTITY;
}

static void run_wrap(const struct plan *plan, const struct operands *operands) {
    plan_run(plan->children[0], operands);
    const struct view y = view_of(&plan->problem, TENSOR_Y);
    float *out = operands->out;
    for (int64_t i = 0; i < view_elements(&y); i++) out[i] = out[i] < 0 ? 0 : out[i];
}

static convoy_status plan_wrap(const struct request *request, struct plan **plan) {
    static const struct plan_functions functions = {.run = run_wrap};
    struct problem problem;
    without_relu(request->problem, request->configuration, &problem);
    struct plan *child = NULL;
    const convoy_status status = plan_child(request, &problem, true, request->workspace_limit, &child);
    if (status != CONVOY_OK) return status;
    assert_non_null(plan_create(request, sizeof **plan, &functions, plan));
    (*plan)->run_seconds = plan_seconds(child);
    (*plan)->scratch_size = plan_workspace_size(child);
    return plan_add_child(*plan, child);
}

static const struct solver wrap_solver = {.name = "wrap",
                                          .revision = 1,
                                          .configurations = default_configuration,
                                          .applicable = takes_only_relu,
                                          .principal_child = without_relu,
                                          .plan = plan_wrap};

/* ---- The table ---- */

const struct solver *const __wrap_solver_table[] = {
    &wrap_solver, &built_solver, &alpha_solver, &beta_solver, &gamma_solver, &cpu_naive_solver, NULL};

const struct solver *__wrap_solver_named(const char *name);
const struct solver *__wrap_solver_named(const char *name) {
    const struct solver *const *solver = __wrap_solver_table;
    while (*solver && strcmp((*solver)->name, name) != 0) solver++;
    return *solver;
}

int script_enter(void **state) {
    static const double script[ROLES][2] = {
        [BUILT] = {0.95, 1},  [ALPHA] = {1, 3},   [BETA] = {1.2, 2},          [ALPHA_SECOND] = {1.8, 4},
        [ALPHA_FAR] = {3, 6}, [GAMMA] = {5, 1.5}, [ALPHA_TUNING] = {0.1, 0.1}};
    for (int role = 0; role < ROLES; role++)
        parts[role] = (struct part){.estimate = script[role][0], .time = script[role][1]};
    parts[BETA].workspace = 1000;
    beta_solver.revision = 1;
    times_scale = false;
    busy_until = 0;
    return sandbox_enter(state) || setenv("CONVOY_NUM_THREADS", "1", 1);
}

int64_t in_user_db(const char *sql) { return run_sql(sandbox_path("find-db.sqlite"), sql); }

void make_user_db_the_system_db(void) {
    assert_int_equal(rename(sandbox_path("find-db.sqlite"), sandbox_path("system.sqlite")), 0);
    setenv("CONVOY_SYSTEM_DB", sandbox_path("system.sqlite"), 1);
}

struct result plan_afresh(const convoy_plan_options *options) {
    return plan_layer_afresh(small_layer(), options);
}

struct result plan_layer_afresh(convoy_problem layer, const convoy_plan_options *options) {
    struct result result = {0};
    convoy_context *context =
        new_context(CONTEXT_OPTIONS(.log = collect_warnings, .log_data = &result.warnings));
    const int64_t start = nanoseconds;
    convoy_plan *plan = new_plan(context, &layer, options);
    result.planning_ms = 1e-6 * (double)(nanoseconds - start);
    const convoy_candidate winner = candidate_of(plan, 0);
    (void)snprintf(result.solver, sizeof result.solver, "%s", convoy_plan_solver(plan));
    (void)snprintf(result.configuration, sizeof result.configuration, "%s", winner.configuration);
    result.run_ms = 1e3 * winner.seconds;
    result.origin = (enum convoy_origin)winner.origin;
    result.counters = counters_of(context);
    convoy_plan_destroy(plan);
    convoy_context_destroy(context);
    return result;
}

void assert_result_at(struct result result, const char *solver, enum convoy_origin origin, uint64_t timed,
                      const char *file, int line) {
    const bool is_hit = timed == 0 && origin != CONVOY_ORIGIN_ESTIMATED;
    _assert_string_equal(result.solver, solver, file, line);
    _assert_int_equal(result.origin, origin, file, line);
    _assert_int_equal(result.counters.timed, timed, file, line);
    _assert_int_equal(result.counters.searches, timed > 0, file, line);
    _assert_int_equal(result.counters.db_hits, is_hit, file, line);
    _assert_int_equal(result.counters.neighbour_hits, origin == CONVOY_ORIGIN_NEIGHBOUR, file, line);
}

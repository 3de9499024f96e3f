/* Very many random problems, of every type, pass, layout, epilogue and family of data, through every recipe
 * that takes them. The arguments, if any, are a GPU back end, the number of problems and the first seed. A
 * problem depends on its seed alone, so a failure is repeated with the arguments 1 and that seed.
 *
 * To be affordable, a problem gets one instruction set, most are small, and few meet the solvers that are
 * compiled for each shape. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "find/candidates/filter.h"
#include "find/verify/random.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/sandbox.h"

enum { INTEGER_ONE_IN = 5, F64_ONE_IN = 16, FULL_SIZE_ONE_IN = 32, COMPILED_ONE_IN = 100, SHRINK = 12 };
enum { MAX_SOLVERS = 48, PROBLEMS_PER_PROGRESS = 5000 };

static uint64_t next_seed = 1;
static uint64_t problems_left = 5000;

/* By the problem's dtype, so a mix with f32 counts for its 16-bit type. */
struct tally {
    int64_t of[CONVOY_U8 + 1];
};

static struct tally problems, plans, plans_by_solver[MAX_SOLVERS];

static void count_plan(const convoy_problem *layer, const struct recipe *recipe) {
    plans.of[layer->dtype]++;
    for (int i = 0; i < recipe->count; i++)
        plans_by_solver[solver_index(recipe->steps[i].solver)].of[layer->dtype]++;
}

static void check_problem(uint64_t number) {
    uint64_t seed = splitmix_next(&number);
    const bool is_integer = draw(&seed, 1, INTEGER_ONE_IN) == 1 && !device_context();
    const enum convoy_pass pass =
        is_integer ? CONVOY_FORWARD : (enum convoy_pass)draw(&seed, CONVOY_FORWARD, CONVOY_BACKWARD_FILTER);
    const int shrink = draw(&seed, 1, FULL_SIZE_ONE_IN) == 1 ? 1 : SHRINK;
    convoy_problem layer = in_random_types(&seed, random_shrunk_layer(&seed, pass, shrink));
    if (draw(&seed, 1, F64_ONE_IN) == 1) layer = in_dtype(layer, CONVOY_F64);
    if (is_integer) layer = in_random_integers(&seed, layer);

    struct conditions conditions = random_conditions(&seed, &layer);
    conditions.compiles = draw(&seed, 1, COMPILED_ONE_IN) == 1;
    conditions.one_isa = true;
    conditions.passed = count_plan;
    harness_check(&layer, conditions);
    problems.of[layer.dtype]++;
}

static void the_remaining_problems_are_right(void **state) {
    (void)state;
    assert_true(solver_count() <= MAX_SOLVERS);
    while (problems_left > 0) {
        if (problems_left-- % PROBLEMS_PER_PROGRESS == 0) print_message("at seed %" PRIu64 "\n", next_seed);
        check_problem(next_seed++);
    }
}

static void print_row(const char *name, const struct tally *tally) {
    int64_t total = 0;
    for (int dtype = CONVOY_F32; dtype <= CONVOY_U8; dtype++) total += tally->of[dtype];
    if (total == 0) return;
    printf("%-24s", name);
    for (int dtype = CONVOY_F32; dtype <= CONVOY_U8; dtype++) printf("%9" PRId64, tally->of[dtype]);
    printf("%9" PRId64 "\n", total);
}

static void print_tallies(void) {
    printf("%-24s", "Passed");
    for (int dtype = CONVOY_F32; dtype <= CONVOY_U8; dtype++) printf("%9s", name_of(dtype_names, dtype));
    printf("%9s\n", "all");
    print_row("problems", &problems);
    print_row("plans", &plans);
    for (size_t i = 0; i < solver_count(); i++) print_row(solver_table[i]->name, &plans_by_solver[i]);
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    if (argc > 1) problems_left = strtoull(argv[1], NULL, 10);
    if (argc > 2) next_seed = strtoull(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {SANDBOXED(the_remaining_problems_are_right)};
    int failures = 0;
    while (problems_left > 0) {
        const uint64_t first = next_seed;
        if (cmocka_run_group_tests(tests, NULL, NULL) == 0) continue;
        if (next_seed == first) return EXIT_FAILURE;
        print_error("seed %" PRIu64 " failed\n", next_seed - 1);
        failures++;
    }
    print_tallies();
    return failures > 0;
}

/* What the tests of the API, find and the find-db share. Each function fails the test if anything goes wrong.
 */
#ifndef CONVOY_TEST_SUPPORT_FIXTURES_H
#define CONVOY_TEST_SUPPORT_FIXTURES_H

#include "find/verify/check.h"
#include "find/verify/trial.h"
#include "test/support/sandbox.h"

#define CONTEXT_OPTIONS(...) (&(convoy_context_options){.size = sizeof(convoy_context_options), __VA_ARGS__})
#define PLAN_OPTIONS(...) (&(convoy_plan_options){.size = sizeof(convoy_plan_options), __VA_ARGS__})

/* A forward 3x3 layer with padding and bias, channels-last, whose other extents all differ. */
convoy_problem small_layer(void);

struct problem canonical(const convoy_problem *layer);

convoy_context *new_context(const convoy_context_options *options);
convoy_plan *new_plan(convoy_context *context, const convoy_problem *layer,
                      const convoy_plan_options *options);
convoy_counters counters_of(const convoy_context *context);
convoy_candidate candidate_of(const convoy_plan *plan, size_t index);

/* Why a solver declined, or "" if it did not. */
const char *decline_of(const convoy_plan *plan, const char *solver);

/* All that one run of a plan needs: trial data, a workspace and, if the plan wants one, a packed filter. */
struct call {
    convoy_problem layer;
    struct problem problem;
    struct trial trial;
    convoy_args args;
    void *workspace, *packed_w;
};

struct call call_create(const convoy_plan *plan, const convoy_problem *layer);
void call_destroy(struct call *call);
bool call_is_right(const struct call *call);

void assert_plan_computes(const convoy_plan *plan, const convoy_problem *layer);

/* The data of the log hook `collect_warnings`. */
struct warnings {
    int count;
    char last[1024];
};

void collect_warnings(void *warnings, int32_t level, const char *message);

#define assert_mentions(text, words) assert_mentions_at(text, words, __FILE__, __LINE__)
void assert_mentions_at(const char *text, const char *words, const char *file, int line);

/* Computes a reference for this one result, and holds it to the promise. */
struct check check_result(const struct problem *problem, const struct operands *operands);

/* Runs SQL on a file, and gives the first number of the last row, or 0. */
int64_t run_sql(const char *path, const char *sql);

/* Among the first 1,024 descriptors. */
int count_open_files(void);

/* Whether `body` returns true in a forked child. A child that hangs is ended and counts as false. */
bool succeeds_in_child(bool (*body)(void *data), void *data);

#endif

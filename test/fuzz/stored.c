/* The input is a small layer and its record in the find-db, with any recipes, times and limits, and perhaps
 * the sizes of a neighbour. Whatever the record says, planning must succeed, and the plan must be right. */
#include <stdio.h>
#include <string.h>

#include "api/handles.h"
#include "api/plan.h"
#include "base/arithmetic.h"
#include "base/memory.h"
#include "db/connection.h"
#include "db/fields.h"
#include "db/tables.h"
#include "find/policy.h"
#include "find/records/scope.h"
#include "test/fuzz/fuzz.h"
#include "test/solvers/support/layers.h"
#include "test/solvers/support/plans.h"

enum { MOST_ROWS = 3, MOST_CHANGES = 4 };

static convoy_problem take_layer(struct input *input) {
    convoy_problem layer = typical_layer(take_choice(input, TYPICAL_LAYERS));
    layer.batch = 1 + take_choice(input, 2);
    for (int i = 0; i < layer.spatial_rank; i++) {
        layer.stride[i] += take_choice(input, 3);
        layer.dilation[i] += take_choice(input, 2);
        const int64_t span = (layer.filter_size[i] - 1) * layer.dilation[i] + 1;
        layer.in_size[i] = max64(layer.in_size[i], span - layer.pad_begin[i] - layer.pad_end[i]);
    }
    layer.pass = take_choice(input, CONVOY_BACKWARD_FILTER + 1);
    layer.x_layout = take_choice(input, 2);
    layer.w_layout = take_choice(input, 2);
    layer.y_layout = take_choice(input, 2);
    uint64_t seed = take_bytes(input, 1);
    layer = in_random_types(&seed, layer);
    return take_choice(input, 4) == 1 && layer.pass == CONVOY_FORWARD ? in_random_integers(&seed, layer)
                                                                      : layer;
}

/* Any solvers in any order, also such as no search would put together. */
static struct recipe take_any_recipe(struct input *input) {
    struct recipe recipe = {0};
    for (bool has_child = true; has_child && recipe.count < MAX_STEPS;) {
        const struct solver *solver = solver_table[take_choice(input, (int)solver_count())];
        int configurations = 1;
        while (solver->configurations[configurations].name) configurations++;
        recipe.steps[recipe.count++] =
            (struct step){solver, &solver->configurations[take_choice(input, configurations)]};
        has_child = solver->principal_child;
    }
    return recipe;
}

/* Few of those apply, so often the rewrites get a true candidate in place of their last solver. */
static struct recipe take_recipe(struct input *input, const struct candidates *candidates) {
    struct recipe recipe = take_any_recipe(input);
    if (take_choice(input, 4) == 3) return recipe;
    const struct candidate *candidate = candidates->all;
    for (size_t i = take_bytes(input, 1) % candidates->count; i > 0; i--) candidate = candidate->next;
    const struct recipe *tail = &candidate->recipe;
    const int kept = (int)min64(recipe.count - 1, MAX_STEPS - tail->count);
    memcpy(recipe.steps + kept, tail->steps, (size_t)tail->count * sizeof *tail->steps);
    recipe.count = kept + tail->count;
    return recipe;
}

/* Sometimes overwrites a part of the text, which may then be shorter or longer. */
static void take_text(struct input *input, const char *usual, char text[RECIPE_TEXT_CAPACITY]) {
    (void)snprintf(text, RECIPE_TEXT_CAPACITY, "%s", usual);
    if (take_choice(input, 16) < 15) return;
    const int first = take_choice(input, (int)strlen(text) + 1);
    const int end = first + take_choice(input, RECIPE_TEXT_CAPACITY - first);
    for (int i = first; i < end; i++) text[i] = (char)take_bytes(input, 1);
}

static struct row take_row(struct input *input, const struct candidates *candidates) {
    const struct recipe recipe = take_recipe(input, candidates);
    const struct recipe_text text = recipe_to_text(&recipe);
    struct row row = {.seconds = 0};
    take_text(input, text.solver, row.text.solver);
    take_text(input, text.configuration, row.text.configuration);
    take_text(input, text.revision, row.text.revision);
    row.seconds = ldexp(1, (int16_t)take_bytes(input, 2) / 30);
    row.workspace = take_number(input, 0);
    return row;
}

/* Changes a number that a record may differ in and still be read for the layer. */
static void take_change(struct input *input, struct record *record) {
    const struct record_field *first = record_fields;
    while (first->part < PART_DEVICE) first++;
    int count = 1;
    while (first[count].name) count++;
    const struct record_field *field = first + take_choice(input, count);
    const int64_t number = take_number(input, 0);
    if (field->kind == KIND_STRIDES) {
        const size_t index = (size_t)take_choice(input, (int)(field->size / sizeof number));
        memcpy((char *)record + field->offset + index * sizeof number, &number, sizeof number);
    } else {
        (void)field_set(field, record, (struct value){VALUE_INTEGER, .integer = number});
    }
    struct stored_key *key = &record->key;
    key->pixels = key->problem.batch;
    for (int a = 0; a < AXES; a++) key->pixels = saturating_multiply(key->pixels, key->problem.axes[a].out);
}

static void store_alone(const char *path, const struct record *record) {
    struct connection connection = {.path = path};
    assert_int_equal(connection_begin(&connection, ACCESS_CREATE).fault, FAULT_NONE);
    static const char clear[] = "DELETE FROM records; DELETE FROM candidates";
    assert_int_equal(sqlite3_exec(connection.database.handle, clear, NULL, NULL, NULL), SQLITE_OK);
    tables_write(&connection.database, record);
    assert_int_equal(connection.database.code, SQLITE_OK);
    assert_int_equal(connection_end(&connection).fault, FAULT_NONE);
    connection_close(&connection);
}

/* Starts from the record that a search for the query would leave. */
static void take_record(struct input *input, const struct finder *finder, const struct query *query) {
    const struct policy policy = policy_of(query, &finder->settings);
    struct candidates candidates = {query, &finder->filter, finder->warned, .context = *finder->context};
    struct record record;
    assert_ok(candidates_list(&candidates, policy.miss_flags, true));
    assert_ok(scope_record(&candidates, EFFORT_TUNED, &record));

    struct row rows[MOST_ROWS];
    record.key = stored_key_of(&(struct record_key){&query->problem, device_key_of(finder->context)});
    record.rows = rows;
    record.row_count = 1 + (size_t)take_choice(input, MOST_ROWS);
    for (size_t i = 0; i < record.row_count; i++) rows[i] = take_row(input, &candidates);
    for (int i = take_choice(input, MOST_CHANGES + 1); i > 0; i--) take_change(input, &record);
    store_alone(finder->db.files[0].path, &record);
    memory_free(record.offered);
    candidates_free(&candidates);
}

void fuzz_one(struct input *input) {
    convoy_context *context = fuzz_context(take_choice(input, FUZZ_ISAS));
    const convoy_problem layer = take_layer(input);
    convoy_plan_options options = {.size = sizeof options, .has_workspace_limit = 1};
    options.workspace_limit = DEFAULT_WORKSPACE_LIMIT >> take_choice(input, 20);
    options.constant_filter = take_choice(input, 2) && layer.pass != CONVOY_BACKWARD_FILTER;
    struct query query;
    assert_ok(handle_prepare(context, &layer, &options, &(convoy_plan){0}, &query));
    take_record(input, &context->finder, &query);

    convoy_plan *plan = new_plan(context, &layer, &options);
    assert_true(convoy_plan_workspace_size(plan) <= options.workspace_limit);
    if (candidate_of(plan, 0).origin != CONVOY_ORIGIN_ESTIMATED) assert_plan_is_right(plan, &layer);
    convoy_plan_destroy(plan);
}

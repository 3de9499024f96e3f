/* convoy solvers: the table of solvers. */
#include "base/arithmetic.h"
#include "cli/command.h"
#include "frontend/table.h"
#include "frontend/text.h"
#include "solvers/solver.h"

/* The flag that each trait answers to, and the value under which the solver declines. */
static const struct {
    enum trait trait;
    const char *flag;
    bool declines_if;
} answers[] = {
    {TRAIT_SLOW_NARROW, "skip_slow_narrow_solvers", true},
    {TRAIT_BUILT_PER_SHAPE, "dynamic_solvers_only", true},
    {TRAIT_NONDETERMINISTIC, "deterministic", true},
    {TRAIT_WINOGRAD, "allow_winograd", false},
    {TRAIT_TF32, "allow_tf32", false},
};

/* A row under a solver's summary, unless there is nothing to say. */
static void add_detail(struct table *table, const char *label, const char *detail) {
    if (!*detail) return;
    table_skip(table, 1);
    table_cell(table, STYLE_DIM, "%s %s", label, detail);
}

static void add_configurations(cJSON *list, struct table *table, const struct solver *solver) {
    struct phrase usual = {""}, tuning_only = {""};
    for (const struct configuration *each = solver->configurations; each->name; each++) {
        cJSON *item = json_object(list, NULL);
        json_text(item, "name", each->name);
        json_boolean(item, "tuning_only", each->tuning_only);
        struct phrase *names = each->tuning_only ? &tuning_only : &usual;
        phrase_append(names, "%s%s", *names->text ? ", " : "", each->name);
    }
    if (solver->configurations != default_configuration) add_detail(table, "configurations:", usual.text);
    add_detail(table, "only when tuning:", tuning_only.text);
}

static void add_solver(cJSON *object, struct table *table, const struct solver *solver) {
    json_text(object, "name", solver->name);
    json_text(object, "summary", solver->summary);
    json_integer(object, "revision", solver->revision);
    table_cell(table, STYLE_BOLD, "%s", solver->name);
    table_cell(table, STYLE_PLAIN, "%s", solver->summary);
    add_configurations(json_array(object, "configurations"), table, solver);

    cJSON *flags = json_object(object, "declines_if");
    struct phrase conditions = {""};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        if (!(solver->traits & answers[i].trait)) continue;
        json_boolean(flags, answers[i].flag, answers[i].declines_if);
        phrase_append(&conditions, "%s%s is %s", *conditions.text ? " or " : "", answers[i].flag,
                      answers[i].declines_if ? "on" : "off");
    }
    add_detail(table, "declines if", conditions.text);

    json_boolean(object, "last_resort", solver->traits & TRAIT_LAST_RESORT);
    json_boolean(object, "on_request", solver->traits & TRAIT_ON_REQUEST);
    if (solver->traits & TRAIT_LAST_RESORT) add_detail(table, "chosen only if", "no other solver applies");
    if (solver->traits & TRAIT_ON_REQUEST)
        add_detail(table, "chosen only if", "CONVOY_SOLVERS or a pin names it");
}

static enum exit_status start(const struct options *options) {
    static const struct column columns[] = {{NULL, ALIGN_LEFT}, {NULL, ALIGN_LEFT}};
    struct table table = {columns, .column_count = COUNT_OF(columns)};
    cJSON *document = command_begin(options), *list = json_array(document, "solvers");
    for (const struct solver *const *each = solver_table; *each; each++)
        add_solver(json_object(list, NULL), &table, *each);
    return command_end(options, document, table_print(&table), false);
}

const struct command solvers_command = {
    .name = "solvers",
    .summary = "list the solvers, and the flags that each answers to",
    .description = "Lists every solver with its configurations, and the flags of a context under which it\n"
                   "declines. 'convoy find' shows which of them apply to a given convolution.\n",
    .run = start,
};

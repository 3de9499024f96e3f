#include "find/candidates/filter.h"

#include <stdio.h>
#include <string.h>

#include "base/environment.h"

size_t solver_count(void) { return solver_index(NULL); }

size_t solver_index(const struct solver *solver) {
    size_t index = 0;
    while (solver_table[index] != solver) index++;
    return index;
}

static convoy_status fail_unknown(const char *source, const char *name) {
    error_set("%s names \"%.100s\", but the solvers are: %s", source, name, solver_table[0]->name);
    for (size_t i = 1; solver_table[i]; i++) error_set("%s, %s", error_text(), solver_table[i]->name);
    return CONVOY_INVALID;
}

static bool is_rewrite(const struct solver *solver) { return solver->principal_child != NULL; }

static bool is_on_request(const struct solver *solver) { return solver->traits & TRAIT_ON_REQUEST; }

convoy_status filter_open(const char *option, struct filter *filter) {
    const struct setting setting = setting_choose(option, "options.solvers", VARIABLE_SOLVERS);
    *filter = (struct filter){.source = setting.source};
    (void)snprintf(filter->reason, sizeof filter->reason, "left out by %s", setting.source);

    bool named[SOLVER_CAPACITY] = {false};
    bool names_rewrites = false, names_leaves = false;
    char item[RECIPE_TEXT_CAPACITY];
    for (const char *list = setting.text; list && name_list_next(&list, item, sizeof item);) {
        const bool removes = item[0] == '-', has_sign = removes || item[0] == '+';
        const struct solver *solver = solver_named(item + has_sign);
        if (!solver) return fail_unknown(setting.source, item + has_sign);
        (removes ? filter->excluded : named)[solver_index(solver)] = true;
        if (!has_sign) *(is_rewrite(solver) ? &names_rewrites : &names_leaves) = true;
    }

    for (size_t i = 0; solver_table[i]; i++) {
        const struct solver *solver = solver_table[i];
        const bool must_be_named =
            is_on_request(solver) || (is_rewrite(solver) ? names_rewrites : names_leaves);
        filter->excluded[i] |= must_be_named && !named[i];
    }
    return CONVOY_OK;
}

bool filter_allows(const struct filter *filter, const struct solver *solver) {
    return !filter->excluded[solver_index(solver)];
}

bool awaits_request(const struct filter *filter, const char *pin, const struct solver *solver) {
    return is_on_request(solver) && !filter_allows(filter, solver) && !pin_mentions(pin, solver);
}

/* Copies the next name of a tree such as "phases(cpu.gemm)", and returns false at the end. */
static bool next_name(const char **tree, char name[RECIPE_TEXT_CAPACITY]) {
    *tree += strspn(*tree, "()");
    const size_t length = strcspn(*tree, "()");
    (void)snprintf(name, RECIPE_TEXT_CAPACITY, "%.*s", (int)length, *tree);
    *tree += length;
    return length > 0;
}

static convoy_status fail_malformed(const char *source, const char *pin) {
    return FAIL(CONVOY_INVALID,
                "%s is \"%.100s\", but must be a solver, or rewrites around one as in layout(cpu.gemm)",
                source, pin);
}

convoy_status pin_check(const char *source, const char *pin) {
    if (!*pin) return CONVOY_OK;
    char name[RECIPE_TEXT_CAPACITY];
    if (strlen(pin) >= sizeof name) return fail_malformed(source, pin);
    const char *rest = pin;
    for (size_t depth = 0; *rest != '(' && *rest != ')' && next_name(&rest, name); depth++, rest++) {
        const struct solver *solver = solver_named(name);
        if (!solver) return fail_unknown(source, name);
        if (*rest == '(' && is_rewrite(solver)) continue;
        const bool is_closed = strspn(rest, ")") == depth && rest[depth] == '\0';
        if (is_closed && (depth == 0 || !is_rewrite(solver))) return CONVOY_OK;
        break;
    }
    return fail_malformed(source, pin);
}

bool pin_matches(const char *pin, const struct recipe *recipe) {
    for (int i = 0; i < recipe->count; i++)
        if (strcmp(pin, recipe->steps[i].solver->name) == 0) return true;
    const struct recipe_text text = recipe_to_text(recipe);
    return strcmp(pin, text.solver) == 0;
}

bool pin_mentions(const char *pin, const struct solver *solver) {
    char name[RECIPE_TEXT_CAPACITY];
    while (next_name(&pin, name))
        if (strcmp(name, solver->name) == 0) return true;
    return false;
}

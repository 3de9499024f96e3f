#include "find/mode.h"

#include <strings.h>

#include "base/environment.h"
#include "base/text/append.h"
#include "base/text/quantity.h"

/* Most searches end far sooner, since they time only a slice. */
#define DEFAULT_BUDGET_SECONDS 0.25

const struct name find_mode_names[] = {{"NORMAL", CONVOY_FIND_NORMAL},
                                       {"FAST", CONVOY_FIND_FAST},
                                       {"HYBRID", CONVOY_FIND_HYBRID},
                                       {"FAST_HYBRID", CONVOY_FIND_FAST_HYBRID},
                                       {"DYNAMIC_HYBRID", CONVOY_FIND_DYNAMIC_HYBRID},
                                       {"TRUST_VERIFY", CONVOY_FIND_TRUST_VERIFY},
                                       {"TRUST_VERIFY_FULL", CONVOY_FIND_TRUST_VERIFY_FULL},
                                       {NULL, 0}};

const struct name find_enforce_names[] = {
    {"NONE", CONVOY_ENFORCE_NONE},         {"DB_UPDATE", CONVOY_ENFORCE_DB_UPDATE},
    {"SEARCH", CONVOY_ENFORCE_SEARCH},     {"SEARCH_DB_UPDATE", CONVOY_ENFORCE_SEARCH_DB_UPDATE},
    {"DB_CLEAN", CONVOY_ENFORCE_DB_CLEAN}, {NULL, 0}};

/* Ends an error text that has said what was given. */
static convoy_status fail_with_choices(const struct name *table) {
    char choices[160] = "";
    for (; table->name; table++)
        APPEND(choices, "%s%s (%d)", choices[0] ? ", " : "", table->name, table->value);
    return FAIL(CONVOY_INVALID, "%s, but must be one of: %s", error_text(), choices);
}

static convoy_status parse_numbered(const struct name *table, const char *source, const char *text,
                                    int32_t *value) {
    for (const struct name *entry = table; entry->name; entry++)
        if (strcasecmp(text, entry->name) == 0 || (text[0] == '0' + entry->value && text[1] == '\0')) {
            *value = entry->value;
            return CONVOY_OK;
        }
    error_set("%s is \"%.100s\"", source, text);
    return fail_with_choices(table);
}

/* 0 is fine. */
static convoy_status check_option(const struct name *table, const char *name, int32_t option) {
    if (option == 0 || name_of(table, option)) return CONVOY_OK;
    error_set("options.%s is %d", name, option);
    return fail_with_choices(table);
}

/* Leaves an option alone if it is set, or if the variable is not. */
static convoy_status read_variable(const struct name *table, enum variable variable, int32_t *option) {
    const char *text = *option ? NULL : variable_value(variable);
    return text ? parse_numbered(table, variable_name(variable), text, option) : CONVOY_OK;
}

convoy_status mode_parse(const char *source, const char *text, int32_t *option) {
    return parse_numbered(find_mode_names, source, text, option);
}

convoy_status mode_override(enum convoy_find_mode *mode, int32_t option) {
    const convoy_status status = check_option(find_mode_names, "find_mode", option);
    if (status == CONVOY_OK && option) *mode = (enum convoy_find_mode)option;
    return status;
}

convoy_status mode_choose(int32_t option, enum convoy_find_mode *mode) {
    *mode = DEFAULT_FIND_MODE;
    const convoy_status status = read_variable(find_mode_names, VARIABLE_FIND_MODE, &option);
    return status == CONVOY_OK ? mode_override(mode, option) : status;
}

/* MIOpen's variable may have been set for another library, so it is never the cause of a failure. */
static int32_t inherited_mode(const struct context *context) {
    int32_t mode = 0;
    if (context->device.backend != BACKEND_HIP || variable_value(VARIABLE_FIND_MODE)) return mode;
    if (read_variable(find_mode_names, VARIABLE_MIOPEN_FIND_MODE, &mode) != CONVOY_OK)
        log_message(&context->log, CONVOY_LOG_WARNING, "%s; it is ignored", error_text());
    return mode;
}

static convoy_status choose_enforce(int32_t option, enum convoy_find_enforce *enforce) {
    convoy_status status = check_option(find_enforce_names, "find_enforce", option);
    if (status == CONVOY_OK) status = read_variable(find_enforce_names, VARIABLE_FIND_ENFORCE, &option);
    *enforce = option ? (enum convoy_find_enforce)option : CONVOY_ENFORCE_NONE;
    return status;
}

static convoy_status choose_budget(double option, double *seconds) {
    if (!(option >= 0))
        return FAIL(CONVOY_INVALID, "options.find_budget is %g, but must be 0 or more seconds", option);
    *seconds = option > 0 ? option : DEFAULT_BUDGET_SECONDS;
    const char *text = option > 0 ? NULL : variable_value(VARIABLE_FIND_BUDGET);
    return text ? duration_parse(variable_name(VARIABLE_FIND_BUDGET), text, seconds) : CONVOY_OK;
}

convoy_status settings_choose(const struct context *context, const convoy_context_options *options,
                              struct find_settings *settings) {
    if (options->reserved)
        return FAIL(CONVOY_INVALID, "options.reserved is %d, but must be 0", options->reserved);
    convoy_status status =
        mode_choose(options->find_mode ? options->find_mode : inherited_mode(context), &settings->mode);
    if (status == CONVOY_OK) status = choose_enforce(options->find_enforce, &settings->enforce);
    return status == CONVOY_OK ? choose_budget(options->find_budget, &settings->budget_seconds) : status;
}

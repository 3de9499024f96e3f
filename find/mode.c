#include "find/mode.h"

#include <strings.h>

#include "base/environment.h"

enum { TRUST_VERIFY = 6, TRUST_VERIFY_FULL = 7 };

const struct name find_mode_names[] = {{"NORMAL", CONVOY_FIND_NORMAL},
                                       {"FAST", CONVOY_FIND_FAST},
                                       {"HYBRID", CONVOY_FIND_HYBRID},
                                       {"FAST_HYBRID", CONVOY_FIND_FAST_HYBRID},
                                       {"DYNAMIC_HYBRID", CONVOY_FIND_DYNAMIC_HYBRID},
                                       {NULL, 0}};

/* MIOpen has these too. */
static const struct name unsupported_names[] = {
    {"TRUST_VERIFY", TRUST_VERIFY}, {"TRUST_VERIFY_FULL", TRUST_VERIFY_FULL}, {NULL, 0}};

#define VALID_MODES "NORMAL (1), FAST (2), HYBRID (3), FAST_HYBRID (4), DYNAMIC_HYBRID (5)"

/* The mode that a text gives by name or by number, or 0. */
static int look_up(const struct name *table, const char *text) {
    for (; table->name; table++)
        if (strcasecmp(text, table->name) == 0 || (text[0] == '0' + table->value && text[1] == '\0')) break;
    return table->value;
}

static convoy_status fail_unsupported(const char *source, int mode) {
    return FAIL(CONVOY_UNSUPPORTED,
                "%s asks for %s (%d), which is not supported yet; use one of: " VALID_MODES, source,
                name_of(unsupported_names, mode), mode);
}

convoy_status mode_override(enum convoy_find_mode *mode, int32_t option) {
    if (option == 0) return CONVOY_OK;
    if (name_of(unsupported_names, option)) return fail_unsupported("options.find_mode", option);
    if (!name_of(find_mode_names, option))
        return FAIL(CONVOY_INVALID, "options.find_mode is %d, but must be one of: " VALID_MODES, option);
    *mode = (enum convoy_find_mode)option;
    return CONVOY_OK;
}

convoy_status mode_parse(const char *source, const char *text, int32_t *option) {
    const int unsupported = look_up(unsupported_names, text);
    if (unsupported) return fail_unsupported(source, unsupported);
    *option = look_up(find_mode_names, text);
    if (*option) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "%s is \"%.100s\", but must be one of: " VALID_MODES, source, text);
}

convoy_status mode_choose(int32_t option, enum convoy_find_mode *mode) {
    *mode = DEFAULT_FIND_MODE;
    const char *text = option ? NULL : variable_value(VARIABLE_FIND_MODE);
    const convoy_status status =
        text ? mode_parse(variable_name(VARIABLE_FIND_MODE), text, &option) : CONVOY_OK;
    return status == CONVOY_OK ? mode_override(mode, option) : status;
}

struct policy policy_of(const struct query *query) {
    const enum convoy_find_mode mode = query->mode;
    const bool thorough = mode == CONVOY_FIND_NORMAL || mode == CONVOY_FIND_HYBRID;
    const bool estimates_only = query->flags.deterministic || query->problem.batch == 0;
    const bool searches_again = mode == CONVOY_FIND_NORMAL && !query->capturing;
    struct policy policy = {.reads_records = !searches_again && !estimates_only,
                            .times = mode != CONVOY_FIND_FAST && !estimates_only && !query->capturing,
                            .effort = thorough && !query->capturing ? EFFORT_NORMAL : EFFORT_REDUCED,
                            .hit_flags = query->flags};
    if (mode == CONVOY_FIND_DYNAMIC_HYBRID) policy.hit_flags.dynamic_solvers_only = true;

    policy.miss_flags = policy.hit_flags;
    if (query->pinned[0]) return policy; /* the caller has agreed to wait for it */
    if (!thorough || !policy.times) policy.miss_flags.skip_slow_narrow_solvers = true;
    /* A build can fail on one day and succeed on the next, which would change the bits. */
    if (query->flags.deterministic) policy.miss_flags.dynamic_solvers_only = true;
    return policy;
}

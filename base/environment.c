#include "base/environment.h"

#include <stdlib.h>

#define AS_NAME(variable, name) name,

static const char *const names[] = {VARIABLES(AS_NAME)};

const char *variable_name(enum variable variable) { return names[variable]; }

const char *variable_value(enum variable variable) {
    const char *value = getenv(names[variable]);
    return value && *value ? value : NULL;
}

struct setting setting_choose(const char *option, const char *option_name, enum variable variable) {
    if (option && *option) return (struct setting){option, option_name};
    return (struct setting){variable_value(variable), variable_name(variable)};
}

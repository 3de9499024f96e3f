#include "base/environment.h"

#include <stdlib.h>

static const char *const names[VARIABLE_COUNT] = {
    [VARIABLE_DEVICE] = "CONVOY_DEVICE",
    [VARIABLE_BACKENDS] = "CONVOY_BACKENDS",
    [VARIABLE_PEER_MASK] = "CONVOY_PEER_MASK",
    [VARIABLE_NCCL] = "CONVOY_NCCL",
    [VARIABLE_NUM_THREADS] = "CONVOY_NUM_THREADS",
    [VARIABLE_MAX_ISA] = "CONVOY_MAX_ISA",
    [VARIABLE_FIND_MODE] = "CONVOY_FIND_MODE",
    [VARIABLE_FIND_BUDGET] = "CONVOY_FIND_BUDGET",
    [VARIABLE_FIND_ENFORCE] = "CONVOY_FIND_ENFORCE",
    [VARIABLE_MIOPEN_FIND_MODE] = "MIOPEN_FIND_MODE",
    [VARIABLE_SOLVERS] = "CONVOY_SOLVERS",
    [VARIABLE_CACHE_DIR] = "CONVOY_CACHE_DIR",
    [VARIABLE_KERNEL_CACHE_LIMIT] = "CONVOY_KERNEL_CACHE_LIMIT",
    [VARIABLE_USER_DB] = "CONVOY_USER_DB",
    [VARIABLE_SYSTEM_DB] = "CONVOY_SYSTEM_DB",
    [VARIABLE_STALL_SECONDS] = "CONVOY_STALL_SECONDS",
    [VARIABLE_TIMEOUT_SECONDS] = "CONVOY_TIMEOUT_SECONDS",
    [VARIABLE_LOG] = "CONVOY_LOG",
    [VARIABLE_LOG_COMMANDS] = "CONVOY_LOG_COMMANDS",
    [VARIABLE_CC] = "CONVOY_CC",
    [VARIABLE_NCCL_NET_PLUGIN] = "NCCL_NET_PLUGIN",
    [VARIABLE_NCCL_NET] = "NCCL_NET",
    [VARIABLE_NCCL_CONF_FILE] = "NCCL_CONF_FILE",
    [VARIABLE_PATH] = "PATH",
    [VARIABLE_PYTHONPATH] = "PYTHONPATH",
    [VARIABLE_XDG_CACHE_HOME] = "XDG_CACHE_HOME",
    [VARIABLE_HOME] = "HOME",
};

const char *variable_name(enum variable variable) { return names[variable]; }

const char *variable_value(enum variable variable) {
    const char *value = getenv(names[variable]);
    return value && *value ? value : NULL;
}

struct setting setting_choose(const char *option, const char *option_name, enum variable variable) {
    if (option && *option) return (struct setting){option, option_name};
    return (struct setting){variable_value(variable), variable_name(variable)};
}

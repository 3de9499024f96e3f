/* The one table of the environment variables that the library reads. */
#ifndef CONVOY_BASE_ENVIRONMENT_H
#define CONVOY_BASE_ENVIRONMENT_H

#define VARIABLES(X) \
    X(VARIABLE_DEVICE, "CONVOY_DEVICE") \
    X(VARIABLE_BACKENDS, "CONVOY_BACKENDS") \
    X(VARIABLE_PEER_MASK, "CONVOY_PEER_MASK") \
    X(VARIABLE_NCCL, "CONVOY_NCCL") \
    X(VARIABLE_NUM_THREADS, "CONVOY_NUM_THREADS") \
    X(VARIABLE_MAX_ISA, "CONVOY_MAX_ISA") \
    X(VARIABLE_FIND_MODE, "CONVOY_FIND_MODE") \
    X(VARIABLE_FIND_BUDGET, "CONVOY_FIND_BUDGET") \
    X(VARIABLE_FIND_ENFORCE, "CONVOY_FIND_ENFORCE") \
    X(VARIABLE_MIOPEN_FIND_MODE, "MIOPEN_FIND_MODE") \
    X(VARIABLE_SOLVERS, "CONVOY_SOLVERS") \
    X(VARIABLE_CACHE_DIR, "CONVOY_CACHE_DIR") \
    X(VARIABLE_KERNEL_CACHE_LIMIT, "CONVOY_KERNEL_CACHE_LIMIT") \
    X(VARIABLE_USER_DB, "CONVOY_USER_DB") \
    X(VARIABLE_SYSTEM_DB, "CONVOY_SYSTEM_DB") \
    X(VARIABLE_STALL_SECONDS, "CONVOY_STALL_SECONDS") \
    X(VARIABLE_TIMEOUT_SECONDS, "CONVOY_TIMEOUT_SECONDS") \
    X(VARIABLE_LOG, "CONVOY_LOG") \
    X(VARIABLE_LOG_COMMANDS, "CONVOY_LOG_COMMANDS") \
    X(VARIABLE_CC, "CONVOY_CC") \
    X(VARIABLE_NCCL_NET_PLUGIN, "NCCL_NET_PLUGIN") \
    X(VARIABLE_NCCL_NET, "NCCL_NET") \
    X(VARIABLE_NCCL_CONF_FILE, "NCCL_CONF_FILE") \
    X(VARIABLE_PATH, "PATH") \
    X(VARIABLE_PYTHONPATH, "PYTHONPATH") \
    X(VARIABLE_XDG_CACHE_HOME, "XDG_CACHE_HOME") \
    X(VARIABLE_HOME, "HOME")

#define AS_VARIABLE(variable, name) variable,

enum variable { VARIABLES(AS_VARIABLE) VARIABLE_COUNT };

const char *variable_name(enum variable variable);

/* Null if the variable is unset or empty. */
const char *variable_value(enum variable variable);

/* A text that may come from the API or from the environment, and what an error should call it. */
struct setting {
    const char *text; /* null if neither gives one */
    const char *source;
};

/* The API's `option` if it is neither null nor empty, and otherwise the variable. */
struct setting setting_choose(const char *option, const char *option_name, enum variable variable);

#endif

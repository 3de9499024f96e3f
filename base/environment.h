/* The one table of the environment variables that the library reads. */
#ifndef CONVOY_BASE_ENVIRONMENT_H
#define CONVOY_BASE_ENVIRONMENT_H

enum variable {
    VARIABLE_DEVICE,
    VARIABLE_BACKENDS,
    VARIABLE_PEER_MASK,
    VARIABLE_NCCL,
    VARIABLE_NUM_THREADS,
    VARIABLE_MAX_ISA,
    VARIABLE_FIND_MODE,
    VARIABLE_FIND_BUDGET,
    VARIABLE_FIND_ENFORCE,
    VARIABLE_MIOPEN_FIND_MODE,
    VARIABLE_SOLVERS,
    VARIABLE_CACHE_DIR,
    VARIABLE_KERNEL_CACHE_LIMIT,
    VARIABLE_USER_DB,
    VARIABLE_SYSTEM_DB,
    VARIABLE_STALL_SECONDS,
    VARIABLE_TIMEOUT_SECONDS,
    VARIABLE_LOG,
    VARIABLE_LOG_COMMANDS,
    VARIABLE_CC,
    VARIABLE_NCCL_NET_PLUGIN,
    VARIABLE_NCCL_NET,
    VARIABLE_NCCL_CONF_FILE,
    VARIABLE_PATH,
    VARIABLE_PYTHONPATH,
    VARIABLE_XDG_CACHE_HOME,
    VARIABLE_HOME,
    VARIABLE_COUNT
};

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

#include "base/environment.h"

#include <stdlib.h>

static const struct {
    const char *name, *summary;
} variables[VARIABLE_COUNT] = {
    [VARIABLE_DEVICE] = {"CONVOY_DEVICE", "auto, cpu, cuda:N or hip:N"},
    [VARIABLE_BACKENDS] = {"CONVOY_BACKENDS", "the back ends that may be used, such as cuda,cpu"},
    [VARIABLE_PEER_MASK] = {"CONVOY_PEER_MASK", "the GPUs that take part in peer access, a bit for each"},
    [VARIABLE_NCCL] = {"CONVOY_NCCL", "whether GPUs sum with NCCL: auto, off, require or require-ofi"},
    [VARIABLE_NUM_THREADS] = {"CONVOY_NUM_THREADS", "the number of CPU threads"},
    [VARIABLE_MAX_ISA] = {"CONVOY_MAX_ISA", "the widest instruction set: avx512, avx2, neon or portable"},
    [VARIABLE_FIND_MODE] = {"CONVOY_FIND_MODE", "the find mode, by name or number"},
    [VARIABLE_FIND_BUDGET] = {"CONVOY_FIND_BUDGET", "the most time for a reduced search, such as 50ms"},
    [VARIABLE_FIND_ENFORCE] = {"CONVOY_FIND_ENFORCE", "searches again, tunes or deletes records"},
    [VARIABLE_MIOPEN_FIND_MODE] = {"MIOPEN_FIND_MODE", "on a HIP device, stands in for CONVOY_FIND_MODE"},
    [VARIABLE_SOLVERS] = {"CONVOY_SOLVERS", "the solvers to keep, or -name to leave one out"},
    [VARIABLE_CACHE_DIR] = {"CONVOY_CACHE_DIR", "the folder of the kernel cache and the default user db"},
    [VARIABLE_USER_DB] = {"CONVOY_USER_DB", "the find-db file that searches are stored in"},
    [VARIABLE_SYSTEM_DB] = {"CONVOY_SYSTEM_DB", "read-only find-db files, split by colons"},
    [VARIABLE_STALL_SECONDS] = {"CONVOY_STALL_SECONDS", "a wait for other ranks is reported after this"},
    [VARIABLE_TIMEOUT_SECONDS] = {"CONVOY_TIMEOUT_SECONDS", "a wait for other ranks fails after this"},
    [VARIABLE_LOG] = {"CONVOY_LOG", "none, warning, info or debug"},
    [VARIABLE_LOG_COMMANDS] = {"CONVOY_LOG_COMMANDS", "logs driver lines: 1 for standard error, or a file"},
    [VARIABLE_CC] = {"CONVOY_CC", "the C compiler for kernels that are built at run time"},
    [VARIABLE_NCCL_NET_PLUGIN] = {"NCCL_NET_PLUGIN", "the network plug-ins that NCCL tries"},
    [VARIABLE_NCCL_NET] = {"NCCL_NET", "the one network that NCCL may use"},
    [VARIABLE_NCCL_CONF_FILE] = {"NCCL_CONF_FILE", "a file of NCCL's variables"},
    [VARIABLE_PATH] = {"PATH", "where a C compiler is looked for"},
    [VARIABLE_XDG_CACHE_HOME] = {"XDG_CACHE_HOME", "holds the default cache folder"},
    [VARIABLE_HOME] = {"HOME", "holds the default cache folder, under .cache"},
};

const char *variable_name(enum variable variable) { return variables[variable].name; }

const char *variable_summary(enum variable variable) { return variables[variable].summary; }

const char *variable_value(enum variable variable) {
    const char *value = getenv(variables[variable].name);
    return value && *value ? value : NULL;
}

struct setting setting_choose(const char *option, const char *option_name, enum variable variable) {
    if (option && *option) return (struct setting){option, option_name};
    return (struct setting){variable_value(variable), variable_name(variable)};
}

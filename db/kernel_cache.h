/* The kernel cache: a private folder of compiled kernels, for any back end.
 *
 * An entry is one file, named by the digest of its key. It holds the binary and then a seal, the digest of
 * that name and the binary. It is built aside and renamed into place, so any number of threads and processes
 * may use one folder with no lock: at worst, two of them build the same kernel. No entry is ever written to,
 * so one that is evicted stays whole for whoever has it mapped. */
#ifndef CONVOY_DB_KERNEL_CACHE_H
#define CONVOY_DB_KERNEL_CACHE_H

#include <stdatomic.h>

#include "base/log.h"

/* Keeps up to `limit` bytes of kernels in `folder`. While that is null or unusable, each kernel is built in a
 * folder of its own under `temporary_dir` and not kept, with one warning. */
struct kernel_cache {
    char *folder;
    const char *temporary_dir;
    size_t limit;
    struct log log;
    atomic_bool warned;
};

/* All that a binary depends on. */
struct kernel_key {
    const char *source, *options, *architecture;
    const char *compiler; /* with its version */
};

/* A binary that has been checked, both as a file and in memory. The file goes on past `size`. */
struct kernel_binary {
    const char *path;
    const void *bytes;
    size_t size;
};

/* What a back end does with a kernel. */
struct kernel_toolchain {
    /* Writes the binary to the file `output`. That lies in `folder`, which is private, empty and removed
     * afterwards. */
    convoy_status (*build)(void *data, const char *folder, const char *output);

    /* The binary is valid only during the call. */
    convoy_status (*load)(void *data, const struct kernel_binary *binary);

    void *data;
};

/* Loads a kernel, building it first if its entry is missing, is damaged or does not load. Only a binary that
 * has loaded is kept. `load` has succeeded, once, if and only if this does. */
convoy_status kernel_cache_load(struct kernel_cache *cache, const struct kernel_key *key,
                                const struct kernel_toolchain *toolchain);

#endif

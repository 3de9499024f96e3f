/* All that convoy tune needs of MPI. It is a module that only --mpi loads, so that the program starts on a
 * machine that has no MPI. */
#ifndef CONVOY_CLI_TUNE_MPI_MODULE_H
#define CONVOY_CLI_TUNE_MPI_MODULE_H

#include <convoy_ranks.h>

#define MPI_MODULE_SYMBOL "convoy_tune_mpi"

struct mpi_module {
    /* Starts MPI, and gives a transport among all its processes, not yet open. Returns null or a cause. */
    const char *(*start)(convoy_transport *transport);
    void (*finish)(void);
    void (*abort)(int exit_status); /* ends every process */
};

#endif

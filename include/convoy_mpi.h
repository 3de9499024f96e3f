/* Convoy's ranks on MPI. Link with libconvoy_mpi; convoy_ranks.h has the operations. */
#ifndef CONVOY_MPI_H
#define CONVOY_MPI_H

#include <mpi.h>

#include "convoy_ranks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Every process of the communicator calls it, after MPI_Init. Convoy works on a duplicate, so its messages
 * never meet the caller's. Any thread level will do that allows MPI on the threads that use the ranks. Call
 * convoy_ranks_leave before MPI_Finalize, and if that fails, MPI_Abort instead. */
CONVOY_API convoy_status convoy_mpi_join(convoy_context *context, MPI_Comm communicator,
                                         const convoy_ranks_options *options, convoy_ranks **ranks);

#ifdef __cplusplus
}
#endif

#endif

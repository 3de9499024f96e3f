/* A convoy_transport on an MPI communicator. It uses nothing of the library's but the public header. */
#ifndef CONVOY_MPI_TRANSPORT_H
#define CONVOY_MPI_TRANSPORT_H

#include <convoy_mpi.h>

/* Calls no MPI yet, and leaves any failure for `open` to tell. Its `close` must follow. */
convoy_transport transport_on(MPI_Comm communicator);

#endif

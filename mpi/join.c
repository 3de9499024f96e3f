/* All that libconvoy_mpi exports. The rest is in libconvoy, which so needs no MPI to be built or loaded. */
#include "mpi/transport.h"

convoy_status convoy_mpi_join(convoy_context *context, MPI_Comm communicator,
                              const convoy_ranks_options *options, convoy_ranks **ranks) {
    const convoy_transport transport = transport_on(communicator);
    return convoy_ranks_join(context, &transport, options, ranks);
}

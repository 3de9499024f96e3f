#include "cli/tune/mpi_module.h"

#include "mpi/transport.h"

static const char *start(convoy_transport *transport) {
    int provided = 0;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
        return "MPI_Init_thread failed";
    *transport = transport_on(MPI_COMM_WORLD);
    return NULL;
}

static void finish(void) { (void)MPI_Finalize(); }

static void abort_job(int exit_status) { (void)MPI_Abort(MPI_COMM_WORLD, exit_status); }

CONVOY_API extern const struct mpi_module convoy_tune_mpi;
const struct mpi_module convoy_tune_mpi = {start, finish, abort_job};

/* For doc/clusters.md: each of two ranks ends with the sum of their gradients. */
#include <convoy_mpi.h>

#include "frame.h"

int main(void) {
    MPI_Init(NULL, NULL);
    convoy_context *context = cpu_context();
    float dw[] = {1, 2, 3};
    const int64_t n = 3;

#include BLOCK

    EXPECT(dw[0] == 2 && dw[2] == 6);
    convoy_context_destroy(context);
    MPI_Finalize();
    return 0;
}

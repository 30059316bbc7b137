/* A blocking collective does not match a nonblocking one.
 * Report:   rank 0 waits in MPI_Wait at @2 (main) for rank 1 to join the collective on MPI_COMM_WORLD
 * Report:   rank 1 waits in MPI_Barrier at @1 (main) for rank 0 to join the collective on MPI_COMM_WORLD
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Request request = MPI_REQUEST_NULL;
    if (!WRONG || rank == 0) MPI_Ibarrier(WORLD, &request);
    else MPI_Barrier(WORLD); /* here */
    MPI_Wait(&request, IGNORE); /* here */
    return MPI_Finalize();
}

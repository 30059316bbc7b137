/* A blocking collective does not match a nonblocking one.
 * Status: any
 * Report: ranks call different collectives, or call them in a different order [collective]
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (WRONG && rank == 1) MPI_Bcast(&data, 1, MPI_INT, 0, WORLD); /* here */
    else MPI_Ibcast(&data, 1, MPI_INT, 0, WORLD, &request); /* here */
    await(&request);
    return MPI_Finalize();
}

/* A message is sent before a barrier, and received after it.
 * Ranks: 3
 * Report: these calls wait for each other unless a send is buffered [buffering]
 */
#include "../twin.h"

int main(void) {
    start();
    int data = 0;
    if (rank == 0) MPI_Send(&data, 1, MPI_INT, 1, 0, WORLD); /* here */
    if (rank == 1 && !WRONG) MPI_Recv(&data, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    MPI_Barrier(WORLD); /* here */
    if (rank == 1 && WRONG) MPI_Recv(&data, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    return MPI_Finalize();
}

/* Two ranks both send, and then both receive.
 * Report: these calls wait for each other unless a send is buffered [buffering]
 * Report: rank 0, MPI_Send
 * Report: rank 1, MPI_Send
 */
#include "../twin.h"

int main(void) {
    start();
    int out = 0, in;
    bool sends_first = WRONG || rank == 0;
    if (!sends_first) MPI_Recv(&in, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
    MPI_Send(&out, 1, MPI_INT, 1 - rank, 0, WORLD); /* here */
    if (sends_first) MPI_Recv(&in, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
    return MPI_Finalize();
}

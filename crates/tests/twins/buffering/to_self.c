/* A rank sends to itself before it has posted the receive.
 * Ranks: 1
 * Report: these calls wait for each other unless a send is buffered [buffering]
 */
#include "../twin.h"

int main(void) {
    start();
    int out = 0, in;
    MPI_Request request;
    if (!WRONG) MPI_Irecv(&in, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Send(&out, 1, MPI_INT, 0, 0, WORLD); /* here */
    if (WRONG) MPI_Irecv(&in, 1, MPI_INT, 0, 0, WORLD, &request);
    await(&request);
    return MPI_Finalize();
}

/* Both ranks wait for their sends before they receive.
 * Report: these calls wait for each other unless a send is buffered [buffering]
 * Report: waits for that request
 */
#include "../twin.h"

int main(void) {
    start();
    int out = 0, in;
    MPI_Request request;
    MPI_Isend(&out, 1, MPI_INT, 1 - rank, 0, WORLD, &request); /* here */
    if (WRONG) MPI_Wait(&request, IGNORE); /* here */
    MPI_Recv(&in, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
    MPI_Wait(&request, IGNORE);
    return MPI_Finalize();
}

/* A buffer is written between MPI_Isend and its wait.
 * Ranks: 2
 * Options: --check
 * Status: 1
 * Report: a buffer was changed while it was being sent [changed-buffer]
 * Report: 1 error and 0 warnings
 */
#include "../twin.h"

int main(void) {
    start();
    int data[4] = {0};
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(data, 4, MPI_INT, 1, 0, WORLD, &request); /* here */
        if (WRONG) data[3] = 1;
        MPI_Wait(&request, IGNORE); /* here */
        data[3] = 2;
    } else {
        MPI_Recv(data, 4, MPI_INT, 0, 0, WORLD, IGNORE);
    }
    return MPI_Finalize();
}

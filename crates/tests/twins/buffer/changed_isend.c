/* A buffer is written between MPI_Isend and its wait.
 * Report: a buffer was changed while it was being sent [changed-buffer]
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

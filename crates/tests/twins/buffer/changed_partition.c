/* A partition may be written until it is marked as ready.
 * Report: a buffer was changed while it was being sent [changed-buffer]
 */
#include "../twin.h"

int main(void) {
    start();
    int data[2] = {0};
    MPI_Request request;
    if (rank == 0) MPI_Psend_init(data, 2, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) {
        MPI_Pready(0, request); /* here */
        data[WRONG ? 0 : 1] = 1;
        MPI_Pready(1, request);
    }
    MPI_Wait(&request, IGNORE); /* here */
    MPI_Request_free(&request);
    return MPI_Finalize();
}

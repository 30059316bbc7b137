/* The request of a receive is freed, and its buffer is never known to be filled.
 * Report: warning: an active receive was freed
 */
#include "../twin.h"

int main(void) {
    start();
    static int data;
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(&data, 1, MPI_INT, 1, 0, WORLD, &request);
    } else {
        MPI_Irecv(&data, 1, MPI_INT, 0, 0, WORLD, &request); /* here */
        if (!WRONG) await(&request);
    }
    if (request != MPI_REQUEST_NULL) MPI_Request_free(&request); /* here */
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}

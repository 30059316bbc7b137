/* Nobody waits for a send. To free its request would do.
 * Report: a request was never completed [incomplete-request]
 */
#include "../twin.h"

int main(void) {
    start();
    static int data;
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(&data, 1, MPI_INT, 1, 0, WORLD, &request); /* here */
        if (!WRONG) MPI_Request_free(&request);
    } else {
        receive_int(0, 0, WORLD);
    }
    return MPI_Finalize(); /* here */
}

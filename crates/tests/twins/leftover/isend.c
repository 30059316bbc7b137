/* Nobody waits for a send. To free its request would do.
 * Ranks: 2
 * Options: --check
 * Status: 1
 * Report: a request was never completed [incomplete-request]
 * Report: 1 error and 0 warnings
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

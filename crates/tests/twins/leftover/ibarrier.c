/* A nonblocking collective is forgotten.
 * Ranks: 2
 * Options: --check
 * Status: 1
 * Report: a request was never completed [incomplete-request]
 * Report: 1 error and 0 warnings
 */
#include "../twin.h"

int main(void) {
    start();
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request); /* here */
    if (!WRONG) await(&request);
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
